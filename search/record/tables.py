"""The table of trials, and CSV that a spreadsheet opens without running any of its text."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd

from search.record.trial import Trial

__all__ = ["trial_table", "write_csv"]

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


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
    """Write a frame without its index. Text that starts like a formula gets a leading ``'``."""
    safe = frame.copy()
    for place, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [*map(_as_text, frame.iloc[:, place].astype(object))]
            safe.isetitem(place, pd.Series(cells, frame.index, dtype=object))
    safe.columns = [_as_text(name) for name in frame.columns]
    safe.to_csv(target, index=False, header=header)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if formula else cell
