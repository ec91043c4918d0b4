"""What a model expects of its rows, and how it reads them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

from mlhl.data._columns.categories import Category
from mlhl.data._columns.dates import Date
from mlhl.data._columns.decimals import UNKNOWN
from mlhl.data._columns.kinds import Kind
from mlhl.data._columns.numbers import Number
from mlhl.data._columns.options import Kinds, Options
from mlhl.data._columns.tags import Tags
from mlhl.data._columns.texts import Text
from mlhl.data._columns.vectors import Vector
from mlhl.typing import Table

Reading = Number | Category | Text | Date | Vector | Tags

#: For each kind, the record of what was decided about a column.
READINGS: dict[Kind, type[Reading]] = {
    "number": Number,
    "category": Category,
    "text": Text,
    "date": Date,
    "vector": Vector,
    "list": Tags,
}


@dataclass(frozen=True, repr=False)
class Schema:
    """The features and labels of a data set, and every decision on how they are read.

    Attributes
    ----------
    feature_names : tuple of str
    kinds : tuple of {"number", "category", "text", "date", "vector", "list"}
        One for each feature.
    label_names : tuple of str
    layout : {"dense", "sparse", "frame"}
        Whether rows are held as an array, a CSR matrix or a data frame.
    named : bool
        False if the features had no names, and are matched by position.
    tag_column : str or None
        The column that holds all of a row's labels, or None if each label has a column.
    tag_separator : str or None
        What stands between the tags of a row, if any row has several.
    multi_hot : bool
        Whether that column holds a 0 or 1 for each label, and not the names of those that are on.
    decimal : {".", ",", "unknown", "undecided"}
        The decimal mark. It is unknown if no training cell showed it, and undecided if each input
        is left to show it.
    readings : dict
        By feature, what was decided besides its kind: its categories, units, date order and so
        on. A plain number has no entry.
    optional : tuple of str
        The features that the training records left out where they were empty. Rows may lack them.
    other_columns : dict
        By name, the place in the training file of each column that is no feature. A file without
        a header is matched by these places.
    form, delimiter : str or None
        "grid" if the training file was delimited text or a workbook, or "lines" if it was
        fastText's; and its delimiter.
    task : {"multilabel", "single"}
        "single" if each row has exactly one label, its class.
    blank_labels : {"zero", "unknown"} or None
        What an empty label cell stands for, if the user or the training data has said so.
    """

    feature_names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    label_names: tuple[str, ...] = ()
    layout: Literal["dense", "sparse", "frame"] = "dense"
    named: bool = True
    tag_column: str | None = None
    tag_separator: str | None = None
    multi_hot: bool = False
    decimal: str = UNKNOWN
    readings: Mapping[str, Reading] = field(default_factory=dict, hash=False)
    optional: tuple[str, ...] = ()
    other_columns: Mapping[str, int] = field(default_factory=dict, hash=False)
    form: str | None = field(default=None, compare=False)
    delimiter: str | None = field(default=None, compare=False)
    task: str = "multilabel"
    blank_labels: str | None = None

    @classmethod
    def infer(
        cls,
        X: Table,
        Y: Table | None = None,
        *,
        kind: Kinds = None,
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> Schema:
        """Return the schema of in-memory data, in which every column of ``X`` is a feature.

        The options are those of `load_dataset`.
        """
        from mlhl.data._columns.interpret import describe_table  # It builds on this class.

        return describe_table(X, Y, Options(kind=kind, decimal=decimal, date_order=date_order))

    def names_of(self, kind: Kind) -> list[str]:
        """Return the features of one kind."""
        return [n for n, k in zip(self.feature_names, self.kinds, strict=True) if k == kind]

    @cached_property
    def rich(self) -> dict[str, Reading]:
        """The reading of each feature that takes more than one float to hold."""
        pairs = zip(self.feature_names, self.kinds, strict=True)
        found = {
            name: self.readings.get(name) or READINGS[kind]()
            for name, kind in pairs
            if kind != "number" or name in self.readings
        }
        return {n: r for n, r in found.items() if not (isinstance(r, Number) and r.is_bare)}

    @cached_property
    def floats(self) -> list[str]:
        """The other features."""
        return [name for name in self.feature_names if name not in self.rich]

    @property
    def n_values(self) -> int:
        """How many categories and listed names the features have in all."""
        return sum(len(self.values_of(name) or ()) for name in self.rich)

    def values_of(self, name: str) -> tuple[str, ...] | None:
        """Return a feature's categories or listed names in training, if it has any."""
        reading = self.rich.get(name)
        return reading.values if isinstance(reading, Category | Tags) else None

    def number(self, name: str) -> Number:
        """Return the reading of a feature that is a number."""
        reading = self.readings.get(name)
        return reading if isinstance(reading, Number) else Number()

    def overridden(self, options: Options) -> Self:
        """Return the schema for one file whose numbers, dates or tags are written another way."""
        readings = dict(self.readings)
        for name, reading in readings.items():
            if isinstance(reading, Number) and options.decimal:
                readings[name] = replace(reading, decimal=None)
            if isinstance(reading, Date) and options.date_order:
                readings[name] = replace(reading, order=options.date_order)
        return replace(
            self,
            readings=readings,
            blank_labels=options.blank_labels or self.blank_labels,
            decimal=options.decimal or self.decimal,
            tag_separator=options.tag_separator or self.tag_separator,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the schema in a form that JSON can hold."""
        readings = {name: _as_dict(reading) for name, reading in self.readings.items()}
        return _as_dict(self) | {"readings": readings}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Return the schema that :meth:`to_dict` wrote."""
        values = _with_tuples(stored)
        kinds = dict(zip(values["feature_names"], values["kinds"], strict=True))
        values["readings"] = {
            name: READINGS[kinds[name]](**_with_tuples(reading))
            for name, reading in values.get("readings", {}).items()
        }
        return cls(**values)

    def __repr__(self) -> str:
        return f"<Schema of {len(self.feature_names)} features and {len(self.label_names)} labels>"

    def __deepcopy__(self, memo: object) -> Self:
        # It cannot change, and scikit-learn's clone would copy every name for every fold.
        return self

    def __getstate__(self) -> dict[str, str]:
        # One string is quick to hash and to store, and names none of the readings' classes.
        return {"json": json.dumps(self.to_dict())}

    def __setstate__(self, state: dict[str, str]) -> None:
        vars(self).update(vars(self.from_dict(json.loads(state["json"]))))


def _as_dict(record: Any) -> dict[str, Any]:
    values = {each.name: getattr(record, each.name) for each in fields(record)}
    return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}


def _with_tuples(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()}
