"""The hybrid of a low-level classifier and the high-level score of the label graphs."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mlhl._out_of_fold import fit_copy, out_of_fold, with_constants
from mlhl.base import MetaClassifier, label_probabilities, label_shares
from mlhl.data import hold_out, take_rows
from mlhl.graphs import Explanation, HighLevelClassifier
from mlhl.lowlevel import GaussianNaiveBayes
from mlhl.promise import SET_ASIDE, PrecisionThresholds
from mlhl.rules import Rule
from mlhl.sweep import mix
from mlhl.typing import Array, Estimator, Table

__all__ = ["HybridClassifier", "HybridExplanation"]


@dataclass(frozen=True, eq=False)
class HybridExplanation(Explanation):
    """The high level's `Explanation` (``H``, ``variations``, ``neighbours``, ...), and the rest.

    Attributes
    ----------
    C : ndarray of shape (n_samples, n_labels)
        The low level's probabilities.
    M : ndarray of shape (n_samples, n_labels)
        The hybrid score.
    predicted : ndarray of shape (n_samples, n_labels)
    """

    C: Array
    M: Array
    predicted: Array


class HybridClassifier(MetaClassifier):
    """Mix a classifier's probability ``C`` with the label graphs' score ``H``.

    A label's score is ``M = lam * H + (1 - lam) * C``, and it is predicted where ``M >= tau``.
    A label that is constant in training is scored and predicted as that constant.

    Parameters
    ----------
    low_level : estimator, default=None
        Any multi-label estimator with ``predict_proba``. None means naive Bayes for each label.
    high_level : HighLevelClassifier or Pipeline that ends in one, default=None
        None means ``HighLevelClassifier()`` or, with ``lam=0``, that no graph is built.
    lam : float from 0 to 1, default=0.3
    tau : float from 0 to 1, default=0.5
    rule : mlhl.rules.Rule, default=None
        A learned decision in place of ``tau``. It is fitted on out-of-fold scores. For
        `mlhl.promise.PrecisionThresholds`, a third of the rows only tests the thresholds.
    calibrator : mlhl.calibrators.LabelCalibrator or ClassCalibrator, default=None
        Turns ``M`` into the probabilities of `predict_proba`, and is fitted likewise.
    cv : int, default=5
        The number of folds that those two learn from.
    random_state : int or None, default=0
        Seeds those folds.

    Attributes
    ----------
    low_level_, high_level_, rule_, calibrator_ : estimator or None
        The fitted parts.
    shares_ : ndarray of shape (n_labels,)
        The share of the training rows that carry each label.

    References
    ----------
    Resende and Carneiro, "High-Level Classification for Multi-Label Learning".

    Examples
    --------
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0]] * 3 + [[0, 1]] * 3
    >>> model = HybridClassifier(high_level=HighLevelClassifier(k=2), lam=0.3).fit(X, Y)
    >>> model.predict([[1.4]]).tolist()
    [[1, 0]]
    >>> model.explain([[1.4]]).neighbours.tolist()
    [[1, 2]]
    """

    # Models of format 1 were stored without these.
    calibrator: Estimator = None
    calibrator_: Estimator = None

    def __init__(
        self,
        low_level: Estimator = None,
        high_level: Estimator = None,
        *,
        lam: float = 0.3,
        tau: float = 0.5,
        rule: Rule | None = None,
        calibrator: Estimator = None,
        cv: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.low_level = low_level
        self.high_level = high_level
        self.lam = lam
        self.tau = tau
        self.rule = rule
        self.calibrator = calibrator
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit both levels on ``X`` and the 0/1 matrix ``y``, of shape ``(n_samples, n_labels)``."""
        for name, value in (("lam", self.lam), ("tau", self.tau)):
            if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise ValueError(f"{name} must be a number from 0 to 1; got {value!r}.")
        low = GaussianNaiveBayes() if self.low_level is None else self.low_level
        if not hasattr(low, "predict_proba"):
            raise TypeError(f"low_level must have predict_proba; {low!r} does not.")
        high = HighLevelClassifier() if self.high_level is None and self.lam else self.high_level
        X, Y = self._check_fit(X, y)
        if not isinstance(self.rule, PrecisionThresholds):
            return self._fit_parts(X, Y, low, high, self.rule)
        is_aside = hold_out(Y, SET_ASIDE, random_state=self.random_state)
        train, aside = np.flatnonzero(~is_aside), np.flatnonzero(is_aside)
        rule = clone(self.rule).set_params(n_rows=len(aside))
        self._fit_parts(take_rows(X, train), Y[train], low, high, rule)
        return self.certify(take_rows(X, aside), Y[aside])

    def certify(self, X: Table, y: Table, *, groups: Array | None = None) -> Self:
        """Test the thresholds of a promise of precision again, on rows that are new to the model.

        Rows with equal ``groups`` count as if they were right or wrong together.
        """
        M = self.hybrid_score(X)
        if not isinstance(self.rule_, PrecisionThresholds):
            raise TypeError(f"rule must be PrecisionThresholds to certify; got {self.rule_!r}.")
        self.rule_.certify(M, y, groups=groups)
        return self

    def _fit_parts(
        self, X: Table, Y: Array, low: Estimator, high: Estimator, rule: Rule | None
    ) -> Self:
        calibrator = None
        if rule is not None or self.calibrator is not None:
            plain = clone(self).set_params(rule=None, calibrator=None)
            M = out_of_fold(plain, X, Y, self.cv, self.random_state)
            rule, calibrator = (x and clone(x).fit(M, Y) for x in (rule, self.calibrator))
        fitted_high = None if high is None else fit_copy(high, X, Y)
        return self.assemble(X, Y, fit_copy(low, X, Y), fitted_high, rule, calibrator)

    def assemble(
        self,
        X: Table,
        y: Table,
        low_level: Estimator,
        high_level: Estimator,
        rule: Rule | None,
        calibrator: Estimator = None,
    ) -> Self:
        """Become fitted from parts that were fitted on ``X`` and ``y`` elsewhere."""
        self.shares_ = label_shares(self._check_fit(X, y, keep_sparse=True)[1])
        self.low_level_, self.high_level_ = low_level, high_level
        self.rule_, self.calibrator_ = rule, calibrator
        return self

    def hybrid_score(self, X: Table) -> Array:
        """Return ``M``, of shape ``(n_samples, n_labels)``."""
        C = self.low_level_proba(X)
        return self._mix(C, self._high().predict_proba(X)) if self.lam else C

    def predict_proba(self, X: Table) -> Array:
        """Return each label's calibrated probability or, with no ``calibrator``, its ``M``."""
        return self.calibrate(self.hybrid_score(X))

    def predict(self, X: Table) -> Array:
        """Return 0 or 1 for each row and label."""
        return self.decide(self.hybrid_score(X))

    def calibrate(self, M: Array) -> Array:
        """Return what `predict_proba` gives for the scores ``M``."""
        return M if self.calibrator_ is None else self.calibrator_.transform(M)

    def decide(self, M: Array) -> Array:
        """Return the labels that `predict` gives for the scores ``M``."""
        if self.rule_ is not None and self.rule_.decides_constants:
            return self.rule_.predict(M)
        on = self.tau <= M if self.rule_ is None else self.rule_.predict(M)
        return with_constants(on, self.shares_).astype(np.int8)

    def explain(self, X: Table) -> HybridExplanation:
        """Return each prediction's ``C``, ``H``, variations and nearest training rows."""
        C, high = self.low_level_proba(X), self._high()
        if isinstance(high, Pipeline):
            X, high = high[:-1].transform(X) if len(high) > 1 else X, high[-1]
        graphs = high.explain(X)
        M = self._mix(C, graphs.H)
        return HybridExplanation(**vars(graphs), C=C, M=M, predicted=self.decide(M))

    def low_level_proba(self, X: Table) -> Array:
        """Return the low level's probabilities ``C``."""
        check_is_fitted(self, "shares_")
        C = label_probabilities(self.low_level_, X, self.n_labels_)
        return with_constants(C, self.shares_)

    def _high(self) -> Estimator:
        if self.high_level_ is None:
            raise ValueError("This model has no graphs. Fit it with a high_level or lam above 0.")
        return self.high_level_

    def _mix(self, C: Array, H: Array) -> Array:
        return with_constants(mix(C, H, self.lam), self.shares_)
