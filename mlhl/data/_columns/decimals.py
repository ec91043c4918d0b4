"""Which of point and comma is the decimal mark. Only cells such as 1.250 depend on the answer."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from mlhl.data._cells import Column
from mlhl.data._columns.number_syntax import DOUBTFUL, MARK_NAMES, MARKS, POINT
from mlhl.data._columns.numbers import scan
from mlhl.data._sheet import Sheet

#: In place of a mark: the training data showed none. A point is then a decimal point, as programs
#: write it, and a doubtful comma is refused.
UNKNOWN = "unknown"
#: In place of a mark: the schema does not say, so the cells of each input decide.
UNDECIDED = "undecided"

_OTHER = {".": ",", ",": "."}
_WAY_ON = "Name the decimal mark with --decimal '.' or --decimal ','."


def decide_marks(
    sheet: Sheet, names: Sequence[str], given: str | None
) -> tuple[str, dict[str, str]]:
    """Return the decimal mark of a training sheet, and the columns that have the other one."""
    evidence = sheet.each(names, lambda _, column: scan(column).evidence())
    own = {name: max(counts, key=counts.__getitem__) for name, counts in evidence.items() if counts}
    votes = Counter(own.values())
    table = given or max(votes, key=votes.__getitem__, default=UNKNOWN)

    def check(name: str, column: Column) -> None:
        if name in own:
            mark = given or own[name]
            if evidence[name][_OTHER[mark]]:
                others = f"--decimal {mark}" if given else "the other numbers"
                column.refuse(
                    scan(column).marks == MARKS[_OTHER[mark]],
                    f"does not fit {others}, with a decimal {MARK_NAMES[mark]}. Write all "
                    "numbers alike.",
                )
        elif given is None and len(votes) != 1:
            _refuse_doubtful(
                column, points=bool(votes) or _may_be_thousands(column, sheet.delimiter)
            )

    sheet.each(names, check)
    return table, {name: mark for name, mark in own.items() if mark != table}


def _may_be_thousands(column: Column, delimiter: str | None) -> bool:
    """Tell whether there is reason to doubt points that all have three digits after them."""
    found = scan(column)
    if not (doubtful := found.marks == POINT | DOUBTFUL).any():
        return False
    whole = np.abs(found.values[~doubtful & ~np.isnan(found.values)])
    if (whole >= 1000).any():  # Thousands are not separated here.
        return False
    # A program writes 950.000 and 1.200, or else 950 and 1.2. Nor do whole numbers often stand
    # among fractions that all need three digits.
    padded = (found.values[doubtful].round(2) == found.values[doubtful]).any()
    return delimiter == ";" or bool(len(whole) and (padded or len(whole) > 2))


def _refuse_doubtful(column: Column, *, points: bool) -> None:
    """Refuse a doubtful comma and, with ``points``, a doubtful point."""
    for mark in ",." if points else ",":
        column.refuse(
            scan(column).marks == MARKS[mark] | DOUBTFUL,
            f"may have a decimal {MARK_NAMES[mark]} or a thousands separator. {_WAY_ON}",
        )


def marks_to_apply(sheet: Sheet, stored: Mapping[str, str]) -> dict[str, str]:
    """Return the mark to read each column with, given the one that the schema has for it.

    A cell that can be read only one way is read that way. If it shows that the sheet has another
    mark than the training data had, no doubtful cell beside it can be trusted.
    """
    scans = sheet.each(stored, lambda _, column: scan(column))
    applied: dict[str, str] = {}
    for rule in set(stored.values()):
        names = [name for name, each in stored.items() if each == rule]
        mark = rule if rule in MARKS else "."
        if any(
            scans[name].mark not in (mark, None) or scans[name].known_marks is not None
            for name in names
        ):
            shown = sum((scans[name].evidence() for name in names), Counter[str]())
            if rule == UNDECIDED and shown:
                mark = "," if shown[","] > shown["."] else "."
            if shown[_OTHER[mark]]:
                sheet.each(names, lambda _, column: _refuse_doubtful(column, points=True))
            elif rule == UNKNOWN or (rule == UNDECIDED and not shown):
                sheet.each(names, lambda _, column: _refuse_doubtful(column, points=False))
        applied |= dict.fromkeys(names, mark)
    return applied
