"""Store long collections inside an estimator, such as trees or a vocabulary, as a few objects.

skops describes every number and string on its own, and writes a file for every array after looking
through all earlier files. Unpacked, its time grows with the square of the number of trees.
"""

import copy
import dataclasses
import json
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator

#: Shorter collections are not worth packing.
LONG = 8
SCALARS = frozenset({type(None), bool, int, float, str})
#: Where scikit-learn defines single trees. All that such an object holds is in its state.
TREE_MODULES = ("sklearn.tree.", "sklearn.ensemble._hist_gradient_boosting.predictor")


@dataclasses.dataclass
class Packed:
    """A list, tuple or dict in another form. Stored models hold these, so no kind may go."""

    kind: Literal["tuple", "dict", "json", "numbers", "joined", "trees"]
    parts: list[Any]


def pack(value: Any) -> Any:
    """Return a shallow copy of ``value`` with a record in place of each long collection."""
    if type(value) is list and len(value) >= LONG:
        return _pack_list(value)
    if type(value) is tuple and len(value) >= LONG:
        return Packed("tuple", [pack(list(value))])
    if type(value) is dict and len(value) >= LONG:
        return Packed("dict", [pack(list(value)), pack(list(value.values()))])
    return _map_parts(pack, value)


def _pack_list(items: list[Any]) -> Any:
    types = set(map(type, items))
    first = items[0]
    if types <= SCALARS:
        return Packed("json", [json.dumps(items)])
    if len(types) > 1:
        return _map_parts(pack, items)
    if isinstance(first, np.number):
        return Packed("numbers", [np.array(items)])
    if type(first) is list:
        return _joined(pack(list(chain.from_iterable(items))), items)
    if type(first) is np.ndarray and first.ndim and _alike(items, _array_form):
        # Without the dtype, NumPy would drop the padding from the record of a tree's node.
        return _joined(np.concatenate(items, dtype=first.dtype), items)
    if type(first).__module__.startswith(TREE_MODULES) and _alike(items, _tree_form):
        states = [tree.__getstate__() for tree in items]
        columns = {name: pack([state[name] for state in states]) for name in states[0]}
        return Packed("trees", [first, columns])
    return _map_parts(pack, items)


def _joined(whole: Any, pieces: Sequence[Any]) -> Packed:
    return Packed("joined", [whole, np.cumsum([0, *map(len, pieces)])])


def _alike(items: Sequence[Any], form: Callable[[Any], object]) -> bool:
    return len(set(map(form, items))) == 1


def _array_form(array: Any) -> object:
    return array.dtype, array.ndim, array.shape[1:]


def _tree_form(tree: Any) -> object:
    """Return what two trees must share for one to be the template of the other."""
    if hasattr(tree, "__dict__"):
        return frozenset(vars(tree))
    return tree.n_features, tuple(tree.n_classes)


def unpack(value: Any) -> Any:
    """Undo :func:`pack`."""
    if not isinstance(value, Packed):
        return _map_parts(unpack, value)
    match value.kind, unpack(value.parts):
        case "tuple", [items]:
            return tuple(items)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "json", [text]:
            return json.loads(text)
        case "numbers", [array]:
            return list(array)
        case "joined", [whole, bounds]:
            return [whole[start:end] for start, end in pairwise(bounds.tolist())]
        case "trees", [first, columns] if type(first).__module__.startswith(TREE_MODULES):
            states = zip(*columns.values(), strict=True)
            return [_with_state(first, dict(zip(columns, each, strict=True))) for each in states]
    raise ValueError(f"its {value.kind!r} are not packed as they should be")


def _with_state(template: Any, state: dict[str, Any]) -> Any:
    # Not a copy: scikit-learn's compiled tree allocates room for a state only while it is empty.
    new, arguments, _ = template.__reduce__()
    tree = new(*arguments)
    tree.__setstate__(state)
    return tree


def _map_parts(function: Callable[[Any], Any], value: Any) -> Any:
    """Return a copy of a container, estimator or record with ``function`` applied to its parts."""
    if type(value) in (list, tuple):
        return type(value)(map(function, value))
    if type(value) is dict:
        return {key: function(part) for key, part in value.items()}
    if _is_plain(value):
        value = copy.copy(value)
        vars(value).update({name: function(part) for name, part in vars(value).items()})
    return value


def _is_plain(value: Any) -> bool:
    """Say whether ``value`` is an estimator or record that never looks at its state when stored."""
    kind = type(value)
    base = BaseEstimator if issubclass(kind, BaseEstimator) else object
    return (
        (base is BaseEstimator or dataclasses.is_dataclass(kind))
        and hasattr(value, "__dict__")
        and all(
            getattr(kind, hook, None) is getattr(base, hook, None)
            for hook in ("__getstate__", "__setstate__")
        )
    )
