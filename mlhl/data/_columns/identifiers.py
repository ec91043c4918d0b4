"""Telling columns that identify a row from those that describe it."""

import re

import numpy as np
import pandas as pd

from mlhl.data._cells import Column, distinct, strings
from mlhl.typing import Array

IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)|^index|^unnamed: 0)$|[a-z]I[dD]$")
#: With fewer rows than this, a column can be all distinct by chance.
_ENOUGH_ROWS = 20
_HEAD_ROWS = 1000


def identifies_by_number(name: str, values: Array) -> bool:
    """Tell whether numbers are row numbers or keys rather than measurements."""
    is_named = bool(IDENTIFIER_NAME.search(name))
    for part in (values[:_HEAD_ROWS], values):  # The first rows rule out most columns.
        filled = part[~np.isnan(part)]
        if (filled != filled.round()).any():
            return False
        is_rising = (filled[1:] > filled[:-1]).all()
        n_distinct = len(filled) if is_rising else len(pd.unique(filled))
        if n_distinct < (0.5 if is_named else 1) * len(filled):
            return False
    if is_named:
        return n_distinct > 0.9 * len(filled) and 2 * len(filled) > len(values)
    # Measurements in so narrow a range would repeat.
    return bool(
        n_distinct >= max(_ENOUGH_ROWS, 0.9 * len(values)) and np.ptp(filled) < 2 * len(values)
    )


def identifies_by_word(name: str, column: Column) -> bool:
    """Tell whether nearly every row has a category of its own."""
    codes, values = distinct(column)
    enough = len(column) >= _ENOUGH_ROWS or bool(IDENTIFIER_NAME.search(name))
    if not enough or len(values) <= 0.5 * len(column):
        return False
    n_filled = len(column) - strings(column).null_count
    return bool(np.count_nonzero(np.bincount(codes[codes >= 0])) > 0.9 * n_filled)
