"""Bootstrap intervals for the metrics.

A resample is a column of weights that says how often each row was drawn. Every metric is built
from weighted sums over rows, so a few matrix products score all resamples at once.
"""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from mlhl.metrics import BY_LABEL, BY_ROW, from_counts
from mlhl.typing import Array

_MAX_WEIGHTS = 5_000_000


def draw_weights(n_rows: int) -> Array:
    """Return how often each row occurs in each resample, with shape (n_rows, n_resamples)."""
    rng = np.random.default_rng(0)
    weights = np.empty((int(np.clip(_MAX_WEIGHTS // n_rows, 200, 1000)), n_rows), np.float32)
    for resample in weights:
        resample[:] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
    return np.ascontiguousarray(weights.T)


def central_interval(values: Array) -> tuple[float, float]:
    """Return the bounds of the central 95% of the values that are defined."""
    defined = values[np.isfinite(values)]
    low, high = np.percentile(defined, [2.5, 97.5]) if defined.size else (np.nan, np.nan)
    return float(low), float(high)


def resampled_scores(
    metric: str, Y: Array, predicted: Array, proba: Array, weights: Array
) -> Array:
    """Return the metric on each resample."""
    Y, predicted = Y.astype(bool), predicted.astype(bool)
    if metric in ("roc_auc_macro", "average_precision_macro"):
        by_label = np.array(
            [_ranking(metric, y, p, weights) for y, p in zip(Y.T, proba.T, strict=True)]
        )
        return _ratio(np.nansum(by_label, axis=0), np.isfinite(by_label).sum(axis=0), np.nan)
    cells = (Y & predicted, predicted, Y)
    if metric in BY_LABEL:
        hits, found, true = (weights.T @ a.astype(np.float32) for a in cells)
        return from_counts(metric, hits, found, true, len(Y))
    if metric in BY_ROW:
        hits, found, true = (a.sum(axis=1, keepdims=True) for a in cells)
        by_row = from_counts(metric, hits, found, true, Y.shape[1])
    elif metric == "lrap":
        among_true = rankdata(np.where(Y, -proba, np.inf), "max", axis=1)
        precision = among_true / rankdata(-proba, "max", axis=1)
        by_row = _ratio((precision * Y).sum(axis=1), Y.sum(axis=1), 1.0)
    else:
        by_row = -np.log(np.where(Y, proba, 1 - proba).clip(1e-15)).mean(axis=1)
    return np.asarray(by_row.astype(np.float32) @ weights / len(Y))


def _ranking(metric: str, y: Array, proba: Array, weights: Array) -> Array:
    """Score one label's ranking on each resample; NaN where the resample has one class."""
    cuts = np.unique(-proba[y])
    place = np.searchsorted(cuts, -proba)

    def totals(rows: Array) -> Array:
        # Row j: the weight of those rows that reach cut j but not the one before it.
        # The last row holds those that reach no cut.
        entries = (np.ones(rows.sum(), np.float32), (place[rows], np.flatnonzero(rows)))
        return np.asarray(sparse.csr_array(entries, shape=(len(cuts) + 1, len(y))) @ weights)

    positive, negative = totals(y), totals(~y)
    true, false = positive.cumsum(axis=0), negative.cumsum(axis=0)
    if metric == "roc_auc_macro":
        tied = totals(~y & np.isin(-proba, cuts))
        gain = 1 - (false - tied / 2) / np.maximum(false[-1], 1)
    else:
        gain = true / np.maximum(true + false, 1)
    return _ratio((positive * gain).sum(axis=0), true[-1] * (false[-1] > 0), np.nan)


def _ratio(top: Array, bottom: Array, undefined: float) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, undefined), where=bottom > 0))
