"""Tables as people save them: delimited text and spreadsheets."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from mlhl.data._cells import MISSING, as_text
from mlhl.data._files import check_archive
from mlhl.data._limits import check_limit
from mlhl.data._numbers import look_numeric
from mlhl.data._sheet import Sheet, made_up_names
from mlhl.errors import InputError

#: A row's number in the file, and its cells.
Record = tuple[int, list[str]]

#: How many rows are looked at to find the delimiter and the header.
_SAMPLE = 50
#: Cells are Python strings until this many have been gathered.
_CELLS_PER_SHEET = 2_000_000


def read_delimited(lines: Iterator[str], path: Path, chunk_rows: int) -> Iterator[Sheet]:
    """Yield the rows of a CSV or TSV file."""
    head = list(islice(lines, _SAMPLE))
    delimiter = max(",\t;|", key=lambda mark: _regularity(head, mark))
    yield from _sheets(_records(chain(head, lines), delimiter, path), str(path), chunk_rows, [])


def read_excel(file: BinaryIO, path: Path, chunk_rows: int) -> Iterator[Sheet]:
    """Yield the rows of a workbook's largest sheet."""
    check_archive(file, path)
    try:
        book = CalamineWorkbook.from_filelike(file)
        pages = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        page = max(pages, key=lambda page: page.height * page.width)
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}.") from error
    rows = page.to_python(skip_empty_area=False)
    several = len(book.sheet_names) > 1
    notes = [f"Only the largest sheet, {page.name!r}, was read."] if several else []
    records = ((number, [as_text(cell) for cell in row]) for number, row in enumerate(rows, 1))
    yield from _sheets(records, str(path), chunk_rows, notes)


def _regularity(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return how many rows a delimiter cuts to one width above 1, and that width."""
    widths: Counter[int] = Counter()
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            widths[len(row)] += 1
    except csv.Error:
        pass  # Reading the file will report it, if this delimiter wins on the rows so far.
    # A mark that cuts only a few rows is part of the text in a table of one column.
    common = [(n, width) for width, n in widths.items() if width > 1 and 2 * n >= widths[1]]
    return max(common, default=(0, 0))


def _records(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: {error}. Check the row's quotation marks; one inside a "
            'quoted cell is written twice ("").'
        ) from error


def _n_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_data(cells: list[str]) -> bool:
    """Tell a row of numbers from a header, which may be pandas' default of 0, 1, 2, ..."""
    filled = [cell.strip() for cell in cells if cell.strip() not in MISSING]
    counting = filled == made_up_names("", len(filled)) and len(filled) > 2
    return not counting and bool(look_numeric(pa.array(filled, pa.string())).all())


def _sheets(
    records: Iterator[Record], source: str, chunk_rows: int, notes: list[str]
) -> Iterator[Sheet]:
    """Find the header, and yield the rows below it in chunks."""
    records = (record for record in records if any(map(str.strip, record[1])))
    head = list(islice(records, _SAMPLE))
    if not head:
        raise InputError(f"{source} is empty.")
    # A title fills few cells of its row; the header fills most.
    filled = [_n_filled(cells) for _, cells in head]
    usual = np.median([n for n in filled if n > 1] or 1)
    start = next(i for i, n in enumerate(filled) if n > usual / 2)
    number, header = head[start]
    check_limit(source, "columns", len(header))
    if start:
        notes.append(f"The table starts at row {number}; the text above it was skipped.")
    named = not _is_data(header)
    if named:
        names = [name.strip() or f"Unnamed: {j}" for j, name in enumerate(header)]
    else:
        names = made_up_names("x", len(header))
        notes.append(f"There is no header, so the columns are named x0 to {names[-1]}.")
    needed = max(j for j, name in enumerate(header, 1) if name.strip())

    body = chain(head[start + named :], records)
    size = max(1, min(chunk_rows, _CELLS_PER_SHEET // len(names)))
    while chunk := list(islice(body, size)):
        for number, cells in chunk:
            if len(cells) == len(names):
                continue
            if len(cells) < needed or _n_filled(cells[len(names) :]):
                raise InputError(
                    f"{source}, row {number} has {len(cells)} cells, but the header has "
                    f"{len(names)}. Correct the row, and quote any cell that holds the delimiter."
                )
            cells[:] = (cells + [""] * len(names))[: len(names)]
        flat = pa.array(list(chain.from_iterable(cells for _, cells in chunk)), pa.large_string())
        columns = {
            name: pd.array(flat[j :: len(names)], dtype="str") for j, name in enumerate(names)
        }
        rows = np.array([number for number, _ in chunk])
        yield Sheet(source, names, rows, columns=columns, named=named, notes=notes)
