"""Test scores on the Mulan sets of the default search, beside BOOMER and FLAML at the same budget.

Usage: python benchmarks/mulan.py --out DIR --peers PYTHON [--seconds 300]

PYTHON is the interpreter of an environment with `mlrl-boomer` and `flaml[automl]`, which need an
older scikit-learn. What DIR already holds is not run again.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import MLHL
from scipy import sparse

from mlhl import load_dataset, load_model
from mlhl.data import Encoder, hold_out
from mlhl.metrics import score
from mlhl.sweep import sweep
from search.report import Resampled, central_interval, draw_weights

MAIN = ("birds", "emotions", "scene", "yeast")
OTHERS = ("flags", "medical", "enron")
METRICS = ("f1_weighted", "subset_accuracy", "hamming_accuracy")
PEERS = ("boomer-decomposable", "boomer-non-decomposable", "flaml")
TAUS = np.linspace(0.05, 0.95, 37)


def ours(args, name, metric, seed, test):
    out = args.out / f"{name}-{metric}-{seed}"
    if not (out / "result.json").exists():
        command = [MLHL, "search", name, "--metric", metric]
        command += ["--time", f"{args.seconds}s", "--seed", str(seed), "--out", out, "--resume"]
        subprocess.run(command, check=True, cwd=args.out, stdout=sys.stderr)
    return load_model(out).predict(test.X).to_numpy()


def peer(args, name, method, train, test, metrics):
    """Return the peer's predictions for each metric: as they come, and with a tuned threshold."""
    rows, answers = args.out / f"{name}.npz", args.out / f"{name}-{method}.npz"
    held = hold_out(train.Y, 0.25, random_state=0)
    if not answers.exists():
        encoder = Encoder(train.schema).fit(train.X)
        X, queries = (encoder.transform(each.X) for each in (train, test))
        X, queries = (each.toarray() if sparse.issparse(each) else each for each in (X, queries))
        np.savez(rows, X=X, Y=train.Y, held=held, queries=queries)
        script = Path(__file__).with_name("mulan_peers.py")
        subprocess.run([args.peers, script, method, str(args.seconds), rows, answers], check=True)
    found = np.load(answers)
    for metric in metrics:
        [scores] = sweep(metric, found["held"], found["held"], train.Y[held], np.zeros(1), TAUS)
        yield metric, method, found["predicted"]
        yield metric, f"{method}, tuned", found["proba"] >= TAUS[scores.argmax()]


def report(runs, truth):
    table = pd.DataFrame(runs, columns=["data", "metric", "method", "predicted"])
    table["score"] = [100 * score(m, truth[d], p, p) for d, m, _, p in runs]
    weights = {name: draw_weights(len(Y)) for name, Y in truth.items()}
    for metric, part in table.groupby("metric", sort=False):
        means = part.pivot_table("score", "method", "data", sort=False)
        main = [name for name in MAIN if name in means]
        means.insert(len(main), "mean", means[main].mean(axis=1))
        # The same resamples of test rows serve every method, which pairs the differences.
        draws = {
            method: np.mean(
                [
                    Resampled(truth[d], p, p, weights[d]).scores(metric)
                    for d, p in zip(own.data, own.predicted, strict=True)
                ],
                axis=0,
            )
            for method, own in part[part.data.isin(main)].groupby("method")
        }
        print(f"\n| `{metric}` | {' | '.join(means)} | mlhl's lead in the mean, 95% |")
        print("|---" * (means.shape[1] + 2) + "|")
        for method, row in means.iterrows():
            low, high = central_interval(100 * (draws["mlhl"] - draws[method]))
            lead = "" if method == "mlhl" else f"{low:+.1f} to {high:+.1f}"
            print(f"| {method} | {' | '.join(f'{x:.1f}' for x in row)} | {lead} |")
        seeds = part[part.data.isin(main) & (part.method == "mlhl")]
        by_seed = seeds.groupby(seeds.groupby("data").cumcount()).score.mean()
        print(f"\nmlhl's mean for each seed: {', '.join(f'{x:.1f}' for x in by_seed)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3, help="for weighted F1 on the main sets")
    parser.add_argument("--data", nargs="+", default=MAIN + OTHERS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    runs, truth = [], {}
    for name in args.data:
        train, test = (load_dataset(name, split=split) for split in ("train", "test"))
        truth[name] = test.Y
        metrics = METRICS if name in MAIN else METRICS[:1]
        for metric in metrics:
            for seed in range(args.seeds if name in MAIN and metric == METRICS[0] else 1):
                runs.append((name, metric, "mlhl", ours(args, name, metric, seed, test)))
        for method in PEERS:
            runs += [(name, *each) for each in peer(args, name, method, train, test, metrics)]
    report(runs, truth)


if __name__ == "__main__":
    main()
