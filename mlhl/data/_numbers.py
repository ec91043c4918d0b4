"""Numbers as people and spreadsheets write them."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._cells import MISSING, Column, as_texts, is_numeric
from mlhl.data._sheet import Sheet, dense
from mlhl.errors import InputError

#: Makes the error for the cell at a position, given the problem.
Complaint = Callable[[int, str], InputError]

_MISSING = pa.array(sorted(MISSING), pa.large_string())
_ORNAMENTS = r"^[$€£¥]\s*|[\s\x{a0}\x{202f}]*[$€£¥%]$"
_SPACES = r" '’\x{a0}\x{202f}"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def strings(column: Column) -> pa.Array:
    """Return a column as trimmed Arrow strings, with null for a missing cell."""
    cells = pa.array(
        column if isinstance(column.dtype, pd.StringDtype) else as_texts(column), pa.large_string()
    )
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, _MISSING), None, cells)


def to_floats(cells: pa.Array) -> Array:
    """Return plainly written numbers as floats, or raise ``pyarrow.ArrowInvalid``."""
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _where(mask: pa.Array) -> Array:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))


def _readings(cells: pa.Array) -> tuple[pa.Array, Array, Array]:
    """Return the bare cells, and which are numbers with a decimal point and a decimal comma."""
    bare = pc.replace_substring(cells, "−", "-")
    bare = pc.replace_substring_regex(bare, r"^-[$€£¥]", "-")
    bare = pc.replace_substring_regex(bare, _ORNAMENTS, "")
    point = _where(pc.match_substring_regex(bare, _pattern(".", ",")))
    comma = _where(pc.match_substring_regex(bare, _pattern(",", ".")))
    return bare, point, comma


def look_numeric(cells: pa.Array) -> Array:
    """Tell which of the cells, none of them missing, are numbers in some style."""
    try:
        to_floats(cells)
    except pa.ArrowInvalid:
        _, point, comma = _readings(cells)
        return np.asarray(point | comma)
    return np.ones(len(cells), dtype=bool)


def _parse(cells: pa.Array, complain: Complaint) -> Array:
    """Read cells that share one decimal mark, which those that can be read only one way decide."""
    try:
        return to_floats(cells)
    except pa.ArrowInvalid:
        bare, point, comma = _readings(cells)

    def refuse(wrong: Array, problem: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            raise complain(at, f"{cells[at].as_py()[:60]!r} {problem}")

    filled = _where(cells.is_valid())
    refuse(
        filled & ~point & ~comma,
        "is not a number. Correct or empty the cell. A search can also take the column as --text "
        "or --ignore it.",
    )
    only_point, only_comma = point & ~comma, comma & ~point
    if not (only_point | only_comma).any():
        refuse(
            _where(pc.match_substring(bare, ",")),
            "may have a decimal comma or a thousands separator. Write it without the comma.",
        )
    decimal_comma = only_comma.sum() > only_point.sum()
    refuse(
        only_point if decimal_comma else only_comma,
        f"does not fit the other numbers, which have a decimal "
        f"{'comma' if decimal_comma else 'point'}. Write all numbers alike.",
    )
    bare = pc.replace_substring_regex(bare, f"[{'.' if decimal_comma else ','}{_SPACES}]", "")
    values = to_floats(pc.replace_substring(bare, ",", "."))
    return np.where(_where(pc.ends_with(cells, "%")), values / 100, values)


def read_numbers(sheet: Sheet, names: Sequence[str]) -> Table:
    """Return columns as floats, with NaN for an empty cell. A sparse matrix stays sparse."""
    n_rows = len(sheet.rows)
    if sheet.columns.keys().isdisjoint(names):
        values = sheet.block(names).astype(np.float64, copy=False)
    else:
        values = np.empty((n_rows, len(names)))
        stored = [j for j, name in enumerate(names) if name not in sheet.columns]
        values[:, stored] = dense(sheet.block([names[j] for j in stored]))
        written = []
        for j, name in enumerate(names):
            if (column := sheet.columns.get(name)) is None:
                continue
            if is_numeric(column) or column.dtype == bool:
                values[:, j] = np.asarray(column, dtype=np.float64)
            else:
                written.append(j)
        if written:
            parsed = _parse(
                pa.concat_arrays([strings(sheet.columns[names[j]]) for j in written]),
                lambda at, problem: sheet.error(at % n_rows, names[written[at // n_rows]], problem),
            )
            values[:, written] = parsed.reshape(len(written), n_rows).T
    if np.isinf(values.data if sparse.issparse(values) else values).any():
        rows, columns = (abs(values) == np.inf).nonzero()
        raise sheet.error(
            rows[0], names[columns[0]], "the number is infinite. Correct or empty it."
        )
    return values
