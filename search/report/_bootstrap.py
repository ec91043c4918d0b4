"""Bootstrap intervals for the metrics.

A resample is a column of weights that says how often each row was drawn. Every metric is built
from weighted sums over rows, so a few matrix products score all resamples at once.
"""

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


def resampled_scores(
    metric: str, Y: Array, predicted: Array, proba: Array, weights: Array
) -> Array:
    """Return the metric on each resample."""
    metric, known = counted_as(metric), ~np.isnan(Y)
    Y, predicted = Y == 1, predicted.astype(bool) & known
    if metric in LABEL_RANKING:
        columns = zip(Y.T, known.T, proba.T, strict=True)
        by_label = np.array([_ranking(metric, y, on & ~y, p, weights) for y, on, p in columns])
        return _ratio(np.nansum(by_label, axis=0), np.isfinite(by_label).sum(axis=0), np.nan)
    cells = (Y & predicted, predicted, Y, known)
    if metric in BY_LABEL:
        return from_counts(metric, *(weights.T @ each.astype(np.float32) for each in cells))
    counts = known.any(axis=1)
    if metric in BY_ROW:
        by_row = from_counts(metric, *(each.sum(axis=1, keepdims=True) for each in cells))
    elif metric in ROW_RANKING:
        by_row = rank_rows(Y, np.where(known, proba, -np.inf))[metric] * counts
    else:
        by_row = -np.log(np.where(Y, proba, 1 - proba).clip(1e-15)).sum(axis=1, where=known)
        counts = known.sum(axis=1)
    return _ratio(by_row.astype(np.float32) @ weights, counts.astype(np.float32) @ weights, np.nan)


def _ranking(metric: str, y: Array, no: Array, proba: Array, weights: Array) -> Array:
    """Score one label's ranking on each resample; NaN where the resample has one class."""
    if not y.any():
        return np.full(weights.shape[1], np.nan)
    cuts = np.unique(-proba[y])
    place = np.searchsorted(cuts, -proba)

    def totals(rows: Array) -> Array:
        # Row j: the weight of those rows that reach cut j but not the one before it.
        # The last row holds those that reach no cut.
        entries = (np.ones(rows.sum(), np.float32), (place[rows], np.flatnonzero(rows)))
        return np.asarray(sparse.csr_array(entries, shape=(len(cuts) + 1, len(y))) @ weights)

    positive, negative = totals(y), totals(no)
    true, false = positive.cumsum(axis=0), negative.cumsum(axis=0)
    if metric == "roc_auc_macro":
        tied = totals(no & np.isin(-proba, cuts))
        gain = 1 - (false - tied / 2) / np.maximum(false[-1], 1)
    else:
        gain = true / np.maximum(true + false, 1)
    return _ratio((positive * gain).sum(axis=0), true[-1] * (false[-1] > 0), np.nan)


def _ratio(top: Array, bottom: Array, undefined: float) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, undefined), where=bottom > 0))
