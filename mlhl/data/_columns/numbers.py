"""Columns of numbers, which may have units and bounds."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlhl.data._cells import (
    MIXED,
    OTHER_KIND,
    Column,
    as_text,
    few,
    levels,
    mask,
    once,
    strings,
    to_floats,
)
from mlhl.data._columns.number_syntax import (
    COMMA,
    DOUBTFUL,
    IN_DOUBT,
    MARK_NAMES,
    MARKS,
    POINT,
    Written,
    is_money,
    parse,
)
from mlhl.typing import Array

#: These scale a number, so one without them is not in the same unit.
_MULTIPLIERS = frozenset({"k", "K", "M", "B", "bn", "mn", "million", "billion"})
_MOST_UNITS = 8
_TRIAL_ROWS = 1000


@dataclass(slots=True)
class Scan:
    """What each cell of a column says as a number, before its decimal mark is known."""

    #: NaN where a cell is empty or wrong. A doubtful mark is taken as a decimal mark.
    values: Array
    #: The cells, if all are plain digits with one kind of mark, and that mark. Most such columns
    #: never need each cell's `marks`.
    plain: Any = None
    mark: str | None = None
    known_marks: Array | None = None
    wrong: Array | None = None
    #: Each row's unit and bound, if any row has one.
    units: Array | None = None
    bounds: Array | None = None

    @property
    def marks(self) -> Array:
        """Each cell's `POINT`, `COMMA` and `DOUBTFUL` bits."""
        if self.plain is None:
            return np.zeros(1, np.int8) if self.known_marks is None else self.known_marks
        marked = mask(pc.match_substring(self.plain, self.mark))
        doubtful = marked.any() and mask(pc.match_substring_regex(self.plain, IN_DOUBT))
        return np.asarray(marked * MARKS[self.mark or "."] + doubtful * DOUBTFUL)

    def with_mark(self, decimal: str) -> Array:
        """Return the values, in which a doubtful mark other than ``decimal`` is for thousands."""
        if decimal == self.mark:
            return self.values
        thousands = self.marks == (POINT | COMMA | DOUBTFUL) ^ MARKS[decimal]
        if not thousands.any():
            return self.values
        return np.where(thousands, np.round(self.values * 1000, 6), self.values)

    def evidence(self) -> Counter[str]:
        """Count the cells that can only have a decimal point, and only a decimal comma."""
        if self.mark is not None:
            # Mostly the first values settle it, by being under 1 or by having a fourth decimal.
            sizes = np.abs(self.values[:1000])
            if ((sizes > 0) & (sizes < 1e9) & ((sizes < 1) | (sizes.round(3) != sizes))).any():
                return Counter(self.mark)
        marks = self.marks
        return +Counter({mark: np.count_nonzero(marks == bit) for mark, bit in MARKS.items()})


def _plain_floats(cells: Any) -> Array | None:
    """Return strings as floats if all are plain digits with a decimal point, or else None."""
    try:
        if len(cells) > _TRIAL_ROWS:  # Arrow is slow to fail on many rows.
            to_floats(cells[:_TRIAL_ROWS])
        return to_floats(cells)
    except pa.ArrowInvalid:
        return None


@once
def plain_floats(column: Column) -> Array | None:
    """Return a column's values if it is text that needs no more than Arrow's conversion."""
    return _plain_floats(column.cells) if column.is_text else None


@once
def scan(column: Column) -> Scan:
    """Return what a column's cells say as numbers."""
    kind = column.cells.type
    if column.is_numeric or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return Scan(to_floats(column.cells))
    if pa.types.is_duration(kind):
        return Scan(np.asarray(column.cells) / np.timedelta64(1, "s"))
    if kind == MIXED:
        return _scan_mixed(column)
    if (values := plain_floats(column)) is not None:
        return Scan(values, column.cells, ".")
    cells = strings(column)
    if (values := _plain_floats(cells)) is not None:
        return Scan(values, cells, ".")
    if not pc.any(pc.match_substring(cells, ".")).as_py():
        values = _plain_floats(pc.replace_substring(cells, ",", "."))
    return _scan_each(Column(cells)) if values is None else Scan(values, cells, ",")


def _scan_each(column: Column) -> Scan:
    codes, cells = levels(column)
    empty = Written(np.nan)
    parsed = [(parse(cell) or _infinite(cell)) if cell else empty for cell in cells]
    values, marks, units, bounds = zip(*(each or empty for each in parsed), strict=True)
    return Scan(
        np.array(values)[codes],
        None,
        None,
        np.array(marks, np.int8)[codes],
        np.array([each is None for each in parsed])[codes],
        np.array(units, object)[codes] if any(units) else None,
        np.array(bounds, object)[codes] if any(bounds) else None,
    )


def _infinite(cell: str) -> Written | None:
    return Written(np.inf) if cell.lstrip("+-").lower() in ("inf", "infinity", "∞") else None


def _scan_mixed(column: Column) -> Scan:
    stored = pc.struct_field(column.cells, "number")
    texts = pc.if_else(stored.is_valid(), None, strings(column))
    found = _scan_each(Column(texts))
    found.values[mask(stored.is_valid())] = to_floats(stored.drop_null())
    return found


def numeric_share(column: Column) -> float:
    """Return the share of the filled cells that are numbers, in a few units at most."""
    cells = few(column)
    if sum(parse(cell) is not None for cell in cells) < 0.3 * len(cells):
        return 0.0
    found = scan(column)
    if found.wrong is None:
        return 1.0
    numeric = ~np.isnan(found.values)
    n_filled = np.count_nonzero(numeric | found.wrong)
    if found.units is not None:
        counts = _unit_counts(found)
        # As in the seats 12A and 14C, a few letters after a number make a code.
        letters = [unit for unit in counts if len(unit) == 1 and unit.isupper()]
        if len(set(letters) - _MULTIPLIERS) > 1 or len(counts) > _MOST_UNITS:
            numeric &= found.units == ""
    return float(np.count_nonzero(numeric) / n_filled) if n_filled else 1.0


def _unit_key(unit: str) -> str:
    """Return one spelling for ``Season`` and ``seasons``. Short units keep their letter case."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit


def _unit_counts(found: Scan) -> Counter[str]:
    """Count the units of the filled cells under their commonest spellings."""
    if found.units is None:
        return Counter()
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for unit, n in Counter(found.units[~np.isnan(found.values)].tolist()).most_common():
        counts[spellings.setdefault(_unit_key(unit), unit)] += n
    return counts


class Measures(NamedTuple):
    """Each row's value, the place of its unit among the column's (-1 if empty), and its bound."""

    values: Array
    units: Array
    bounds: Array


@dataclass(frozen=True)
class Number:
    """How a column of numbers is read."""

    #: The decimal mark, where it is not that of the table.
    decimal: str | None = None
    #: The units, the commonest first. With only one, a bare number is in that unit.
    units: tuple[str, ...] = ()
    #: Those of ``<``, ``>`` and ``~`` that occur.
    bounds: tuple[str, ...] = ()

    @classmethod
    def decide(cls, column: Column) -> Self:
        """Return the units and bounds of a training column."""
        found = scan(column)
        if found.units is None and found.bounds is None:
            return cls()
        counts = _unit_counts(found)
        if 2 * counts[""] > counts.total():  # A letter after one number of many is a slip.
            counts = Counter({u: n for u, n in counts.items() if n > 1 or is_money(u)})
        units = [unit for unit, _ in counts.most_common()]
        if len(named := set(filter(None, units))) <= 1 and not named & _MULTIPLIERS:
            units = list(named)
        bounds = () if found.bounds is None else sorted(set(found.bounds.tolist()) - {""})
        return cls(None, tuple(units), tuple(bounds))

    @property
    def is_bare(self) -> bool:
        """Whether a float holds all that a cell says."""
        return len(self.units) <= 1 and not self.bounds

    def values(self, column: Column, decimal: str) -> Array:
        """Return the cells as floats, with NaN for an empty one."""
        found = scan(column)
        way_on = f"Correct or empty the cell. {OTHER_KIND}"
        if found.wrong is not None:
            column.refuse(found.wrong, f"is not a number. {way_on}")
        if found.units is not None or len(self.units) > 1:
            units = f" in {' or '.join(filter(None, self.units))}" if self.units else ""
            column.refuse(self._unit_places(found) == -2, f"is not a number{units}. {way_on}")
        return found.with_mark(decimal)

    def measures(self, column: Column, decimal: str) -> Measures:
        """Return the cells' values with their units and bounds."""
        found = scan(column)
        bounds = np.full(len(column), "", object) if found.bounds is None else found.bounds
        return Measures(self.values(column, decimal), self._unit_places(found), bounds)

    def _unit_places(self, found: Scan) -> Array:
        """Return the place of each row's unit: -1 if the cell is empty, -2 if it has another."""
        places = {_unit_key(unit): j for j, unit in enumerate(self.units)}
        if len(self.units) <= 1:
            places[""] = 0
        written = [""] * len(found.values) if found.units is None else found.units.tolist()
        # A currency sign says nothing new about a column that was trained without one.
        known = {
            unit: places.get(_unit_key(unit), 0 if is_money(unit) and not self.units else -2)
            for unit in set(written)
        }
        return np.where(np.isnan(found.values), -1, [known[unit] for unit in written]).astype(int)

    def spell(self, measures: Measures) -> list[str]:
        """Return measures as text that reads the same under either decimal mark."""
        units = [*(self.units or [""]), ""]
        numbers = (re.sub(IN_DOUBT, r"\g<0>0", as_text(v)) for v in measures.values.tolist())
        rows = zip(measures.bounds, numbers, measures.units.tolist(), strict=True)
        return [f"{bound}{number} {units[j]}".strip() for bound, number, j in rows]

    def describe(self) -> str:
        """Return what was decided, in words."""
        units = " or ".join(unit or "no unit" for unit in self.units)
        facts = [f"in {units}"] if units else []
        facts += [f"some marked {' or '.join(self.bounds)}"] if self.bounds else []
        facts += [f"decimal {MARK_NAMES[self.decimal]}"] if self.decimal else []
        return ", ".join(facts)
