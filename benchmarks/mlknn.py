"""Time ML-kNN's fit and predict_proba against scikit-multilearn's: python benchmarks/mlknn.py"""

import time

import numpy as np
from common import print_table
from scipy import sparse
from skmultilearn.adapt import MLkNN as PeerMLkNN

from mlhl import MLkNN, load_dataset


def timed(model, train, test):
    start = time.perf_counter()
    proba = model.fit(train.X, train.Y).predict_proba(test.X)
    return time.perf_counter() - start, proba.toarray() if sparse.issparse(proba) else proba


def compare(name):
    train, test = (load_dataset(name, split=split) for split in ("train", "test"))
    # The peer counts a row as its own neighbour. The best of three leaves out compilation.
    (peer, theirs), (own, ours) = (
        min((timed(model, train, test) for _ in range(3)), key=lambda run: run[0])
        for model in (PeerMLkNN(k=10), MLkNN(k=10, include_self=True))
    )
    gap = np.abs(ours - theirs).max()
    return name, f"{peer:.3f}", f"{own:.4f}", f"{peer / own:.0f}×", f"{gap:.0e}"


if __name__ == "__main__":
    header = ["Data set", "scikit-multilearn (s)", "mlhl (s)", "Ratio", "Largest difference"]
    print_table(header, map(compare, ("emotions", "scene", "yeast")))
