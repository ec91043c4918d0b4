"""Time `mlhl refit` beside the winner's own cross-validation and final fit, on one core.

Usage: python benchmarks/refit.py [RESULT DATA...]

By default it needs MLHL_DATA, searches `banking` for two minutes, and refits on both of its files.
Start-up imports the libraries that a refit needs, and opens the MLflow store that it logs to.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import MLHL, kept_folder, print_table
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from mlhl import load_model
from mlhl.data import Splits
from mlhl.data.later import read_for_refit

BARE = """
from search.tracking import client
import numba, optuna, pandas, sklearn.ensemble, matplotlib.figure
from mlhl.export import skops_io
skops_io()
client().search_experiments()
"""


def process_seconds(folder, *command):
    start, threads = time.perf_counter(), {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    subprocess.run(command, cwd=folder, env=os.environ | threads, check=True, capture_output=True)
    return time.perf_counter() - start


def own_seconds(refitted, files):
    """Fit each member and the graphs on all rows and on the refit's folds, with plain calls."""
    model = load_model(refitted)
    data, hybrid = read_for_refit(files, model.schema), model.estimator["hybrid"]
    low, high = hybrid.low_level_, hybrid.high_level_
    parts = [*getattr(low, "estimators_", [low]), *([high] if high else [])]
    splits = Splits.from_folds(np.load(refitted / "predictions" / "folds.npy"))
    start, X = time.perf_counter(), model.estimator["encode"].transform(data.X)
    with threadpool_limits(1):
        for part in parts:
            clone(part).fit(X, data.Y)  # First, so that the folds share its counts of n-grams.
            for train, test in splits.pairs:
                clone(part).fit(X[train], data.Y[train]).predict_proba(X[test])
    return time.perf_counter() - start


def main(*given):
    with kept_folder(None) as folder:
        if given:
            result, *files = (Path(each).resolve() for each in given)
        else:
            banking = Path(os.environ["MLHL_DATA"], "banking").resolve()
            result, files = folder / "searched", [banking / "train.jsonl", banking / "test.jsonl"]
            search = ["search", files[0], "--labels", "intents", "--time", "2m", "--out", result]
            process_seconds(folder, MLHL, *search)
        process_seconds(folder, sys.executable, "-c", BARE)  # A search would have made the store.
        command = ["refit", result, *files, "--workers", "0", "--out", "again"]
        refit = process_seconds(folder, MLHL, *command)
        start_up = process_seconds(folder, sys.executable, "-c", BARE)
        own = own_seconds(folder / "again", files)
    row = [*(f"{x:.1f} s" for x in (refit, start_up, own)), f"{(refit - start_up) / own:.2f}×"]
    print_table(["Refit", "Start-up", "Cross-validation and fit", "Ratio without start-up"], [row])


if __name__ == "__main__":
    main(*sys.argv[1:])
