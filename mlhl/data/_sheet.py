"""The form that every file and in-memory table takes before its columns are interpreted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlhl.data._cells import CellError, Column, in_threads
from mlhl.data._limits import check_limit
from mlhl.errors import InputError, suggest
from mlhl.typing import Array, Table

#: Column names or globs, as a list or separated by commas.
type Columns = str | Sequence[str] | None


@dataclass
class Sheet:
    """Named columns of cells, and where they came from."""

    source: str
    names: Sequence[str]
    n_rows: int
    #: Numbers, dense or CSR, with one column for each name.
    matrix: Table | None = None
    #: Columns held one by one. They take precedence over the matrix.
    columns: dict[str, Column] = field(default_factory=dict)
    #: Gives the number by which the user knows a row: its line in a text file.
    locate: Callable[[int], int] = int
    #: The label columns, where the file names them.
    labels: list[str] = field(default_factory=list)
    #: Every tag, where the file declares them.
    tags: list[str] | None = None
    #: False where the names were made up because the source has none.
    named: bool = True
    #: The columns that the source leaves out of a row in which they are empty, as JSON may.
    optional: frozenset[str] = frozenset()
    #: The columns of records, whole. Their fields are in ``columns``, as NAME.FIELD.
    nested: dict[str, Column] = field(default_factory=dict)
    #: "grid" for delimited text and workbooks, and "lines" for fastText's one text a line.
    form: str | None = None
    delimiter: str | None = None
    #: Said when a column is not found, if there is reason to doubt the names.
    advice: str = ""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each name's place. Repeated names are refused."""
        positions = {name: index for index, name in enumerate(self.names)}
        if len(positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InputError(
                f"{self.source} has two columns named {name!r}. {self.advice or 'Rename one.'}"
            )
        return positions

    def column(self, name: str) -> Column:
        """Return one column's cells."""
        if name in self.columns:
            return self.columns[name]
        return Column(pa.array(dense(self.block([name]))[:, 0], from_pandas=True))

    def block(self, names: Sequence[str]) -> Table:
        """Return the named columns of the matrix."""
        if self.matrix is None:
            return np.empty((self.n_rows, 0))
        if tuple(names) == tuple(self.names):
            return self.matrix
        index = np.array([self.positions[name] for name in names], dtype=np.intp)
        return self.matrix[:, index] if sparse.issparse(self.matrix) else self.matrix.take(index, 1)

    def each[T](self, names: Iterable[str], read: Callable[[str, Column], T]) -> dict[str, T]:
        """Return ``read(name, column)`` for each name, with errors as in `one`."""
        pairs = in_threads(lambda n: (n, self.one(n, partial(read, n))), names, self.n_rows)
        return dict(pairs)

    def one[T](self, name: str, read: Callable[[Column], T]) -> T:
        """Return ``read(column)``. A `CellError` gets its file, row and column."""
        try:
            return read(self.column(name))
        except CellError as error:
            raise self.error(error.row, name, str(error)) from None

    def take(self, rows: slice | Array) -> Self:
        """Return some of the rows, which keep their numbers."""
        places, locate = (
            (range(self.n_rows)[rows] if isinstance(rows, slice) else rows),
            self.locate,
        )
        return replace(
            self,
            n_rows=len(places),
            matrix=None if self.matrix is None else self.matrix[rows],
            columns={name: column.take(rows) for name, column in self.columns.items()},
            nested={name: column.take(rows) for name, column in self.nested.items()},
            locate=lambda row: locate(int(places[row])),
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return the sheet with new names for some columns."""
        return replace(
            self,
            names=[names.get(name, name) for name in self.names],
            columns={names.get(name, name): cells for name, cells in self.columns.items()},
        )

    def require(self, names: Iterable[str]) -> None:
        """Refuse the sheet unless it has all of these columns."""
        wanted = dict.fromkeys(names)
        if missing := [name for name in wanted if name not in self.positions]:
            more = f" ({len(missing) - 1} more are missing too)" if len(missing) > 1 else ""
            spare = [name for name in self.names if name not in wanted]
            hint = self._hint(missing[0], spare) if spare else "Add it; its cells may be empty."
            raise InputError(f"{self.source} has no column {missing[0]!r}{more}. {hint}")

    def match(self, patterns: Columns) -> list[str]:
        """Return the columns that names or globs pick, in the order in which they are given."""
        picked: list[str] = []
        for pattern in self.patterns(patterns):
            if pattern in self.positions:
                picked.append(pattern)
            elif pattern in self.nested:
                picked += [name for name in self.names if name.startswith(f"{pattern}.")]
            elif found := [name for name in self.names if fnmatchcase(name, pattern)]:
                picked += found
            elif len(alike := [n for n in self.names if name_key(n) == name_key(pattern)]) == 1:
                picked += alike
            else:
                hint = self._hint(pattern, self.names)
                if hint != self.advice and self.form == "grid" and re.fullmatch(r"x\d+", pattern):
                    hint += " If the first row is data, pass --no-header."
                raise InputError(f"{self.source} has no column {pattern!r}. {hint}")
        return list(dict.fromkeys(picked))

    def patterns(self, patterns: Columns) -> list[str]:
        """Split a choice of columns at its commas, except those inside a column's name."""
        found: list[str] = []
        longest = 1 + max((name.count(",") for name in self.names), default=0) if patterns else 1
        for text in [patterns] if isinstance(patterns, str) else patterns or ():
            pieces, start = text.split(","), 0
            while start < len(pieces):
                for end in range(min(start + longest, len(pieces)), start, -1):
                    pattern = ",".join(pieces[start:end]).strip()
                    if pattern in self.positions or pattern.removeprefix("!") in self.positions:
                        break
                found.append(pattern)
                start = end
        return list(filter(None, found))

    def _hint(self, name: str, names: Sequence[str]) -> str:
        """Return the nearest of ``names``, but do not list what may be a row of data."""
        is_unrelated = self.advice and not get_close_matches(name, names, n=1)
        return self.advice if is_unrelated else suggest(name, names)

    def error(self, row: int, name: str, problem: str) -> InputError:
        """Return the error for one cell."""
        return InputError(f"{self.source}, row {self.locate(int(row))}, column {name!r}: {problem}")


def name_key(name: str) -> str:
    """Return what is left of a column's name without its letter case and its kind of spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def dense(matrix: Table) -> Array:
    """Return a matrix as an array, if that is within the limit."""
    if sparse.issparse(matrix):
        check_limit("The table", "cells", matrix.shape[0] * matrix.shape[1])
        matrix = matrix.toarray()
    return np.asarray(matrix)


def made_up_names(prefix: str, count: int) -> list[str]:
    """Return ``x0``, ``x1``, ... as scikit-learn names unnamed columns."""
    return [f"{prefix}{index}" for index in range(count)]
