"""What a cell means, however it was typed or stored."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mlhl._typing import Array

#: A one-dimensional NumPy or pandas array.
Column: TypeAlias = Any

#: Spellings of an empty cell: those that ``pandas.read_csv`` knows, and ARFF's question mark.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "NULL", "null"}
    | {"nan", "-nan", "NaN", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)


def is_numeric(column: Column) -> bool:
    """Tell whether a column is stored as numbers."""
    return column.dtype.kind in "fiu"


def as_text(value: object) -> str:
    """Return a stored value as a person would have typed it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def levels(column: Column) -> tuple[Array, list[str]]:
    """Return each row's number among the column's distinct cells, and those cells as text.

    Empty cells get the number -1, and the list ends with ``""`` to stand for them.
    """
    if isinstance(column, pd.Categorical):
        codes, values = column.codes, column.categories
    elif pd.api.types.is_object_dtype(column):
        # As objects, True and 1 would be one value, and a list could not be hashed.
        texts = np.array([as_text(value) for value in column], dtype=object)
        codes, values = pd.factorize(np.where(pd.isna(column), "", texts))
    else:
        codes, values = pd.factorize(column)
    cells = (unicodedata.normalize("NFC", as_text(value).strip()) for value in values.tolist())
    return codes, [*cells, ""]


@functools.lru_cache(maxsize=4096)
def category_key(cell: str) -> str:
    """Return one spelling for a category that readers give as 3, 3.0 or "03"; "" if missing."""
    if cell in MISSING:
        return ""
    cell = unicodedata.normalize("NFKC", cell)
    if cell.lower() in ("true", "false"):
        return cell.capitalize()
    if _NUMBER.fullmatch(cell):
        return str(int(cell)) if cell.lstrip("+-").isdigit() else as_text(float(cell))
    return cell


def categories(column: Column) -> tuple[Array, list[str]]:
    """Return :func:`levels` with each cell's category key. Keys may repeat."""
    codes, cells = levels(column)
    return codes, [category_key(cell) for cell in cells]


def as_categorical(column: Column) -> pd.Categorical:
    """Return a column as categories of text, in their declared order or as they first appear."""
    if isinstance(column, pd.Categorical) and _has_keys(column.dtype):
        return column
    codes, keys = categories(column)
    distinct = tuple(dict.fromkeys(key for key in keys if key))
    position = {key: index for index, key in enumerate(distinct)}
    return from_codes(np.array([position.get(key, -1) for key in keys])[codes], distinct)


@functools.lru_cache(maxsize=16)
def _has_keys(dtype: pd.CategoricalDtype) -> bool:
    return all(isinstance(c, str) and c and category_key(c.strip()) == c for c in dtype.categories)


def from_codes(codes: Array, names: Sequence[str]) -> pd.Categorical:
    """Return the categorical column in which code ``i`` is ``names[i]`` and -1 is missing."""
    return pd.Categorical.from_codes(codes, dtype=_category_type(tuple(names)), validate=False)


@functools.lru_cache(maxsize=16)
def _category_type(names: tuple[str, ...]) -> pd.CategoricalDtype:
    # Wide tables repeat one type a thousand times, and pandas is slow to make it.
    return pd.CategoricalDtype(pd.Index(names, dtype="str"))


def as_texts(column: Column) -> Array:
    """Return a column as an object array of strings, with ``""`` for a missing cell."""
    codes, cells = levels(column)
    texts: Array = np.array(["" if cell in MISSING else cell for cell in cells], dtype=object)
    return texts.take(codes)
