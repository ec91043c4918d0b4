"""Compile the kernels that a search needs first, once, while its workers start.

Left to themselves, all workers would compile each kernel at the same time.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from mlhl._compiled import Locator
from mlhl.graphs import HighLevelClassifier
from mlhl.lowlevel import make_low_level
from mlhl.metrics import score_all
from mlhl.sweep import sweep

__all__ = ["compiling_ahead"]


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fill the kernels' cache in another process during the block, unless that has been done."""
    with ExitStack() as stack:
        with suppress(OSError):  # With no cache to write to, there is nothing to gain.
            if not _marker().exists():
                command = [sys.executable, "-P", "-m", __name__]
                process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
                stack.callback(process.kill)
        yield


def _marker() -> Path:
    return Path(Locator.from_function(_compile, __file__).get_cache_path(), "compiled")


def _compile() -> None:
    rng = np.random.default_rng(0)
    X, Y, proba = rng.random((60, 4)), rng.integers(2, size=(60, 3)), rng.random((60, 3))
    sweep("f1_weighted", proba, proba, Y, np.zeros(1), np.ones(1))
    score_all(Y, Y, proba)
    models = (make_low_level(name, {}, 0) for name in ("extra-trees", "network", "linear"))
    for model in (HighLevelClassifier(), *models):
        model.fit(X, Y).predict_proba(X)
    _marker().touch()


if __name__ == "__main__":
    _compile()
