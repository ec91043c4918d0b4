"""Columns that hold the same number of numbers in each cell."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlhl.data._cells import (
    MISSING,
    OTHER_KIND,
    Column,
    in_threads,
    joined,
    levels,
    list_lengths,
    once,
    strings,
    to_floats,
)
from mlhl.data._columns.lists import written_list
from mlhl.data._limits import check_limit
from mlhl.typing import Array

_TRUTH = {"true": "1", "false": "0", "t": "1", "f": "0"}


class Scan(NamedTuple):
    """All numbers in a row, and how many each cell has: 0 if it is empty, -1 if it is no vector."""

    values: Array
    lengths: Array


def parse(cell: str) -> list[float] | None:
    """Return the numbers of a trimmed cell, or None if it holds anything else.

    >>> parse("[0.5 1. nan]"), parse("0,5; 1"), parse("a b")
    ([0.5, 1.0, nan], [0.5, 1.0], None)
    """
    inner = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()", "{}") else cell
    if re.search("[;|]", inner):
        items = re.split("[;|]", inner)
    elif (listed := written_list(cell)) is not None:
        items = listed
    else:
        items = cell.split(None if re.search(r"\d\s+[-\d]", cell) else ",")
    words = (item.strip().replace(",", ".") for item in items)
    try:
        return [np.nan if w in MISSING else float(_TRUTH.get(w.lower(), w)) for w in words]
    except ValueError:
        return None


@once
def scan(column: Column) -> Scan:
    """Return the numbers of a column's cells."""
    if column.is_list:
        cells = joined(column.cells)
        items = Column(cells.flatten())
        if items.is_numeric or items.cells.type in (pa.bool_(), pa.null()):
            return Scan(to_floats(items.cells), list_lengths(cells))
    else:
        # Arrow cuts the usual spellings, which have commas or spaces, many times faster.
        inner = pc.utf8_trim(strings(column), "[](){} ")
        with suppress(pa.ArrowInvalid):
            _scan_plain(inner[:16])
            parts = in_threads(
                _scan_plain, getattr(inner, "chunks", None) or [inner], inner.nbytes // 100
            )
            return Scan(*map(np.concatenate, zip(*parts, strict=True)))
    codes, texts = levels(Column(strings(column)))
    parsed = [parse(text) if text else [] for text in texts]
    lengths = np.array([-1 if numbers is None else len(numbers) for numbers in parsed])
    return Scan(
        np.array([x for code in codes.tolist() for x in parsed[code] or ()]), lengths[codes]
    )


def _scan_plain(cells: pa.Array) -> Scan:
    has_commas = pc.any(pc.match_substring(cells, ",")).as_py()
    lists = joined(pc.split_pattern(cells, ",") if has_commas else pc.ascii_split_whitespace(cells))
    return Scan(to_floats(pc.ascii_trim_whitespace(lists.flatten())), list_lengths(lists))


def usual_length(column: Column) -> tuple[int, float]:
    """Return the commonest length of the vectors, and the share of the filled cells with it."""
    lengths = scan(column).lengths
    counts = np.bincount(lengths[lengths > 0], minlength=1)
    return int(counts.argmax()), float(counts.max() / max(int(counts.sum()), 1))


@dataclass(frozen=True)
class Vector:
    """How a column of vectors is read."""

    length: int = 1

    @classmethod
    def decide(cls, column: Column) -> Self:
        """Return the length of a training column's vectors."""
        return cls(max(usual_length(column)[0], 1))

    def read(self, column: Column) -> Array:
        """Return a row of floats for each cell, with NaN for what is missing."""
        values, lengths = scan(column)
        column.refuse(lengths < 0, f"is not a list of numbers. Correct or empty it. {OTHER_KIND}")
        column.refuse(
            (lengths != 0) & (lengths != self.length),
            f"does not have {self.length:,} numbers, as the column's other cells do. {OTHER_KIND}",
        )
        check_limit("The column", "cells", len(lengths) * self.length)
        rows = values.reshape(-1, self.length)
        if len(rows) < len(lengths):
            rows, filled = np.full((len(lengths), self.length), np.nan), rows
            rows[lengths > 0] = filled
        column.refuse(np.isinf(rows).any(axis=1), "holds an infinite number. Correct or empty it.")
        return rows

    def describe(self) -> str:
        """Return what was decided, in words."""
        return f"{self.length:,} numbers"
