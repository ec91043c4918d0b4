"""Gradient-boosted trees for each label, by LightGBM."""

import re
from itertools import combinations
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from scipy.special import rel_entr
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.base import MultiLabelClassifier, label_shares
from mlhl.data import TreeRows
from mlhl.lowlevel._inputs import check_positive
from mlhl.typing import Array, Table

#: With more numbers than this, their pairs would be too many.
MAX_PAIRED = 12
#: A label's trees choose from this many sparse columns, since each costs time in every split.
_MOST_SPARSE = 300
#: Each fitted model's parsed trees, which are not stored with it.
_PARSED: WeakKeyDictionary[BoostedTrees, dict[int, Any]] = WeakKeyDictionary()


class BoostedTrees(MultiLabelClassifier):
    """One LightGBM model for each label.

    ``X`` is dense or sparse and may hold NaN. As `mlhl.data.TreeRows` it may hold categories too.

    Parameters
    ----------
    learning_rate : float, default=0.1
    max_iter : int, default=60
        The trees of each label.
    max_leaf_nodes : int or None, default=8
    min_samples_leaf : int, default=5
    max_features : float, default=0.3
        The share of the columns that each split chooses from.
    l2 : float, default=1.0
        The penalty on the leaves' values.
    random_splits : bool, default=False
        Whether a split tries only one threshold of each column, which gives smoother models.
    pairs : bool, default=False
        Whether to add the product, ratio and difference of each two numbers, if there are at most
        12. Trees need many splits to imitate these.
    random_state : int or None, default=0

    Attributes
    ----------
    trees_ : dict of int to str
        The model of each label that varies, in LightGBM's text format.
    columns_ : ndarray of shape (n_labels, n_chosen) or None
        Of many sparse columns, those that each label's model sees.

    Examples
    --------
    >>> X, Y = [[0.0], [1.0], [float("nan")]] * 20, [[0], [0], [1]] * 20
    >>> BoostedTrees().fit(X, Y).predict(X[:3]).ravel().tolist()
    [0, 0, 1]
    """

    _takes_unknown = True

    def __init__(
        self,
        learning_rate: float = 0.1,
        max_iter: int = 60,
        max_leaf_nodes: int | None = 8,
        *,
        min_samples_leaf: int = 5,
        max_features: float = 0.3,
        l2: float = 1.0,
        random_splits: bool = False,
        pairs: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.l2 = l2
        self.random_splits = random_splits
        self.pairs = pairs
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` and the 0/1 matrix ``y``, in which NaN is unknown."""
        import lightgbm

        check_positive("learning_rate", self.learning_rate)
        check_positive("max_iter", self.max_iter, integer=True)
        matrix, n_table, categories = self._check(X, reset=True)
        Y, options = self._learn_labels(matrix, y), self._options(matrix.shape[0])
        self.shares_, self.trees_ = label_shares(Y), {}
        self.n_iter_ = self.max_iter
        _PARSED.pop(self, None)
        self.columns_ = None
        if sparse.issparse(matrix) and matrix.shape[1] > n_table + _MOST_SPARSE:
            self.columns_, matrix = _telling_columns(matrix, Y, n_table), matrix.tocsc()
        rows = None
        for label in np.flatnonzero((self.shares_ > 0) & (self.shares_ < 1)).tolist():
            if rows is None or self.columns_ is not None:
                chosen = self._columns_of(label, matrix)
                rows = lightgbm.Dataset(chosen, params=options, categorical_feature=categories)
                rows.construct()
            known = np.flatnonzero(~np.isnan(Y[:, label]))
            own = rows if len(known) == len(Y) else rows.subset(known.tolist()).construct()
            own.set_label(Y[known, label])
            model = lightgbm.train(options, own, self.max_iter, keep_training_booster=True)
            text = model.model_to_string().partition("feature_importances:")[0]
            # With the sizes it parses trees in threads, where an error would end the process.
            self.trees_[label] = re.sub(r"tree_sizes=.*\n", "", text)
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        import lightgbm

        check_is_fitted(self, "trees_")
        matrix = self._check(X, reset=False)[0]
        if self not in _PARSED:
            _PARSED[self] = {j: lightgbm.Booster(model_str=x) for j, x in self.trees_.items()}
        matrix = matrix if self.columns_ is None else sparse.csc_matrix(matrix)
        proba = np.tile(self.shares_, (matrix.shape[0], 1))
        for label, model in _PARSED[self].items():
            proba[:, label] = model.predict(self._columns_of(label, matrix), num_threads=1)
        return proba

    def _columns_of(self, label: int, matrix: Table) -> Table:
        return matrix if self.columns_ is None else matrix[:, self.columns_[label]].tocsr()

    def _check(self, X: Table, *, reset: bool) -> tuple[Table, int, list[int]]:
        """Return the matrix, how many leading columns are a table's, and which are categories."""
        rows = X if isinstance(X, TreeRows) else None
        options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
        X = validate_data(self, rows.matrix if rows else X, reset=reset, **options)
        n_numbers, n_categories = (rows.n_numbers, rows.n_categories) if rows else (X.shape[1], 0)
        is_sparse, n_added = sparse.issparse(X), 0
        if self.pairs and 1 < n_numbers <= MAX_PAIRED:
            added = _pairs(X[:, :n_numbers].toarray() if is_sparse else X[:, :n_numbers])
            X = sparse.hstack([added, X]) if is_sparse else np.hstack([added, X])
            n_added = added.shape[1]
        first = n_added + n_numbers if n_categories or n_numbers <= _MOST_SPARSE else 0
        categories = list(range(first, first + n_categories))
        return sparse.csr_matrix(X) if is_sparse else X, first + n_categories, categories

    def _options(self, n_rows: int) -> dict[str, Any]:
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_leaves": self.max_leaf_nodes or int(np.clip(n_rows, 2, 4096)),
            "min_data_in_leaf": self.min_samples_leaf,
            "feature_fraction_bynode": self.max_features,
            "lambda_l2": self.l2,
            "extra_trees": self.random_splits,
            "max_bin": int(np.clip(n_rows // 20, 63, 255)),
            "seed": np.random.default_rng(self.random_state).integers(2**31).item(),
            "force_row_wise": True,  # Left to itself it times both ways, so results could vary.
            "num_threads": effective_n_jobs(None),
            "deterministic": True,
            "verbosity": -1,
        }

    def _indices_are_valid(self) -> bool:
        """LightGBM checks the lengths of a tree's lists, but not where they point."""
        return all(
            _tree_is_valid(dict(re.findall(r"^(\w+)=(.*)", tree, re.MULTILINE)), _width(model))
            for model in getattr(self, "trees_", {}).values()
            for tree in model.split("\nTree=")[1:]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _width(model: str) -> int:
    return 1 + int(re.findall(r"max_feature_idx=(\d+)", model[:200])[0])


def _tree_is_valid(tree: dict[str, str], width: int) -> bool:
    """A child is a later split, or the complement of a leaf's number."""
    n_leaves = int(tree["num_leaves"])
    return all(0 <= int(feature) < width for feature in tree["split_feature"].split()) and all(
        -n_leaves <= int(child) < 0 or split < int(child) < n_leaves - 1
        for side in ("left_child", "right_child")
        for split, child in enumerate(tree[side].split())
    )


def _telling_columns(X: Table, Y: Array, n_kept: int) -> Array:
    """Return the first columns and, for each label, those that it depends on most, by a G-test."""
    present = sparse.csr_matrix(X[:, n_kept:] != 0, dtype=np.float32).T
    chosen = []
    for y in Y.T:
        hits, misses = present @ (y == 1), present @ (y == 0)
        share = label_shares(y[:, None]).clip(1e-9, 1 - 1e-9)
        evidence = rel_entr(hits, (hits + misses) * share)
        evidence += rel_entr(misses, (hits + misses) * (1 - share))
        best = np.argsort(-evidence * (hits + misses > 2), kind="stable")[:_MOST_SPARSE]
        chosen.append(np.r_[np.arange(n_kept), n_kept + np.sort(best)])
    return np.array(chosen, dtype=np.int32)


def _pairs(numbers: Array) -> Array:
    with np.errstate(all="ignore"):
        added = [x for a, b in combinations(numbers.T, 2) for x in (a * b, a / b, a - b)]
    return np.where(np.isfinite(added), added, np.nan).T
