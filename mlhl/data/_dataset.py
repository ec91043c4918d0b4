"""From a file or a name to features and labels."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mlhl._typing import Array, Table
from mlhl.data._cells import as_categorical, as_text
from mlhl.data._conform import read_features
from mlhl.data._files import plain_name
from mlhl.data._interpret import Columns, interpret
from mlhl.data._labels import (
    read_label_columns,
    read_tags,
)
from mlhl.data._named import NAMED_SETS, is_named, read_named
from mlhl.data._notes import constant_labels
from mlhl.data._readers import read_sheet, read_sheets
from mlhl.data._rows import stack_rows, take_rows
from mlhl.data._schema import Schema
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError, suggest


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
        X, Y, schema = interpret(sheets[0], labels, ignore, text, groups)
    else:
        X, Y = _read_as(sheets[0], schema)
    for sheet in sheets[1:]:
        more_X, more_Y = _read_as(sheet, schema)
        X, Y = stack_rows(X, more_X), np.vstack([Y, more_Y])
    notes = sheets[0].notes + (constant_labels(Y, schema.label_names) if is_training else [])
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
        X = read_features(sheet, schema)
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
    X = read_features(sheet, schema)
    if schema.tag_column is None:
        return X, read_label_columns(sheet, schema.label_names)
    return X, read_tags(sheet, schema.tag_column, schema.tag_separator, schema.label_names)[0]


def _group_numbers(sheets: list[Sheet], name: str) -> Array:
    """Number the groups. A row with an empty cell is a group of its own."""
    for sheet in sheets:
        sheet.require([name])
    cells = np.concatenate([np.asarray(as_categorical(sheet.column(name))) for sheet in sheets])
    codes, names = pd.factorize(cells)
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return np.asarray(codes)
