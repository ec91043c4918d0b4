"""Reading one sheet as training rows, or as rows like those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlhl.base import label_shares
from mlhl.data._cells import Column, as_written
from mlhl.data._columns.categories import Category
from mlhl.data._columns.conform import Features
from mlhl.data._columns.interpret import (
    choose_columns,
    describe_column,
    describe_training,
)
from mlhl.data._columns.labels import Labels, read_labels
from mlhl.data._columns.leaks import find_leaks
from mlhl.data._columns.matching import align
from mlhl.data._columns.numbers import Measures
from mlhl.data._columns.options import Options
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.spellings import number_key, word_key
from mlhl.data._dataset import Dataset, LabelError
from mlhl.data._sheet import Sheet, dense
from mlhl.errors import InputError, listing
from mlhl.typing import Array

#: How many of a file's first rows are kept as they were written, and of how many columns.
_EXAMPLE_ROWS, _EXAMPLE_COLUMNS = 20, 1000
#: Most labels show within so many rows that they vary.
_HEAD_ROWS = 256
_BLANKS = {
    "unknown": "Blank label cells are unknown, and count in no fit and no score. If they mean no, "
    "pass --blank-labels zero.",
    "zero": "Blank label cells are read as 0. If they were not measured, pass --blank-labels "
    "unknown.",
}


def training_file(sheet: Sheet, name: str, options: Options, *, drops_copies: bool) -> Dataset:
    labels, names, _ = choose_columns(sheet, options)
    schema = describe_training(sheet, labels, names, options, in_file=True)
    features = Features.read(sheet, schema)
    Y, blank, _ = _labels(sheet, name, features, schema, schema)
    if np.isnan(Y[0]).all() and np.isnan(Y).all():
        raise InputError(f"{sheet.source} has no label that is known.")
    if blank:
        sheet.notes.append(_BLANKS[blank])
    if schema.tag_column and not (schema.multi_hot or options.task or options.tag_separator):
        schema = _with_task(sheet, Y, schema)
    # A "?" among tags says nothing about what an empty cell means.
    if not schema.tag_column or schema.multi_hot:
        schema = replace(schema, blank_labels=blank or schema.blank_labels)
    return guarded(
        sheet, name, features, Y, schema, options, in_file=True, drops_copies=drops_copies
    )


def _with_task(sheet: Sheet, Y: Array, schema: Schema) -> Schema:
    """Take a column that names one of several tags in each row for each row's class."""
    if Y.shape[1] < 2 or (Y[:_HEAD_ROWS].sum(axis=1) > 1).any() or (Y.sum(axis=1) > 1).any():
        return schema
    if n_empty := np.count_nonzero(Y.sum(axis=1) == 0):
        sheet.notes.append(
            f"No row has two labels, and {n_empty:,} have none. If each row has one class, which "
            "those lack, pass --task single."
        )
        return schema
    sheet.notes.append(
        f"Each row has one of {Y.shape[1]:,} classes, so exactly one is predicted. For any number "
        "of labels, pass --task multilabel."
    )
    return replace(schema, task="single")


def guarded(
    sheet: Sheet,
    name: str,
    features: Features,
    Y: Array,
    schema: Schema,
    options: Options,
    *,
    in_file: bool,
    drops_copies: bool,
) -> Dataset:
    """Leave out the columns that copy a label, and caution against those that may."""
    copies, suspects = find_leaks(sheet, features, Y, schema)
    spared = options.ignored_and_spared(sheet)[1]
    left_out = {n: x for n, x in copies.items() if n not in spared and drops_copies}
    if left_out and (kept := [n for n in schema.feature_names if n not in left_out]):
        said = listing([f"{n!r} copies {what}" for n, what in left_out.items()], str)
        sheet.notes.append(
            f"Left out for giving a label away: {said}. If such a column is known when "
            "predicting, keep it with --ignore '!NAME'."
        )
        schema = describe_training(sheet, schema, kept, options, in_file=in_file)
        features, copies = Features.read(sheet, schema), {n: copies[n] for n in kept if n in copies}
    suspects = {n: f"copies {what}" for n, what in copies.items()} | suspects
    said = listing([f"{n!r} {what}" for n, what in suspects.items() if n not in spared], str)
    advice = "The score holds only if that is known when predicting. If not, use --ignore."
    cautions = [f"A column may give labels away: {said}. {advice}"] if said else []
    X, written = features.arrange(schema), _written(sheet, schema)
    return Dataset(X, Y, schema, name, None, sheet.notes, written, cautions)


def like_training(sheet: Sheet, name: str, schema: Schema, options: Options) -> Dataset:
    reading = schema.overridden(options)
    sheet = align(sheet, reading)
    features = Features.read(sheet, reading)
    Y, blank, unseen = _labels(sheet, name, features, schema, reading)
    notes = sheet.notes + ([_BLANKS[blank]] if blank else [])
    if unseen:
        notes.append(f"Tags that no training row has cannot be predicted: {listing([*unseen])}.")
    X, written = features.arrange(schema), _written(sheet, schema)
    return Dataset(X, Y, schema, name, None, notes, written, unseen=unseen)


def _labels(sheet: Sheet, name: str, features: Features, schema: Schema, reading: Schema) -> Labels:
    try:
        return read_labels(sheet, reading)
    except InputError as cause:
        error, X = LabelError(cause), features.arrange(schema)
        written = _written(sheet, schema)
        error.data = Dataset(
            X, np.empty((sheet.n_rows, 0)), schema, name, None, sheet.notes, written
        )
        raise error from None


def constant_labels(Y: Array, label_names: Sequence[str]) -> list[str]:
    """Name the labels that no row has, and those that every row has."""
    head = Y[:_HEAD_ROWS]
    unsettled = np.flatnonzero(~((head == 0).any(axis=0) & (head == 1).any(axis=0)))
    shares = label_shares(Y)[unsettled] if len(unsettled) else unsettled
    return [
        f"Labels on {rows} row are always predicted {value}: {listing(names)}."
        for rows, value in (("no", 0), ("every", 1))
        if (names := [label_names[j] for j in unsettled[shares == value]])
    ]


def read_order(sheet: Sheet, options: Options) -> Array:
    """Return each row's time as a float, with NaN for an empty cell."""
    name = str(options.order_by)
    sheet.require([name])
    try:
        features = Features.read(sheet, describe_column(sheet, name, options))
    except InputError as error:
        raise InputError(f"--order-by takes a column of dates or numbers. {error}") from None
    read = features.rich[name] if features.rich else dense(features.numbers)[:, 0]
    values = read.values if isinstance(read, Measures) else read
    return np.where(np.isnan(values), np.nan, values.astype(np.float64))


def _written(sheet: Sheet, schema: Schema) -> dict[str, list[str]]:
    names = [*schema.rich, *schema.floats][:_EXAMPLE_COLUMNS]
    held = ((name, sheet.columns[name]) for name in names if name in sheet.columns)
    return {
        name: as_written(Column(column.cells[:_EXAMPLE_ROWS]))
        for name, column in held
        if not column.is_declared
    }


def with_groups(data: Dataset, sheets: list[Sheet], name: str) -> Dataset:
    """Number the groups. A row with an empty cell is a group of its own."""
    sheets[0].require([name])
    reading = Category.decide(sheets[0].column(name))
    read = (reading.read(sheet.column(name)) for sheet in sheets)
    cells = np.concatenate([np.array([v or None for v in values])[codes] for codes, values in read])
    codes, names = pd.factorize(cells)
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return replace(data, groups=codes, group_names=[word_key(number_key(str(n))) for n in names])
