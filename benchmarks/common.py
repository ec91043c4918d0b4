"""What the benchmarks share: a timer, a table, a folder, and generated data."""

import sys
import tempfile
import timeit
from contextlib import contextmanager
from pathlib import Path

import numpy as np

MLHL = Path(sys.executable).with_name("mlhl")


def seconds(function, repeat=3):
    """Return the best of a few calls, which leaves out compilation."""
    return min(timeit.repeat(function, number=1, repeat=repeat))


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is known."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print(flush=True)


@contextmanager
def kept_folder(keep):
    """Yield the folder ``keep`` or, if that is None, a temporary one."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def generate(n, n_queries, n_features=50, rank=10, seed=0):
    """Return noisy rows near a subspace, ten labels that depend on them, and more such rows."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n + n_queries, rank))
    X = factors @ rng.normal(size=(rank, n_features))
    X += rng.normal(scale=0.3, size=X.shape)
    scores = factors[:n] @ rng.normal(size=(rank, 10))
    return X[:n], scores > np.quantile(scores, 0.8, axis=0), X[n:]
