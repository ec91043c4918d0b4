"""The axes along which hyperplanes are coded: principal components, or the columns themselves."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.errors import InputError
from mlhl.typing import Array, Table

#: The most cells (256 MB) of any dense array that is made from sparse input.
MAX_CELLS = 2**25
MAX_COMPONENTS = 512
_MAX_COVARIANCE_WIDTH = 2048
_MAX_ITERATIVE_COMPONENTS = 128
_EPSILON = np.finfo(np.float64).eps
_ROUNDING = 16 * _EPSILON


def check_n_components(n: object) -> None:
    """Raise unless ``n`` is a positive integer or None."""
    if n is not None and (isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 1):
        raise InputError(f"n_components must be a positive integer or None; got {n!r}.")


def _bounds(X: Table) -> Array:
    """Return the least and the greatest value of each column."""
    return np.array(min_max_axis(X, axis=0) if sparse.issparse(X) else (X.min(0), X.max(0)))


def varying_columns(X: Table) -> Array:
    """Return the indices of the columns whose values differ by more than rounding."""
    bounds = _bounds(X)
    return np.flatnonzero(bounds[1] - bounds[0] > _ROUNDING * np.abs(bounds).max(axis=0))


def widest_columns(X: Table, n_columns: int | None) -> Array:
    """Return, in order, up to ``n_columns`` varying columns of the greatest variance.

    Of sparse ``X``, no more are taken than fit in ``MAX_CELLS`` when dense.
    """
    columns = varying_columns(X)
    n_columns = n_columns or len(columns)
    if sparse.issparse(X):
        n_columns = min(n_columns, max(MAX_CELLS // X.shape[0], 1))
    if n_columns >= len(columns):
        return columns
    variance = (mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0))[columns]
    # In single precision, variances that differ only by rounding tie, and the first column wins.
    order = np.argsort(-(variance / variance.max()).astype(np.float32), kind="stable")
    return np.sort(columns[order[:n_columns]])


class PrincipalAxes(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Project on the principal components that have any variance, the greatest first.

    This is the first step of ``SpikeyClassifier(pca=True)``. It does not look at labels, so one fit
    can serve every label, code and ``n_components`` of a ``SpikeyClassifier(pca=False)``.

    At most 512 components are kept, or 128 when a table is so large that they must be found
    iteratively. No dense array made from sparse input exceeds 256 MB or one value for each row or
    column, whichever is more; fewer components are kept if need be. If no column varies, the
    output is one column of zeros.

    Parameters
    ----------
    n_components : int or None, default=None
        Keep no more than this many. Cap them here before a classifier chain: a cap in the
        classifier would count the chain's label columns too, and might drop them.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The axes, as unit vectors.
    mean_ : ndarray of shape (n_features,)
        The mean of the training rows.

    Examples
    --------
    >>> PrincipalAxes().fit_transform([[0, 0, 7], [3, 4, 7], [6, 8, 7]]).round(6) + 0
    array([[-5.],
           [ 0.],
           [ 5.]])
    """

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: Table, y: Table = None) -> Self:
        """Find the axes of ``X``, of shape ``(n_samples, n_features)``. ``y`` is ignored."""
        check_n_components(self.n_components)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C")
        columns = varying_columns(X)
        most = max(MAX_CELLS // max(X.shape), 1) if sparse.issparse(X) else MAX_COMPONENTS
        most = min(most, self.n_components or most)
        axes = _components(X[:, columns], most) if len(columns) else np.empty((1, 0))
        self.components_ = np.zeros((len(axes), X.shape[1]))
        self.components_[:, columns] = axes
        self.mean_ = np.asarray(X.mean(axis=0)).ravel()
        self._n_features_out = len(axes)
        return self

    def transform(self, X: Table) -> Array:
        """Return the dense coordinates of ``X``, of shape ``(n_samples, n_components)``."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C", reset=False)
        if sparse.issparse(X):
            return np.asarray(X @ self.components_.T - self.components_ @ self.mean_)
        return np.asarray((X - self.mean_) @ self.components_.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _components(X: Table, most: int) -> Array:
    """Return up to ``most`` components, leaving out those whose variance is only rounding."""
    rounding = _ROUNDING * np.abs(_bounds(X)).max(axis=0)
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= MAX_CELLS:
        X = X.toarray()
    if not sparse.issparse(X):
        X = X - X.mean(axis=0)  # a covariance of uncentred columns would lose its digits
    most = min(most, MAX_COMPONENTS, X.shape[0] - 1)  # centring takes away one dimension
    pca, noise = _fit_pca(X, most)
    variance = pca.explained_variance_
    # The cube would stretch rounding, the solver's or the data's, to a full axis.
    floor = np.maximum(noise * variance[0], (np.abs(pca.components_) @ rounding) ** 2)
    return np.asarray(pca.components_[variance > floor][:most])


def _fit_pca(X: Table, most: int) -> tuple[PCA, float]:
    """Return a fitted PCA, and its rounding error in a variance, relative to the greatest."""
    (n_rows, n_columns), noise = X.shape, float(max(X.shape) * _EPSILON)
    svd_is_quick = not sparse.issparse(X) and min(X.shape) <= MAX_COMPONENTS
    if n_columns <= (n_rows if svd_is_quick else _MAX_COVARIANCE_WIDTH):
        pca = PCA(svd_solver="covariance_eigh").fit(X)
        # This solver is the fastest, but it squares the ratio between the columns' scales.
        if not svd_is_quick or pca.explained_variance_ratio_[-1] > np.sqrt(_EPSILON):
            return pca, noise
    if svd_is_quick:
        return PCA(svd_solver="full").fit(X), noise**2
    n_components = min(most, _MAX_ITERATIVE_COMPONENTS)
    return PCA(n_components, svd_solver="arpack", random_state=0).fit(X), noise
