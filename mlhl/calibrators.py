"""Calibrators that turn hybrid scores into probabilities, learned from out-of-fold scores."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.utils.validation import check_is_fitted

from mlhl._calibration import apply_sigmoids, fit_sigmoids, log_odds
from mlhl.base import check_labels
from mlhl.typing import Array

__all__ = ["ClassCalibrator", "LabelCalibrator"]

#: Keeps the logarithm of a score of 0 finite.
_MARGIN = 1e-4
#: One curve learns nothing more from more cells than this.
_MOST_POOLED = 2_000_000


class LabelCalibrator(BaseEstimator):
    """Turn each label's score into its probability, keeping the order of the label's rows.

    A sigmoid needs few rows and an isotonic curve fits any shape. The result is their mean, in
    which the curve counts more as the label's rarer class grows. A label that does not vary in
    ``y`` keeps its scores.

    Parameters
    ----------
    pooled : bool, default=False
        Whether all labels share one curve, which also keeps the order of each row's labels.

    Examples
    --------
    >>> scores, y = [[0.4]] * 100 + [[0.6]] * 100, [[0]] * 180 + [[1]] * 20
    >>> LabelCalibrator().fit(scores, y).transform([[0.4], [0.6]]).round(1).ravel().tolist()
    [0.0, 0.2]
    """

    #: The rows of the rarer class from which the curve counts at all, and counts half.
    _FEW, _HALF = 30, 200
    # Earlier models were stored without this.
    pooled = False

    def __init__(self, *, pooled: bool = False) -> None:
        self.pooled = pooled

    def fit(self, scores: Array, y: Array) -> Self:
        """Learn from the scores of rows that the scoring model was not fitted on."""
        scores, Y = np.asarray(scores, dtype=np.float64), check_labels(y, unknown=True)
        if self.pooled:
            step = 1 + Y.size // _MOST_POOLED
            scores, Y = scores[::step].reshape(-1, 1), Y[::step].reshape(-1, 1)
        self.sigmoids_ = fit_sigmoids(log_odds(scores, _MARGIN), Y, monotone=True)
        rarer = np.minimum((Y == 0).sum(axis=0), (Y == 1).sum(axis=0))
        self.trust_, self.curves_ = rarer / (rarer + self._HALF), {}
        for label in np.flatnonzero(rarer >= self._FEW).tolist():
            known = ~np.isnan(Y[:, label])
            curve = IsotonicRegression().fit(scores[known, label], Y[known, label])
            self.curves_[label] = curve.X_thresholds_, curve.y_thresholds_
        return self

    def transform(self, scores: Array) -> Array:
        """Return the probabilities, of shape ``(n_samples, n_labels)``."""
        check_is_fitted(self)
        shape, scores = np.shape(scores), np.asarray(scores, dtype=np.float64)
        scores = scores.reshape(-1, 1) if self.pooled else scores
        proba = apply_sigmoids(log_odds(scores, _MARGIN), self.sigmoids_)
        for label, curve in self.curves_.items():
            steps = np.interp(scores[:, label], *curve)
            proba[:, label] += self.trust_[label] * (steps - proba[:, label])
        return np.where(self.trust_ > 0, proba, scores).reshape(shape)


class ClassCalibrator(BaseEstimator):
    """Turn the scores of classes that exclude each other into probabilities that sum to 1.

    They are a softmax of the scores and their logarithms, with a bias for each class.

    Examples
    --------
    >>> scores, y = [[0.6, 0.5]] * 100 + [[0.5, 0.6]] * 100, [[1, 0]] * 80 + [[0, 1]] * 120
    >>> ClassCalibrator().fit(scores, y).transform([[0.6, 0.5]]).round(1).tolist()
    [[0.8, 0.2]]
    """

    def fit(self, scores: Array, y: Array) -> Self:
        """Learn from the scores of rows that the scoring model was not fitted on."""
        classes, n = check_labels(y).argmax(axis=1), np.shape(scores)[1]
        # Rows taken at even steps through the classes keep their shares.
        rows = np.argsort(classes, kind="stable")[:: 1 + len(classes) // max(4000, 30 * n)]
        inputs, own = _inputs(np.asarray(scores)[rows]), (np.arange(len(rows)), classes[rows])
        # The prior's centre divides the scores by their sum.
        centre, precision = np.r_[1, np.zeros(n + 1)], np.r_[0.01, 0.002, np.ones(n)]

        def objective(w: Array) -> tuple[float, Array]:
            log_p, pull = log_softmax(inputs @ w[:2] + w[2:], axis=1), precision * (w - centre)
            error = np.exp(log_p)
            error[own] -= 1
            gradient = np.r_[np.tensordot(error, inputs, axes=2), error.sum(axis=0)]
            return pull @ (w - centre) / 2 - log_p[own].sum(), gradient + pull

        bounds = [(1e-3, None), (0, None), *[(None, None)] * n]
        self.weights_ = minimize(objective, centre, jac=True, bounds=bounds, tol=1e-7).x
        return self

    def transform(self, scores: Array) -> Array:
        """Return the probabilities, of shape ``(n_samples, n_classes)``."""
        check_is_fitted(self)
        return np.asarray(softmax(_inputs(scores) @ self.weights_[:2] + self.weights_[2:], axis=1))


def _inputs(scores: Array) -> Array:
    scores = np.asarray(scores, dtype=np.float64)
    return np.stack([np.log(scores + _MARGIN), scores], axis=-1)
