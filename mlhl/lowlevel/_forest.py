"""Forests whose trees predict all labels at once."""

import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from mlhl._calibration import apply_sigmoids, fit_sigmoids, log_odds
from mlhl.base import MultiLabelClassifier
from mlhl.batching import batches
from mlhl.errors import InputError, check_choice
from mlhl.lowlevel._inputs import check_features, check_positive
from mlhl.lowlevel._trees import Tree, find_leaves, grow, to_columns
from mlhl.typing import Array, Table

_BATCH_CELLS = 2_000_000
# Extra trees are best on all rows; this leaves each row out of just enough trees to calibrate.
_EXTRA_TREES_SHARE = 0.75


class LabelForest(MultiLabelClassifier):
    """A random forest, or extra trees, over the whole label matrix.

    The trees follow scikit-learn's rules for Gini splits. Leaves are stored sparsely, so a forest
    stays small with hundreds of labels.

    Parameters
    ----------
    n_estimators : int, default=100
    splitter : {"best", "random"}, default="best"
        "best" is a random forest: bootstrap samples, and each feature's best cut (of at most
        4,096). "random" is extra trees: one random cut for each feature.
    max_features : "sqrt", "log2", int or float, default="sqrt"
        Features tried at each node: a count, or as a float a share.
    min_samples_leaf : int, default=1
    calibrate : bool, default=True
        Calibrate on each row's votes from the trees that did not see it. To have such trees, each
        extra tree then sees 75% of the rows.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    nodes_ : tuple of three ndarrays
        Feature, threshold and child of the nodes of all trees.
    roots_, first_leaves_ : ndarray of shape (n_estimators,)
        Where each tree starts in the nodes and in ``leaf_values_``.
    leaf_values_ : sparse matrix of shape (n_leaves, n_labels)
    sigmoids_ : ndarray of shape (n_labels, 3) or None

    Examples
    --------
    >>> X, Y = [[0], [1], [2], [10], [11], [12]], [[1, 0]] * 3 + [[0, 1]] * 3
    >>> LabelForest(random_state=0).fit(X, Y).predict([[0.5]]).tolist()
    [[1, 0]]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        splitter: str = "best",
        max_features: float | str = "sqrt",
        min_samples_leaf: int = 1,
        calibrate: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        check_positive("n_estimators", self.n_estimators, integer=True)
        check_positive("min_samples_leaf", self.min_samples_leaf, integer=True)
        check_choice("splitter", self.splitter, ("best", "random"))
        X = check_features(self, X, reset=True)
        Y = self._learn_labels(X, y)
        limits = self._features_to_try(), int(self.min_samples_leaf)
        columns, labels = to_columns(X, ranked=self.splitter == "best"), sparse.csr_array(Y)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        weights = np.empty((len(Y), self.n_estimators), np.int8)
        trees = []
        for t in range(self.n_estimators):
            weights[:, t] = self._draw_weights(len(Y), rng)
            trees.append(grow(columns, labels, weights[:, t], *limits, rng))
        self.nodes_ = tuple(np.concatenate(parts) for parts in zip(*trees, strict=True))
        sizes = np.array([len(tree.feature) for tree in trees])
        n_leaves = (sizes + 1) // 2
        self.roots_, self.first_leaves_ = np.cumsum(sizes) - sizes, np.cumsum(n_leaves) - n_leaves

        leaves = self._leaves(X)
        members = _by_leaf(leaves, weights, n_leaves.sum()).T.tocsr()
        self.leaf_values_ = members @ labels
        self.leaf_values_.data /= members.sum(axis=1).repeat(np.diff(self.leaf_values_.indptr))
        self.sigmoids_ = None
        if self.calibrate:
            self.sigmoids_ = fit_sigmoids(_scores(self._unseen_votes(leaves, weights == 0, Y)), Y)
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        leaves = self._leaves(check_features(self, X, reset=False))
        reached = _by_leaf(leaves, np.ones(leaves.shape), self.leaf_values_.shape[0])
        proba: Array = (reached @ self.leaf_values_).toarray() / leaves.shape[1]
        return proba if self.sigmoids_ is None else apply_sigmoids(_scores(proba), self.sigmoids_)

    def first_trees(self, n: int) -> Self:
        """Return the uncalibrated forest of the first ``n`` trees, with no new fit."""
        check_positive("n", n, integer=True)
        forest = copy.copy(self)
        forest.roots_, forest.first_leaves_ = self.roots_[:n], self.first_leaves_[:n]
        forest.n_estimators, forest.calibrate, forest.sigmoids_ = len(forest.roots_), False, None
        return forest

    def _indices_are_valid(self) -> bool:
        """Follow every path through the trees, as `find_leaves` would."""
        if not hasattr(self, "nodes_"):
            return True
        (feature, threshold, child), n_leaves = self.nodes_, self.leaf_values_.shape[0]
        unvisited = len(feature) if len(feature) == len(threshold) == len(child) else 0
        nodes, trees = self.roots_, np.arange(len(self.roots_))
        while len(nodes):
            unvisited -= len(nodes)  # Only a circle would visit more nodes than there are.
            if unvisited < 0 or nodes.min() < 0 or nodes.max() >= len(feature):
                return False
            inner = feature[nodes] >= 0
            leaves = (self.first_leaves_[trees] + child[nodes])[~inner]
            if (feature[nodes] >= self.n_features_in_).any() or (leaves // n_leaves).any():
                return False
            left = (self.roots_[trees] + child[nodes])[inner]
            nodes, trees = np.r_[left, left + 1], np.tile(trees[inner], 2)
        return True

    def _features_to_try(self) -> int:
        wanted, d = self.max_features, self.n_features_in_
        if wanted in ("sqrt", "log2"):
            return max(1, int(np.sqrt(d) if wanted == "sqrt" else np.log2(d)))
        if isinstance(wanted, Integral) and int(wanted) >= 1:
            return int(wanted)
        if isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return max(1, int(float(wanted) * d))
        raise InputError(
            "max_features must be 'sqrt', 'log2', a positive integer or a share in (0, 1]; "
            f"got {wanted!r}."
        )

    def _draw_weights(self, n: int, rng: np.random.Generator) -> Array:
        if self.splitter == "best":
            return np.bincount(rng.integers(n, size=n), minlength=n)
        return rng.permutation(n) < n * (_EXTRA_TREES_SHARE if self.calibrate else 1)

    def _leaves(self, X: Table) -> Array:
        leaves = np.empty((X.shape[0], len(self.roots_)), np.int64)
        for batch in batches(*X.shape, cells=_BATCH_CELLS):
            rows = X[batch].toarray() if sparse.issparse(X) else np.array(X[batch], order="C")
            find_leaves(rows, Tree(*self.nodes_), self.roots_, leaves[batch])
        leaves += self.first_leaves_
        return leaves

    def _unseen_votes(self, leaves: Array, unseen: Array, Y: Array) -> Array:
        """Estimate the whole forest's vote on each training row, had the row been left out.

        The few trees that did not see a row give a noisier vote than the forest, which would
        flatten the calibration. So each label's votes are shrunk by their share of that noise.
        """
        n_votes = unseen.sum(axis=1, keepdims=True)
        voters = _by_leaf(leaves, unseen / n_votes.clip(1), self.leaf_values_.shape[0])
        votes = (voters @ self.leaf_values_).toarray()
        spread = (voters @ self.leaf_values_.power(2)).toarray() - votes**2
        noise = spread / (n_votes - 1).clip(1) * (1 - n_votes / self.n_estimators)
        share = Y.mean(axis=0)
        votes = np.where(n_votes, votes - share, 0)
        reliability = 1 - noise.mean(axis=0) / votes.var(axis=0).clip(1e-12)
        return np.asarray(share + reliability.clip(0.5, 1) * votes)


def _scores(votes: Array) -> Array:
    return log_odds(votes, margin=0.03)


def _by_leaf(leaves: Array, weights: Array, n_leaves: int) -> sparse.csr_array:
    """Return the ``(n_samples, n_leaves)`` matrix of each row's weight in each tree's leaf."""
    used = weights != 0
    starts = np.r_[0, np.cumsum(used.sum(axis=1))]
    return sparse.csr_array((weights[used] * 1.0, leaves[used], starts), (len(leaves), n_leaves))
