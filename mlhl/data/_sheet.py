"""The form that every file and in-memory table takes before its columns are interpreted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._cells import Column
from mlhl.data._limits import check_limit
from mlhl.errors import InputError, suggest


@dataclass
class Sheet:
    """Named columns of cells, and where they came from."""

    source: str
    names: Sequence[str]
    #: The number by which the user knows each row: its line in a text file.
    rows: Array
    #: Numbers, dense or CSR, with one column for each name.
    matrix: Table | None = None
    #: Columns held one by one. They take precedence over the matrix.
    columns: dict[str, Column] = field(default_factory=dict)
    #: The label columns, where the file names them.
    labels: list[str] = field(default_factory=list)
    #: False where the names were made up because the source has none.
    named: bool = True
    notes: list[str] = field(default_factory=list)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each name's place. Repeated names are refused."""
        positions = {name: index for index, name in enumerate(self.names)}
        if len(positions) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"{self.source} has two columns named {name!r}. Rename one.")
        return positions

    def column(self, name: str) -> Column:
        """Return one column's cells."""
        return self.columns[name] if name in self.columns else dense(self.block([name]))[:, 0]

    def block(self, names: Sequence[str]) -> Table:
        """Return the named columns of the matrix."""
        if self.matrix is None:
            return np.empty((len(self.rows), 0))
        if tuple(names) == tuple(self.names):
            return self.matrix
        index = np.array([self.positions[name] for name in names], dtype=np.intp)
        return self.matrix[:, index] if sparse.issparse(self.matrix) else self.matrix.take(index, 1)

    def require(self, names: Iterable[str]) -> None:
        """Refuse the sheet unless it has all of these columns."""
        wanted = dict.fromkeys(names)
        if missing := [name for name in wanted if name not in self.positions]:
            more = f" ({len(missing) - 1} more are missing too)" if len(missing) > 1 else ""
            spare = [name for name in self.names if name not in wanted]
            hint = suggest(missing[0], spare) if spare else "Add it; its cells may be empty."
            raise InputError(f"{self.source} has no column {missing[0]!r}{more}. {hint}")

    def match(self, patterns: str | Sequence[str] | None) -> list[str]:
        """Return the columns that names or globs pick, in the sheet's order."""
        picked: set[str] = set()
        for pattern in self.patterns(patterns):
            if pattern in self.positions:
                picked.add(pattern)
            elif found := [name for name in self.names if fnmatchcase(name, pattern)]:
                picked.update(found)
            else:
                hint = suggest(pattern, self.names)
                raise InputError(f"{self.source} has no column {pattern!r}. {hint}")
        return sorted(picked, key=self.positions.__getitem__)

    def patterns(self, patterns: str | Sequence[str] | None) -> list[str]:
        """Split a choice of columns at its commas, unless it is one column's name."""
        if isinstance(patterns, str):
            patterns = [patterns] if patterns in self.positions else patterns.split(",")
        return [pattern.strip() for pattern in patterns or () if pattern.strip()]

    def error(self, row: int, name: str, problem: str) -> InputError:
        """Return the error for one cell."""
        return InputError(f"{self.source}, row {self.rows[row]}, column {name!r}: {problem}")


def dense(matrix: Table) -> Array:
    """Return a matrix as an array, if that is within the limit."""
    if sparse.issparse(matrix):
        check_limit("The table", "cells", matrix.shape[0] * matrix.shape[1])
        matrix = matrix.toarray()
    return np.asarray(matrix)


def made_up_names(prefix: str, count: int) -> list[str]:
    """Return ``x0``, ``x1``, ... as scikit-learn names unnamed columns."""
    return [f"{prefix}{index}" for index in range(count)]


def in_memory(X: Table) -> Sheet:
    """Return an array, a sparse matrix, a data frame or a list of records as a sheet."""
    if sparse.issparse(X):
        X = X.tocsr()
    elif isinstance(X, Mapping) and not any(map(np.ndim, X.values())):
        X = pd.DataFrame([X])
    elif isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame):
        names = [str(name).strip() for name in X.columns.tolist()]
        named = not X.columns.equals(pd.RangeIndex(len(names)))
        names = names if named else made_up_names("x", len(names))
        sheet = Sheet("X", names, np.arange(len(X)), named=named)
        if all(dtype.kind in "fiu" for dtype in X.dtypes.tolist()):
            return replace(sheet, matrix=X.to_numpy(dtype=np.float64, na_value=np.nan))
        columns = (column.array for _, column in X.items())
        return replace(sheet, columns=dict(zip(names, columns, strict=True)))
    if not sparse.issparse(X):
        X = np.asarray(X)
    if X.ndim != 2:
        raise InputError(
            f"X must have shape (n_samples, n_features); got {X.shape}. "
            "Reshape your data: a single row is X.reshape(1, -1)."
        )
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers.")
    if X.dtype.kind not in "fiub":
        return in_memory(pd.DataFrame(X))
    matrix = sparse.csr_matrix(X, dtype=np.float64) if sparse.issparse(X) else X
    names = made_up_names("x", X.shape[1])
    return Sheet("X", names, np.arange(X.shape[0]), matrix, named=False)
