"""Check the indices in a loaded model, which compiled code follows without looking."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import BallTree, KDTree
from sklearn.svm import SVC, NuSVC

from mlhl.typing import Array

#: These hand their trees rows that only they have checked.
_TREE_ENSEMBLES = ("sklearn.ensemble._forest", "sklearn.ensemble._gb")


def check_indices(estimator: Any) -> None:
    """Raise ValueError if a sparse matrix, tree or graph in ``estimator`` points outside itself.

    An estimator of ours that calls a kernel takes part through ``_indices_are_valid``.
    """
    parts = list(parts_of(estimator, set()))
    for part in filter(sparse.issparse, parts):
        if hasattr(part, "check_format"):
            part.check_format(full_check=True)
    for part in parts:
        if not _is_valid(part):
            raise ValueError(f"a {type(part).__name__} has an index out of range")


def parts_of(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield every object inside ``value``, each after its own parts."""
    if isinstance(value, str | int | float | type) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        inner: Any = value.ravel() if value.dtype == object else ()
    elif isinstance(value, list | tuple):
        inner = value
    else:
        inner = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    for each in inner:
        yield from parts_of(each, seen)
    yield value


def _is_valid(part: Any) -> bool:
    module, state = type(part).__module__, getattr(part, "__dict__", {})
    if module.startswith("mlhl.") and hasattr(part, "_indices_are_valid"):
        return bool(part._indices_are_valid())
    if isinstance(part, KDTree | BallTree):
        return _search_tree_is_valid(part)
    if not module.startswith("sklearn."):
        return True
    width = state.get("n_features_in_", 0)
    if "tree_" in state:
        return _tree_is_valid(part.tree_, width)
    if module in _TREE_ENSEMBLES:
        trees = np.array(state.get("estimators_", []), dtype=object).ravel()
        return all(tree.n_features_in_ == width for tree in trees)
    if "_predictors" in state:
        return all(_booster_is_valid(tree, width) for trees in part._predictors for tree in trees)
    if isinstance(part, SVC | NuSVC) and "support_" in state:
        counts = {len(part.support_), part._n_support.sum(), part._dual_coef_.shape[1]}
        return len(counts) == 1 and _within(part.support_, 0, part.shape_fit_[0])
    return True


def _within(values: Array, low: Any, end: Any) -> bool:
    return bool(((low <= values) & (values < end)).all())


def _nodes_are_valid(inner: Array, left: Array, right: Array, feature: Array, width: int) -> bool:
    """A child comes after its parent, so that no walk goes round in a circle."""
    after = np.flatnonzero(inner) + 1
    children = (_within(child[inner], after, len(inner)) for child in (left, right))
    return len(inner) > 0 and all(children) and _within(feature[inner], 0, width)


def _tree_is_valid(tree: Any, width: int) -> bool:
    if not (0 < tree.node_count <= tree.capacity and tree.n_features == width):
        return False
    left = tree.children_left
    return _nodes_are_valid(left != -1, left, tree.children_right, tree.feature, width)


def _booster_is_valid(tree: Any, width: int) -> bool:
    nodes = tree.nodes
    sets = nodes["bitset_idx"][nodes["is_categorical"] != 0]
    return _within(sets, 0, len(tree.raw_left_cat_bitsets)) and _nodes_are_valid(
        nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width
    )


def _search_tree_is_valid(tree: Any) -> bool:
    rows, order, nodes, bounds = map(np.asarray, tree.get_arrays())
    last_child = 2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2
    return (
        _within(order, 0, len(rows))
        and _within(nodes["idx_start"], 0, nodes["idx_end"] + 1)
        and _within(nodes["idx_end"], 0, len(order) + 1)
        and _within(last_child, 0, len(nodes))
        and bounds.shape == (2 if isinstance(tree, KDTree) else 1, len(nodes), rows.shape[1])
    )
