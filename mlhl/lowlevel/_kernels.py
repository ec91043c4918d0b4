"""The kernel matrix as a pipeline step, so that many models can share one."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from mlhl.errors import InputError, check_choice
from mlhl.graphs._space import sparse_manhattan
from mlhl.lowlevel._inputs import (
    BATCH_ROWS,
    MAX_KERNEL_ROWS,
    check_features,
    check_positive,
)
from mlhl.spec import MAX_CELLS
from mlhl.typing import Array, Table

KERNELS = ("rbf", "laplacian", "linear")
MAX_LANDMARKS = 2000


class KernelMatrix(TransformerMixin, BaseEstimator):
    """Replace each row by its kernel values against the training rows.

    Parameters
    ----------
    kernel : {"rbf", "laplacian", "linear"}, default="rbf"
    gamma : float, default=1.0
        A multiplier: at 1, two rows at the mean distance have the value ``exp(-2)`` under "rbf"
        (scikit-learn's ``gamma="scale"`` on standardised features) and under "laplacian". The
        linear kernel ignores it, and is scaled so that the features' variances sum to 1.
    max_rows : int, default=7000
        The most training rows for which the square matrix is built.
    approximate : bool, default=False
        Above ``max_rows``, give Nyström features of up to 2,000 evenly spaced rows, in place of
        an error. They are always fewer than the rows, which is how a model tells the two apart.

    Attributes
    ----------
    rows_ : array or sparse matrix
        The training rows, or the landmarks among them.
    coefficient_ : float
        What multiplies the distance or the product.
    whitening_ : ndarray or None
        The map from kernel values to Nyström features.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float = 1.0,
        *,
        max_rows: int = MAX_KERNEL_ROWS,
        approximate: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.max_rows = max_rows
        self.approximate = approximate

    def fit(self, X: Table, y: Table = None) -> Self:
        """Keep the rows of ``X`` and derive the kernel's width from them."""
        check_choice("kernel", self.kernel, KERNELS)
        check_positive("gamma", self.gamma)
        check_positive("max_rows", self.max_rows, integer=True)
        X = check_features(self, X, reset=True)
        n = X.shape[0]
        exact = n <= self.max_rows
        if not (exact or self.approximate):
            raise InputError(
                f"This kernel model takes at most {self.max_rows:,} rows; got {n:,}. "
                "Use kernel-ridge, which approximates the kernel, or an SVM with kernel='linear'."
            )
        n_landmarks = min(self.max_rows, MAX_LANDMARKS, max(MAX_CELLS // n, 100))
        self.rows_ = X if exact else _spaced(X, n_landmarks)
        self.coefficient_ = (1.0 if self.kernel == "linear" else self.gamma) / _spread(
            X, self.kernel
        )
        self.whitening_ = None
        if not exact:
            values, vectors = eigh(self._values(self.rows_), driver="evd")
            keep = values > 1e-10 * values[-1]
            self.whitening_ = vectors[:, keep] / np.sqrt(values[keep])
        return self

    def transform(self, X: Table) -> Array:
        """Return kernel values, (n_samples, n_training_rows), or else Nyström features."""
        X = check_features(self, X, reset=False)
        if self.whitening_ is None:
            return self._values(X)
        features = np.empty((X.shape[0], self.whitening_.shape[1]))
        for rows in gen_batches(len(features), BATCH_ROWS):
            features[rows] = self._values(X[rows]) @ self.whitening_
        return features

    def _values(self, X: Table) -> Array:
        rows = self.rows_
        if not (sparse.issparse(X) or sparse.issparse(rows)) and self.kernel == "rbf":
            # Far from the origin, squared distances from a matrix product lose their digits.
            X, rows = X - rows[0], rows - rows[0]
        values: Array
        if self.kernel == "linear":
            values = safe_sparse_dot(X, rows.T, dense_output=True) * self.coefficient_
            return values
        if self.kernel == "rbf":
            values = pairwise_distances(X, rows, metric="euclidean", squared=True)
        elif sparse.issparse(rows):
            values = sparse_manhattan(X, rows)
        else:
            values = pairwise_distances(X, rows, metric="manhattan")
        values *= -self.coefficient_
        np.exp(values, out=values)
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _spaced(X: Table, count: int) -> Table:
    return X[np.linspace(0, X.shape[0] - 1, min(count, X.shape[0])).astype(np.intp)]


def _spread(X: Table, kernel: str) -> float:
    """Return half the mean distance between rows: Manhattan, or else squared Euclidean."""
    if kernel == "laplacian":
        spread = pairwise_distances(_spaced(X, 256), metric="manhattan").mean() / 2
    elif sparse.issparse(X):
        spread = row_norms(X, squared=True).mean() - np.square(X.mean(axis=0)).sum()
    else:
        spread = X.var(axis=0).sum()
    return float(spread) if spread > 0 else 1.0
