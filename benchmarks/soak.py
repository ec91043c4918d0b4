"""Kill a search's workers, driver and MLflow mirror at seeded moments, resuming it each time.

    python benchmarks/soak.py [--moments 50] [--seed 0]

It fails unless the search keeps every trial and fit, counts none twice, and ends as an undisturbed
one does. Starting Ray or the mirror takes seconds, so a run has them only if they are its victims.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import tempfile
import time
from collections import Counter
from contextlib import chdir, suppress

import pandas as pd
import psutil
from sklearn.datasets import make_multilabel_classification

import search.execute.ray_backend  # noqa: F401  Each driver is a fork, so it is imported only once.
from search.record.folder import Folder, read_json
from search.run import run_search
from search.settings.config import SearchConfig
from search.tracking import client, mlflow_module

#: The victims of each run, in order. The plan repeats until the moments are used up.
PLAN = [["worker", "driver"], ["mirror", "driver"], ["driver"], ["worker"] * 3 + ["driver"]]
PLAN += [["driver"]] * 6
SPACE = {"low_level": ["br-nb", "kernel-ridge", "mlknn"], "graph": ["none", "knn"], "rule": "tau"}
TRIALS_PER_MOMENT = 6


def start(out, trials, *, workers=0, tracking=False):
    config = SearchConfig(
        data="data.csv",
        labels="y*",
        folds=2,
        space=SPACE,
        trials=trials,
        workers=workers,
        tracking=tracking,
        out=out,
    )
    driver = multiprocessing.get_context("fork").Process(
        target=run_search, args=[config], kwargs={"resume": True}
    )
    driver.start()
    return driver


def check(holds, claim):
    if not holds:
        raise SystemExit(f"Failed: {claim}")


def until(condition, driver):
    deadline = time.monotonic() + 300
    while not condition():
        check(driver.is_alive(), f"the search goes on (it ended with {driver.exitcode})")
        check(time.monotonic() < deadline, "the search makes progress")
        time.sleep(0.002)


def size(file):
    return file.stat().st_size if file.exists() else 0


def logged(folder):
    return read_json(folder.tracking)["trials"] if folder.tracking.exists() else 0


def kill(victim, driver, folder, rng):
    """Let the journal grow, wait a little longer, and kill."""
    wanted, before = size(folder.journal) + rng.randrange(1, 2000), logged(folder)
    if victim == "finish":
        tests = folder.journal.read_text().count('"tested"')
        until(lambda: folder.journal.read_text().count('"tested"') > tests, driver)
    else:
        until(lambda: size(folder.journal) >= wanted, driver)
    time.sleep(rng.uniform(0, 0.3 if victim == "finish" else 0.02))
    process = psutil.Process(driver.pid)
    if victim == "worker":
        until(lambda: kill_children(process, "ray::run", "ray::IDLE"), driver)
    elif victim == "mirror":
        process.suspend()  # Or the search could end before the mirror has started.
        until(lambda: logged(folder) > before, driver)
        time.sleep(rng.uniform(0, 0.05))
        check(kill_children(process, "search.tracking.mirror"), "the mirror is running")
        process.resume()
    else:
        process.kill()


def kill_children(process, *names):
    """Kill the descendants that go by one of these names, and return whether there were any."""
    found = False
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any(part.startswith(names) for part in child.cmdline()):
                child.kill()
                found = True
    return found


def stored(folder):
    """Return the trials and the fits, with what would change if one were made again."""
    trials = {(trial.number, trial.timestamp) for trial in folder.trials()}
    return trials | {(fit.name, fit.stat().st_mtime_ns) for fit in folder.path.glob("fits/*.npy")}


def course(folder):
    result = read_json(folder.result)
    trials = [(trial.number, trial.params, trial.score) for trial in folder.trials()]
    return trials, result["best_params"], result["cv_score"], result["test"]


def runs_of(moments):
    """Yield each run's victims. The last tenth of the moments fall into writing the result."""
    left = moments - (finishes := max(moments // 10, 1))
    for victims in itertools.cycle(PLAN):
        if not left:
            break
        yield victims[-left:]
        left -= len(victims[-left:])
    yield from [["finish"]] * finishes


def soak(moments, seed):
    X, Y = make_multilabel_classification(120, 8, n_classes=3, random_state=seed)
    table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    table.to_csv("data.csv", index=False)
    rng, trials = random.Random(seed), TRIALS_PER_MOMENT * moments + 20
    calm, folder, kills, kept = Folder("calm"), Folder("soaked"), Counter(), set()
    start(calm.path, trials).join()
    for victims in runs_of(moments):
        workers, tracking = int("worker" in victims), "mirror" in victims
        driver = start(folder.path, trials, workers=workers, tracking=tracking)
        try:
            for victim in victims:
                kill(victim, driver, folder, rng)
                kills[victim] += 1
        finally:
            driver.kill()
            driver.join()
        check(kept <= (kept := stored(folder)), "every trial and fit is kept")
    start(folder.path, trials, tracking=True).join()

    check(kept <= stored(folder), "every trial and fit is kept")
    check(len(folder.trials()) == trials, "the budget is met")
    check(course(folder) == course(calm), "trials and winner are those of an undisturbed search")
    runs = client().search_runs([client().get_experiment_by_name("mlhl").experiment_id])
    numbers = sorted(int(run.data.tags.get("mlhl.trial", -1)) for run in runs)
    check(numbers == list(range(-1, trials)), "MLflow has one run for the search and each trial")
    check({run.info.status for run in runs} == {"FINISHED"}, "no MLflow run is left running")
    print("| Killed | Times |\n|---|---|")
    for victim, count in kills.items():
        print(f"| {'driver, writing the result' if victim == 'finish' else victim} | {count} |")
    print(f"\n{trials} trials, {len(runs)} MLflow runs: nothing lost, nothing counted twice.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--moments", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    mlflow_module()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        soak(args.moments, args.seed)
