"""A model's answers for many rows, in little more memory than the answers themselves take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.batching import batches
from mlhl.data import Parts
from mlhl.objective import Metric
from mlhl.typing import Array
from search.evaluate.rows import TestRows
from search.evaluate.workbench import Workbench

__all__ = ["Answers", "Prediction", "Scored", "answer", "gathered", "repeated"]

#: A model of many labels is slow to call, but blending and calibrating make many copies.
_CELLS_AT_ONCE = 5_000_000
#: With few labels, it is the encoded features that take the memory.
_ROWS_AT_ONCE = 20_000

#: Labels and probabilities.
type Prediction = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Scored:
    """True labels, their groups, and the predictions of the winner and of its baselines."""

    Y: Array
    groups: Array
    predictions: dict[str, Prediction]

    def scores(self, metric: Metric, name: str) -> dict[str, float]:
        """Return every score of one of the predictions."""
        return metric.score_all(self.Y, *self.predictions[name])

    def take(self, rows: Array | slice) -> Scored:
        """Return the rows of a mask or a slice. Only a mask that leaves some out makes a copy."""
        if not isinstance(rows, slice) and rows.all():
            return self
        taken = {name: (a[rows], b[rows]) for name, (a, b) in self.predictions.items()}
        return Scored(self.Y[rows], self.groups[rows], taken)


class Answers(NamedTuple):
    """A model's labels and probabilities for ``rows``, and its low level's ``C``.

    The fair rows come first, so that they can be scored without a copy, and ``order`` has each
    line's place in ``rows``. The last columns are for the tags that only these rows have.
    """

    rows: TestRows
    order: Array
    predicted: Array
    proba: Array
    C: Array

    def scored(self, **baselines: Prediction) -> Scored:
        """Put the true labels beside them, and beside other predictions for the same lines."""
        Y = np.column_stack([self.rows.Y, *self.rows.unseen.values()])[self.order]
        predictions = {"winner": (self.predicted, self.proba), **baselines}
        return Scored(Y, self.rows.groups[self.order], predictions)


def answer(bench: Workbench, model: Pipeline, rows: TestRows) -> Answers:
    """Return a model's answers."""
    hybrid, X, order = model["hybrid"], bench.read(rows.X), np.argsort(~rows.fair, kind="stable")

    def answered(part: Parts) -> tuple[Array, Array, Array]:
        if hybrid.lam:
            explained = hybrid.explain(part)
            return explained.predicted, hybrid.calibrate(explained.M), explained.C
        C = hybrid.low_level_proba(part)
        return hybrid.decide(C), hybrid.calibrate(C), C

    shape = len(order), hybrid.n_labels_ + len(rows.unseen)
    return Answers(rows, order, *gathered(shape, lambda lines: answered(X[order[lines]])))


def gathered(shape: tuple[int, int], make: Callable[[slice], Sequence[Array]]) -> list[Array]:
    """Return arrays of this shape, whose lines ``make`` gives in batches.

    Columns that it lacks are 0, since no model can predict a tag that it has never seen.
    """
    arrays: list[Array] = []
    for lines in batches(*shape, cells=min(_CELLS_AT_ONCE, _ROWS_AT_ONCE * shape[1])):
        parts = make(lines)
        arrays = arrays or [np.zeros(shape, part.dtype) for part in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[lines, : part.shape[1]] = part
    return arrays


def repeated(constant: Prediction, shape: tuple[int, ...]) -> Prediction:
    """Return one row's prediction for all rows, in no further memory."""
    on, proba = (np.broadcast_to(np.pad(x, (0, shape[1] - len(x))), shape) for x in constant)
    return on, proba
