"""Turn scores into probabilities, given scores of rows that the model was not fitted on."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

from mlhl.base import known_cells, label_shares
from mlhl.batching import batches
from mlhl.typing import Array

# Precision of the prior that ties a label's standardised weights to those of all labels.
_SHRINKAGE = 8.0
# A handful of weights is well determined long before this many scores.
_MAX_SCORES = 1_000_000
# A softmax takes some ten arrays of the size of its scores, so it goes by batches of this many.
_BATCH_SCORES = 100_000
# Regressions are fitted side by side, with so many scores together that they stay in the cache.
_CACHED_SCORES = 16_000
# Newton's method leaves an error of about the square of its last step.
_LAST_STEP = 3e-3


def fit_sigmoids(scores: Array, Y: Array, *, monotone: bool = False) -> Array:
    """Return ``(n_labels, 3)`` weights of a logistic model for each label.

    A label's inputs are its own score, the best score of the other labels (which tells when labels
    exclude each other) and one. Weights are shrunk towards their mean over labels, so a rare label
    borrows its slope from the rest. A constant label gets an infinite intercept. With
    ``monotone``, a probability rises with the label's own score and depends on nothing else.
    """
    weights = np.zeros((Y.shape[1], 3))
    weights[:, 2] = logit(label_shares(Y))
    varies = np.isfinite(weights[:, 2])
    if not varies.any():
        return weights
    scores, T = scores[:, varies], Y.T[varies]
    inputs = np.ones((len(T), 3, len(scores)))
    inputs[:, 0], inputs[:, 1] = scores.T, 0 if monotone else _best_of_others(scores).T
    centre, spread = inputs.mean(axis=2), inputs.std(axis=2)
    spread[spread < 1e-9] = np.inf
    Z = (inputs - centre[..., None]) / spread[..., None]
    Z[:, 2] = 1
    sizes: Any = T.shape[1]
    if (known := known_cells(T)) is not None:
        Z *= known[:, None]  # A row of zeros moves no weight.
        sizes = known.sum(axis=1, keepdims=True)

    # Platt's targets keep the weights finite where the scores separate the classes.
    positives = (T == 1).sum(axis=1, keepdims=True)
    targets = np.where(T == 1, (positives + 1) / (positives + 2), 1 / (sizes - positives + 2))
    prior = weights[varies]
    found = fit_logistics(Z, targets, prior, np.array([0.25, 1.0, 1e-3]))
    if len(T) > 1:
        prior[:, :2] = np.average(found[:, :2], axis=0, weights=np.sqrt(np.nanvar(T, axis=1)))
        found = fit_logistics(Z, targets, prior, np.array([_SHRINKAGE, _SHRINKAGE, 1e-3]), found)

    # Leaving a row out moves its score away from its label, which on noise looks like a signal.
    found = np.where(found[:, :1] > 0, found, weights[varies] + [1e-3 * monotone, 0, 0])
    weights[varies] = found / spread
    weights[varies, 2] = found[:, 2] - (weights[varies] * centre).sum(axis=1)
    return weights


def apply_sigmoids(scores: Array, weights: Array) -> Array:
    """Return the probabilities that the result of :func:`fit_sigmoids` gives to ``scores``."""
    odds = np.tile(weights[:, 2], (len(scores), 1))
    varies = np.isfinite(weights[:, 2])
    odds += weights[:, 0] * np.where(varies, scores, 0)
    if weights[:, 1].any():
        odds[:, varies] += weights[varies, 1] * _best_of_others(scores[:, varies])
    return np.asarray(expit(odds, out=odds))


def _best_of_others(scores: Array) -> Array:
    if scores.shape[1] == 1:
        return np.ones(scores.shape)
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T[..., None]
    return np.asarray(np.where(scores == best, second, best))


def fit_logistic(inputs: Array, y: Array, prior: Array, precision: float = 0.1) -> Array:
    """Return the weights of one logistic regression, held to ``prior``."""
    return np.asarray(
        fit_logistics(inputs.T[None], y[None], prior[None], np.full(len(prior), precision))[0]
    )


def fit_logistics(
    Z: Array, targets: Array, prior: Array, precision: Array, start: Array | None = None
) -> Array:
    """Fit one logistic regression for each leading index of ``Z``, under a Gaussian prior."""
    weights = np.array(prior if start is None else start, dtype=np.float64)
    for own in batches(len(Z), Z.shape[2], cells=_CACHED_SCORES):
        _newton(weights[own], np.ascontiguousarray(Z[own]), targets[own], prior[own], precision)
    return weights


def _newton(w: Array, Z: Array, targets: Array, prior: Array, precision: Array) -> None:
    """Move ``w`` to the minimum in place, with shorter steps where a whole one is worse."""
    observed = (Z @ targets[..., None])[..., 0]

    def evaluate(w: Array) -> tuple[Array, Array]:
        odds = (w[:, None] @ Z)[:, 0]
        softplus = np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds)))
        loss = softplus.sum(axis=1) - np.vecdot(w, observed) + (w - prior) ** 2 @ precision / 2
        return loss, np.exp(odds - softplus)

    rate = np.ones(len(w))
    loss, p = evaluate(w)
    for _ in range(100):
        gradient = (Z @ p[..., None])[..., 0] - observed + precision * (w - prior)
        hessian = (Z * (p * (1 - p))[:, None]) @ Z.mT + np.diag(precision)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        if np.abs(step).max() < _LAST_STEP:
            w -= step
            return
        step *= rate[:, None]
        new_loss, new_p = evaluate(w - step)
        # Rounding must not hold back a regression that has arrived while others have not.
        better = new_loss <= loss * (1 + 1e-12)
        w[better] -= step[better]
        loss[better], p[better] = new_loss[better], new_p[better]
        rate = np.where(better, np.minimum(2 * rate, 1), rate / 4)


def fit_softmax(scores: Array, classes: Array) -> tuple[Array, Array]:
    """Return the weights of a softmax over class scores, and the probabilities of ``scores``.

    Each row is treated as unseen: it does not count towards the size of its own class, so a class
    of one row is closed to that row.
    """
    is_own = np.equal.outer(classes, np.arange(scores.shape[1]))
    sizes = np.bincount(classes).astype(np.int32) - is_own
    rows = np.flatnonzero(sizes[np.arange(len(classes)), classes])
    rows = rows[:: 1 + len(rows) * scores.shape[1] // _MAX_SCORES]
    inputs = _softmax_inputs(scores[rows], sizes[rows])
    closed = np.where(sizes[rows], 0, -np.inf)
    own = (np.arange(len(rows)), classes[rows])
    observed = inputs[own].sum(axis=0)
    start = np.array([2.0, 0.5, 0.5])

    def objective(w: Array) -> tuple[float, Array]:
        log_p = log_softmax(inputs @ w + closed, axis=1)
        gradient = np.tensordot(np.exp(log_p), inputs, axes=2) - observed
        return (w - start) @ (w - start) / 20 - log_p[own].sum(), gradient + (w - start) / 10

    bounds = [(0, None)] * 3
    weights = minimize(objective, start, jac=True, bounds=bounds, tol=1e-6).x
    return weights, apply_softmax(scores, sizes, weights)


def apply_softmax(scores: Array, sizes: Array, weights: Array) -> Array:
    """Return class probabilities from scores, class sizes and :func:`fit_softmax`'s weights."""
    sizes, proba = np.broadcast_to(sizes, scores.shape), np.empty(scores.shape)
    for rows in batches(*scores.shape, cells=_BATCH_SCORES):
        odds = _softmax_inputs(scores[rows], sizes[rows]) @ weights
        proba[rows] = softmax(np.where(sizes[rows], odds, -np.inf), axis=1)
    return proba


def _softmax_inputs(scores: Array, sizes: Array) -> Array:
    # A score estimates a probability, so its logarithm is the natural input where it is small.
    terms = scores, np.log(np.maximum(scores, 0) + 0.02), np.log(np.maximum(sizes, 1))
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def log_odds(proba: Array, margin: float = 0.005) -> Array:
    """Return log odds that stay moderate at 0 and 1, as scores for :func:`fit_sigmoids`."""
    return np.log((proba + margin) / (1 + margin - proba))
