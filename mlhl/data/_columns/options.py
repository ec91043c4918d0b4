"""What the user says about the columns of a table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from mlhl.data._columns.date_syntax import ORDERS
from mlhl.data._columns.kinds import KINDS, Kind
from mlhl.data._sheet import Columns, Sheet
from mlhl.errors import InputError, check_choice

#: Kinds by column or glob, as a dict or as text such as ``"zip,floor=category"``.
type Kinds = str | Sequence[str] | Mapping[str, str] | None

_BETWEEN_CHOICES = re.compile("|".join(rf"(?<=={kind})\s*,\s*" for kind in KINDS))


@dataclass(frozen=True)
class Options:
    """The options of `load_dataset` that concern columns. None leaves one to the data."""

    labels: Columns = None
    ignore: Columns = None
    text: Columns = None
    groups: str | None = None
    kind: Kinds = None
    decimal: str | None = None
    date_order: str | None = None
    tag_separator: str | None = None
    task: str | None = None
    blank_labels: str | None = None
    order_by: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ','; got {self.decimal!r}.")
        if self.date_order is not None:
            check_choice("date order", self.date_order, ORDERS)
        if self.task is not None:
            check_choice("task", self.task, ("multilabel", "single"))
        if self.blank_labels is not None:
            check_choice("meaning of blank labels", self.blank_labels, ("zero", "unknown"))
        if self.tag_separator == "":
            raise InputError("The tag separator is empty. For spaces, write --tag-separator ' '.")
        for _, kind in self._choices():
            check_choice("kind", kind, KINDS)

    def ignored_and_spared(self, sheet: Sheet) -> tuple[set[str], set[str]]:
        """Return the columns that the user leaves out, and those that must stay."""
        patterns = sheet.patterns(self.ignore)
        negated = [p for p in patterns if p.startswith("!") and p not in sheet.positions]
        spared = set(sheet.match([pattern[1:] for pattern in negated]))
        return set(sheet.match([p for p in patterns if p not in negated])) - spared, spared

    def kinds(self, sheet: Sheet) -> dict[str, Kind]:
        """Return the kinds that the user chose. Of two choices for a column, the later holds."""
        chosen: dict[str, Kind] = dict.fromkeys(sheet.match(self.text), "text")
        for columns, kind in self._choices():
            chosen |= dict.fromkeys(sheet.match(columns), cast(Kind, kind))
        return chosen

    def _choices(self) -> Iterator[tuple[str, str]]:
        if isinstance(self.kind, Mapping):
            yield from ((str(columns), kind) for columns, kind in self.kind.items())
            return
        for text in [self.kind] if isinstance(self.kind, str) else self.kind or ():
            for choice in _BETWEEN_CHOICES.split(text):
                columns, _, kind = choice.rpartition("=")
                if not columns.strip():
                    raise InputError(
                        f"Write --kind as COLUMNS=KIND, such as zip=category; got {choice!r}."
                    )
                yield columns, kind.strip()
