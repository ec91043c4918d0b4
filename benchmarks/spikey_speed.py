"""Time SpikeyClassifier.fit against scikit-learn's LogisticRegression on the same rows.

Run as ``python benchmarks/spikey_speed.py`` with MLHL_DATA naming the folder of data sets.
"""

import os
import warnings
from pathlib import Path

import numpy as np
from common import seconds
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from spikey_paper import load_wisconsin, skewed
from threadpoolctl import threadpool_limits

from mlhl.data import load_dataset
from mlhl.spikey import CODES, SpikeyClassifier

VARIANTS = [SpikeyClassifier(code=code, pca=pca) for pca in (True, False) for code in CODES]


def fit_time(model, X, y):
    return seconds(lambda: model.fit(X, y))


def print_row(name, peer, ratios, target):
    spread = f"{np.median(ratios):.1f} | {max(ratios):.1f}"
    print(f"| {name} | {peer} | {spread} | {target} |", flush=True)


def main():
    folder = Path(os.environ["MLHL_DATA"])
    wisconsin, malignant = load_wisconsin(folder)
    scene = load_dataset(folder / "scene" / "scene-train.arff")
    print("| Fit | Against | Median ratio | Worst ratio | Target |\n|---|---|--:|--:|--:|")
    for name, X, columns, target in [
        ("Wisconsin, 8 variants", wisconsin, [malignant], 5),
        ("scene, 8 variants on each label", np.asarray(scene.X), scene.Y.T, 10),
    ]:
        peers = [fit_time(LogisticRegression(), X, y) for y in columns]
        pairs = zip(columns, peers, strict=True)
        ratios = [fit_time(model, X, y) / peer for y, peer in pairs for model in VARIANTS]
        print_row(name, f"LogisticRegression, {np.mean(peers) * 1e3:.1f} ms", ratios, target)
    for name, (X, y) in [
        ("skewed", skewed(100_000, np.random.default_rng(0))[:2]),
        ("20 features", make_classification(20_000, n_informative=8, random_state=0)),
    ]:
        n = len(y) // 10
        ratios = [fit_time(model, X, y) / fit_time(model, X[:n], y[:n]) for model in VARIANTS]
        print_row(f"{name}, {len(y):,} rows, 8 variants", f"{n:,} rows", ratios, 15)


if __name__ == "__main__":
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        main()
