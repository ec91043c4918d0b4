"""Probabilities for rows that the model was not fitted on."""

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlhl.base import MultiLabelClassifier, dense_labels, label_probabilities
from mlhl.data import assign_folds, take_rows
from mlhl.typing import Array, Estimator, Table

__all__ = ["fit_copy", "labels_for", "out_of_fold", "with_constants"]


def fit_copy(estimator: Estimator, X: Table, Y: Array) -> Estimator:
    """Fit a clone and return it, which not every scikit-multilearn ``fit`` does."""
    fitted = clone(estimator)
    fitted.fit(X, labels_for(estimator, Y))
    return fitted


def labels_for(estimator: Estimator, Y: Table) -> Table:
    """Return labels in a form that is safe for an estimator: dense, unless it takes sparse ones.

    scikit-learn's ``LabelBinarizer`` numbers the columns in their own type, and so silently
    shuffles more than 128 columns of int8. Its networks and one-against-rest models use it.
    """
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    Y = Y if getattr(estimator, "_takes_sparse_labels", False) else dense_labels(Y)
    is_safe = isinstance(estimator, MultiLabelClassifier) or Y.dtype != np.int8
    return Y if is_safe else Y.astype(np.int32)


def with_constants(values: Array, shares: Array) -> Array:
    """Replace the columns of labels whose share of the training rows is 0 or 1 by that share."""
    return np.where((shares > 0) & (shares < 1), values, shares)


def out_of_fold(
    estimator: Estimator, X: Table, Y: Array, n_folds: int, random_state: int | None
) -> Array:
    """Return each row's probabilities from a fit on the other stratified folds."""
    if len(Y) < 2:
        raise ValueError("Cross-validation needs at least 2 samples; got 1 sample.")
    folds = assign_folds(Y, min(n_folds, len(Y)), random_state=random_state)
    proba = np.empty(Y.shape)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        fitted = fit_copy(estimator, take_rows(X, train), Y[train])
        proba[test] = label_probabilities(fitted, take_rows(X, test), Y.shape[1])
    return proba
