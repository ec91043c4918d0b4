"""Telling numbers, categories, text and identifiers apart."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mlhl._typing import Array
from mlhl.data._cells import Column, is_numeric
from mlhl.data._numbers import look_numeric, strings

Kind = Literal["number", "category", "text"]

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)|^index|^unnamed: 0)$|[a-z]I[dD]$")
#: With fewer rows than this, a column can be all distinct by chance.
_ENOUGH_ROWS = 20


def infer_kind(column: Column) -> Kind:
    """Return what a column holds."""
    if is_numeric(column):
        return "number"
    if isinstance(column, pd.Categorical):
        return "category"
    cells = strings(column).drop_null()
    numeric = look_numeric(cells)
    if numeric.all():
        return "number"
    n_distinct = len(cells.unique())
    varied = n_distinct > len(cells) / 2
    # A measurement with a mistyped cell is refused when read; it must not become a category.
    if numeric.mean() >= 0.8 and (varied or n_distinct > 20):
        return "number"
    words = pc.list_value_length(pc.utf8_split_whitespace(cells)).to_numpy()
    if (varied and (words > 1).mean() > 0.5) or (words.mean() >= 4 and n_distinct > 20):
        return "text"
    return "category"


def identifies_by_number(name: str, values: Array) -> bool:
    """Tell whether numbers are row numbers or keys rather than measurements."""
    if not (values == np.round(values)).all():
        return False
    n_distinct = len(np.unique(values))
    if _IDENTIFIER_NAME.search(name):
        return n_distinct > 0.9 * len(values)
    # Measurements in so narrow a range would repeat.
    return bool(n_distinct == len(values) >= _ENOUGH_ROWS and np.ptp(values) < 2 * len(values))


def identifies_by_word(name: str, column: pd.Categorical) -> bool:
    """Tell whether nearly every row has a category of its own."""
    if len(column.categories) <= 0.9 * len(column):
        return False
    enough = len(column) >= _ENOUGH_ROWS or bool(_IDENTIFIER_NAME.search(name))
    return enough and len(np.unique(column.codes)) > 0.9 * len(column)
