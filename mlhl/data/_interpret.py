"""Deciding what each column of a training file is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._arff_header import read_label_xml
from mlhl.data._cells import as_texts
from mlhl.data._conform import Features
from mlhl.data._kinds import identifies_by_number, identifies_by_word
from mlhl.data._labels import holds_tags, read_label_columns, read_tags, tag_separator, truth_values
from mlhl.data._notes import copied_labels, copied_tags, listing
from mlhl.data._schema import Schema, describe_sheet, schema_of
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError

#: Column names or globs, as a list or separated by commas.
Columns = str | Sequence[str] | None


def interpret(
    sheet: Sheet, labels: Columns, ignore: Columns, text: Columns, groups: str | None
) -> tuple[Table, Array, Schema]:
    """Decide what each column of a training sheet is, and read it."""
    patterns = sheet.patterns(ignore)
    spared = sheet.match([pattern[1:] for pattern in patterns if pattern.startswith("!")])
    ignored = set(sheet.match([p for p in patterns if not p.startswith("!")])) - set(spared)
    label_columns = _label_columns(sheet, labels, ignored)
    tag_column = separator = None
    if len(label_columns) == 1 and holds_tags(cells := sheet.column(label_columns[0])):
        tag_column, separator = label_columns[0], tag_separator(cells)
        Y, label_names = read_tags(sheet, tag_column, separator)
        if separator is None:
            sheet.notes.append(
                f"No row of {tag_column!r} has two tags. Separate tags by ',', ';' or '|'."
            )
    else:
        Y, label_names = read_label_columns(sheet, label_columns), label_columns

    taken = {*label_columns, *sheet.labels, *ignored, groups}
    names = [name for name in sheet.names if name not in taken]
    if not names:
        raise InputError(f"{sheet.source} has no column left to use as a feature.")
    schema = describe_sheet(sheet, names, label_names, sheet.match(text))
    features = Features.read(sheet, schema)
    if useless := _useless(features, sheet, spared):
        kinds = zip(schema.feature_names, schema.kinds, strict=True)
        schema = schema_of(sheet, {n: kind for n, kind in kinds if n not in useless}, label_names)
    sheet.notes += copied_labels(features, Y, label_names)
    if tag_column:
        sheet.notes += copied_tags(features, as_texts(sheet.column(tag_column)))
    X = features.arrange(schema)
    return X, Y, replace(schema, tag_column=tag_column, tag_separator=separator)


def _label_columns(sheet: Sheet, labels: Columns, ignored: set[str]) -> list[str]:
    if isinstance(labels, str) and labels.endswith(".xml") and labels not in sheet.positions:
        sheet.labels, labels = read_label_xml(Path(labels)), None
    if not labels:
        sheet.require(sheet.labels)
    if names := [name for name in sheet.match(labels or sheet.labels) if name not in ignored]:
        return names
    binary = [name for name in sheet.names[:2000] if (truth_values(sheet.column(name)) >= 0).all()]
    hint = f" These columns could be labels: {listing(binary)}." if binary else ""
    raise InputError(
        f"{sheet.source} does not say which columns are labels. Pass --labels with their names, "
        f"a glob such as 'tag_*', or one column of tags.{hint}"
    )


def _useless(features: Features, sheet: Sheet, spared: list[str]) -> set[str]:
    """Return the identifiers and the empty columns, and note them, unless nothing else is left."""
    if not sheet.named:
        return set()
    identifiers = {n for n, cells in features.categories.items() if identifies_by_word(n, cells)}
    empty = set()
    if not sparse.issparse(numbers := features.numbers):
        for j in np.flatnonzero(~(numbers[0] % 1 > 0)):
            if np.isnan(numbers[:, j]).all():
                empty.add(features.number_names[j])
            elif identifies_by_number(features.number_names[j], numbers[:, j]):
                identifiers.add(features.number_names[j])
    useless = (identifiers | empty) - set(spared)
    if len(useless) == numbers.shape[1] + len(features.categories) and not features.texts:
        return set()
    for reason, found in (("identifiers", identifiers), ("empty", empty)):
        if names := sheet.match(list(found & useless)):
            sheet.notes.append(f"Left out as {reason}: {listing(names)}.")
    return useless
