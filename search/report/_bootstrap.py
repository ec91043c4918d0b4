"""Bootstrap intervals for the metrics.

A resample is a column of weights that says how often each row was drawn. Every metric is built
from weighted sums over rows, so a few matrix products score all resamples at once.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from mlhl.metrics import (
    BY_LABEL,
    BY_ROW,
    LABEL_RANKING,
    METRICS,
    ROW_RANKING,
    counted_as,
    from_counts,
    rank_rows,
    row_losses,
)
from mlhl.typing import Array

_MAX_WEIGHTS = 5_000_000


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
        self._known, self._Y = ~np.isnan(Y), Y == 1
        self._proba, self._weights = proba, weights
        on = predicted.astype(bool) & self._known
        self._cells = self._Y & on, on, self._Y, self._known

    def scores(self, metric: str) -> Array:
        """Return the metric on each resample."""
        metric, known = counted_as(metric), self._known
        if metric in LABEL_RANKING:
            by_label = self._label_ranks[:, LABEL_RANKING.index(metric)]
            return _ratio(np.nansum(by_label, axis=0), np.isfinite(by_label).sum(axis=0))
        if metric in BY_LABEL:
            return from_counts(metric, *self._label_counts)
        counts = known.any(axis=1)
        if metric in BY_ROW:
            by_row = from_counts(metric, *(x.sum(axis=1, keepdims=True) for x in self._cells))
        elif metric in ROW_RANKING:
            by_row = self._row_ranks[metric] * counts
        else:
            by_row, counts = row_losses(self._Y, self._proba, known), known.sum(axis=1)
        return _ratio(*(each.astype(np.float32) @ self._weights for each in (by_row, counts)))

    @cached_property
    def _label_counts(self) -> list[Array]:
        return [self._weights.T @ each.astype(np.float32) for each in self._cells]

    @cached_property
    def _row_ranks(self) -> dict[str, Array]:
        return rank_rows(self._Y, np.where(self._known, self._proba, -np.inf))

    @cached_property
    def _label_ranks(self) -> Array:
        columns = zip(self._Y.T, self._known.T, self._proba.T, strict=True)
        return np.array([_ranking(*column, self._weights) for column in columns])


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
