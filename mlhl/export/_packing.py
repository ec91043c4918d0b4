"""Store the trees of a forest as a few long arrays.

skops writes a file for each array and looks through all earlier files each time, so its cost grows
with the square of the number of trees.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from mlhl._typing import Array, Estimator

FORESTS = (ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor)


@dataclass
class PackedForest:
    """A forest cut down to its first tree, with what sets each of its trees apart."""

    forest: Estimator
    seeds: Array
    depths: Array
    sizes: Array
    nodes: Array
    values: Array


def pack(estimator: Estimator) -> Any:
    """Return a shallow copy of ``estimator`` with a record in place of each fitted forest."""
    return _replace(estimator, FORESTS, _pack_forest, {})


def unpack(packed: Any) -> Estimator:
    """Undo :func:`pack`."""
    return _replace(packed, (PackedForest,), _unpack_forest, {})


def _pack_forest(forest: Estimator) -> Any:
    if not hasattr(forest, "estimators_"):
        return forest
    states = [tree.tree_.__getstate__() for tree in forest.estimators_]
    stub = copy.copy(forest)
    stub.estimators_ = forest.estimators_[:1]
    return PackedForest(
        forest=stub,
        seeds=np.array([tree.random_state for tree in forest.estimators_]),
        depths=np.array([state["max_depth"] for state in states]),
        sizes=np.array([state["node_count"] for state in states]),
        # Without the dtype, NumPy would drop the padding that scikit-learn's node record has.
        nodes=np.concatenate([state["nodes"] for state in states], dtype=states[0]["nodes"].dtype),
        values=np.concatenate([state["values"] for state in states]),
    )


def _unpack_forest(packed: PackedForest) -> Estimator:
    forest = packed.forest
    first = forest.estimators_.pop()
    new_structure, arguments, _ = first.tree_.__reduce__()
    ends = np.cumsum(packed.sizes)
    for seed, depth, size, end in zip(packed.seeds, packed.depths, packed.sizes, ends, strict=True):
        tree = copy.copy(first)
        tree.random_state = int(seed)
        tree.tree_ = new_structure(*arguments)
        tree.tree_.__setstate__(
            {
                "max_depth": depth,
                "node_count": size,
                "nodes": packed.nodes[end - size : end],
                "values": packed.values[end - size : end],
            }
        )
        forest.estimators_.append(tree)
    return forest


def _replace(
    value: Any, kinds: tuple[type, ...], convert: Callable[[Any], Any], done: dict[int, Any]
) -> Any:
    """Copy the estimators and containers in ``value``, converting each instance of ``kinds``.

    ``done`` keeps a step that several models share from being stored once for each.
    """
    if id(value) in done:
        return done[id(value)]
    if isinstance(value, kinds):
        result = convert(value)
    elif type(value) in (list, tuple):
        result = type(value)(_replace(item, kinds, convert, done) for item in value)
    elif isinstance(value, BaseEstimator):
        result = copy.copy(value)
        for name, item in vars(value).items():
            vars(result)[name] = _replace(item, kinds, convert, done)
    else:
        return value
    done[id(value)] = result
    return result
