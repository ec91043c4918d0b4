"""Gaussian naive Bayes for all labels at once."""

from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from mlhl.base import MultiLabelClassifier, label_shares
from mlhl.lowlevel._inputs import check_features
from mlhl.typing import Array, Table


class GaussianNaiveBayes(MultiLabelClassifier):
    """Binary relevance over scikit-learn's ``GaussianNB``, as a few matrix products.

    The log odds are quadratic in the features, so sparse input stays sparse at any size.

    Attributes
    ----------
    origin_ : ndarray of shape (n_features,)
        Subtracted from the features first, to keep precision; zero after a sparse fit.
    quadratic_, linear_ : ndarray of shape (n_features, n_labels)
    intercept_ : ndarray of shape (n_labels,)
    """

    _takes_unknown = True

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        X = check_features(self, X, reset=True)
        Y = self._learn_labels(X, y)
        self.origin_ = np.zeros(X.shape[1]) if sparse.issparse(X) else X.mean(axis=0)
        X, squares = self._powers(X)

        def moments(members: Array) -> tuple[Array, Array]:
            weights = members / np.maximum(members.sum(axis=0), 1)
            mean = X.T @ weights
            return mean, np.maximum(squares.T @ weights - mean**2, 0)

        floor = 1e-9 * moments(np.ones((len(Y), 1)))[1].max() or 1.0
        (mean0, var0), (mean1, var1) = moments(Y == 0), moments(Y == 1)
        var0, var1 = var0 + floor, var1 + floor
        self.quadratic_ = (1 / var0 - 1 / var1) / 2
        self.linear_ = mean1 / var1 - mean0 / var0
        constant = mean0**2 / var0 - mean1**2 / var1 + np.log(var0 / var1)
        self.intercept_ = constant.sum(axis=0) / 2 + logit(label_shares(Y))
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        X, squares = self._powers(check_features(self, X, reset=False))
        return np.asarray(expit(squares @ self.quadratic_ + X @ self.linear_ + self.intercept_))

    def _powers(self, X: Table) -> tuple[Table, Table]:
        if self.origin_.any():
            X = np.asarray(X - self.origin_)
        return X, X.power(2) if sparse.issparse(X) else X**2
