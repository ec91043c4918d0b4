"""How long a model, or one of its parts, takes to answer one row."""

import copy
import time
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.data import Reader, take_rows
from mlhl.export import Model
from mlhl.hybrid import HybridClassifier
from mlhl.typing import Array, Estimator, Table

__all__ = ["model_latency", "part_latency", "reading_latency", "single_rows"]

#: The first row only warms up, since it may load or compile something.
_ROWS = 26
_MOST_TRIES = 6


def single_rows(X: Table) -> list[Table]:
    """Return the rows to time, evenly spread, each as a table of its own."""
    places = np.linspace(0, X.shape[0] - 1, _ROWS).astype(int)
    return [take_rows(X, places[[i]]) for i in range(_ROWS)]


def model_latency(model: Pipeline, rows: Sequence[Table], limit: float) -> float:
    """Return the median seconds from a raw row to its named labels, as a loaded model takes.

    Other processes only add time, so over the ``limit`` each row gets its best of a few tries.
    """
    answer, best = _as_loaded(model), np.full(len(rows) - 1, np.inf)
    for _ in range(_MOST_TRIES):
        best = np.minimum(best, _seconds(answer, rows)[:, 0])
        if np.median(best) <= limit:
            break
    return float(np.median(best))


def part_latency(part: Estimator, rows: Sequence[Table]) -> float:
    """Estimate the seconds that one level takes for a row that has been read.

    During a search the machine is busy, so time spent waiting for a processor is left out.
    """
    # A worker's inputs are shared and read-only, and a row keeps its n-grams once they are counted.
    part, rows = copy.deepcopy((part, rows))
    return _busy_seconds(part.predict_proba, rows)


def reading_latency(reader: Reader, rows: Sequence[Table], n_labels: int) -> float:
    """Estimate, as `part_latency` does, the latency of a model whose levels take no time."""
    parts = reader.fit(rows[0]).transform(rows[0])
    hybrid = HybridClassifier(lam=0).assemble(
        parts, np.zeros((1, n_labels)), _Instant(n_labels), None, None
    )
    model = Pipeline([("encode", reader), ("hybrid", hybrid)])
    return _busy_seconds(_as_loaded(model), rows)


class _Instant:
    def __init__(self, n_labels: int) -> None:
        self._proba = np.zeros((1, n_labels))

    def predict_proba(self, X: Table) -> Array:
        return self._proba


def _as_loaded(model: Pipeline) -> Callable[[Table], object]:
    return Model(model, model["encode"].schema_).predict


def _busy_seconds(answer: Callable[[Table], object], rows: Sequence[Table]) -> float:
    return float(np.median(_seconds(answer, rows).min(axis=1)))


def _seconds(answer: Callable[[Table], object], rows: Sequence[Table]) -> Array:
    """Return each row's time on the clock, and the processor's."""
    seconds = []
    for row in rows:
        clock, processor = time.perf_counter(), time.process_time()
        answer(row)
        seconds.append((time.perf_counter() - clock, time.process_time() - processor))
    return np.array(seconds[1:])
