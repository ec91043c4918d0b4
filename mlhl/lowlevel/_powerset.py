"""Label sets as classes: the label powerset, over all labels or over groups of them."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from mlhl.base import label_sets
from mlhl.errors import InputError, check_choice
from mlhl.lowlevel._inputs import already_checked, check_positive
from mlhl.lowlevel._per_label import Reduction
from mlhl.spec import MAX_CELLS
from mlhl.typing import Array, Estimator, Table


def too_many_sets(n_rows: int, n_sets: int) -> bool:
    """Tell whether a score for each row and label set would take too much memory."""
    return n_rows * n_sets > MAX_CELLS


def as_classes(Y: Array) -> tuple[Array, Array]:
    """Return the `label_sets` of ``Y``, unless they are too many to be classes."""
    sets, classes = label_sets(Y)
    if too_many_sets(len(Y), len(sets)):
        raise InputError(
            f"{len(Y):,} rows x {len(sets):,} distinct label sets is over the limit of "
            f"{MAX_CELLS:,} cells for a label powerset. Choose a model that works label by label."
        )
    return sets, classes


def marginals(set_proba: Array, sets: Array) -> Array:
    """Return each label's probability: the total over the label sets that hold it."""
    proba: Array = np.minimum(set_proba @ sets, 1.0)
    proba[:, sets.all(axis=0)] = 1.0  # The sum is one only up to rounding.
    return proba


class LabelPowerset(Reduction):
    """Fit one multiclass classifier whose classes are the label sets seen in training.

    ``predict_proba`` gives each label's marginal probability, and ``predict`` cuts it at 0.5.

    Parameters
    ----------
    estimator : classifier
        Any multiclass classifier with ``predict_proba``.

    Attributes
    ----------
    label_sets_ : ndarray of shape (n_sets, n_labels)
    estimator_ : classifier or None
        None if every training row has the same labels.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, Y = [[0.0], [0.1], [0.9], [1.0]], [[1, 1], [1, 1], [0, 1], [0, 1]]
    >>> LabelPowerset(GaussianNB()).fit(X, Y).predict([[0.95]]).tolist()
    [[0, 1]]
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        X, Y = self._check_fit(X, y)
        self.label_sets_, classes = as_classes(Y)
        with already_checked(), warnings.catch_warnings():
            # So many classes look like a regression target to scikit-learn.
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            self.estimator_ = clone(self.estimator).fit(X, classes) if classes.any() else None
        return self

    def _predict_checked(self, X: Table) -> Array:
        if self.estimator_ is None:
            return marginals(np.ones((X.shape[0], 1)), self.label_sets_)
        return marginals(self.estimator_.predict_proba(X), self.label_sets_)


class LabelGroups(Reduction):
    """Fit a label powerset on each of several groups of labels, and average their marginals.

    Parameters
    ----------
    estimator : classifier
        Any multiclass classifier with ``predict_proba``.
    groups : {"random", "communities"}, default="random"
        "random" is RAkEL: two random partitions of the labels into groups of ``size``.
        "communities" takes the greedy modularity communities of the label co-occurrence graph.
    size : int, default=3
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    groups_ : list of list of int
    estimators_ : list of LabelPowerset
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        groups: str = "random",
        size: int = 3,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.groups = groups
        self.size = size
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        check_choice("groups", self.groups, ("random", "communities"))
        check_positive("size", self.size, integer=True)
        X, Y = self._check_fit(X, y)
        self.groups_ = self._random_groups() if self.groups == "random" else _communities(Y)
        with already_checked():
            self.estimators_ = [LabelPowerset(self.estimator).fit(X, Y[:, g]) for g in self.groups_]
        return self

    def _predict_checked(self, X: Table) -> Array:
        total = np.zeros((X.shape[0], self.n_labels_))
        for group, model in zip(self.groups_, self.estimators_, strict=True):
            total[:, group] += model.predict_proba(X)
        return total / np.bincount(np.concatenate(self.groups_))

    def _random_groups(self) -> list[list[int]]:
        # scikit-multilearn draws its groups from the process's global generator, with no seed.
        rng = check_random_state(self.random_state)
        n_groups = -(-self.n_labels_ // self.size)
        partitions = (np.array_split(rng.permutation(self.n_labels_), n_groups) for _ in range(2))
        return [group.tolist() for partition in partitions for group in partition]


def _communities(Y: Array) -> list[list[int]]:
    from skmultilearn.cluster import IGraphLabelGraphClusterer, LabelCooccurrenceGraphBuilder

    # The clusterer loses labels that have no edge, so those form groups of their own.
    has_edge = Y[Y.sum(axis=1) > 1].any(axis=0)
    groups = [[label] for label in np.flatnonzero(~has_edge).tolist()]
    if has_edge.any():
        builder = LabelCooccurrenceGraphBuilder(weighted=True, include_self_edges=False)
        clusterer = IGraphLabelGraphClusterer(builder, method="fastgreedy")
        found = clusterer.fit_predict(None, sparse.lil_matrix(Y[:, has_edge]))
        groups += [np.flatnonzero(has_edge)[list(group)].tolist() for group in found]
    return groups
