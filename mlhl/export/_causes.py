"""The parts of a row that may be reasons for a label, and the row as it is without some of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import regex
from scipy import sparse

from mlhl.data import Schema, stack_rows
from mlhl.data._cells import as_text
from mlhl.data._columns.tags import Tags
from mlhl.data._columns.texts import _UNSPACED, Text
from mlhl.data._columns.vectors import Vector
from mlhl.export._typical import Typical, stand_ins
from mlhl.typing import Table

_LETTERS = rf"[\w--[{_UNSPACED}]]++"
#: A word as its writer sees it, as in "don't" or "C++", or else a run of marks or emoji.
_WORD = regex.compile(
    rf"{_LETTERS}(?:['’]{_LETTERS})*+(?:(?:\+\+|#)(?!\w))?|(?:(?![\w\s])\X)++", regex.V1
)
#: Text without spaces has no words to find. Its overlapping runs of characters stand for them.
_PAIR = regex.compile(rf"[{_UNSPACED}]{{2}}|(?<![{_UNSPACED}])[{_UNSPACED}]")
_TRIPLE = regex.compile(r"\S{3}|(?<!\S)\S{1,2}(?!\S)")


class Cause(NamedTuple):
    """A word of a text, a name in a list, or a whole cell."""

    #: The column's place among the features.
    column: int
    #: The word or the name. None for a whole cell.
    piece: str | None = None
    #: Where the text has the word.
    spans: tuple[tuple[int, int], ...] = ()


class Variant(NamedTuple):
    """A row without some causes, whose whole cells come from one of the stand-in rows."""

    row: int
    causes: Sequence[Cause]
    stand_in: int


class Causes:
    """Takes rows apart, which are in the layout of their schema, and puts them together again."""

    def __init__(self, rows: Table, schema: Schema, typical: Typical) -> None:
        self._rows, self._schema, self._n_rows = rows, schema, rows.shape[0]
        #: The cells of the columns that have pieces.
        self._cut: dict[int, list[Any]] = {}
        if schema.layout == "sparse":
            self._rows = sparse.csr_matrix(rows, copy=True)
            self._rows.sum_duplicates()
            self._rows.eliminate_zeros()
            return
        self._pool = stack_rows(rows, stand_ins(typical, schema))
        codes = self._pool
        if schema.layout == "frame":
            codes = np.zeros(self._pool.shape)
            for j, (name, cells) in enumerate(self._pool.items()):
                if isinstance(schema.rich.get(name), Text | Tags):
                    self._cut[j] = cells.tolist()
                elif schema.kinds[j] == "vector":
                    codes[: self._n_rows, j] = 1
                else:
                    codes[:, j] = pd.factorize(cells)[0]
        #: Equal where the cells of a column are, for the rows and then the stand-ins.
        self._codes = np.where(np.isnan(codes), np.inf, codes)

    @property
    def width(self) -> int:
        """How many cells, names and characters the largest row has, at most."""
        if self._schema.layout == "sparse":
            return int(np.diff(self._rows.indptr).max())
        vectors = (x.length for x in self._schema.rich.values() if isinstance(x, Vector))
        pieces = (max(map(len, cells)) for cells in self._cut.values())
        return len(self._schema.feature_names) + sum(vectors) + sum(pieces)

    def of(self, row: int) -> list[Cause]:
        """Return a row's causes. A cell that every stand-in shares is none."""
        if self._schema.layout == "sparse":
            start, end = self._rows.indptr[row : row + 2]
            return list(map(Cause, self._rows.indices[start:end].tolist()))
        differs = (self._codes[self._n_rows :] != self._codes[row]).any(axis=0)
        causes = list(map(Cause, np.flatnonzero(differs).tolist()))
        for j, cells in self._cut.items():
            reading = self._schema.rich[self._schema.feature_names[j]]
            if isinstance(reading, Text):
                causes += _words(j, cells[row], reading)
            else:
                causes += [Cause(j, name) for name in cells[row]]
        return causes

    def variants(self, row: int, causes: Sequence[Cause]) -> list[tuple[Variant, float]]:
        """Return the distinct rows that stand for one without these causes, with their weights.

        The weights lack the share of the stand-ins that would leave the row as it is.
        """
        cells = [cause.column for cause in causes if cause.piece is None]
        if not cells or self._schema.layout == "sparse":
            return [(Variant(row, causes, 0), 1.0)]
        others = [tuple(each) for each in self._codes[self._n_rows :, cells].tolist()]
        own = tuple(self._codes[row, cells].tolist()) if len(cells) == len(causes) else None
        return [
            (Variant(row, causes, others.index(each)), others.count(each) / len(others))
            for each in dict.fromkeys(others)
            if each != own
        ]

    def build(self, variants: Sequence[Variant]) -> Table:
        """Return the variants as rows for a model."""
        own = np.array([variant.row for variant in variants])
        changes = [(i, c.column) for i, v in enumerate(variants) for c in v.causes if not c.piece]
        places, columns = np.array(changes, dtype=np.intp).reshape(-1, 2).T
        if self._schema.layout == "sparse":
            rows = self._rows[own]
            rows[places, columns] = 0
            rows.eliminate_zeros()
            return rows
        sources = np.repeat(own[:, None], self._pool.shape[1], axis=1)
        sources[places, columns] = self._n_rows + np.array([v.stand_in for v in variants])[places]
        if self._schema.layout == "dense":
            return np.take_along_axis(self._pool, sources, axis=0)
        return pd.DataFrame(
            {
                name: self._without(j, variants) if j in self._cut else x.array.take(sources[:, j])
                for j, (name, x) in enumerate(self._pool.items())
            }
        )

    def _without(self, column: int, variants: Sequence[Variant]) -> Any:
        is_text, cells = self._schema.kinds[column] == "text", []
        for row, causes, _ in variants:
            cell = self._cut[column][row]
            if gone := [cause for cause in causes if cause.column == column]:
                names = {cause.piece for cause in gone}
                cell = _blanked(cell, gone) if is_text else [x for x in cell if x not in names]
            cells.append(cell)
        kind = pa.large_string() if is_text else pa.large_list(pa.large_string())
        return pd.arrays.ArrowExtensionArray(pa.array(cells, kind))

    def value(self, row: int, cause: Cause) -> str:
        """Return the word or the cell, as text. A vector is too long to show."""
        if cause.piece is not None:
            return cause.piece
        if self._schema.layout != "frame":
            return as_text(float(self._rows[row, cause.column]))
        if self._schema.kinds[cause.column] == "vector":
            return "[...]"
        cell = self._rows.iat[row, cause.column]
        if isinstance(cell, pd.Timestamp):
            has_day = getattr(self._schema.rich[self._rows.columns[cause.column]], "has_day", True)
            return str(cell).removesuffix(" 00:00:00") if has_day else str(cell.time())
        return "" if pd.isna(cell) else as_text(cell)


def _words(column: int, text: str, reading: Text) -> Iterator[Cause]:
    """Yield each word once, as it is first written, with all the places that have it."""
    has_words = reading.terms == "words"
    matches = list(_WORD.finditer(text)) if has_words else []
    if not (has_words and text.isascii()):
        matches += (_PAIR if has_words else _TRIPLE).finditer(text, overlapped=True)
    found: dict[str, list[Any]] = {}
    for match in matches:
        found.setdefault(match[0].casefold() if has_words else match[0], []).append(match)
    for same in found.values():
        yield Cause(column, same[0][0], tuple(match.span() for match in same))


def _blanked(text: str, words: Sequence[Cause]) -> str:
    """Return a text with a space in place of the words, so that their neighbours do not join."""
    kept, done = [], 0
    for start, end in sorted(span for word in words for span in word.spans):
        kept.append(text[done:start])
        done = max(done, end)
    return " ".join([*kept, text[done:]])
