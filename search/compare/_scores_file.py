"""Read a table of scores with the readers that data sets use."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mlhl.data import levels, read_numbers, read_sheet
from search.compare._scores import REPEATS


def read_scores(path: Path, columns: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's table, with ``score`` as numbers and the rest as text, and notes on it.

    Headers are matched to the standard names and to ``columns`` in any letter case.
    """
    sheet = read_sheet(path)
    wanted = ("metric", "score", *REPEATS, *columns)
    spellings = {name.casefold(): name for name in wanted if name not in sheet.positions}
    table = {}
    for header in sheet.names:
        name = spellings.pop(header.casefold(), header)
        if name == "score":
            table[name] = read_numbers(sheet, [header])[:, 0]
        else:
            codes, cells = levels(sheet.column(header))
            table[name] = np.array([" ".join(cell.split()) for cell in cells], dtype=object)[codes]
    return pd.DataFrame(table), sheet.notes
