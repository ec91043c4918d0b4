"""Multi-label metrics.

Values are fractions and equal scikit-learn's with ``zero_division=0``, with two exceptions:
``log_loss`` is the mean binary cross-entropy over all cells, and the macro ranking metrics skip
labels with one class (they are NaN when no label is left). A cell of ``Y`` that is NaN is
unknown and counts for nothing, and so does a row or a label with no other cell.

``precision_at_k`` is the number of true labels among a row's ``k`` best, divided by ``k``. Tied
labels share their places, here as in ``ndcg_at_5``.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlhl._compiled import compiled
from mlhl.base import known_cells
from mlhl.batching import batches
from mlhl.errors import check_choice
from mlhl.params import greater_is_better
from mlhl.typing import Array

__all__ = [
    "BY_LABEL",
    "BY_ROW",
    "LABEL_RANKING",
    "METRICS",
    "RANKING",
    "ROW_RANKING",
    "count_answers",
    "counted_as",
    "from_counts",
    "greater_is_better",
    "rank_rows",
    "row_losses",
    "score",
    "score_all",
]

#: Metrics of the predicted labels, counted down each label or along each row.
BY_LABEL = (
    "hamming_accuracy",
    "f1_weighted",
    "f1_micro",
    "f1_macro",
    "precision_micro",
    "recall_micro",
)
BY_ROW = ("subset_accuracy", "f1_samples", "jaccard_samples")
#: Metrics of the probabilities, which no threshold changes. The first order each row's labels.
ROW_RANKING = ("lrap", "precision_at_1", "precision_at_3", "precision_at_5", "ndcg_at_5")
LABEL_RANKING = ("roc_auc_macro", "average_precision_macro")
RANKING = (*LABEL_RANKING, *ROW_RANKING, "log_loss")
METRICS = BY_LABEL + BY_ROW + RANKING
#: With one class a row, a row is right if all of its cells are.
_OTHER_NAMES = {"accuracy": "subset_accuracy"}

_CLIP = 1e-15


def counted_as(name: str) -> str:
    """Return the name in `METRICS` that ``name`` stands for, or else ``name``."""
    return _OTHER_NAMES.get(name, name)


def score(name: str, Y: Array, predicted: Array, proba: Array, *, occurring: bool = False) -> float:
    """Return one metric. All three arrays have shape ``(n_samples, n_labels)``.

    With ``occurring``, ``f1_macro`` leaves out the labels that no row of ``Y`` has.
    """
    check_choice("metric", name, (*METRICS, *_OTHER_NAMES))
    name = counted_as(name)
    return _score((name,), Y, predicted, proba, occurring)[name]


def score_all(
    Y: Array, predicted: Array, proba: Array, *, occurring: bool = False
) -> dict[str, float]:
    """Return every metric by name."""
    return _score(METRICS, Y, predicted, proba, occurring)


def from_counts(
    name: str, hits: Array, predicted: Array, actual: Array, size: Any, *, occurring: bool = False
) -> Array:
    """Reduce counts over their last axis to a metric of `BY_LABEL` or `BY_ROW`.

    The last axis runs over labels or rows, of ``size`` known cells: one number, or one for each.
    ``hits`` counts the true positives, ``predicted`` the predicted positives and ``actual`` the
    positives.
    """
    counted = actual > 0 if occurring and name == "f1_macro" else np.asarray(size) > 0

    def mean(values: Array) -> Array:
        if counted.all():
            return np.asarray(values.mean(-1))
        return _ratio((values * counted).sum(-1), np.broadcast_to(counted, values.shape).sum(-1))

    both = predicted + actual
    match name:
        case "hamming_accuracy":
            result = 1 - _ratio((both - 2 * hits).mean(-1), np.atleast_1d(size).mean(-1))
        case "subset_accuracy":
            result = mean(both == 2 * hits)
        case "f1_micro":
            result = _ratio(2 * hits.sum(-1), both.sum(-1))
        case "precision_micro":
            result = _ratio(hits.sum(-1), predicted.sum(-1))
        case "recall_micro":
            result = _ratio(hits.sum(-1), actual.sum(-1))
        case "f1_weighted":
            result = _ratio((_ratio(2 * hits, both) * actual).sum(-1), actual.sum(-1))
        case "f1_macro" | "f1_samples":
            result = mean(_ratio(2 * hits, both))
        case "jaccard_samples":
            result = mean(_ratio(hits, both - hits))
        case _:
            raise ValueError(f"name must be one of {BY_LABEL + BY_ROW}; got {name!r}.")
    return np.asarray(result)


def _ratio(top: Array, bottom: Array) -> Array:
    # Wherever a count below the line is 0, so is the one above it.
    return np.asarray(top / np.where(bottom > 0, bottom, 1))


def _score(
    names: tuple[str, ...], Y: Array, predicted: Array, proba: Array, occurring: bool
) -> dict[str, float]:
    wanted, Y, predicted, proba = set(names), *map(np.asarray, (Y, predicted, proba))
    for values, users in ((predicted, BY_LABEL + BY_ROW), (proba, RANKING)):
        if wanted.intersection(users) and (Y.ndim != 2 or values.shape != Y.shape):
            raise ValueError(
                "Labels and predictions must share one shape (n_samples, n_labels); "
                f"got {Y.shape} and {values.shape}."
            )
    scores: dict[str, Any] = {}
    for axis, group in enumerate((BY_LABEL, BY_ROW)):
        if asked := wanted.intersection(group):
            counts = count_answers(Y, predicted, axis)
            scores |= {name: from_counts(name, *counts, occurring=occurring) for name in asked}
    if wanted.intersection(LABEL_RANKING):
        by_label = _rank_labels(Y, proba)
        ranked = ~np.isnan(by_label[0])
        for name, values in zip(LABEL_RANKING, by_label, strict=True):
            scores[name] = values[ranked].mean() if ranked.any() else np.nan
    if wanted.intersection(ROW_RANKING):
        by_row = np.array([*rank_rows(Y, proba).values()])
        scores.update(zip(ROW_RANKING, by_row[:, ~np.isnan(by_row[0])].mean(axis=1), strict=True))
    if "log_loss" in wanted:
        scores["log_loss"] = np.divide(*row_losses(Y, proba).sum(axis=1))
    return {name: float(scores[name]) for name in names}


def count_answers(Y: Array, predicted: Array, axis: int) -> Array:
    """Return the four counts that `from_counts` takes, down each label or along each row."""
    lines = (Y, predicted) if axis else (Y.T, predicted.T)
    parts = [
        [*np.array([on & truth, on, truth]).sum(axis=2, dtype=np.int32), sizes]
        for truth, on, sizes in _in_batches(*lines, unknown=False)
    ]
    return np.concatenate(parts, axis=1)


def rank_rows(Y: Array, proba: Array) -> dict[str, Array]:
    """Return each row's value of each metric of `ROW_RANKING`, or NaN if no cell is known."""
    parts = [
        np.where(sizes, _rank_rows(truth, values), np.nan)
        for truth, values, sizes in _in_batches(Y, proba, unknown=-np.inf)
    ]
    return dict(zip(ROW_RANKING, np.concatenate(parts, axis=1), strict=True))


def row_losses(Y: Array, proba: Array) -> Array:
    """Return the sum of the cross-entropies of each row's known cells, and their number."""
    parts = [
        [-np.log(np.where(truth, values, 1 - values).clip(_CLIP)).sum(axis=1), sizes]
        for truth, values, sizes in _in_batches(Y, proba, unknown=0.0)
    ]
    return np.concatenate(parts, axis=1)


def _rank_labels(Y: Array, proba: Array) -> Array:
    """Return the ROC area and the average precision of each label that occurs, or NaN."""
    parts = []
    for truth, values, sizes in _in_batches(Y.T, proba.T, unknown=-np.inf):
        if not (used := truth.any(axis=1)).all():
            truth, values, sizes = truth[used], values[used], sizes[used]
        parts.append(_rank_sorted(truth, values, np.argsort(-values, axis=1), sizes))
    return np.concatenate(parts, axis=1)


def _in_batches(Y: Array, values: Array, *, unknown: float) -> Iterator[tuple[Array, Array, Array]]:
    """Yield where some lines of ``Y`` are 1, a copy of their values, and how many cells are known.

    The other cells get the value ``unknown``, whose type the copy has.
    """
    for lines in batches(*Y.shape):
        part, copy = np.ascontiguousarray(Y[lines]), values[lines].astype(type(unknown), order="C")
        sizes = np.full(len(part), part.shape[1])
        if (known := known_cells(part)) is not None:
            copy[~known], sizes = unknown, known.sum(axis=1)
        yield part == 1, copy, sizes


@compiled(nogil=True)
def _rank_rows(truth: Array, proba: Array) -> Array:
    """Find only the places of the true labels, which is quicker than sorting a row."""
    values, gains = np.zeros((5, len(truth))), np.zeros(6)
    for place in range(5):
        gains[place + 1] = gains[place] + 1 / np.log2(place + 2)
    for row in range(len(truth)):
        own = proba[row][truth[row]]
        values[0, row] = len(own) == 0
        for value in own:
            above = reached = true_reached = 0
            for label in range(proba.shape[1]):  # By index, which compiles to vector instructions.
                above += proba[row, label] > value
                reached += proba[row, label] >= value
            for other in own:
                true_reached += other >= value
            tied = max(reached - above, 1)
            values[0, row] += true_reached / (above + tied) / len(own)
            for line, k in enumerate((1, 3, 5)):
                values[1 + line, row] += (min(reached, k) - min(above, k)) / tied / k
            gain = gains[min(reached, 5)] - gains[min(above, 5)]
            values[4, row] += gain / tied / gains[min(len(own), 5)]
    return values


@compiled(nogil=True)
def _rank_sorted(truth: Array, proba: Array, order: Array, sizes: Array) -> tuple[Array, Array]:
    """Only the best ``sizes`` cells of each line count."""
    n_rows = len(truth)
    auc, precision = np.empty(n_rows), np.empty(n_rows)
    for row, size in enumerate(sizes):
        hits = hits_before = misses_before = 0
        area = summed = 0.0
        for place in range(size):
            cell = order[row, place]
            hits += truth[row, cell]
            # Tied scores cross the threshold together.
            if place + 1 == size or proba[row, order[row, place + 1]] != proba[row, cell]:
                misses = place + 1 - hits
                area += (misses - misses_before) * (hits + hits_before) / 2
                summed += (hits - hits_before) * hits / (place + 1)
                hits_before, misses_before = hits, misses
        mixed = 0 < hits < size
        auc[row] = area / (hits * (size - hits)) if mixed else np.nan
        precision[row] = summed / hits if mixed else np.nan
    return auc, precision
