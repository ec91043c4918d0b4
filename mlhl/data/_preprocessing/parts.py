"""Every kind of column as some of three plain things: numbers, categories and text."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlhl.data._columns.categories import Category, Coded
from mlhl.data._columns.conform import Features
from mlhl.data._columns.dates import Date
from mlhl.data._columns.matching import align
from mlhl.data._columns.numbers import Measures, Number
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.tags import Listed, Tags
from mlhl.data._columns.texts import Text
from mlhl.data._columns.vectors import Vector
from mlhl.data._sheet import Sheet, dense
from mlhl.typing import Array, Table

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", ""]
_MONTHS = [*map(str, range(1, 13)), ""]


@dataclass
class Parts:
    """The rows of a table, ready to be encoded. An empty number is NaN."""

    number_names: list[str]
    numbers: Table
    categories: dict[str, Coded | Listed] = field(default_factory=dict)
    texts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Sheet, schema: Schema) -> Self:
        """Read a sheet's features as the schema says, and take them apart."""
        features = Features.read(align(sheet, schema), schema)
        if schema.layout == "sparse":
            return cls(schema.floats, sparse.csr_matrix(features.numbers))
        floats = dense(features.numbers)
        parts = cls(schema.floats, np.ascontiguousarray(floats) if schema.rich else floats)
        numbers: dict[str, Array] = {}
        for name, reading in schema.rich.items():
            read = features.rich[name]
            match reading:
                case Category() | Tags():
                    parts.categories[name] = read
                case Text():
                    parts.texts[name] = read
                case Vector():
                    numbers |= {f"{name}[{j}]": values for j, values in enumerate(read.T)}
                case Number():
                    numbers |= _measure_numbers(name, reading, read)
                    if len(reading.units) > 1:
                        units = [unit or "none" for unit in reading.units]
                        parts.categories[f"{name} (unit)"] = Coded(read.units, [*units, ""])
                case Date():
                    numbers |= _date_numbers(name, reading, read)
                    parts.categories |= _calendar(name, read) if reading.has_day else {}
        if numbers:
            parts.number_names = [*parts.number_names, *numbers]
            parts.numbers = np.hstack([parts.numbers, np.array(list(numbers.values())).T])
        return parts


def _measure_numbers(name: str, reading: Number, read: Measures) -> dict[str, Array]:
    """Return a number for each unit, since units cannot be compared, and a flag for each bound."""
    numbers = {name: read.values}
    if len(reading.units) > 1:
        numbers = {
            f"{name} ({unit or 'no unit'})": np.where(read.units == j, read.values, np.nan)
            for j, unit in enumerate(reading.units)
        }
    return numbers | {f"{name} ({bound})": 1.0 * (read.bounds == bound) for bound in reading.bounds}


def _date_numbers(name: str, reading: Date, stamps: Array) -> dict[str, Array]:
    """Return the trend, the day of the month and the time of day, each from about 0 to 1."""
    numbers, days = {}, stamps.astype("datetime64[D]")
    if reading.has_day:
        first, last = np.array(reading.span, dtype=stamps.dtype)
        numbers[f"{name} (trend)"] = (stamps - first) / max(last - first, np.timedelta64(1, "s"))
        numbers[f"{name} (day)"] = (days - days.astype("datetime64[M]")) / np.timedelta64(30, "D")
    if reading.has_time:
        time = numbers[f"{name} (time)"] = (stamps - days) / np.timedelta64(1, "D")
        # On a circle, the hours before and after midnight are neighbours.
        numbers[f"{name} (time, sine)"] = np.sin(2 * np.pi * time) / 2
        numbers[f"{name} (time, cosine)"] = np.cos(2 * np.pi * time) / 2
    return numbers


def _calendar(name: str, stamps: Array) -> dict[str, Coded | Listed]:
    days, months = (stamps.astype(f"datetime64[{unit}]").view(np.int64) for unit in "DM")
    empty = np.isnat(stamps)
    return {
        f"{name} (weekday)": Coded(
            np.where(empty, -1, (days + 3) % 7), _WEEKDAYS
        ),  # From a Thursday.
        f"{name} (month)": Coded(np.where(empty, -1, months % 12), _MONTHS),
    }
