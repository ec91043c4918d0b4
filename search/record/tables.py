"""The table of trials, and CSV that a spreadsheet opens without running any of its text."""

import math
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from search.record.trial import Trial

__all__ = ["trial_table", "write_csv"]

_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
_FORMULA = r"^(?:[\t\r]|[\s\v\pZ\x1c-\x1f\x85]*[=+@-])"


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Return a row for each trial: its outcome, parameters, metrics and fold scores."""
    names = ("number", "state", "score", "seconds", "elapsed", "error")
    parts = (
        [{name: getattr(trial, name) for name in names} for trial in trials],
        [{f"param_{name}": value for name, value in trial.params.items()} for trial in trials],
        [{f"cv_{name}": value for name, value in trial.scores.items()} for trial in trials],
        [{f"fold_{i}": value for i, value in enumerate(trial.fold_scores)} for trial in trials],
    )
    table = pd.concat([pd.DataFrame(part) for part in parts], axis=1)
    for name in table.select_dtypes(float).filter(like="param_"):
        values = [row.get(name, math.nan) for row in parts[1]]
        if {int, float} <= {type(row.get(name)) for row in parts[1]}:
            table[name] = pd.Series(values, dtype=object)  # 1 is a count, and 1.0 a share.
    return table


def write_csv(frame: pd.DataFrame, target: Path | IO[str], header: bool = True) -> None:
    """Write a frame without its index. Text that starts like a formula gets a leading ``'``.

    Arrow spells the cells, since pandas would take longer than most models take to predict them.
    """
    tables = [pd.DataFrame([list(frame.columns)], dtype=object)] * header + [frame]
    text = "".join(_lines(table) for table in tables if table.size)
    if isinstance(target, Path):
        target.write_text(text, encoding="utf-8", newline="")
    else:
        target.write(text)


def _lines(table: pd.DataFrame) -> str:
    runs, start = [], 0
    for _, alike in groupby(table.dtypes):
        width = len(list(alike))
        runs.append(_joined(_spelled(table.iloc[:, start : start + width]), width, ","))
        start += width
    lines = pc.binary_join_element_wise(*runs, _text(","))
    if table.shape[1] == 1:  # A blank line would be no row.
        lines = pc.if_else(pc.equal(lines, ""), _text('""'), lines)
    return f"{_joined(lines, len(lines), os.linesep)[0].as_py()}{os.linesep}"


def _spelled(block: pd.DataFrame) -> Any:
    """Return the cells of columns of one type as CSV, row after row."""
    dtype = block.dtypes.iloc[0]
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        numbers = block.to_numpy().ravel()
        cells = pa.array(numbers, from_pandas=True).cast(pa.large_string())
        if dtype.kind == "f":  # Arrow writes 1.0 as 1, and only 1e+10 and more with an exponent.
            is_whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 1e10)
            cells = _enclosed(cells, pa.array(is_whole), "", ".0")
        return cells.fill_null("")
    cells = pa.array(block.astype("str").to_numpy().ravel(), pa.large_string(), from_pandas=True)
    is_formula = pc.match_substring_regex(cells, _FORMULA)
    cells = _enclosed(cells, pc.and_not(is_formula, pc.match_substring_regex(cells, _NUMBER)), "'")
    needs_quotes = pc.match_substring_regex(cells, '[",\r\n]')
    return _enclosed(pc.replace_substring(cells, '"', '""'), needs_quotes, '"', '"').fill_null("")


def _enclosed(cells: Any, where: Any, before: str, after: str = "") -> Any:
    if not pc.any(where).as_py():
        return cells
    few = pc.binary_join_element_wise(_text(before), cells.filter(where), _text(after), _text(""))
    return pc.replace_with_mask(cells, where, few)


def _joined(cells: Any, n_cells: int, separator: str) -> Any:
    """Join each run of so many cells."""
    lists = pa.LargeListArray.from_arrays(np.arange(0, len(cells) + 1, n_cells), cells)
    return pc.binary_join(lists, _text(separator))


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())
