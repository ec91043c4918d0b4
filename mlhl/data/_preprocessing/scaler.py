"""The scalings that a search chooses between."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, QuantileTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.data._sheet import dense
from mlhl.errors import check_choice
from mlhl.typing import Array, Estimator, Table

SCALINGS = ("none", "standard", "minmax", "quantile", "tfidf")
#: More stored values than this are worth halving. Once scaled, they lose nothing that matters.
_MOST_DOUBLES = 5_000_000
#: A scaled value stops here, so that its square fits in 32 bits.
LARGEST = 1e15


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scale numeric features. Sparse input stays sparse, so its zeros are never moved.

    Parameters
    ----------
    scaling : {"none", "standard", "minmax", "quantile", "tfidf"}, default="standard"
        ``"standard"`` gives unit variance, and mean 0 if dense. ``"minmax"`` maps the training
        range to [0, 1], or divides by the largest magnitude if sparse. ``"quantile"`` gives a
        value's rank in [0, 1]; if sparse, the signed rank of its magnitude among the non-zeros.
        ``"tfidf"`` weights columns by inverse document frequency and gives rows unit length.

    Attributes
    ----------
    transformer_ : estimator or None
    sparse_ : bool
        Whether the training rows were sparse. Later rows are converted to match.
    dtype_ : str
        That of the output: float32 if the training rows had over 5 million values, else float64.
    n_features_in_ : int

    Examples
    --------
    >>> Scaler("minmax").fit_transform([[2.0], [4.0], [10.0]]).ravel()
    array([0.  , 0.25, 1.  ])
    """

    # Earlier models were stored without this.
    dtype_ = "float64"

    def __init__(self, scaling: str = "standard") -> None:
        self.scaling = scaling

    def fit(self, X: Table, y: Table | None = None) -> Self:
        """Learn the scale of each column."""
        check_choice("scaling", self.scaling, SCALINGS)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        self.sparse_ = sparse.issparse(X)
        self.transformer_ = self._make_transformer(X.shape[0])
        is_large = self.transformer_ is not None and X.size > _MOST_DOUBLES
        self.dtype_ = "float32" if is_large else "float64"
        if self.transformer_ is not None:
            self.transformer_.fit(X)
        return self

    def transform(self, X: Table) -> Table:
        """Return the rows scaled."""
        check_is_fitted(self, "transformer_")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        layout = sparse.csr_matrix if self.sparse_ else dense
        X = layout(X)
        if self.transformer_ is None:
            return X
        X = layout(self.transformer_.transform(X))
        values = X.data if self.sparse_ else X
        values.clip(-LARGEST, LARGEST, out=values)
        return X.astype(self.dtype_, copy=False)

    def _make_transformer(self, n_samples: int) -> Estimator | None:
        match self.scaling:
            case "standard":
                return StandardScaler(with_mean=not self.sparse_)
            case "minmax":
                return MaxAbsScaler() if self.sparse_ else MinMaxScaler()
            case "quantile" if self.sparse_:
                return SparseRanks()
            case "quantile":
                return QuantileTransformer(n_quantiles=min(n_samples, 200), subsample=None)
            case "tfidf":
                return TfidfTransformer()
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SparseRanks(BaseEstimator):
    """Replace each non-zero by the signed share of its column's non-zeros that are no larger.

    scikit-learn's ``QuantileTransformer`` refuses negative sparse values and loops over columns.
    """

    def fit(self, X: Table) -> Self:
        """Learn the distinct magnitudes of each column of a CSR matrix."""
        stored = X.data != 0
        self.keys_, counts = np.unique(_keys(X)[stored], return_counts=True)
        self.below_ = np.concatenate([[0], np.cumsum(counts)])
        self.totals_ = np.bincount(X.indices[stored], minlength=X.shape[1])
        return self

    def transform(self, X: Table) -> Table:
        """Return a CSR matrix of ranks."""
        earlier_columns = (np.cumsum(self.totals_) - self.totals_)[X.indices]
        ranks = self.below_[np.searchsorted(self.keys_, _keys(X), side="right")] - earlier_columns
        X = X.copy()
        X.data = np.sign(X.data) * ranks / np.maximum(self.totals_, 1)[X.indices]
        return X


def _keys(X: Table) -> Array:
    # NumPy sorts complex numbers by real part and then imaginary: here by column, then magnitude.
    return np.asarray(X.indices + 1j * np.abs(X.data))
