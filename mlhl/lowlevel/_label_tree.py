"""A probabilistic label tree, whose cost grows far more slowly than the number of labels."""

from typing import Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.preprocessing import normalize

from mlhl._out_of_fold import with_constants
from mlhl.base import MultiLabelClassifier, dense_labels, label_shares, positives
from mlhl.lowlevel._dual import BLOCK
from mlhl.lowlevel._inputs import common_columns, sparse_rows
from mlhl.lowlevel._linear import LinearClassifier
from mlhl.typing import Array, Estimator, Table

_ROUNDS = 5
#: A row goes down to a group's model only if the group has this probability.
_LEAST_REACH = 0.003


class LabelTree(MultiLabelClassifier):
    """Predict groups of similar labels, and then each label within its group.

    A group's model learns only from the rows that have one of its labels. Groups of more than 32
    labels are trees themselves. A label's probability is the product along its path. In a
    group that is very unlikely for a row, the label's share stands for the rest of the path.

    Parameters
    ----------
    estimator : estimator, default=None
        The model of each node, for sparse rows. None means ``LinearClassifier()``.
    random_state : int or None, default=0

    Attributes
    ----------
    root_ : estimator
        Predicts the groups or, if there are none, the labels.
    groups_ : list of ndarray
    branches_ : list of LabelTree

    References
    ----------
    Prabhu, Kag, Harsola, Agrawal and Varma, "Parabel", 2018.
    """

    _takes_sparse_labels = True

    def __init__(self, estimator: Estimator = None, *, random_state: int | None = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` and the 0/1 matrix ``y``."""
        X = sparse_rows(self, X, reset=True)
        Y = self._learn_labels(X, y)
        self.shares_ = label_shares(Y)
        # The few rows of a branch have few of the features, and the others would only take time.
        self.columns_ = common_columns(X)
        X = X[:, self.columns_]
        node = LinearClassifier() if self.estimator is None else self.estimator
        self.groups_: list[Array] = []
        self.branches_: list[LabelTree] = []
        if len(labels := np.flatnonzero(self.shares_)) <= BLOCK:
            self.root_ = clone(node).fit(X, dense_labels(Y))
            return self
        on = positives(Y).tocsc()
        centres = normalize(on.T.astype(np.float32) @ X)
        self.groups_, rng = [labels], np.random.default_rng(self.random_state)
        while len(self.groups_) < BLOCK and max(map(len, self.groups_)) > BLOCK:
            self.groups_ = [x[half] for x in self.groups_ for half in _halves(centres[x], rng)]
        members = np.column_stack([on[:, group].getnnz(axis=1) > 0 for group in self.groups_])
        self.root_ = clone(node).fit(X, members)
        self.branches_ = Parallel(require="sharedmem")(
            delayed(clone(self).fit)(X[rows], on[:, group].tocsr()[rows])
            for group, rows in zip(self.groups_, members.T, strict=True)
        )
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        X = sparse_rows(self, X, reset=False)
        return with_constants(self._below(X, np.ones(X.shape[0])), self.shares_)

    def _below(self, X: Table, reach: Array) -> Array:
        """Return the labels' probabilities, given that of this node for each row."""
        X = X[:, self.columns_]
        own: Array = reach[:, None] * self.root_.predict_proba(X)
        if not self.groups_:
            return own
        proba = np.zeros((len(own), self.n_labels_))
        for group, branch, chances in zip(self.groups_, self.branches_, own.T, strict=True):
            block = np.outer(chances, branch.shares_)
            if len(rows := np.flatnonzero(chances >= _LEAST_REACH)):
                block[rows] = branch._below(X[rows], chances[rows])
            proba[:, group] = block
        return proba


def _halves(centres: Table, rng: np.random.Generator) -> list[Array]:
    """Split rows of length 1 into halves of equal size, by spherical 2-means."""
    halves = np.array_split(rng.permutation(centres.shape[0]), 2)
    for _ in range(_ROUNDS):
        means = normalize(np.vstack([np.asarray(centres[half].sum(axis=0)) for half in halves]))
        halves = np.array_split(np.argsort(centres @ (means[1] - means[0]), kind="stable"), 2)
    return halves
