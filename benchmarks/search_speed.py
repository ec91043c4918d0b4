"""Time the search beside Ray Tune, on the same space, folds and cores.

Usage: python benchmarks/search_speed.py [race] [throughput] [driver] [workers] [startup] [options]

Needs `ray[tune]`. Every search is a whole process, with MLflow on.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from common import MLHL

HERE = Path(__file__).resolve().parent
FOREST = {"br-rf": {"n_estimators": 64, "max_features": "sqrt", "min_samples_leaf": 1}}
BARE = """
import mlflow, numba, optuna, pandas, sklearn.ensemble, skops.io, matplotlib.figure
from search.ray_backend import connect
with connect(None, None, 1): pass
"""


def process(command, **config):
    """Run a command on a config in a new folder. Return its seconds, its output and the trials."""
    with tempfile.TemporaryDirectory() as folder:
        # Learned rules would cost the peer a second, inner cross-validation.
        config["space"] = config.get("space", {}) | {"rule": "tau"}
        settings = {"data": "emotions", "ensemble": False, "out": "out"} | config
        Path(folder, "config.yaml").write_text(yaml.safe_dump(settings))
        start = time.perf_counter()
        done = subprocess.run([*command, "config.yaml"], cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(done.stderr)
        table = Path(folder, "out", "trials.csv")
        return seconds, done.stdout, pd.read_csv(table) if table.exists() else None


def ours(**config):
    seconds, _, trials = process([MLHL, "search"], **config)
    return seconds, trials


def peer(**config):
    seconds, output, _ = process([sys.executable, HERE / "tune_peer.py"], **config)
    return seconds, pd.DataFrame(json.loads(output.splitlines()[-1]), columns=["elapsed", "score"])


def race(args):
    for data in args.data:
        ratios = []
        for seed in range(args.seeds):
            _, theirs = peer(data=data, seed=seed, time=args.seconds)
            _, mine = ours(data=data, seed=seed, time=max(args.seconds / 4, 30))
            best = theirs.loc[theirs.score.idxmax()]
            reached = mine.elapsed[mine.score >= best.score].min()
            print(
                f"{data}, seed {seed}: the peer's best in {args.seconds} s is {best.score:.4f}, "
                f"at {best.elapsed:.0f} s; ours passes it at {reached:.1f} s.",
                file=sys.stderr,
            )
            ratios.append(np.nan_to_num([args.seconds / reached, best.elapsed / reached]))
        budget, found = np.median(ratios, axis=0)
        yield (
            f"Sooner to the peer's best score, {data}",
            f"{budget:.1f}× its budget, {found:.1f}× its find",
        )


def throughput(args):
    for name, model in (("naive Bayes", "br-nb"), ("a 64-tree forest per label", FOREST)):
        runs = (each(space={"low_level": model}, time=40) for each in (ours, peer))
        mine, theirs = (len(trials) / seconds for seconds, trials in runs)
        yield f"Trials a second, {name}", f"{mine:.1f} against {theirs:.2f}: {mine / theirs:.1f}×"


def driver(args):
    _, trials = ours(space={"low_level": "br-nb"}, trials=5100)
    early, late = ((trials.elapsed[at + 99] - trials.elapsed[at - 101]) / 200 for at in (200, 5000))
    yield (
        "A trial's cost at 5,000 and at 200",
        f"{1000 * late:.1f} and {1000 * early:.1f} ms: {late / early:.2f}×",
    )


def workers(args):
    space = {"low_level": {"br-rf": {"n_estimators": [40, 44, 48, 52, 56]}}, "graph": "none"}
    runs = (ours(data="yeast", space=space, sampler="grid", trials=5, workers=n) for n in (1, 2))
    # From the first trial's end to the last one's, which leaves out the start and the final fit.
    one, two = (np.ptp(trials.elapsed) for _, trials in runs)
    yield "One worker to two, bound by fits", f"{one:.1f} and {two:.1f} s: {one / two:.2f}×"


def startup(args):
    runs = [(ours(trials=1)[0], process([sys.executable, "-c", BARE])[0]) for _ in range(2)]
    mine, bare = np.min(runs, axis=0)
    yield "One trial against a bare start", f"{mine:.1f} and {bare:.1f} s: {mine / bare:.2f}×"


def main():
    parts = {part.__name__: part for part in (race, throughput, driver, workers, startup)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seconds", type=int, default=600, help="the peer's budget in the race")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data", nargs="+", default=["emotions", "scene", "yeast"])
    args = parser.parse_args()
    print("| Work | Measured |\n|---|---|")
    for name in args.parts:
        for work, measured in parts[name](args):
            print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
