"""Support vector machines with calibrated probabilities."""

from typing import Any

import numpy as np
from sklearn.svm import SVC, LinearSVC

from mlhl.errors import InputError, check_choice
from mlhl.lowlevel._calibrated import CalibratedLinear
from mlhl.lowlevel._inputs import MAX_SVM_SETS, check_positive
from mlhl.lowlevel._ridge import inverse_factor
from mlhl.typing import Array, Table

_CALIBRATION_FOLDS = 3


class CalibratedSVM(CalibratedLinear):
    """One support vector machine for each label or label set, with calibrated probabilities.

    Parameters
    ----------
    C : float, default=1.0
    kernel : {"linear", "precomputed"}, default="linear"
        "linear" is ``LinearSVC`` on dense or sparse features, calibrated on three folds.
        "precomputed" is ``SVC`` on a kernel matrix, calibrated with no further fit on the span
        estimate of its leave-one-out scores (Vapnik and Chapelle, 2000).
    powerset : bool, default=False
        Set each label set, of at most 500, against the rest, and sum a softmax into marginals.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns, n_targets)
    intercept_ : ndarray of shape (n_targets,)
    sigmoids_ : ndarray of shape (n_labels, 3)
        The calibration: weights of a label's own score, the best other score and one.
    """

    def __init__(self, C: float = 1.0, *, kernel: str = "linear", powerset: bool = False) -> None:
        self.C = C
        self.kernel = kernel
        self.powerset = powerset

    def _is_kernel(self, X: Table) -> bool:
        return self.kernel == "precomputed"

    def _solve(self, X: Table, targets: Array, *, is_kernel: bool) -> tuple[Array, Array, Array]:
        check_positive("C", self.C)
        check_choice("kernel", self.kernel, ("linear", "precomputed"))
        if self.powerset and targets.shape[1] > MAX_SVM_SETS:
            raise InputError(
                f"A label powerset of SVMs takes at most {MAX_SVM_SETS} distinct label sets; "
                f"got {targets.shape[1]:,}. Use lp-kernel-ridge or br-svm."
            )
        fit = _fit_kernel if is_kernel else _fit_linear
        coef = np.zeros((X.shape[1], targets.shape[1]))
        intercept = 2.0 * targets[0] - 1
        margins = np.tile(intercept, (len(targets), 1))
        for j in np.flatnonzero(np.ptp(targets, axis=0)):
            coef[:, j], intercept[j], margins[:, j] = fit(X, targets[:, j], self.C)
        return coef / 2, (intercept + 1) / 2, (margins + 1) / 2

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.kernel == "linear"
        return tags


def _fit_linear(X: Table, y: Array, C: float) -> tuple[Array, float, Array]:
    def fit(X: Table, y: Array) -> tuple[Array, float]:
        if y.min() == y.max():
            return np.zeros(X.shape[1]), 2.0 * y[0] - 1
        # The primal solver is deterministic. Scaling the intercept weakens the penalty on it.
        svm = LinearSVC(C=C, dual=False, tol=1e-3, intercept_scaling=5, random_state=0).fit(X, y)
        return svm.coef_[0], svm.intercept_[0]

    # Dealing the rows out by class spreads the rarest label over the folds.
    folds = np.argsort(np.argsort(y, kind="stable")) % _CALIBRATION_FOLDS
    margins = np.empty(len(y))
    for held in (folds == fold for fold in np.unique(folds)):
        coef, intercept = fit(X[~held], y[~held])
        margins[held] = X[held] @ coef + intercept
    return *fit(X, y), margins


def _fit_kernel(K: Array, y: Array, C: float) -> tuple[Array, float, Array]:
    svm = SVC(C=C, kernel="precomputed", random_state=0).fit(K, y)
    coef = np.zeros(len(y))
    coef[svm.support_] = svm.dual_coef_[0]
    intercept = svm.intercept_[0]
    return coef, intercept, K @ coef + intercept - coef * _squared_spans(K, np.abs(coef), C)


def _squared_spans(K: Array, weights: Array, C: float) -> Array:
    """Return each support vector's squared distance from the span of the others on the margin.

    Leaving a row out moves its score by its coefficient times this, if no other row enters or
    leaves the margin.
    """
    free = np.flatnonzero((weights > 0) & (weights < C))
    bounded = np.flatnonzero(weights >= C)
    # Adding a constant to the kernel stands in for the intercept.
    offset = K.diagonal().mean() or 1.0
    spans: Array = K.diagonal() + offset
    if len(free):
        R = inverse_factor(K[np.ix_(free, free)] + offset, 1e-6 * offset)
        spans[free] = 1 / np.square(R).sum(axis=0)
        spans[bounded] -= np.square(R @ (K[np.ix_(free, bounded)] + offset)).sum(axis=0)
    return spans
