"""Columns whose cells each name any number of values: a row's tags, or a film's cast."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlhl.data._cells import MISSING, Column, levels, once, tally
from mlhl.data._columns.lists import SEPARATORS, find_separator, item_lists, written_list
from mlhl.data._columns.spellings import Lookup, distinct_spellings, tidy, word_key
from mlhl.typing import Array


class Listed(NamedTuple):
    """Each row's place among some lists of values."""

    codes: Array
    lists: list[list[str]]

    def flags(self, places: dict[str, int]) -> sparse.csr_matrix:
        """Return a row of 0 and 1 for each list, with a column for each value that has a place."""
        found = [sorted(places[v] for v in values if v in places) for values in self.lists]
        indices = np.fromiter(chain.from_iterable(found), dtype=np.int32)
        starts, ones = np.cumsum([0, *map(len, found)]), np.ones(len(indices), np.int8)
        return sparse.csr_matrix((ones, indices, starts), (len(found), len(places)))


def _whole_key(tag: str) -> str:
    """Return 3 for 3.0, which is how a column of whole numbers with a gap is often saved."""
    return re.sub(r"^(\d+)\.0$", r"\1", tag)


def _natural_order(tag: str) -> tuple[list[str], str]:
    parts = re.split(r"(\d+)", tag.lower())
    return [part.zfill(20) if part.isdigit() else part for part in parts], tag


@dataclass(frozen=True)
class Tags:
    """How a column of lists is read."""

    #: The values in training, in alphabetical order.
    values: tuple[str, ...] = ()
    #: What stands between the items of a cell that is not a list as a program writes it.
    separator: str | None = None

    @classmethod
    def decide(cls, column: Column, separator: str | None = None, *, whole: bool = False) -> Self:
        """Return the separator and the values of a training column, or its ``whole`` cells."""
        if separator is None and not (whole or column.is_list):
            separator = find_separator(levels(column)[1])
        codes, lists = _tidy_lists(column, separator)
        weights = tally(codes, len(lists)).tolist()
        counts: Counter[str] = Counter()
        beside: defaultdict[str, set[str]] = defaultdict(set)
        for items, weight, cell in zip(lists, weights, _cells(column, lists), strict=True):
            # A cell that only says NA or the like is empty, unless another has that beside a tag.
            if not column.is_declared and (cell in MISSING or not weight):
                continue
            for item in items:
                counts[item] += weight
            if len(set(map(word_key, items))) < len(items):
                for item in items:
                    beside[item].update(items)
        # CO and Co are two tags if a row has both, or if the file declares both.
        values = distinct_spellings(counts, lambda a, b: column.is_declared or a in beside[b])
        return cls(tuple(sorted(values, key=_natural_order)), separator)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values, word_key, _whole_key)

    @cached_property
    def _other_separators(self) -> str:
        in_values = set("".join(self.values))
        return "".join(mark for mark in SEPARATORS if mark not in in_values)

    def read(self, column: Column) -> Listed:
        """Return the values that each cell lists. An unseen one keeps its own spelling."""
        codes, lists = _tidy_lists(column, self.separator)
        return Listed(codes, list(map(self._values, lists, _cells(column, lists), strict=False)))

    def _values(self, items: list[str], cell: str | None) -> list[str]:
        """Return the values of one cell's items."""
        if cell in MISSING and self._lookup.exact(cell or "") is None:
            return []
        places = list(map(self._lookup.find, items))
        if None in places and cell and self._other_separators and written_list(cell) is None:
            # Known values may be joined by a mark that the training data did not use.
            parts = (re.split(f"[{self._other_separators}]", item) for item in items)
            pieces = list(filter(None, map(str.strip, chain.from_iterable(parts))))
            found = list(map(self._lookup.find, pieces))
            if len(found) - found.count(None) > len(places) - places.count(None):
                items, places = pieces, found
        values = (
            item if j is None else self.values[j] for item, j in zip(items, places, strict=True)
        )
        return list(dict.fromkeys(values))

    def describe(self) -> str:
        """Return what was decided, in words."""
        cut = f", split at {self.separator!r}" if self.separator else ""
        return f"{len(self.values):,} value{'s' * (len(self.values) != 1)}{cut}"


@once
def _tidy_lists(column: Column, separator: str | None) -> tuple[Array, list[list[str]]]:
    codes, lists = item_lists(column, separator)
    shortened = np.array([len(items) == 7 and items[3] == "..." for items in lists])
    if shortened.any():
        column.refuse(shortened[codes], "is a list that NumPy has shortened. Save it whole.")
    return codes, [list(dict.fromkeys(map(tidy, filter(None, items)))) for items in lists]


def _cells(column: Column, lists: list[list[str]]) -> Sequence[str | None]:
    """Return the text that each of a column's lists was cut from, or None if it was stored."""
    return [None] * len(lists) if column.is_list else levels(column)[1]
