"""Time the page of a search's trials in MLflow's UI, with many trials in the store.

A short search is run, and its trials are repeated with other scores until there are enough. Each
visit is a new browser with an empty cache, and ends when the best trial is in view.

    python benchmarks/trials_page.py [--trials 16000] [--visits 5] [--keep DIR]
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import MLHL, generate, kept_folder, print_table
from playwright.sync_api import sync_playwright

from search.record.folder import Folder
from search.run import run_search
from search.settings.config import SearchConfig
from search.tracking.mirror import Mirror

BEST = 0.9999


def fill_store(n_trials):
    X, Y, _ = generate(200, 0)
    np.savez("data.npz", X=X, Y=Y)
    run_search(SearchConfig(data="data.npz", out="out", trials=20, workers=0, tracking=False))
    folder = Folder("out")
    real = folder.trials()
    complete = [trial for trial in real if trial.score is not None]
    scores = np.random.default_rng(0).uniform(0, 0.9, n_trials)
    scores[-1] = BEST
    for number in range(len(real), n_trials):
        trial = complete[number % len(complete)]
        folder.append(replace(trial, number=number, score=float(scores[number])))
    list(Mirror(folder).follow())


@contextmanager
def ui():
    """Run ``mlhl ui``, and give the address that it prints once that answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [MLHL, "ui", f"--port={port}"], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            address = server.stdout.readline().split()[1]
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield address
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def visit(chromium, address):
    """Return the seconds until the UI asks for the runs, until it has them, and in all."""
    resolver = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with chromium.launch(executable_path=shutil.which("chromium"), args=[resolver]) as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        started = time.time()
        with page.expect_request_finished(lambda x: x.url.endswith("runs/search")) as search:
            page.goto(address, wait_until="commit")
        page.get_by_text(str(BEST)).first.wait_for()
        total, timing = time.time() - started, search.value.timing
        return timing["startTime"] / 1000 - started, timing["responseEnd"] / 1000, total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=16_000)
    parser.add_argument("--visits", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder whose store is kept, and used again")
    args = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with kept_folder(args.keep) as folder, chdir(folder):
        if not Path("mlflow.db").exists():
            fill_store(args.trials)
        with ui() as address, sync_playwright() as playwright:
            figures = (
                (*visit(playwright.chromium, address), os.getloadavg()[0])
                for _ in range(args.visits)
            )
            print_table(
                ["The UI starts, s", "It gets the runs, s", "The best trial shows, s", "Load"],
                ([f"{each:.2f}" for each in row] for row in figures),
            )


if __name__ == "__main__":
    main()
