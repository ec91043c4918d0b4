"""Run our search and its peer as whole processes, on the same config."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import yaml
from common import MLHL

OURS = (MLHL, "search")
PEER = (sys.executable, Path(__file__).resolve().with_name("tune_peer.py"))


@contextmanager
def configured(**config):
    """Yield a new folder with a `config.yaml`, whose results go to `out`."""
    with tempfile.TemporaryDirectory() as folder:
        # Learned rules would cost the peer a second, inner cross-validation.
        config["space"] = config.get("space", {}) | {"rule": "tau"}
        settings = {"data": "emotions", "folds": 5, "ensemble": False, "out": "out"} | config
        Path(folder, "config.yaml").write_text(yaml.safe_dump(settings))
        yield Path(folder)


def run(command, folder):
    """Run a command on a folder's config. Return its seconds and its output."""
    start = time.perf_counter()
    done = subprocess.run([*command, "config.yaml"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def ours(**config):
    """Return the seconds and the trials of our search."""
    with configured(**config) as folder:
        return run(OURS, folder)[0], pd.read_csv(folder / "out/trials.csv")


def peer(**config):
    """Return the seconds and the trials of the peer's search."""
    with configured(**config) as folder:
        seconds, output = run(PEER, folder)
    return seconds, pd.DataFrame(json.loads(output.splitlines()[-1]), columns=["elapsed", "score"])
