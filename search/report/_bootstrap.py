"""Bootstrap intervals for the metrics.

A resample is a column of weights that says how often each row was drawn. Every metric is built
from weighted sums over rows, so a few matrix products score all resamples at once.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlhl.base import positives
from mlhl.batching import batches
from mlhl.metrics import (
    BY_LABEL,
    BY_ROW,
    LABEL_RANKING,
    METRICS,
    ROW_RANKING,
    count_answers,
    counted_as,
    from_counts,
    rank_rows,
    row_losses,
)
from mlhl.typing import Array

_MAX_WEIGHTS = 5_000_000
#: Each label is ranked anew in each resample. On more cells, only the searched metric is worth it.
_TOO_MANY_CELLS = 1_000_000


def draw_weights(n_rows: int, groups: Array | None = None) -> Array:
    """Return how often each row occurs in each resample, with shape (n_rows, n_resamples).

    Rows with equal ``groups`` are drawn together.
    """
    unit = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    rng, n = np.random.default_rng(0), unit.max() + 1
    weights = np.empty((int(np.clip(_MAX_WEIGHTS // n_rows, 200, 1000)), n_rows), np.float32)
    for resample in weights:
        resample[:] = np.bincount(rng.integers(n, size=n), minlength=n)[unit]
    return np.ascontiguousarray(weights.T)


def all_intervals(
    Y: Array,
    prediction: tuple[Array, Array],
    weights: Array,
    scores: Mapping[str, float],
    metric: str,
    headline: Mapping[str, Any],
) -> dict[str, list[float] | None]:
    """Return the interval of each built-in metric. That of ``metric`` is the headline's."""
    resampled = Resampled(Y, *prediction, weights)

    def interval(name: str) -> list[float] | None:
        if name in LABEL_RANKING and Y.size > _TOO_MANY_CELLS:
            return None
        return list(score_interval(name, scores[name], resampled.scores(name), headline["groups"]))

    names = (metric if name == counted_as(metric) else name for name in METRICS)
    return {name: headline["interval"] if name == metric else interval(name) for name in names}


def score_interval(metric: str, score: float, resampled: Array, n: int) -> tuple[float, float]:
    """Return the 95% interval of a score on ``n`` independent rows or groups.

    Resamples of a few rows that are all right are all right too. So the interval of a share also
    allows for the rows of a kind that ``n`` draws may well have missed.
    """
    low, high = central_interval(resampled, score)
    if counted_as(metric) not in METRICS or metric == "log_loss":
        return low, high
    seen = 0.025 ** (1 / n)
    return max(min(low, score * seen), 0), min(max(high, 1 - (1 - score) * seen), 1)


def central_interval(values: Array, estimate: float | None = None) -> tuple[float, float]:
    """Return the bounds of the central 95% of the values that are defined.

    A resample lacks many rare labels, which shifts a mean over labels. So the bounds are widened
    to hold also if the values are moved to have their median at ``estimate``.
    """
    if not len(defined := values[np.isfinite(values)]):
        return np.nan, np.nan
    low, median, high = np.percentile(defined, [2.5, 50, 97.5])
    shift = 0 if estimate is None else estimate - median
    return float(low + min(shift, 0)), float(high + max(shift, 0))


class Resampled:
    """Predictions on each resample. Metrics of one kind share their sums."""

    def __init__(self, Y: Array, predicted: Array, proba: Array, weights: Array) -> None:
        self._Y, self._predicted, self._proba, self._weights = Y, predicted, proba, weights

    def scores(self, metric: str) -> Array:
        """Return the metric on each resample."""
        if (metric := counted_as(metric)) in LABEL_RANKING:
            by_label = self._label_ranks[:, LABEL_RANKING.index(metric)]
            return _ratio(np.nansum(by_label, axis=0), np.isfinite(by_label).sum(axis=0))
        if metric in BY_LABEL:
            return from_counts(metric, *self._label_counts)
        if metric in BY_ROW:
            sums = from_counts(metric, *self._row_counts[..., None]), self._row_counts[-1] > 0
        elif metric in ROW_RANKING:
            sums = np.nan_to_num(ranks := self._row_ranks[metric]), ~np.isnan(ranks)
        else:
            sums = tuple(row_losses(self._Y, self._proba))
        return _ratio(*(each.astype(np.float32) @ self._weights for each in sums))

    @cached_property
    def _label_counts(self) -> Array:
        counts = np.zeros((4, self._Y.shape[1], self._weights.shape[1]), np.float32)
        for rows in batches(*self._Y.shape):
            truth, unknown = self._Y[rows] == 1, np.isnan(self._Y[rows])
            on = self._predicted[rows].astype(bool) & ~unknown
            for total, cells in zip(counts, (on & truth, on, truth, unknown), strict=True):
                total += positives(cells).T @ self._weights[rows]
        counts[-1] = self._weights.sum(axis=0) - counts[-1]
        return np.ascontiguousarray(counts.mT)

    @cached_property
    def _row_counts(self) -> Array:
        return count_answers(self._Y, self._predicted, axis=1)

    @cached_property
    def _row_ranks(self) -> dict[str, Array]:
        return rank_rows(self._Y, self._proba)

    @cached_property
    def _label_ranks(self) -> Array:
        columns = zip(self._Y.T, self._proba.T, strict=True)
        return np.array([_ranking(y == 1, ~np.isnan(y), p, self._weights) for y, p in columns])


def _ranking(y: Array, known: Array, proba: Array, weights: Array) -> Array:
    """Return one label's ROC area and average precision; NaN where a resample has one class."""
    if not y.any():
        return np.full((2, weights.shape[1]), np.nan)
    cuts = np.unique(-proba[y])
    place = np.searchsorted(cuts, -proba)
    # Line j of a kind has the weight of its rows that reach cut j but not the one before it.
    # The last line has those that reach no cut.
    kind = np.where(y, 0, 1 + (np.append(cuts, np.nan)[place] == -proba))
    entries = known.astype(np.float32), kind * (len(cuts) + 1) + place, np.arange(len(y) + 1)
    totals = sparse.csc_array(entries, shape=(3 * (len(cuts) + 1), len(y))) @ weights
    positive, ahead, tied = np.split(totals, 3)
    true, false = positive.cumsum(axis=0), (ahead + tied).cumsum(axis=0)
    gains = 1 - (false - tied / 2) / np.maximum(false[-1], 1), true / np.maximum(true + false, 1)
    sums = np.array([(positive * gain).sum(axis=0) for gain in gains])
    return _ratio(sums, true[-1] * (false[-1] > 0))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))
