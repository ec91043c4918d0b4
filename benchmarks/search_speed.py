"""Time the search beside Ray Tune, on the same space, folds and cores.

Usage: python benchmarks/search_speed.py [throughput] [driver] [workers] [startup]

Needs `ray[tune]`. Every search is a whole process, with MLflow on.
"""

import sys

import numpy as np
from common import print_table
from searches import configured, ours, peer, run

FOREST = {"br-rf": {"n_estimators": 64, "max_features": "sqrt", "min_samples_leaf": 1}}
BARE = """
import mlflow, numba, optuna, pandas, sklearn.ensemble, matplotlib.figure
from mlhl.export import skops_io
skops_io()
from search.execute.ray_backend import connect
with connect(None, None, 1): pass
"""


def throughput():
    for name, model in (("naive Bayes", "br-nb"), ("a 64-tree forest per label", FOREST)):
        runs = (each(space={"low_level": model}, time=120) for each in (ours, peer))
        mine, theirs = (len(trials) / seconds for seconds, trials in runs)
        yield f"Trials a second, {name}", f"{mine:.1f} against {theirs:.2f}: {mine / theirs:.1f}×"


def driver():
    _, trials = ours(space={"low_level": "br-nb"}, trials=5100)
    early, late = ((trials.elapsed[at + 99] - trials.elapsed[at - 101]) / 200 for at in (200, 5000))
    yield (
        "A trial's cost at 5,000 and at 200",
        f"{1000 * late:.1f} and {1000 * early:.1f} ms: {late / early:.2f}×",
    )


def workers():
    space = {"low_level": {"br-rf": {"n_estimators": [40, 44, 48, 52, 56]}}, "graph": "none"}
    runs = (ours(data="yeast", space=space, sampler="grid", trials=5, workers=n) for n in (1, 2))
    # From the first trial's end to the last one's, which leaves out the start and the final fit.
    one, two = (np.ptp(trials.elapsed) for _, trials in runs)
    yield "One worker to two, bound by fits", f"{one:.1f} and {two:.1f} s: {one / two:.2f}×"


def startup():
    with configured() as folder:
        runs = [(ours(trials=1)[0], run([sys.executable, "-c", BARE], folder)[0]) for _ in range(3)]
    mine, bare = np.median(runs, axis=0)
    yield "One trial against a bare start", f"{mine:.1f} and {bare:.1f} s: {mine / bare:.2f}×"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, driver, workers, startup)}
    rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
    print_table(["Work", "Measured"], rows)
