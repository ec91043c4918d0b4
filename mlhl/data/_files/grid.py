"""What delimited text and workbooks share: finding the header, and the rows that are no data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mlhl.data._cells import MISSING, Column, as_written, mask, verbatim
from mlhl.data._files.request import Request
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, made_up_names
from mlhl.errors import InputError
from mlhl.typing import Array

#: How many rows are looked at to find the delimiter and the header.
HEAD_ROWS = 50

_NUMBER = re.compile(r"[-+−$€£¥\s]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[$€£¥%]?")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_NO_HEADER = (
    "Its first row was taken for the header, but looks like data. If it is, pass --no-header; "
    "the columns are then named x0, x1, ..."
)


@dataclass(frozen=True)
class Header:
    """Where a table starts, and what its columns are called."""

    #: The place of the table's first row, which is the header if there is one.
    start: int
    #: That row's cells.
    cells: list[str]
    named: bool

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        if not self.named:
            return made_up_names("x", len(self.cells))
        return [_name(cell) or f"Unnamed: {j}" for j, cell in enumerate(self.cells)]


def _name(cell: str) -> str:
    return cell.strip().replace("\r\n", "\n")


def n_filled(cells: Sequence[str]) -> int:
    """Count the cells that hold more than spaces."""
    return sum(map(bool, map(str.strip, cells)))


def find_header(rows: Sequence[list[str]], source: str, request: Request) -> Header:
    """Find the table among a file's first rows."""
    filled = [n_filled(cells) for cells in rows]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    check_limit(source, "columns", max(map(len, rows)))
    if request.header is not False and (at := row_with_names(rows, request)) is not None:
        return Header(at, rows[at], named=True)
    first = next(i for i, n in enumerate(filled) if n)
    is_data = _is_data(rows[first], request) if request.header is None else not request.header
    if is_data and (filled[first] > 1 or request.header is False or request.headerless):
        return Header(0, rows[first], named=False)
    # A title fills few cells of its row. The header fills most, or all but that of pandas' index.
    usual = float(np.median([n for n in filled if n > 1] or 1))
    indexed = [not row[0] and bool(below[0]) for row, below in pairwise([*rows, [""]])]
    start = next(
        i for i, n in enumerate(filled) if n > usual / 2 or (indexed[i] and n == usual - 1 > 0)
    )
    named = request.header or not _is_data(rows[start], request)
    return Header(0 if is_data and not named else start, rows[start], named)


def row_with_names(rows: Sequence[list[str]], request: Request) -> int | None:
    """Return the place of the first row that names every feature of the model."""
    wanted = set(request.features)
    found = (i for i, cells in enumerate(rows) if wanted and wanted <= set(map(_name, cells)))
    return next(found, None)


def _is_data(cells: list[str], request: Request) -> bool:
    """Tell a row of data from a header, which may be pandas' default of 0, 1, 2, ..."""
    filled = [cell for cell in map(str.strip, cells) if cell not in MISSING]
    if len(filled) > 2 and filled == made_up_names("", len(filled)):
        return False
    numbers = map(_NUMBER.fullmatch, filled)
    if request.headerless:
        return not request.has_numbers or not filled or any(numbers)
    return all(numbers)


def to_sheet(
    header: Header,
    top: int,
    arrays: Sequence[Any],
    source: str,
    locate: Callable[[int], int],
    request: Request,
) -> Sheet:
    """Return the cells below a header as a sheet, without the rows that are no data.

    ``top`` is the number by which the user knows the table's first row.
    """
    names = header.names
    columns = {name: Column(cells, typed=False) for name, cells in zip(names, arrays, strict=True)}
    sheet = Sheet(
        source, names, len(arrays[0]), None, columns, locate, named=header.named, form="grid"
    )
    if header.start:
        sheet.notes.append(f"The table starts at row {top}; the text above it was skipped.")
    if not header.named:
        sheet.notes.append(f"There is no header, so the columns are named x0 to {names[-1]}.")
    elif request.header is None and _may_be_data(header, arrays):
        sheet.advice = _NO_HEADER
    dropped = np.empty(0, dtype=np.intp)
    if header.named and len(names) > 1 and not _is_data(header.cells, Request()):
        dropped = _rows_where(lambda j, cells: _is_name(cells, _name(header.cells[j])), arrays)
        if len(dropped):
            sheet.notes.append(f"The header is repeated in {len(dropped):,} row(s), now skipped.")
    if not request.streaming:
        dropped = np.union1d(dropped, _rows_where(lambda _, cells: _is_blank(cells), arrays))
    if len(dropped):
        sheet = sheet.take(np.delete(np.arange(sheet.n_rows), dropped))
    if not request.streaming and _ends_with_totals(sheet):
        sheet.notes.append("The last row holds totals, and was skipped.")
        return sheet.take(slice(-1))
    return sheet


def _ends_with_totals(sheet: Sheet) -> bool:
    """Tell whether the last row has one word, such as Total, and else numbers and empty cells."""
    if sheet.n_rows < 3 or len(sheet.names) < 2:
        return False
    columns = islice(sheet.columns.values(), HEAD_ROWS)
    last = [as_written(Column(column.cells[-1:]))[0].strip() for column in columns]
    word, *others = filter(None, [*last, "0"])
    return "" in last and bool(_TOTAL.fullmatch(word)) and all(map(_NUMBER.fullmatch, others))


def _may_be_data(header: Header, arrays: Sequence[Any]) -> bool:
    """Tell whether a header holds a sentence, much that is numbers, or a value of its column."""
    cells = header.cells[:HEAD_ROWS]
    below = [verbatim(Column(array[:1000])).to_pylist() for array in arrays[: len(cells)]]
    return (
        2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
        or any(cell and cell in rest for cell, rest in zip(cells, below, strict=True))
        or any(
            cell.count(" ") >= 4 and np.mean([(each or "").count(" ") for each in rest] or 0) >= 4
            for cell, rest in zip(cells, below, strict=True)
        )
    )


def _rows_where(test: Callable[[int, Any], Any], arrays: Sequence[Any]) -> Array:
    """Return the rows in which every cell passes ``test(place of the column, its text)``."""
    rows = None
    # The column with the shortest cells is the quickest to look through.
    order = sorted(range(min(len(arrays), HEAD_ROWS)), key=lambda j: arrays[j][:100].nbytes)
    for j in [*order, *range(len(order), len(arrays))]:
        cells = arrays[j] if rows is None else arrays[j].take(rows)
        passed = mask(test(j, verbatim(Column(cells))))
        rows = np.flatnonzero(passed) if rows is None else rows[passed]
        if not len(rows):
            break
    return np.asarray(rows)


def _is_blank(cells: Any) -> Any:
    return pc.or_(pc.utf8_is_space(cells), pc.equal(pc.binary_length(cells), 0)).fill_null(True)


def _is_name(cells: Any, name: str) -> Any:
    """Tell which cells are a column's name, but for spaces and another file's byte order mark."""
    if not name:
        return _is_blank(cells)
    return pc.equal(pc.utf8_trim(cells, ' \t\xa0\ufeff"'), name.strip('"'))
