"""Read a table of scores with the readers that data sets use."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mlhl.data import read_table
from search.compare._scores import REPEATS


def read_scores(path: Path, columns: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's table, with ``score`` as numbers and the rest as text, and notes on it.

    Headers are matched to the standard names and to ``columns`` in any letter case.
    """
    table, notes = read_table(path, lambda header: header.casefold() == "score")
    wanted = ("metric", "score", *REPEATS, *columns)
    spellings = {name.casefold(): name for name in wanted if name not in table}
    return table.rename(columns={h: spellings.pop(h.casefold(), h) for h in table}), notes
