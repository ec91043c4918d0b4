"""From a file or a name to features and labels."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlhl._typing import Array, Table
from mlhl.data._arff_header import read_label_xml
from mlhl.data._cells import as_categorical, as_text
from mlhl.data._conform import align, read_features
from mlhl.data._files import plain_name
from mlhl.data._kinds import Kind, identifies_by_number, identifies_by_word
from mlhl.data._labels import (
    holds_tags,
    read_label_columns,
    read_tags,
    tag_separator,
    truth_values,
)
from mlhl.data._named import NAMED_SETS, is_named, read_named
from mlhl.data._notes import listing, remarks
from mlhl.data._readers import read_sheet, read_sheets
from mlhl.data._rows import stack_rows, take_rows
from mlhl.data._schema import Schema, describe_sheet, schema_of
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError, suggest

#: Column names or globs, as a list or separated by commas.
Columns = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their labels.

    Attributes
    ----------
    X : ndarray, CSR matrix or DataFrame of shape (n_samples, n_features)
        An array if every feature is a number, CSR if the file is sparse too, else a data frame.
    Y : int8 ndarray of shape (n_samples, n_labels)
    schema : Schema
    name : str
    groups : int ndarray of shape (n_samples,), or None
        Rows with the same number belong in the same fold.
    notes : list of str
        What the user should know about how the data was read.
    """

    X: Table = field(repr=False)
    Y: Array = field(repr=False)
    schema: Schema
    name: str
    groups: Array | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of ``X``."""
        return list(self.schema.feature_names)

    @property
    def label_names(self) -> list[str]:
        """The name of each column of ``Y``."""
        return list(self.schema.label_names)


def load_dataset(
    source: str | os.PathLike[str],
    *,
    labels: Columns = None,
    split: str | None = None,
    ignore: Columns = None,
    text: Columns = None,
    groups: str | None = None,
    schema: Schema | None = None,
) -> Dataset:
    """Read a multi-label data set.

    Parameters
    ----------
    source : str or path
        One of ``NAMED_SETS``, or a CSV, TSV, Parquet, Excel, ARFF, LIBSVM or NPZ file, which may
        be compressed with gzip or bzip2.
    labels : str or list of str, optional
        Names or globs of the label columns, one column of tags, or a Mulan XML file. Files that
        name their own labels need none.
    split : {"train", "test"}, optional
        A named set's published part. The default is all rows, the training rows first.
    ignore : str or list of str, optional
        Columns to leave out besides identifiers. ``"!name"`` keeps a column.
    text : str or list of str, optional
        Columns to read as free text.
    groups : str, optional
        A column whose equal cells mark rows that belong in one fold. It is not a feature.
    schema : Schema, optional
        Read the file as the one with this schema was read, matching columns by name. It takes
        the place of ``labels``, ``ignore`` and ``text``.

    Returns
    -------
    Dataset
    """
    if split not in (None, "train", "test"):
        raise InputError(f"split must be 'train', 'test' or None; got {split!r}.")
    if is_named(source):
        name = str(source)
        sheets = [read_named(name, part) for part in ([split] if split else ["train", "test"])]
    elif split:
        raise InputError(f"Only named sets have a published split, and {source} is not one.")
    else:
        name = plain_name(Path(source)).stem
        sheets = [read_sheet(_existing(source), schema.feature_names if schema else ())]

    is_training = schema is None
    if schema is None:
        X, Y, schema = _interpret(sheets[0], labels, ignore, text, groups)
    else:
        X, Y = _read_as(sheets[0], schema)
    for sheet in sheets[1:]:
        more_X, more_Y = _read_as(sheet, schema)
        X, Y = stack_rows(X, more_X), np.vstack([Y, more_Y])
    notes = sheets[0].notes + (remarks(X, Y, schema) if is_training else [])
    return Dataset(X, Y, schema, name, _group_numbers(sheets, groups) if groups else None, notes)


def read_rows(
    path: str | os.PathLike[str], schema: Schema, *, keep: Columns = (), chunk_rows: int = 20_000
) -> Iterator[tuple[Table, pd.DataFrame]]:
    """Yield a file's rows for prediction, at most ``chunk_rows`` at a time.

    Labels are not needed. CSV and Parquet files are streamed, and may be of any length.

    Yields
    ------
    X : ndarray, CSR matrix or DataFrame
        The features, in the schema's layout.
    kept : DataFrame
        The ``keep`` columns of the same rows, as the text that the file has.
    """
    for sheet in read_sheets(_existing(path), chunk_rows, schema.feature_names):
        X = read_features(align(sheet, schema), schema)
        kept = pd.DataFrame(
            {
                name: ["" if pd.isna(cell) else as_text(cell) for cell in sheet.column(name)]
                for name in sheet.match(keep)
            },
            index=range(len(sheet.rows)),
        )
        for start in range(0, len(sheet.rows), chunk_rows):
            rows = slice(start, start + chunk_rows)
            yield take_rows(X, rows), take_rows(kept, rows)


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if not path.exists():
        hint = "" if path.suffix else f" Nor is it a named set. {suggest(str(path), NAMED_SETS)}"
        raise InputError(f"There is no file {path}.{hint}")
    return path


def _read_as(sheet: Sheet, schema: Schema) -> tuple[Table, Array]:
    X = read_features(align(sheet, schema), schema)
    if schema.tag_column is None:
        return X, read_label_columns(sheet, schema.label_names)
    return X, read_tags(sheet, schema.tag_column, schema.tag_separator, schema.label_names)[0]


def _interpret(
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
    features = [name for name in sheet.names if name not in taken]
    if not features:
        raise InputError(f"{sheet.source} has no column left to use as a feature.")
    schema = describe_sheet(sheet, features, label_names, sheet.match(text))
    X = read_features(sheet, schema)
    kinds = _useful_features(X, schema, spared, sheet.notes)
    if len(kinds) < len(features):
        schema = schema_of(sheet, kinds, label_names)
        X = X[list(kinds)] if schema.layout == "frame" else read_features(sheet, schema)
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


def _useful_features(
    X: Table, schema: Schema, spared: list[str], notes: list[str]
) -> dict[str, Kind]:
    """Return the features other than identifiers and empty columns, and note those."""
    kinds = dict(zip(schema.feature_names, schema.kinds, strict=True))
    if schema.layout == "sparse" or not schema.named:
        return kinds
    identifiers, empty = [], []
    columns = X.items() if schema.layout == "frame" else zip(kinds, X.T, strict=True)
    for name, column in columns:
        if name in spared or kinds[name] == "text":
            continue
        if kinds[name] == "category":
            identifiers += [name] * identifies_by_word(name, column.array)
        elif np.isnan(values := np.asarray(column)).all():
            empty.append(name)
        elif identifies_by_number(name, values):
            identifiers.append(name)
    if len(identifiers) + len(empty) == len(kinds):
        return kinds
    if identifiers:
        notes.append(f"Left out as identifiers: {listing(identifiers)}.")
    if empty:
        notes.append(f"Left out as empty: {listing(empty)}.")
    return {name: kind for name, kind in kinds.items() if name not in {*identifiers, *empty}}


def _group_numbers(sheets: list[Sheet], name: str) -> Array:
    """Number the groups. A row with an empty cell is a group of its own."""
    for sheet in sheets:
        sheet.require([name])
    cells = np.concatenate([np.asarray(as_categorical(sheet.column(name))) for sheet in sheets])
    codes, names = pd.factorize(cells)
    return np.where(codes < 0, len(names) + np.cumsum(codes < 0) - 1, codes)
