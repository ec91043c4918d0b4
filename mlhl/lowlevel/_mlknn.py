"""ML-kNN: Bayes' rule on the number of neighbours that carry each label."""

from typing import Self

import numpy as np

from mlhl.base import MultiLabelClassifier
from mlhl.graphs import nearest
from mlhl.lowlevel._inputs import check_features, check_positive
from mlhl.typing import Array, Table


class MLkNN(MultiLabelClassifier):
    """The multi-label nearest neighbour classifier of Zhang and Zhou (2007).

    Parameters
    ----------
    k : int, default=10
        Neighbours of each row, capped at the rows available. Ties go to the lower row number.
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
    smoothing : float, default=1.0
        Added to every count.
    include_self : bool, default=False
        Count a training row among its own neighbours, as scikit-multilearn does. This leaks the
        row's labels into its counts, so use it only to reproduce results made that way.

    Attributes
    ----------
    k_ : int
        The number of neighbours in use.
    posterior_ : ndarray of shape (k_ + 1, n_labels)
        A label's probability, given how many neighbours carry it. Constant labels stay constant.

    Examples
    --------
    >>> X, Y = [[0], [1], [2], [10], [11], [12]], [[1, 0]] * 3 + [[0, 1]] * 3
    >>> MLkNN(k=2).fit(X, Y).predict_proba([[0.5]]).round(2).tolist()
    [[0.8, 0.2]]
    """

    def __init__(
        self,
        k: int = 10,
        *,
        metric: str = "euclidean",
        smoothing: float = 1.0,
        include_self: bool = False,
    ) -> None:
        self.k = k
        self.metric = metric
        self.smoothing = smoothing
        self.include_self = include_self

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        check_positive("k", self.k, integer=True)
        check_positive("smoothing", self.smoothing)
        self.X_ = check_features(self, X, reset=True)
        self.Y_ = Y = self._learn_labels(self.X_, y)
        self.k_ = min(self.k, len(Y) if self.include_self else len(Y) - 1)

        votes = self._votes(self.X_ if self.include_self else None)
        shape = (2, self.k_ + 1, self.n_labels_)
        cells = np.ravel_multi_index((Y, votes, np.arange(self.n_labels_)), shape)
        counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
        rows = counts.sum(axis=1, keepdims=True)
        s = self.smoothing
        joint = (s + rows) / (2 * s + len(Y)) * ((s + counts) / (s * shape[1] + rows))
        self.posterior_ = np.where(rows.all(axis=0), joint[1] / joint.sum(axis=0), Y[0])
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        votes = self._votes(check_features(self, X, reset=False))
        return np.take_along_axis(self.posterior_, votes, axis=0)

    def _votes(self, queries: Table | None) -> Array:
        """Count the neighbours with each label; None asks about each training row's others."""
        n_queries = (self.X_ if queries is None else queries).shape[0]
        votes = np.zeros((n_queries, self.n_labels_), dtype=np.intp)
        if self.k_:
            found = nearest(self.X_, queries, k=self.k_, metric=self.metric, return_distance=False)
            for neighbour in found.T:
                votes += self.Y_[neighbour]
        return votes
