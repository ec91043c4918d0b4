"""How a delimited file is written: its delimiter, and whether quotation marks enclose cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mlhl.data._files.grid import row_with_names
from mlhl.data._files.request import Request
from mlhl.data._limits import LIMITS
from mlhl.errors import InputError

#: The delimiter of a table of one column: a character that text does not hold.
NO_DELIMITER = "\x1f"
#: Where two cut a file equally well, the earlier is the less likely to be part of a cell.
_DELIMITERS = "\t,;|"
_LONGEST_CELL = LIMITS["characters in a line"]


class Record(NamedTuple):
    """A row's first line, counted from 1, and its cells. A blank line has none."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """A delimiter, and whether quotation marks enclose cells or are text like any other."""

    delimiter: str
    quoted: bool = True

    def records(
        self, lines: Iterable[str], source: str = "", first: int = 1, *, strict: bool = False
    ) -> Iterator[Record]:
        """Cut lines into rows one by one, which is slow but tells where each starts."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        spaces_after_quote = re.compile(rf'" +(?=[{self.delimiter}\r\n]|$)')
        line, number = "", first

        def tidied() -> Iterator[str]:
            nonlocal line
            for line in lines:
                text = line.removeprefix("\ufeff")
                yield spaces_after_quote.sub('"', text) if self.quoted and '" ' in text else text

        reader = csv.reader(
            tidied(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        try:
            for cells in reader:
                is_blank = len(cells) < 2 and not line.strip() and not "".join(cells).strip()
                yield Record(number, [] if is_blank else cells)
                number = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{source}, row {number}: {error}. Check the row's quotation marks; one inside a "
                'quoted cell is written twice ("").'
            ) from error


def find_delimiter(head: list[str], request: Request, *, tabs_first: bool) -> str:
    """Return the delimiter of a file, given its first lines and whether it is named as TSV."""
    expects_tabs = tabs_first or request.delimiter == "\t"
    alone = "\t" if expects_tabs else NO_DELIMITER
    tables = {mark: _rows_of(head, Dialect(mark)) for mark in _DELIMITERS}
    if request.header is not False:
        for mark, rows in {alone: _rows_of(head, Dialect(alone)), **tables}.items():
            if row_with_names(rows, request) is not None:
                return mark
    cuts = {mark: _regularity(rows) for mark, rows in tables.items()}
    cuts["\t"] = max(cuts["\t"], _regularity(_rows_of(head, Dialect("\t", quoted=False))))
    if cuts["\t"].share > 0.5 and expects_tabs:
        return "\t"
    if request.headerless and 1 in request.widths:
        # The file may hold the one text alone, so only the training file's delimiter can cut it.
        mark = request.delimiter if request.delimiter in cuts and not expects_tabs else "\t"
        return mark if cuts[mark].share and cuts[mark].width in request.widths else alone
    if cuts[";"].share >= cuts[","].share and not re.search(r"\D,|,\D", "".join(head)):
        del cuts[","]  # Each comma is a decimal mark.
    best = max(cuts, key=lambda mark: cuts[mark].share)
    return best if cuts[best].share else alone


def _rows_of(lines: list[str], dialect: Dialect) -> list[list[str]]:
    """Return the cells of each row that is not a blank line."""
    return [cells for _, cells in dialect.records(lines) if cells]


class _Cut(NamedTuple):
    share: float
    width: int


def _regularity(rows: list[list[str]]) -> _Cut:
    """Return the share of the rows that have the commonest width above 1, and that width."""
    # The first lines may end inside a row, which is then too narrow.
    widths = Counter(map(len, rows[:-1] if len(rows) > 2 else rows))
    # A mark that cuts only a few rows is part of the text in a table of one column.
    common = [
        _Cut(n / widths.total(), width)
        for width, n in widths.items()
        if width > 1 and 2 * n >= widths[1]
    ]
    return max(common, default=_Cut(0, 0))
