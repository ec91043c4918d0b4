"""Reading rows as a schema says. Nothing is guessed here."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from mlhl.data._cells import Column, in_threads
from mlhl.data._columns.categories import Category, Coded
from mlhl.data._columns.decimals import marks_to_apply
from mlhl.data._columns.matching import align
from mlhl.data._columns.numbers import Number
from mlhl.data._columns.schema import Reading, Schema
from mlhl.data._columns.tags import Tags
from mlhl.data._columns.texts import Text
from mlhl.data._columns.vectors import Vector
from mlhl.data._files.tables import in_memory
from mlhl.data._sheet import Sheet, dense
from mlhl.typing import Array, Table

#: So many cells are copied at a time from columns into rows, to stay in the processor's cache.
_BLOCK_CELLS = 2**17
#: pandas calls a frame of more blocks fragmented.
_MOST_BLOCKS = 100


def conform(X: Table, schema: Schema) -> Table:
    """Return raw rows in the form that a model with this schema was trained on.

    Named columns are matched by name, in any order, and extra ones are ignored. Arrays are
    matched by position. Cells may be empty. The result reads as the raw rows do.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of dicts
    schema : Schema

    Returns
    -------
    ndarray, CSR matrix or DataFrame
        As ``schema.layout`` says.
    """
    return Features.read(align(in_memory(X), schema), schema).arrange(schema)


@dataclass
class Features:
    """Feature columns that have been read, and are not yet put together."""

    #: The columns of `Schema.floats`.
    numbers: Table
    #: What the reading of each of `Schema.rich` gave.
    rich: dict[str, Any]

    @classmethod
    def read(cls, sheet: Sheet, schema: Schema) -> Self:
        """Read the features of an aligned sheet."""
        held = (
            [name for name in schema.feature_names if name in sheet.columns]
            if sheet.columns
            else []
        )
        numbers = [n for n in held if isinstance(schema.rich.get(n, Number()), Number)]
        marks = marks_to_apply(
            sheet, {n: schema.number(n).decimal or schema.decimal for n in numbers}
        )

        def read(name: str, column: Column) -> Any:
            reading = schema.rich.get(name)
            if reading is None:
                return schema.number(name).values(column, marks[name])
            if isinstance(reading, Number):
                return reading.measures(column, marks.get(name, "."))
            return reading.read(column)

        found = sheet.each(dict.fromkeys([*held, *schema.rich]), read)
        rich = {name: found.pop(name) for name in schema.rich}
        return cls(_matrix(sheet, schema.floats, found, by_column=schema.layout == "frame"), rich)

    def arrange(self, schema: Schema) -> Table:
        """Return the features in the schema's layout."""
        if schema.layout != "frame":
            return (
                sparse.csr_matrix(self.numbers)
                if schema.layout == "sparse"
                else dense(self.numbers)
            )
        columns = dict(zip(schema.floats, dense(self.numbers).T, strict=True))
        columns |= {name: _for_pandas(schema.rich[name], read) for name, read in self.rich.items()}
        # The arrays are new. Only many of them are worth the copy that joins them into one block.
        ordered = {name: columns[name] for name in schema.feature_names}
        return pd.DataFrame(ordered, copy=len(schema.floats) > _MOST_BLOCKS)


def _matrix(
    sheet: Sheet, names: Sequence[str], parsed: dict[str, Array], *, by_column: bool
) -> Table:
    """Return columns of floats, from ``parsed`` or the sheet's matrix, which may stay sparse."""
    if not parsed:
        values = sheet.block(names).astype(np.float64, copy=False)
    else:
        stored = [name for name in names if name not in parsed]
        parsed = parsed | dict(zip(stored, dense(sheet.block(stored)).T, strict=True))
        columns, values = (
            [parsed[name] for name in names],
            np.empty((sheet.n_rows, len(names)), order="F" if by_column else "C"),
        )
        step = max(_BLOCK_CELLS // len(names), 1024)

        def fill(start: int) -> None:
            rows = slice(start, start + step)
            values[rows] = np.array([column[rows] for column in columns]).T

        in_threads(fill, range(0, sheet.n_rows, step), sheet.n_rows)
    if np.isinf(values.data if sparse.issparse(values) else values).any():
        rows, places = (abs(values) == np.inf).nonzero()
        raise sheet.error(rows[0], names[places[0]], "the number is infinite. Correct or empty it.")
    return values


def _for_pandas(reading: Reading, read: Any) -> Any:
    """Return what a reading gave as a column of a data frame."""
    match reading:
        case Number():
            return pd.array(reading.spell(read), dtype="str")
        case Category():
            return _categorical(reading, read)
        case Text():
            return pd.array(read.cast(pa.large_string()), dtype="str")
        case Vector():
            lists = pa.FixedSizeListArray.from_arrays(read.ravel(), reading.length)
            return pd.arrays.ArrowExtensionArray(lists)
        case Tags():
            lists = pa.array(read.lists, pa.large_list(pa.large_string()))
            return pd.arrays.ArrowExtensionArray(lists.take(read.codes % len(lists)))
    return np.array(read)


def _categorical(reading: Category, read: Coded) -> pd.Categorical:
    values = list(filter(None, dict.fromkeys([*(reading.values or ()), *read.values])))
    places = {value: place for place, value in enumerate(values)}
    codes = np.array([places.get(value, -1) for value in read.values], dtype=np.int32)
    return pd.Categorical.from_codes(
        codes[read.codes], dtype=_category_type(tuple(values)), validate=False
    )


@functools.lru_cache(maxsize=16)
def _category_type(values: tuple[str, ...]) -> pd.CategoricalDtype:
    # Wide tables repeat one type a thousand times, and pandas is slow to make it.
    return pd.CategoricalDtype(pd.Index(values, dtype="str"))
