"""Decision rules that turn scores into labels, learned from out-of-fold scores."""

from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import log_softmax, logit
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from mlhl._calibration import apply_sigmoids, fit_sigmoids, log_odds
from mlhl.base import check_labels, label_sets, label_shares
from mlhl.calibrators import ClassCalibrator
from mlhl.metrics import from_counts
from mlhl.sweep import count_at_thresholds, count_cells, on_at_best
from mlhl.typing import Array

__all__ = ["ExpectedF1", "LabelThresholds", "LikeliestClass", "LikeliestLabelSet", "Rule"]


class Rule(BaseEstimator):
    """Base class of rules. Scores and labels have shape ``(n_samples, n_labels)``."""

    #: Whether it also decides the labels that were constant in training.
    decides_constants = False
    _takes_unknown = True
    _untaught_tau: float | None = None

    def fit(self, scores: Array, y: Array, *, tau: float | None = None) -> Self:
        """Learn from the scores of rows that the scoring model was not fitted on.

        A label that is constant in ``y`` stays constant. If it may vary in the model's training
        rows, give ``tau``, the threshold for such a label.
        """
        self._untaught_tau = tau
        self._learn(*self._check_fit(scores, y))
        return self

    def _check_fit(self, scores: Array, y: Array) -> tuple[Array, Array]:
        Y = check_labels(y, unknown=self._takes_unknown)
        if np.shape(scores) != Y.shape:
            raise ValueError(f"scores must have the shape of y, {Y.shape}; got {np.shape(scores)}.")
        self.shares_ = label_shares(Y)
        return np.asarray(scores, dtype=np.float64), Y

    def predict(self, scores: Array) -> Array:
        """Return 0 or 1 for each score."""
        check_is_fitted(self)
        varies = (self.shares_ > 0) & (self.shares_ < 1) | self.decides_constants
        scores, tau = np.asarray(scores), self._untaught_tau
        untaught = self.shares_ if tau is None else scores >= tau
        return np.where(varies, self._decide(scores), untaught).astype(np.int8)

    def _learn(self, scores: Array, Y: Array) -> None:
        raise NotImplementedError

    def _decide(self, scores: Array) -> Array:
        raise NotImplementedError


class LabelThresholds(Rule):
    """A threshold for each label, shrunk towards a common one so that rare labels do not overfit.

    Parameters
    ----------
    objective : {"f1", "accuracy"}, default="f1"
        What each label's own threshold maximises.
    tau : float, default=0.5
        The common threshold.
    shrinkage : float, default=20
        A label with this many rows in its smaller class gets the mean of its own and ``tau``.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_labels,)

    Examples
    --------
    >>> rule = LabelThresholds(shrinkage=0).fit([[0.1], [0.1], [0.3], [0.3]], [[0], [0], [1], [1]])
    >>> rule.predict([[0.15], [0.25]]).ravel().tolist()
    [0, 1]
    """

    def __init__(self, objective: str = "f1", *, tau: float = 0.5, shrinkage: float = 20) -> None:
        self.objective = objective
        self.tau = tau
        self.shrinkage = shrinkage

    def _learn(self, scores: Array, Y: Array) -> None:
        metrics = {"f1": "f1_macro", "accuracy": "hamming_accuracy"}
        if self.objective not in metrics:
            raise ValueError(f"objective must be 'f1' or 'accuracy'; got {self.objective!r}.")
        grid = np.arange(1, 100) / 100
        [hits], [predicted] = count_at_thresholds(scores, scores, Y, np.zeros(1), grid)
        positives, sizes = count_cells(Y)
        counts = (np.asarray(each)[..., None] for each in (hits, predicted, positives, sizes))
        curves = from_counts(metrics[self.objective], *counts)
        # Smoothing prefers the middle of a plateau to a lucky spike.
        own = grid[gaussian_filter1d(curves, sigma=3, axis=0).argmax(axis=0)]
        evidence = np.minimum(positives, sizes - positives)
        trust = evidence / np.maximum(evidence + self.shrinkage, 1e-12)
        self.thresholds_ = trust * own + (1 - trust) * self.tau

    def _decide(self, scores: Array) -> Array:
        return np.asarray(scores >= self.thresholds_)


class LikeliestClass(Rule):
    """Predict exactly one label for each row: the one with the highest calibrated probability."""

    def _learn(self, scores: Array, Y: Array) -> None:
        self.calibrator_ = ClassCalibrator().fit(scores, Y)

    def predict(self, scores: Array) -> Array:
        """Return a 1 for each row's class, the first of equals, and 0 elsewhere."""
        check_is_fitted(self)
        return on_at_best(self.calibrator_.transform(scores))


class _CalibratedRule(Rule):
    """A rule that needs the scores to be probabilities, and makes them so."""

    #: Three weights for each label need no more rows than this.
    _MOST_ROWS = 20_000

    def _calibrate(self, scores: Array, Y: Array) -> Array:
        rows = slice(None, None, 1 + len(Y) // self._MOST_ROWS)
        self.calibration_ = fit_sigmoids(log_odds(scores[rows]), Y[rows])
        return self._probabilities(scores)

    def _probabilities(self, scores: Array) -> Array:
        return apply_sigmoids(log_odds(scores), self.calibration_)


class ExpectedF1(_CalibratedRule):
    """Calibrate the scores, then predict what has the highest expected F1.

    The expectation is taken as the ratio of the expected counts. It rests on probabilities, not
    on the few positive rows of a rare label, so it varies less than a tuned threshold does.

    Parameters
    ----------
    average : {"label", "micro", "samples"}, default="label"
        Whose F1 counts: each label's (for weighted and macro F1), all cells', or each row's.

    Attributes
    ----------
    thresholds_ : ndarray
        Thresholds on the calibrated scores. With ``"samples"`` each row finds its own.
    """

    def __init__(self, average: str = "label") -> None:
        self.average = average

    def _learn(self, scores: Array, Y: Array) -> None:
        if self.average not in ("label", "micro", "samples"):
            raise ValueError(f"average must be label, micro or samples; got {self.average!r}.")
        proba = np.where(np.isnan(Y), 0, self._calibrate(scores, Y))
        if self.average != "samples":
            pooled = proba.T if self.average == "label" else proba.reshape(1, -1)
            self.thresholds_ = _f1_threshold(pooled)

    def _decide(self, scores: Array) -> Array:
        proba = self._probabilities(scores)
        if self.average == "samples":
            return np.asarray(proba >= _f1_threshold(proba)[:, None])
        return np.asarray(proba >= self.thresholds_)


def _f1_threshold(proba: Array) -> Array:
    """Return each row's best threshold, which is half of its best expected F1."""
    hits = np.sort(proba, axis=1)[:, ::-1].cumsum(axis=1)
    return np.asarray((hits / (np.arange(1, proba.shape[1] + 1) + hits[:, -1:])).max(axis=1))


class LikeliestLabelSet(_CalibratedRule):
    """Predict the most probable of the label sets seen in training, for subset accuracy.

    A set's log probability is that of its labels taken as independent, plus ``coupling_`` times
    the log of how much more often the set occurs than independent labels would make it.

    Parameters
    ----------
    max_sets : int, default=1000
        Only this many of the most frequent sets can be predicted.

    Attributes
    ----------
    sets_ : ndarray of shape (n_sets, n_labels)
    coupling_ : float
        From 0 to 1, by maximum likelihood.
    """

    _BATCH = 4000
    _takes_unknown = False

    def __init__(self, max_sets: int = 1000) -> None:
        self.max_sets = max_sets

    def _learn(self, scores: Array, Y: Array) -> None:
        odds = _finite_logit(self._calibrate(scores, Y))
        sets, own = label_sets(Y)
        counts = np.bincount(own)
        kept = np.argsort(-counts, kind="stable")[: self.max_sets]
        self.sets_ = sets[kept]
        expected = self.sets_ @ _finite_logit(self.shares_)
        self.lift_ = np.log(counts[kept]) - expected

        # A row does not count towards its own set, so only rows of a repeated set can teach.
        rows = np.flatnonzero(np.isin(own, kept) & (counts[own] > 1))
        rows = rows[:: 1 + len(rows) // self._BATCH]
        is_own = own[rows, None] == kept
        independent = odds[rows] @ self.sets_.T
        lift = np.log(counts[kept] - is_own) - expected
        couplings = np.linspace(0, 1, 5)
        fit = [log_softmax(independent + c * lift, axis=1)[is_own].sum() for c in couplings]
        self.coupling_ = float(couplings[np.argmax(fit)])

    def _decide(self, scores: Array) -> Array:
        odds = _finite_logit(self._probabilities(scores))
        best = [
            (odds[batch] @ self.sets_.T + self.coupling_ * self.lift_).argmax(axis=1)
            for batch in gen_batches(len(odds), self._BATCH)
        ]
        return np.asarray(self.sets_[np.concatenate(best)])


def _finite_logit(proba: Array) -> Array:
    return np.asarray(logit(proba.clip(1e-6, 1 - 1e-6)))
