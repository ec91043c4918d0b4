"""CSV and TSV files, which Arrow parses."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from mlhl.data._files.contents import Contents, as_file, line_blocks, release, spooled, text_lines
from mlhl.data._files.dialect import Dialect, Record, find_delimiter
from mlhl.data._files.grid import HEAD_ROWS, Header, find_header, n_filled, to_sheet
from mlhl.data._files.quotes import Quotes, find_quotes, has_literal_quotes
from mlhl.data._files.request import Request
from mlhl.data._limits import LIMITS, check_limit
from mlhl.data._sheet import Sheet, made_up_names
from mlhl.errors import InputError

#: Arrow makes an array for each column of each block, so a block must hold many rows.
_BLOCK_BYTES, _BLOCK_ROWS = 2**22, 1000
_LINE_OF_SPACES = re.compile(rb"(?m)^[ \t]+\r?$")


def read_delimited(
    contents: Contents, source: str, request: Request, *, tabs_first: bool = False
) -> Iterator[Sheet]:
    """Yield the rows of delimited text. ``tabs_first`` says that the file is named as TSV."""
    head = list(islice(text_lines(contents, source), 2 * HEAD_ROWS))
    dialect = Dialect(find_delimiter(head, request, tabs_first=tabs_first))
    if dialect.delimiter == "\t":
        literal = replace(dialect, quoted=False)
        header, top, _ = _find_table(head, literal, source, request)
        if has_literal_quotes(contents, _offset(head, top), len(header.cells)):
            dialect = literal
    header, top, first = _find_table(head, dialect, source, request)
    body = _Body(
        contents, source, dialect, header, _offset(head, first), first, max(map(len, head))
    )

    done = 0
    for part in body.parts() if request.streaming else [body.whole()]:
        sheet = to_sheet(header, top, part.columns, source, _Lines(body, done), request)
        yield replace(sheet, delimiter=dialect.delimiter)
        done += len(part)


def _find_table(
    head: list[str], dialect: Dialect, source: str, request: Request
) -> tuple[Header, int, int]:
    """Return the header, the line on which the table starts, and the line of its first data."""
    records = [*dialect.records(head), Record(len(head) + 1, [])]
    places = [i for i, record in enumerate(records) if record.cells]
    header = find_header([records[i].cells for i in places], source, request)
    at = places[header.start]
    return header, records[at].line, records[at + header.named].line


def _offset(head: list[str], line: int) -> int:
    return len("".join(head[: line - 1]).encode())


@dataclass(frozen=True)
class _Body:
    """The rows below the header, which start at the byte ``start`` and on ``first_line``."""

    contents: Contents
    source: str
    dialect: Dialect
    header: Header
    start: int
    first_line: int
    longest_row: int

    def whole(self) -> pa.Table:
        """Return all rows at once."""
        self._check_size()
        with suppress(pa.ArrowInvalid):
            if self._is_plain():
                return self._open(arrow_csv.read_csv)
        return self._rewritten()._open(arrow_csv.read_csv)

    def parts(self) -> Iterator[Any]:
        """Return the rows a block at a time, once the whole file is known to parse."""
        with suppress(pa.ArrowInvalid):
            if self._is_plain():
                deque(self._batches(), maxlen=0)
                return self._batches()
        return self._rewritten()._batches()

    def _batches(self) -> Iterator[Any]:
        opened = self._open(arrow_csv.open_csv)
        for batch in [opened] if isinstance(opened, pa.Table) else opened:
            release(self.contents)
            yield batch

    def records(self, *, strict: bool = False) -> Iterator[Record]:
        """Yield the rows that are not blank lines."""
        lines = text_lines(self.contents, self.source, self.start)
        records = self.dialect.records(lines, self.source, self.first_line, strict=strict)
        return (record for record in records if record.cells)

    def _check_size(self) -> None:
        """Refuse a file of too many rows or cells before it takes the memory for them."""
        width = len(self.header.cells)
        most = min(LIMITS["rows"], LIMITS["cells"] // width)
        blocks = range(self.start, len(self.contents), _BLOCK_BYTES)
        # Every cell takes a byte, and the first block shows about how many a row takes.
        lines = self.contents[self.start : self.start + _BLOCK_BYTES].count(b"\n")
        if len(self.contents) > most * width and lines * len(blocks) > most:
            n_rows = 0
            for part in self.parts():
                check_limit(self.source, "rows", n_rows := n_rows + len(part))
                check_limit(self.source, "cells", n_rows * width)

    @cached_property
    def _quotes(self) -> Quotes:
        if not self.dialect.quoted:
            return Quotes.NONE
        return find_quotes(self.contents, self.start, self.dialect.delimiter)

    def _is_plain(self) -> bool:
        """Tell whether Arrow would read the rows rightly, if it reads them at all."""
        blocks = line_blocks(self.contents, self.start)
        if len(self.header.cells) == 1 and any(map(_LINE_OF_SPACES.search, blocks)):
            return False
        return self._quotes is not Quotes.LOOSE

    def _open(self, read: Any) -> Any:
        names = made_up_names("", len(self.header.cells))
        types = dict.fromkeys(names, pa.string())
        if not re.compile(rb"[^\r\n]").search(self.contents, self.start):
            return pa.schema(types).empty_table()
        size = min(max(_BLOCK_BYTES, _BLOCK_ROWS * self.longest_row), 2**30)
        return read(
            as_file(self.contents, self.start),
            arrow_csv.ReadOptions(column_names=names, block_size=size),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char=False if self._quotes is Quotes.NONE else '"',
                newlines_in_values=self._quotes is Quotes.LINES,
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )

    def _rewritten(self) -> _Body:
        """Return the rows written again in the strict form that Arrow takes, or refuse them.

        Arrow allows no spaces around a quoted cell and no row of another width. It lets a quote
        that is never closed swallow the rest of the file, and does not say on which line it failed.
        """
        longest = 0

        def lines() -> Iterator[bytes]:
            nonlocal longest
            line = io.StringIO()
            writer = csv.writer(line, delimiter=self.dialect.delimiter, quoting=csv.QUOTE_ALL)
            for cells in self._of_one_width(self.records(strict=True)):
                longest = max(longest, writer.writerow(cells))
                yield line.getvalue().encode()
                line.truncate(line.seek(0))

        contents, dialect = spooled(lines()), replace(self.dialect, quoted=True)
        return replace(self, contents=contents, dialect=dialect, start=0, longest_row=longest)

    def _of_one_width(self, records: Iterable[Record]) -> Iterator[list[str]]:
        """Add or drop empty cells at the end of a row, where no named column is concerned."""
        header = self.header.cells
        width = len(header)
        needed = max((j for j, name in enumerate(header, 1) if name.strip()), default=0)
        for line, cells in records:
            if len(cells) != width:
                if n_filled(cells[width:]) or (len(cells) < needed and n_filled(cells)):
                    raise InputError(
                        f"{self.source}, row {line} has {len(cells)} cells, but the "
                        f"{'header' if self.header.named else 'first row'} has {width}. Correct "
                        "the row, and quote any cell that holds the delimiter."
                    )
                cells = (cells + [""] * width)[:width]
            yield cells


@dataclass(frozen=True)
class _Lines:
    """Finds the line of a row, which only a message needs, by reading the file again."""

    body: _Body
    rows_before: int

    def __call__(self, row: int) -> int:
        return next(islice(self.body.records(), self.rows_before + row, None)).line
