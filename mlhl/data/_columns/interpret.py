"""Deciding, once, how each column of the training data is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from mlhl.data._cells import Column
from mlhl.data._columns.dates import SMALLEST_DATE, Date, possible_orders, stand_for_dates
from mlhl.data._columns.decimals import decide_marks
from mlhl.data._columns.identifiers import counts_rows, identifies_by_number, identifies_by_word
from mlhl.data._columns.kinds import (
    Guess,
    Kind,
    has_fractions,
    infer_kind,
)
from mlhl.data._columns.labels import decide_labels, truth_values
from mlhl.data._columns.numbers import Number, scan
from mlhl.data._columns.options import Options
from mlhl.data._columns.schema import READINGS, Reading, Schema
from mlhl.data._files.arff_header import read_label_xml
from mlhl.data._files.tables import in_memory
from mlhl.data._sheet import Columns, Sheet, made_up_names
from mlhl.errors import InputError, listing
from mlhl.typing import Array, Table


def choose_columns(sheet: Sheet, options: Options) -> tuple[Schema, list[str], set[str]]:
    """Return the schema of a file's labels, the other columns to use, and those that must stay."""
    ignored, spared = options.ignored_and_spared(sheet)
    label_columns = _label_columns(sheet, options.labels, ignored)
    labels = decide_labels(sheet, label_columns, options)
    taken = {*label_columns, *sheet.labels, *ignored, options.groups}
    if not (names := [name for name in sheet.names if name not in taken]):
        raise InputError(f"{sheet.source} has no column left to use as a feature.")
    return labels, names, spared


def describe_training(
    sheet: Sheet, labels: Schema, names: Sequence[str], options: Options, *, in_file: bool
) -> Schema:
    """Add the useful columns of ``names`` to a schema of labels, with notes in the sheet."""
    chosen, spared = options.kinds(sheet), options.ignored_and_spared(sheet)[1]
    kinds = _without_useless(sheet, _kinds(sheet, names, chosen), spared | chosen.keys())
    others = {name: j for j, name in enumerate(sheet.names) if name not in kinds}
    return replace(
        _with_features(labels, sheet, kinds, options),
        other_columns=others if sheet.form == "grid" or not in_file else {},
        form=sheet.form,
        delimiter=sheet.delimiter,
    )


def describe_column(sheet: Sheet, name: str, options: Options) -> Schema:
    """Return the schema of one column, as dates if it has those, and else as numbers."""
    is_date = _kinds(sheet, [name], options.kinds(sheet))[name] == "date"
    return _with_features(Schema((), ()), sheet, {name: "date" if is_date else "number"}, options)


def describe_table(X: Table, Y: Table | None, options: Options) -> Schema:
    """Return the schema of in-memory data, in which every column of ``X`` is a feature."""
    sheet = in_memory(X)
    kinds = _kinds(sheet, list(sheet.positions), options.kinds(sheet))
    return _with_features(Schema((), (), label_names_of(Y)), sheet, kinds, options)


def label_names_of(Y: Table | None) -> tuple[str, ...]:
    """Return the column names of a data frame of labels, or made-up ones for a matrix."""
    if Y is not None and hasattr(Y, "columns"):
        return tuple(map(str, getattr(Y, "column_names", Y.columns)))
    return () if Y is None else tuple(made_up_names("y", np.shape(Y)[-1]))


def _label_columns(sheet: Sheet, labels: Columns, ignored: set[str]) -> list[str]:
    match [labels] if isinstance(labels, str) else labels:
        case [path] if path.endswith(".xml") and path not in sheet.positions:
            sheet.labels, labels = read_label_xml(Path(path)), None
    if not labels:
        sheet.require(sheet.labels)
    if names := set(sheet.match(labels) if labels else sheet.labels) - ignored:
        return sorted(names, key=sheet.positions.__getitem__)
    columns = ((name, sheet.column(name)) for name in sheet.names[:2000])
    likely = [
        n for n, c in columns if c.is_list or (truth_values(Column(c.cells[:1000])) >= 0).all()
    ]
    hint = f" These columns could be labels: {listing(likely)}." if likely else ""
    raise InputError(
        f"{sheet.source} does not say which columns are labels. Pass --labels with their names, "
        f"a glob such as 'tag_*', or one column of tags.{hint} {sheet.advice}".rstrip()
    )


def _kinds(sheet: Sheet, names: Sequence[str], chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    """Return each column's kind: the one that the user chose, or else the one that it shows."""
    unknown = [name for name in names if name not in chosen]
    guesses = sheet.each([name for name in unknown if name in sheet.columns], infer_kind)
    for name in _in_matrix(sheet, lambda first: sheet.named & ~(first < SMALLEST_DATE)):
        if stand_for_dates(name, scan(sheet.column(name)).values):
            guesses[name] = Guess("date")
    for name, (kind, rival) in guesses.items():
        if rival:
            sheet.notes.append(
                f"{name!r} is read as {kind}, though most of its cells are {rival}s. "
                f"--kind '{name}={rival}' names the first that is not."
            )
    found = {name: guess.kind for name, guess in guesses.items()} | dict(chosen)
    return {name: found.get(name, "number") for name in names}


def _in_matrix(sheet: Sheet, test: Callable[[Array], Array]) -> list[str]:
    """Return the columns of a dense matrix that pass a test of its first row."""
    if not (sheet.n_rows and isinstance(sheet.matrix, np.ndarray)):
        return []
    return [
        name for name in compress(sheet.names, test(sheet.matrix[0])) if name not in sheet.columns
    ]


def _without_useless(sheet: Sheet, kinds: dict[str, Kind], spared: set[str]) -> dict[str, Kind]:
    """Leave out identifiers and empty columns, and note them, unless nothing else is left."""

    def fault(name: str, column: Column) -> str | None:
        if kinds[name] == "category":
            return "identifiers" if identifies_by_word(name, column) else None
        if kinds[name] != "number" or has_fractions((found := scan(column)).values[0]):
            return None
        if found.wrong is not None and (found.wrong.any() or found.units is not None):
            return None
        if np.isnan(found.values[0]) and np.isnan(found.values).all():
            return "empty"
        leads_unnamed = not sheet.named and name == sheet.names[0]
        is_key = sheet.named and identifies_by_number(name, found.values)
        is_key = is_key or counts_rows(name, found.values, leads_unnamed=leads_unnamed)
        return (
            "identifiers" if is_key or (leads_unnamed and dwarfs_the_rest(found.values)) else None
        )

    def dwarfs_the_rest(values: Array) -> bool:
        """Tell a key that the rows are not sorted by, such as 1017023 before grades of 1 to 10."""
        if len(np.unique(values)) < max(50, 0.9 * len(values)) or has_fractions(values).any():
            return False
        rest = [name for name in list(kinds)[1:100] if kinds[name] == "number"]
        largest = (np.fmax.reduce(np.abs(scan(sheet.column(name)).values)) for name in rest)
        return bool(
            np.nanmedian(values) > 1e4 * max(largest, default=np.inf) and np.nanmedian(values) > 1e5
        )

    suspects = {*sheet.columns, *_in_matrix(sheet, lambda first: ~has_fractions(first))} - spared
    faults = sheet.each([name for name in kinds if name in suspects], fault)
    if not (useful := {name: kind for name, kind in kinds.items() if not faults.get(name)}):
        # Words that differ in every row can only be told apart by their letters.
        return {name: "text" if kind == "category" else kind for name, kind in kinds.items()}
    for reason in ("identifiers", "empty"):
        if found := [name for name, each in faults.items() if each == reason]:
            sheet.notes.append(f"Left out as {reason}: {listing(found)}.")
    return useful


def _with_features(
    labels: Schema, sheet: Sheet, kinds: Mapping[str, Kind], options: Options
) -> Schema:
    """Return a schema of labels with these features added, each with how it is read."""
    written = [name for name, kind in kinds.items() if kind == "number" and name in sheet.columns]
    decimal, own_marks = decide_marks(sheet, written, options.decimal)
    dates = [name for name, kind in kinds.items() if kind == "date"]
    orders = _date_orders(sheet, dates, options.date_order)

    def decide(name: str, column: Column) -> Reading:
        if kinds[name] == "date":
            return Date.decide(column, orders[name])
        if kinds[name] == "number" and name in own_marks:
            return replace(Number.decide(column), decimal=own_marks[name])
        return READINGS[kinds[name]].decide(column)  # type: ignore[call-arg]

    readings = sheet.each(
        [n for n, kind in kinds.items() if kind != "number" or n in sheet.columns], decide
    )
    schema = replace(
        labels,
        feature_names=tuple(kinds),
        kinds=tuple(kinds.values()),
        named=sheet.named,
        decimal=decimal,
        readings={name: reading for name, reading in readings.items() if reading != Number()},
        optional=tuple(name for name in kinds if name in sheet.optional),
    )
    layout: Literal["dense", "sparse"] = "sparse" if sparse.issparse(sheet.matrix) else "dense"
    return replace(schema, layout="frame" if schema.rich else layout)


def _date_orders(sheet: Sheet, names: Sequence[str], given: str | None) -> dict[str, str | None]:
    """Return each column's order of day and month. One that does not show it follows the others."""
    if given:
        return dict.fromkeys(names, given)
    possible = sheet.each(names, lambda _, column: possible_orders(column))
    shown = {orders[0] for orders in possible.values() if len(orders) == 1}

    def order(orders: list[str]) -> str | None:
        fitting = orders if len(orders) == 1 else list(shown.intersection(orders or shown))
        return fitting[0] if len(fitting) == 1 else None

    return {name: order(orders) for name, orders in possible.items()}
