"""Kernel ridge regression on the labels, whose leave-one-out scores come in closed form."""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cholesky, get_lapack_funcs
from sklearn.utils import gen_batches

from mlhl.errors import InputError
from mlhl.lowlevel._calibrated import CalibratedLinear
from mlhl.lowlevel._inputs import BATCH_ROWS, check_positive
from mlhl.typing import Array


class KernelRidgeClassifier(CalibratedLinear):
    """Kernel ridge regression for all labels at once, calibrated on exact leave-one-out scores.

    ``X`` is the output of :class:`KernelMatrix`: a square kernel, or else Nyström features.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty. The intercept has none.
    powerset : bool, default=False
        Regress on one-hot label sets, and sum a softmax of their scores into marginals.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns, n_targets)
    intercept_ : ndarray of shape (n_targets,)
    sigmoids_ : ndarray of shape (n_labels, 3)
        The calibration: weights of a label's own score, the best other score and one.
    """

    def __init__(self, alpha: float = 1.0, *, powerset: bool = False) -> None:
        self.alpha = alpha
        self.powerset = powerset

    def _is_kernel(self, X: Array) -> bool:
        return bool(X.shape[0] == X.shape[1])

    def _solve(self, X: Array, targets: Array, *, is_kernel: bool) -> tuple[Array, Array, Array]:
        check_positive("alpha", self.alpha)
        solve = _solve_dual if is_kernel else _solve_wide if len(X) < len(X.T) else _solve_primal
        try:
            coef, intercept, errors = solve(X, targets, self.alpha)
        except LinAlgError as error:
            raise InputError(
                f"The kernel is not positive definite at alpha={self.alpha}. "
                "Raise alpha or scale the features."
            ) from error
        return coef, intercept, targets - errors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def inverse_factor(gram: Array, ridge: float) -> Array:
    """Return the lower triangular ``R`` for which ``R.T @ R`` inverts ``gram + ridge * I``."""
    # The transpose of a symmetric matrix is the same matrix in LAPACK's layout.
    matrix = gram.copy().T
    matrix[np.diag_indices_from(matrix)] += ridge
    factor = cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(get_lapack_funcs("trtri", (factor,))(factor, lower=1, overwrite_c=1)[0])


def _solve_dual(K: Array, targets: Array, alpha: float) -> tuple[Array, Array, Array]:
    """Return the coefficients, the intercept and the leave-one-out errors."""
    R = inverse_factor(K, alpha)
    unit = R.T @ R.sum(axis=1)
    intercept = unit @ targets / unit.sum()
    coef = R.T @ (R @ (targets - intercept))
    # A row's error is its coefficient over that coefficient's derivative by the row's target.
    derivative = np.einsum("ij,ij->j", R, R) - unit**2 / unit.sum()
    return coef, intercept, coef / np.maximum(derivative, 1e-12)[:, None]


def _solve_wide(X: Array, targets: Array, alpha: float) -> tuple[Array, Array, Array]:
    """Return the same for more features than rows, as a label that is seldom known has."""
    coef, intercept, errors = _solve_dual(X @ X.T, targets, alpha)
    return X.T @ coef, intercept, errors


def _solve_primal(X: Array, targets: Array, alpha: float) -> tuple[Array, Array, Array]:
    """Return the same for many rows of features, of which only a batch of rows is ever copied."""
    centre, mean = X.mean(axis=0), targets.mean(axis=0)
    batches = list(gen_batches(len(X), BATCH_ROWS))
    gram, moments = np.zeros((len(centre), len(centre))), np.zeros((len(centre), len(mean)))
    for rows in batches:
        Z = X[rows] - centre
        gram += Z.T @ Z
        moments += Z.T @ (targets[rows] - mean)
    R = inverse_factor(gram, alpha)
    coef, errors = R.T @ (R @ moments), np.empty(targets.shape)
    for rows in batches:
        Z = X[rows] - centre
        leverage = np.square(Z @ R.T).sum(axis=1, keepdims=True) + 1 / len(X)
        errors[rows] = (targets[rows] - mean - Z @ coef) / np.maximum(1 - leverage, 1e-12)
    return coef, mean - centre @ coef, errors
