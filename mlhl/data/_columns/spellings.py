"""Which cells are the same category or tag, though they are spelled differently."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from mlhl.data._cells import as_text

_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)


def tidy(cell: str) -> str:
    """Return a cell with one plain space for each run of any white space."""
    return " ".join(cell.split())


def word_key(cell: str) -> str:
    """Return what is left of a cell without its letter case, its width and a last full stop."""
    key = unicodedata.normalize("NFKC", cell).casefold()
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def number_key(cell: str) -> str:
    """Return one spelling for what a program may rewrite: 3, 3.0 and 03, or true and TRUE."""
    cell = unicodedata.normalize("NFKC", cell)
    if cell.lower() in ("true", "false"):
        return cell.capitalize()
    if not _NUMBER.fullmatch(cell):
        return cell
    return str(int(cell)) if cell.lstrip("+-").isdigit() else as_text(float(cell))


def distinct_spellings(counts: Counter[str], differ: Callable[[str, str], bool]) -> list[str]:
    """Return the cells that stand for something of their own, the commonest first.

    A cell with the `word_key` of a commoner one is a spelling of it, unless they ``differ``.
    """
    groups: defaultdict[str, list[str]] = defaultdict(list)
    kept = []
    for cell, _ in counts.most_common():
        group = groups[word_key(cell)]
        if all(differ(other, cell) for other in group):
            group.append(cell)
            kept.append(cell)
    return kept


class Lookup:
    """Finds a cell among known values: as it is spelled or, failing that, by each key in turn."""

    def __init__(self, values: Sequence[str], *keys: Callable[[str], str]) -> None:
        self._values, self._keys = values, keys
        self._exact = {value: place for place, value in enumerate(values)}
        self._by_key: list[dict[str, int]] = []

    def exact(self, cell: str) -> int | None:
        """Return the place of the value that is spelled as the cell."""
        return self._exact.get(cell)

    def find(self, cell: str) -> int | None:
        """Return the place of the value that a cell stands for, or None if it is a new one."""
        if (place := self._exact.get(cell)) is not None:
            return place
        if not self._by_key:
            backwards = list(enumerate(self._values))[::-1]
            self._by_key = [{key(value): j for j, value in backwards} for key in self._keys]
        places = (known.get(key(cell)) for key, known in zip(self._keys, self._by_key, strict=True))
        return next((place for place in places if place is not None), None)
