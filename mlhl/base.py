"""What every multi-label estimator of the package has in common."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import check_array, check_consistent_length, indexable
from sklearn.utils.validation import validate_data

from mlhl.batching import batches
from mlhl.typing import Array, Estimator, Table

__all__ = [
    "MetaClassifier",
    "MultiLabelClassifier",
    "check_labels",
    "dense_labels",
    "known_cells",
    "label_counts",
    "label_probabilities",
    "label_sets",
    "label_shares",
    "positives",
]


def check_labels(Y: Table, *, unknown: bool = False) -> Array:
    """Return ``Y`` as a dense ``(n_samples, n_labels)`` array of 0 and 1, or raise.

    With ``unknown`` a cell may be NaN. The result is then float32 if any is, and else int8.
    """
    if Y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    Y = check_array(dense_labels(Y), ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
    if Y.ndim != 2:
        raise ValueError(
            f"Y must be a label matrix of shape (n_samples, n_labels); got shape {Y.shape}. "
            "For a single label, pass Y.reshape(-1, 1)."
        )
    if Y.dtype.kind in "biu" and Y.min() >= 0 and Y.max() <= 1:
        return np.ascontiguousarray(Y, dtype=np.int8)
    other, known = (Y != 0) & (Y != 1), known_cells(Y)
    if known is not None:
        if not (unknown and known.any()):
            cause = "no label is known" if unknown else "this model takes no unknown labels"
            raise ValueError(f"Input y contains NaN, and {cause}.")
        other &= known
    if other.any():
        row, column = np.argwhere(other)[0]
        raise ValueError(
            f"Y must hold only 0 and 1; got {Y[row, column]} in row {row}, column {column}."
        )
    return np.ascontiguousarray(Y, dtype=np.int8 if known is None else np.float32)


def dense_labels(Y: Table) -> Any:
    """Return a label matrix that is not sparse."""
    return Y.toarray() if sparse.issparse(Y) else Y


def known_cells(Y: Array) -> Array | None:
    """Return where a label matrix is not NaN, or None if that is everywhere."""
    if Y.dtype.kind != "f":
        return None
    known = ~np.isnan(Y)
    return None if known.all() else known


def label_shares(Y: Table) -> Array:
    """Return each label's share of the rows where it is known, or 0 if there is none."""
    known = known_cells(Y)
    return np.asarray(label_counts(Y) / (Y.shape[0] if known is None else known.sum(0).clip(1)))


def label_counts(Y: Table) -> Array:
    """Return how many rows have each label."""
    if sparse.issparse(Y):
        return np.asarray(positives(Y).getnnz(axis=0), np.int64)
    counts = ((Y[rows] == 1).sum(axis=0, dtype=np.int32) for rows in batches(*Y.shape))
    return np.asarray(sum(counts), np.int64)


def positives(Y: Table) -> sparse.csr_matrix:
    """Return where a label matrix is 1, with no dense copy of it."""
    if sparse.issparse(Y):
        return sparse.csr_matrix(Y == 1)
    parts = []
    for part in (Y[rows] for rows in batches(*Y.shape)):
        cells = np.divmod(np.flatnonzero(part == 1), Y.shape[1])
        parts.append(sparse.csr_matrix((np.ones(len(cells[0]), bool), cells), part.shape))
    return sparse.vstack(parts, format="csr")


def label_sets(Y: Array) -> tuple[Array, Array]:
    """Return the distinct rows of ``Y`` in ascending order, and each row's position among them."""
    packed = np.ascontiguousarray(np.packbits(Y, axis=1))
    # As one string of bytes a row sorts many times faster than along an axis.
    _, first, own = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    return Y[first], own


def label_probabilities(estimator: Estimator, X: Table, n_labels: int | None = None) -> Array:
    """Return any fitted multi-label estimator's probabilities as ``(n_samples, n_labels)``.

    scikit-multilearn gives a sparse matrix, and scikit-learn's multi-output classifiers give one
    array for each label, with a single column where the label was constant. Fitted on
    one label, they give a column for each class, which only ``n_labels`` tells from two labels.
    """
    proba = estimator.predict_proba(X)
    if isinstance(proba, list):
        pairs = zip(proba, estimator.classes_, strict=True)
        proba = np.column_stack([p[:, np.asarray(classes) == 1].sum(1) for p, classes in pairs])
    elif sparse.issparse(proba):
        proba = proba.toarray()
    proba = np.asarray(proba, dtype=np.float64)
    return proba[:, -1:] if n_labels == 1 else proba


class MultiLabelClassifier(MultiOutputMixin, ClassifierMixin, BaseEstimator):
    """Base class of estimators that take a 0/1 label matrix and give a probability per label."""

    #: Whether ``y`` may hold NaN for a label that is unknown, which then counts for nothing.
    _takes_unknown = False
    #: Whether a sparse ``y`` stays sparse in ``fit``.
    _takes_sparse_labels = False

    def _learn_labels(self, X: Table, Y: Table, *, keep_sparse: bool = False) -> Table:
        """Validate ``Y``, set ``classes_`` and ``n_labels_``, and return the label matrix."""
        keep_sparse |= self._takes_sparse_labels
        is_packed = keep_sparse and sparse.issparse(Y) and Y.ndim == 2
        if is_packed:
            Y = sparse.csr_matrix(Y, copy=True)
            Y.sum_duplicates()  # A cell that is stored twice holds 2.
        if is_packed and Y.nnz and np.isin(Y.data, (0, 1)).all():
            labels = Y.astype(np.int8)
        else:
            labels = check_labels(Y, unknown=self._takes_unknown)
        check_consistent_length(X, labels)
        self.n_labels_ = labels.shape[1]
        # An array and not a list of arrays, which `cross_val_predict` could not use.
        self.classes_ = np.tile([0, 1], (self.n_labels_, 1))
        return labels

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        raise NotImplementedError

    def predict(self, X: Table) -> Array:
        """Return 1 where a label's probability is at least 0.5, as ``(n_samples, n_labels)``."""
        return (self.predict_proba(X) >= 0.5).astype(np.int8)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.single_output = False
        tags.target_tags.two_d_labels = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags


class MetaClassifier(MultiLabelClassifier):
    """Base class of estimators that hand ``X`` to other estimators, which check it."""

    _takes_unknown = True

    def _check_fit(self, X: Table, Y: Table, *, keep_sparse: bool = False) -> tuple[Table, Array]:
        labels = self._learn_labels(X, Y, keep_sparse=keep_sparse)
        validate_data(self, X, skip_check_array=True)
        return indexable(X)[0], labels
