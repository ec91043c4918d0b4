"""Write tables that a spreadsheet opens without running any of their text."""

import re
from pathlib import Path
from typing import IO, Any

import pandas as pd

__all__ = ["write_csv"]

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


def write_csv(frame: pd.DataFrame, target: Path | IO[str], header: bool = True) -> None:
    """Write a frame without its index. Text that starts like a formula gets a leading ``'``."""
    safe = frame.copy()
    for place, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, frame.iloc[:, place].astype(object).map(_as_text))
    safe.columns = [_as_text(name) for name in frame.columns]
    safe.to_csv(target, index=False, header=header)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if formula else cell
