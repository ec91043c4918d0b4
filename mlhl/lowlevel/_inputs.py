"""Input handling shared by the low-level models: check once, then trust."""

from contextlib import AbstractContextManager
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.errors import InputError
from mlhl.spec import MAX_CELLS
from mlhl.typing import Array, Estimator, Table

#: The most rows of a square kernel matrix, and the most label sets of a powerset of SVMs.
MAX_KERNEL_ROWS, MAX_SVM_SETS = 7000, 500
#: A large matrix is worked on so many rows at a time, where the whole would need a copy.
BATCH_ROWS = 2048


def check_features(model: Estimator, X: Table, *, reset: bool, base: Estimator = None) -> Table:
    """Return ``X`` as a float64 array or CSR matrix, in a form that ``base`` accepts."""
    if not reset:
        check_is_fitted(model)
    base = model if base is None else base
    accepted = get_tags(base).input_tags
    finite = "allow-nan" if accepted.allow_nan else True
    X = validate_data(
        model, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite
    )
    if accepted.sparse or not sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] > MAX_CELLS:
        raise InputError(
            f"{type(base).__name__} needs dense input, and {X.shape[0]:,} x {X.shape[1]:,} is "
            f"over the limit of {MAX_CELLS:,} cells. Choose a model that takes sparse input, "
            "or pass X.toarray() if it fits in memory."
        )
    return X.toarray()


def sparse_rows(model: Estimator, X: Table, *, reset: bool) -> sparse.csr_matrix:
    """Return ``X`` as a CSR matrix of float32, for a kernel that visits only stored values."""
    if not reset:
        check_is_fitted(model)
    X = validate_data(model, X, reset=reset, accept_sparse="csr", dtype=np.float32)
    return sparse.csr_matrix(X)


def common_columns(X: Table, most: int | None = None) -> Array:
    """Return the commonest columns of a CSR matrix that two rows have, or else the first."""
    rows = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
    return np.sort(np.argsort(-rows, kind="stable")[: max((rows > 1).sum(), 1)][:most])


def check_positive(name: str, value: Any, *, integer: bool = False) -> None:
    """Raise unless the parameter ``name`` is a finite number above zero."""
    if not isinstance(value, Integral if integer else Real) or not 0 < float(value) < np.inf:
        kind = "integer" if integer else "number"
        raise InputError(f"{name} must be a positive {kind}; got {value!r}.")


def already_checked() -> AbstractContextManager[None]:
    """Return a context in which inner estimators do not scan ``X`` again for each label."""
    context: AbstractContextManager[None] = config_context(assume_finite=True)
    return context
