"""Columns whose cells each name any number of values: a row's tags, or a film's cast."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlhl._typing import Array
from mlhl.data._cells import MISSING, Column, levels, once, tally
from mlhl.data._columns.lists import SEPARATORS, find_separator, item_lists
from mlhl.data._columns.spellings import Lookup, distinct_spellings, tidy, word_key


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
    def decide(cls, column: Column, separator: str | None = None) -> Self:
        """Return the separator and the values of a training column."""
        if separator is None and not column.is_list:
            separator = find_separator(levels(column)[1])
        codes, lists = _tidy_lists(column, separator)
        weights = tally(codes, len(lists)).tolist()
        counts: Counter[str] = Counter()
        beside: defaultdict[str, set[str]] = defaultdict(set)
        for items, weight, alone in zip(lists, weights, _stand_alone(column, lists), strict=True):
            if alone or not (weight or column.is_declared):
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

    def read(self, column: Column) -> Listed:
        """Return the values that each cell lists. An unseen one keeps its own spelling."""
        codes, lists = _tidy_lists(column, self.separator)
        meanings = {item: self._values(item) for item in set(chain.from_iterable(lists))}
        return Listed(
            codes,
            [
                []
                if alone and self._lookup.exact(items[0]) is None
                else list(dict.fromkeys(value for item in items for value in meanings[item]))
                for items, alone in zip(lists, _stand_alone(column, lists), strict=True)
            ],
        )

    def _values(self, item: str) -> list[str]:
        """Return an item's value, or its values if it is known ones with another separator."""
        if (place := self._lookup.find(item)) is not None:
            return [self.values[place]]
        places = list(
            map(self._lookup.find, re.split(f" ?[{SEPARATORS}] ?", item.strip(SEPARATORS)))
        )
        return [item] if None in places else [self.values[j] for j in places if j is not None]

    def describe(self) -> str:
        """Return what was decided, in words."""
        cut = f", split at {self.separator!r}" if self.separator else ""
        return f"{len(self.values):,} value{'s' * (len(self.values) != 1)}{cut}"


@once
def _tidy_lists(column: Column, separator: str | None) -> tuple[Array, list[list[str]]]:
    codes, lists = item_lists(column, separator)
    if any("..." in items[1:-1] and len(items) == 7 for items in lists):
        shortened = np.array([len(items) == 7 and items[3] == "..." for items in lists])
        column.refuse(shortened[codes], "is a list that NumPy has shortened. Save it whole.")
    return codes, [list(dict.fromkeys(map(tidy, filter(None, items)))) for items in lists]


def _stand_alone(column: Column, lists: list[list[str]]) -> list[bool]:
    """Tell which of a column's lists come from a cell that only says NA, null or the like."""
    if column.is_list or column.is_declared:
        return [False] * len(lists)
    return [
        bool(items) and cell in MISSING
        for cell, items in zip(levels(column)[1], lists, strict=True)
    ]
