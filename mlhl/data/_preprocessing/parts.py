"""Every kind of column as some of three plain things: numbers, categories and text."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc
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
from mlhl.data._files.tables import in_memory
from mlhl.data._preprocessing.ngrams import count_ngrams, spell_words
from mlhl.data._sheet import dense
from mlhl.errors import InputError
from mlhl.typing import Array, Table

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", ""]
_MONTHS = [*map(str, range(1, 13)), ""]


@dataclass(eq=False)
class Texts:
    """A column of text, with what has been worked out from each cell alone."""

    #: Arrow strings.
    cells: Any
    reading: Text
    embeddings: Array | None = None
    counted: dict[str, Table] = field(default_factory=dict)
    spelled: dict[int, str] | None = None

    def lengths(self) -> Array:
        """Return each cell's number of characters."""
        return np.asarray(pc.utf8_length(self.cells))

    def counts(self, unit: str) -> Table:
        """Return the counts of one unit's n-grams, which are made only once."""
        if unit not in self.counted:
            self.counted[unit] = count_ngrams(self.cells.to_pylist(), unit, self.reading)
        return self.counted[unit]

    def words(self) -> dict[int, str]:
        """Return the word behind each column of the counts of words."""
        if self.spelled is None:
            self.spelled = spell_words(self.cells.to_pylist(), self.reading)
        return self.spelled

    def __getitem__(self, rows: Array) -> Self:
        return replace(
            self,
            cells=self.cells.take(rows),
            embeddings=None if self.embeddings is None else self.embeddings[rows],
            counted={unit: counts[rows] for unit, counts in self.counted.items()},
        )


@dataclass(eq=False)
class Parts:
    """The rows of a table, read but not yet encoded. An empty number is NaN.

    Nothing in a row depends on the other rows, so a search reads them once for all folds.
    """

    schema: Schema
    number_names: list[str]
    numbers: Table
    categories: dict[str, Coded | Listed] = field(default_factory=dict)
    texts: dict[str, Texts] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Table, schema: Schema | None = None) -> Self:
        """Read raw rows as the schema says, or as they show, and take them apart."""
        if isinstance(X, cls):
            return X
        sheet = in_memory(X)
        if schema is None:
            if not sheet.n_rows or not sheet.names:
                raise InputError(
                    f"X has {sheet.n_rows} sample(s) and {len(sheet.names)} feature(s) "
                    f"(shape={sheet.n_rows, len(sheet.names)}) while a minimum of 1 is required."
                )
            schema = Schema.infer(sheet)
        features = Features.read(align(sheet, schema), schema)
        if schema.layout == "sparse":
            return cls(schema, schema.floats, sparse.csr_matrix(features.numbers))
        floats = dense(features.numbers)
        parts = cls(schema, schema.floats, np.ascontiguousarray(floats) if schema.rich else floats)
        numbers: dict[str, Array] = {}
        for name, reading in schema.rich.items():
            read = features.rich[name]
            match reading:
                case Category() | Tags():
                    parts.categories[name] = read
                case Text():
                    parts.texts[name] = Texts(read, reading)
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

    @property
    def shape(self) -> tuple[int, int]:
        """The rows, and the columns that they were read from."""
        return self.numbers.shape[0], len(self.schema.feature_names)

    def __getitem__(self, index: Array | slice) -> Self:
        rows = np.arange(self.shape[0])[index]
        return replace(
            self,
            numbers=self.numbers[rows],
            categories={n: x._replace(codes=x.codes[rows]) for n, x in self.categories.items()},
            texts={name: texts[rows] for name, texts in self.texts.items()},
        )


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
