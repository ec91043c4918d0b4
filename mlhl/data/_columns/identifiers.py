"""Telling columns that identify a row from those that describe it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlhl.data._cells import Column, distinct, levels, strings
from mlhl.data._files.tables import in_memory
from mlhl.typing import Array, Table

IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)|^index|^unnamed: 0)$|[a-z]I[dD]$")
#: With fewer rows than this, a column can be all distinct by chance.
_ENOUGH_ROWS = 20
_HEAD_ROWS = 1000
_FEWEST_KEYS = 5
_COUNTER_NAME = re.compile(
    r"(?i:(^|[\W_])(number|num|no|nr|key|ref|serial|seq|row|record|ticket|invoice))\.?$|#"
    r"|[a-z](Number|Num|No|Nr|Key|Ref)$"
)
#: Measurements show no tie where so many are expected in less than one file of a thousand.
_EXPECTED_TIES = 7
#: The steps between sorted measurements vary by about their mean or more, and a counter's by less.
_EVEN_STEPS = 0.75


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


def counts_rows(name: str, values: Array, *, leads_unnamed: bool) -> bool:
    """Tell whether whole numbers were handed out to the rows, as ticket numbers are.

    ``leads_unnamed`` says that this is the first column of a table with no names.
    """
    head = values[:_HEAD_ROWS]
    if len(pd.unique(head)) < 0.8 * len(head) or (head > np.floor(head)).any():
        return False
    filled = values[~np.isnan(values)]
    n, n_distinct, steps = len(filled), len(pd.unique(filled)), np.diff(filled)
    if n_distinct < max(_ENOUGH_ROWS, 0.9 * len(values)) or (filled != filled.round()).any():
        return False
    # Half of the values lie between the quartiles, which alone would give this many ties.
    expected = n * (n - 1) / (8 * (np.ptp(np.quantile(filled, [0.25, 0.75])) + 1))
    if expected >= _EXPECTED_TIES and n - n_distinct <= expected / 10:
        return True
    if (steps > 0).all() or (steps < 0).all():
        is_even = n >= 50 and steps.std() < _EVEN_STEPS * abs(steps.mean())
        return bool(is_even or leads_unnamed or _COUNTER_NAME.search(name))
    return leads_unnamed and n >= 50 and bool((steps >= 0).mean() > 0.8)


def repeated_keys(X: Table, names: Sequence[str]) -> dict[str, Array]:
    """Return each row's value, as a number, in the columns named like ``patient_id`` that repeat.

    Such a column may mark rows that belong together. The one with the most values comes first,
    and an empty cell is a value of its own.
    """
    sheet, found = replace(in_memory(X), names=names), {}
    for name in filter(IDENTIFIER_NAME.search, sheet.names):
        codes, cells = levels(column := sheet.column(name))
        if not column.is_list and _FEWEST_KEYS <= len(np.unique(codes)) <= 0.9 * len(codes):
            empty = np.array(cells)[codes] == ""
            found[name] = np.where(empty, len(cells) + np.arange(len(codes)), codes)
    return dict(sorted(found.items(), key=lambda pair: -len(np.unique(pair[1]))))


def identifies_by_word(name: str, column: Column) -> bool:
    """Tell whether nearly every row has a category of its own."""
    codes, values = distinct(column)
    enough = len(column) >= _ENOUGH_ROWS or bool(IDENTIFIER_NAME.search(name))
    if not enough or len(values) <= 0.5 * len(column):
        return False
    n_filled = len(column) - strings(column).null_count
    return bool(np.count_nonzero(np.bincount(codes[codes >= 0])) > 0.9 * n_filled)
