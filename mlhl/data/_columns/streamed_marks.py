"""Holding a file that is read in parts to the rules for decimal marks, as if it were read whole."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from mlhl.data._columns.decimals import _OTHER, UNDECIDED, _refuse_doubtful
from mlhl.data._columns.number_syntax import MARKS
from mlhl.data._columns.numbers import scan
from mlhl.data._columns.schema import Schema
from mlhl.data._sheet import Sheet


class StreamedMarks:
    """Knows what the other parts of a file say about the numbers in each part.

    Parameters
    ----------
    parts : callable
        Gives the file's aligned parts, from its start on each call.
    schema : Schema

    Attributes
    ----------
    schema : Schema
        To read the parts with. If it left the mark to the file, it has the first that is shown.
    """

    def __init__(self, parts: Callable[[], Iterable[Sheet]], schema: Schema) -> None:
        if names := _names_by_mark(schema).get(UNDECIDED):
            shown = next(filter(None, (_evidence(part, names) for part in parts())), None)
            schema = replace(schema, decimal=shown.most_common(1)[0][0]) if shown else schema
        self.schema, self._parts, self._unchecked = schema, parts, _names_by_mark(schema)

    def check(self, part: Sheet) -> None:
        """If this part shows the other mark, refuse a doubtful cell in any part."""
        for rule, names in list(self._unchecked.items()):
            mark = rule if rule in MARKS else "."
            # Evidence is slow to count, and plain numbers with the right mark have none against it.
            scans = part.each(_held(part, names), lambda _, column: scan(column))
            if _evidence(part, [n for n, found in scans.items() if found.mark != mark])[
                _OTHER[mark]
            ]:
                del self._unchecked[rule]
                for other in self._parts():
                    other.each(_held(other, names), lambda _, x: _refuse_doubtful(x, points=True))


def _names_by_mark(schema: Schema) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in schema.names_of("number"):
        names[schema.number(name).decimal or schema.decimal].append(name)
    return names


def _held(sheet: Sheet, names: list[str]) -> list[str]:
    return [name for name in names if name in sheet.columns]


def _evidence(sheet: Sheet, names: list[str]) -> Counter[str]:
    found = sheet.each(_held(sheet, names), lambda _, column: scan(column).evidence())
    return sum(found.values(), Counter[str]())
