"""Reading a file that is no data set, such as a table of scores, with the same readers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from mlhl.data._cells import Column, levels
from mlhl.data._columns.conform import Features
from mlhl.data._columns.decimals import decide_marks
from mlhl.data._columns.numbers import scan
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.spellings import tidy
from mlhl.data._files.formats import read_sheet


def read_table(path: Path, is_number: Callable[[str], bool]) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's table and notes on it. Columns are text, unless their name ``is_number``."""
    sheet = read_sheet(path)
    table = {}
    for name in sheet.positions:
        if is_number(name):
            schema = Schema((name,), ("number",), decimal=decide_marks(sheet, [name], None)[0])
            sheet.one(name, _refuse_bounds)
            table[name] = Features.read(sheet, schema).numbers[:, 0]
        else:
            codes, cells = levels(sheet.column(name))
            table[name] = np.array(list(map(tidy, cells)), dtype=object)[codes]
    return pd.DataFrame(table), sheet.notes


def _refuse_bounds(column: Column) -> None:
    if (bounds := scan(column).bounds) is not None:
        column.refuse(bounds != "", "is not a number, but a bound. Correct or empty the cell.")
