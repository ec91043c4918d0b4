"""Columns whose cells each name one of a number of values."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from mlhl.data._cells import MISSING, Column, levels, tally
from mlhl.data._columns.spellings import Lookup, distinct_spellings, number_key, tidy, word_key
from mlhl.typing import Array

#: A column with more values than this makes the encoded rows sparse.
MANY_VALUES = 100
_ANSWERS = frozenset({"yes", "no", "y", "n"})


class Coded(NamedTuple):
    """Each row's place in a list of values. The list may repeat, and has ``""`` for empty."""

    codes: Array
    values: list[str]


@dataclass(frozen=True)
class Category:
    """How a column of categories is read."""

    #: The values in training. Without them, a cell stands for its `number_key`.
    values: tuple[str, ...] | None = None

    @classmethod
    def decide(cls, column: Column) -> Category:
        """Return the values of a training column, as declared or as they first appear."""
        if column.is_declared and len(levels(column)[1]) <= MANY_VALUES:
            return _declared(tuple(levels(column)[1]))
        counts: Counter[str] = Counter()
        codes, cells = levels(column)
        for cell, count in zip(cells, tally(codes, len(cells)).tolist(), strict=True):
            if cell and (column.typed or cell not in MISSING):
                counts[tidy(cell)] += count

        def differ(common: str, rare: str) -> bool:
            """Tell codes such as CO and Co from Berlin and BERLIN, and from a slip."""
            is_code = len(rare) <= 3 or any(map(str.isdigit, rare))
            same = rare.lower() in _ANSWERS or len(set(map(_narrow, (common, rare)))) == 1
            return is_code and not same and not (counts[rare] == 1 and counts[common] > 2)

        kept = set(counts if column.is_declared else distinct_spellings(counts, differ))
        # Where nearly every row has a value of its own, those say nothing about a new row.
        if len(kept) > max(MANY_VALUES, 0.9 * len(column)):
            kept = {cell for cell in kept if counts[cell] > 1}
        return cls(tuple(cell for cell in counts if cell in kept))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values or (), word_key, number_key)

    def read(self, column: Column) -> Coded:
        """Return the value that each cell stands for. An unseen one keeps its own spelling."""
        codes, cells = levels(column)
        return Coded(codes, list(map(self._value, cells)))

    def _value(self, cell: str) -> str:
        if self.values is None:
            return "" if cell in MISSING else number_key(cell)
        cell = tidy(cell)
        if cell in MISSING and self._lookup.exact(cell) is None:
            return ""
        place = self._lookup.find(cell)
        return cell if place is None else self.values[place]

    def describe(self) -> str:
        """Return what was decided, in words."""
        if self.values is None:
            return ""
        return f"{len(self.values):,} value{'s' * (len(self.values) != 1)}"


@lru_cache(maxsize=16)
def _declared(cells: tuple[str, ...]) -> Category:
    # Wide tables declare the same few values a thousand times.
    return Category(tuple(dict.fromkeys(map(tidy, filter(None, cells)))))


def _narrow(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).removesuffix(".")
