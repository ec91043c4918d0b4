"""Columns of dates and times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlhl.data._cells import OTHER_KIND, Column, few, joined, levels, mask, once, strings, to_floats
from mlhl.data._columns.date_syntax import (
    ORDERS,
    after_colon,
    before_colon,
    day_in_one_order,
    days_in_each_order,
)
from mlhl.typing import Array

STAMP = np.dtype("datetime64[us]")

_EMPTY = pa.array(["NaT", "0000-00-00", "0000-00-00 00:00:00"])
_NAT = np.datetime64("NaT", "us")
_SPREADSHEET_ZERO = np.datetime64("1899-12-30", "us")
SMALLEST_DATE = 20_000
#: What a column's name must say for numbers in a range to be taken as dates.
_DATES_AS_NUMBERS = (
    ("", 19_000_101, 20_991_231),
    (r"\b(date|day|datum)\b", SMALLEST_DATE, 60_000),  # A spreadsheet's days, 1954 to 2064.
    (r"\b(date|time|timestamp|epoch|ts|at)\b", 9e8, 2.2e9),  # Unix seconds, 1998 to 2039.
    (r"\b(date|time|timestamp|epoch|ts|at)\b", 9e11, 2.2e12),
)


def _from_numbers(values: Array) -> Array:
    """Return the dates that numbers stand for, by their size."""
    stamps = np.full(len(values), _NAT)
    size, whole = np.abs(values), values == values.round()
    # Unix time in nanoseconds, microseconds, milliseconds and seconds.
    for smallest, microseconds in ((1e17, 1e-3), (1e14, 1), (2**32, 1e3), (1e8, 1e6)):
        rows = (size >= smallest) & (size < 9e18) & np.isnat(stamps)
        stamps[rows] = (values[rows] * microseconds).round().astype(STAMP)
    rows = (values >= 10_000) & (values < 100_000)
    stamps[rows] = _SPREADSHEET_ZERO + (values[rows] * 86_400).round().astype("timedelta64[s]")
    for smallest, padding in ((1000, "0101"), (10**7, "")):
        rows = whole & (values >= smallest) & (values < 3 * smallest)
        codes, found = pd.factorize(values[rows])
        days = [day_in_one_order(f"{number:.0f}{padding}") for number in found]
        stamps[rows] = np.array(days, dtype=STAMP)[codes]
    return stamps


@dataclass(frozen=True)
class Scan:
    """What each cell of a column says as a date, before the order of its parts is known."""

    #: The instants in each order that the cells suggest; one entry if the order is no matter.
    stamps: dict[str, Array]
    filled: Array
    #: Whether the day is written with points, and whether there is only a time.
    dotted: Array | bool = False
    dayless: Array | bool = False

    def in_order(self, order: str) -> Array:
        """Return the instants, with NaT where a cell is empty or no date in this order."""
        return self.stamps.get(order, self.stamps["dmy"])

    def misfits(self, order: str) -> Array:
        """Return where a filled cell is no date in this order."""
        return np.asarray(self.filled & np.isnat(self.in_order(order)))


def _of(stamps: Array) -> Scan:
    return Scan({"dmy": stamps}, ~np.isnat(stamps))


def _as_stamps(cells: Any) -> Array:
    zone = getattr(cells.type, "tz", None)
    return np.asarray(cells.cast(pa.timestamp("us", zone), safe=False), dtype=STAMP)


@once
def scan(column: Column) -> Scan:
    """Return what a column's cells say as dates. A time with a zone becomes UTC."""
    kind = column.cells.type
    if not len(column):
        return _of(np.empty(0, STAMP))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _of(_as_stamps(column.cells))
    if column.is_numeric:
        values = to_floats(column.cells)
        return Scan({"dmy": _from_numbers(values)}, ~np.isnan(values))
    for zone in (None, "UTC") if column.is_text else ():
        with suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, and is slow where it fails.
            column.cells[:1000].cast(pa.timestamp("us", zone))
            return _of(_as_stamps(column.cells.cast(pa.timestamp("us", zone))))
    cells = strings(column)
    return _scan_written(joined(pc.if_else(pc.is_in(cells, _EMPTY), None, cells)))


def _scan_written(cells: pa.Array) -> Scan:
    # Instants seldom repeat, but what stands before and after their first colon does.
    pieces = pc.split_pattern(cells.fill_null(""), ":", max_splits=1)
    has_colon = np.diff(pieces.offsets) == 2
    starts = np.asarray(pieces.offsets[:-1])
    lefts, left_texts = levels(Column(pieces.values.take(starts)))
    rights, right_texts = levels(Column(pieces.values.take(pa.array(starts + 1, mask=~has_colon))))
    seconds, right_halves, years = zip(*map(after_colon, right_texts), strict=True)
    year_codes, years = pd.factorize(np.array(years))
    # A day is read from the left piece, whether a colon follows it, and any year on the right.
    codes, keys = pd.factorize((2 * lefts + has_colon) * len(years) + year_codes[rights])
    triples = [(*divmod(key // len(years), 2), years[key % len(years)]) for key in keys.tolist()]
    befores = [before_colon(left_texts[left], bool(colon), year) for left, colon, year in triples]
    days, hours, left_halves = zip(*befores, strict=True)

    hour = np.array(hours, dtype=float)[codes]
    half = np.array(left_halves)[codes] + np.array(right_halves)[rights]
    hour[hour > np.where(half, 12, 24)] = np.nan
    hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
    clock = np.where(has_colon, np.array(seconds)[rights], 0) + 3600 * hour
    clock = (clock * 1e6).round().astype("timedelta64[us]")
    filled = mask(cells.is_valid())
    dayless = np.array([not day for day in days])[codes] & filled
    by_order = _by_order(days)
    same = (by_order.view(np.int64) == by_order.view(np.int64)[:, :1]).all()
    stamps = {
        order: np.where(dayless, np.zeros(1, STAMP), by_order[codes, j]) + clock
        for j, order in enumerate(["dmy"] if same else ORDERS)
    }
    return Scan(stamps, filled, np.array(["." in day for day in days])[codes], dayless)


def _by_order(days: Sequence[str]) -> Array:
    """Return a row for each text, with the day that it means in each of the `ORDERS`."""
    codes, texts = pd.factorize(np.array(days, dtype=object))
    numbers = np.array([float(t) if re.fullmatch(r"-?\d+(\.\d+)?", t) else np.nan for t in texts])
    written = np.array(list(map(days_in_each_order, texts)), dtype=STAMP)
    found = np.where(np.isnan(numbers)[:, None], written, _from_numbers(numbers)[:, None])
    return np.asarray(found[codes])


def date_share(column: Column) -> float:
    """Return the share of the filled cells that are dates. Numbers are none here."""
    cells = [cell for cell in few(column) if _may_be_date(cell)]
    if len(cells) <= 0.3 * len(few(column)):
        return 0.0
    for found in map(scan, (Column(pa.array(cells)), column)):
        share = 1 - min(found.misfits(order).sum() for order in ORDERS) / max(found.filled.sum(), 1)
        # A column of times with 45:10 in it holds durations or scores.
        if share < 0.3 or (share < 1 and np.all(found.dayless | ~found.filled)):
            return 0.0
    return float(share)


def _may_be_date(cell: str) -> bool:
    is_number = re.fullmatch(r"-?[\d,]*\.?\d*", cell[:50])
    return len(cell) < 50 and not is_number and any(map(str.isdigit, cell))


def stand_for_dates(name: str, values: Array) -> bool:
    """Tell whether numbers are all dates: days as 20240131 or, by the name, Unix or serial ones."""
    if not len(values) or values[0] < SMALLEST_DATE:
        return False
    filled = values[~np.isnan(values)]
    fitting = [
        pattern
        for pattern, low, high in _DATES_AS_NUMBERS
        if len(filled) and low <= filled.min() and filled.max() <= high
    ]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).lower()
    return any(re.search(p, words) for p in fitting) and not np.isnat(_from_numbers(filled)).any()


def possible_orders(column: Column) -> list[str]:
    """Return the orders that fit a column best, or none if all that fit give the same dates."""
    found = scan(column)
    if len(found.stamps) == 1:
        return []
    misfits = {order: np.count_nonzero(found.misfits(order)) for order in ORDERS}
    orders = [order for order in ORDERS if misfits[order] == min(misfits.values())]
    # With points the day comes first everywhere, and only dashes are used with the year first.
    if "dmy" in orders and np.any(found.dotted):
        return ["dmy"]
    if len(orders) > 1 and "-" not in "".join(few(column)[:1]).split(" ")[0]:
        orders = [order for order in orders if order != "ymd"]
    return orders


@dataclass(frozen=True)
class Date:
    """How a column of dates or times is read."""

    #: One of `ORDERS`, or None if the training data did not need one.
    order: str | None = None
    #: The first and the last instant in training, in microseconds since 1970.
    span: tuple[int, int] = (0, 1)
    has_day: bool = True
    has_time: bool = False

    @classmethod
    def decide(cls, column: Column, order: str | None) -> Self:
        """Return the reading of a training column in an order, if one is known."""
        found = scan(column)
        has_day = not np.all(found.dayless | ~found.filled) or not found.filled.any()
        stamps = cls(order, has_day=has_day).read(column)
        known = (
            stamps[found.filled].view(np.int64) if not found.filled.all() else stamps.view(np.int64)
        )
        if not len(known):
            return cls(order)
        day = 86_400_000_000
        has_time = bool((known[:1000] % day).any() or (known % day).any())
        return cls(order, (int(known.min()), int(known.max())), has_day, has_time)

    def read(self, column: Column) -> Array:
        """Return the cells as instants, with NaT for an empty one."""
        found = scan(column)
        if self.order is None and len(found.stamps) > 1:
            stamps = self._in_their_only_order(column)
        else:
            stamps = found.in_order(self.order or "dmy")
        wrong = found.filled & np.isnat(stamps)
        if self.order and len(found.stamps) > 1:
            fits_another = ~found.misfits("dmy") | ~found.misfits("mdy")
            column.refuse(
                wrong & fits_another,
                f"is not a date with the {ORDERS[self.order]}, as this column is read. Write all "
                "dates alike, or name their order with --date-order.",
            )
        column.refuse(
            wrong | (found.dayless & self.has_day),
            f"is not a date. Correct or empty the cell. {OTHER_KIND}",
        )
        return stamps

    def _in_their_only_order(self, column: Column) -> Array:
        """Read each cell in the one order that it allows, and refuse those that allow two."""
        found = scan(column)
        day_first, month_first, year_first = found.stamps.values()
        stamps = np.where(np.isnat(day_first), month_first, day_first)
        dashed = mask(pc.match_substring_regex(strings(column), r"^\d\d-\d\d?-\d\d?\b"))
        for other, applies in ((month_first, ~np.asarray(found.dotted)), (year_first, dashed)):
            column.refuse(
                applies & ~np.isnat(other) & ~np.isnat(stamps) & (other != stamps),
                "does not show which is the day and which the month. Name their order with "
                "--date-order dmy, mdy or ymd, or write dates as 2024-01-31.",
            )
        return np.where(np.isnat(stamps) & dashed, year_first, stamps)

    def describe(self) -> str:
        """Return what was decided, in words."""
        if not self.has_day:
            return "a time of day"
        first, last = np.array(self.span, dtype=STAMP).astype("datetime64[D]")
        return ", ".join([f"{first} to {last}", *([ORDERS[self.order]] if self.order else [])])
