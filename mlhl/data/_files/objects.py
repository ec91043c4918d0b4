"""Python objects as Arrow cells, for JSON, workbooks and the object columns of data frames."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlhl.data._cells import MIXED, as_text
from mlhl.typing import Array


def from_objects(values: Sequence[Any] | Array) -> pa.Array:
    """Return Python objects as an Arrow array. No value is converted to another's type."""
    objects = np.fromiter(values, dtype=object, count=len(values))
    empty = pd.isna(objects)
    objects[empty] = None
    types = set(map(type, objects[~empty]))
    flags = types & {bool, np.bool_}

    def all_are(kind: Any) -> bool:
        return all(issubclass(each, kind) for each in types)

    if not types:
        return pa.nulls(len(objects))
    if all_are(str):
        return pa.array(objects, pa.large_string())
    if all_are(list | tuple | set | frozenset | np.ndarray):
        return _from_lists(objects, empty)
    try:
        if types == flags or (not flags and all_are(Integral)):
            return pa.array(objects)
        if not flags and all_are(float | np.floating | Integral):
            return pa.array(objects, pa.float64())
        if all_are(datetime) and not any(value.tzinfo for value in objects[~empty]):
            return pa.array(objects, pa.timestamp("us"))
    except pa.ArrowException, OverflowError:
        pass  # A whole number of over 64 bits, or 53 beside floats, is exact only as text.
    numbers = [_as_float(value) for value in objects]
    parts = pa.array(map(as_text, objects), pa.large_string()), pa.array(numbers, pa.float64())
    return pa.StructArray.from_arrays(parts, fields=list(MIXED), mask=pa.array(empty))


def _as_float(value: Any) -> float | None:
    is_number = isinstance(value, Real | Decimal)
    return float(value) if is_number and abs(value) < 1e308 else None


def _from_lists(objects: Array, empty: Array) -> pa.Array:
    rows: list[Any] = [
        sorted(row, key=str) if isinstance(row, set | frozenset) else row for row in objects[~empty]
    ]
    if all(isinstance(row, np.ndarray) and row.dtype.kind == "f" for row in rows):
        rows = list(map(np.ravel, rows))
        items = pa.array(np.concatenate(rows))
    else:
        items = from_objects(list(chain.from_iterable(rows)))
    lengths = np.zeros(len(objects), dtype=np.int64)
    lengths[~empty] = list(map(len, rows))
    return pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], items, mask=pa.array(empty))
