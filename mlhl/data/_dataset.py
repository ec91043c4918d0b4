"""From a file or a name to features and labels."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mlhl.data._cells import Column, as_written
from mlhl.data._columns.categories import Category
from mlhl.data._columns.conform import Features
from mlhl.data._columns.interpret import describe_file
from mlhl.data._columns.labels import read_labels
from mlhl.data._columns.matching import align, request_for
from mlhl.data._columns.notes import constant_labels, copied_labels, copied_tags
from mlhl.data._columns.options import Kinds, Options
from mlhl.data._columns.schema import Schema
from mlhl.data._files.contents import plain_name
from mlhl.data._files.formats import read_sheet
from mlhl.data._named import existing, is_named, read_named
from mlhl.data._rows import stack_rows
from mlhl.data._sheet import Columns, Sheet
from mlhl.errors import InputError
from mlhl.typing import Array, Table

#: How many of a file's first rows are kept as they were written, and of how many columns.
_EXAMPLE_ROWS, _EXAMPLE_COLUMNS = 20, 1000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their labels.

    Attributes
    ----------
    X : ndarray, CSR matrix or DataFrame of shape (n_samples, n_features)
        An array if all features are bare numbers, CSR if the file is sparse too, else a data frame.
    Y : int8 ndarray of shape (n_samples, n_labels)
    schema : Schema
    name : str
    groups : int ndarray of shape (n_samples,), or None
        Rows with the same number belong in the same fold.
    notes : list of str
        What the user should know about how the data was read.
    written : dict
        By feature, the first cells as the file has them, unless they are declared or in a matrix.
    """

    X: Table = field(repr=False)
    Y: Array = field(repr=False)
    schema: Schema
    name: str
    groups: Array | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)
    written: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of ``X``."""
        return list(self.schema.feature_names)

    @property
    def label_names(self) -> list[str]:
        """The name of each column of ``Y``."""
        return list(self.schema.label_names)


class LabelError(InputError):
    """A label cell cannot be read, though the features can. ``data`` has them, with no labels."""

    data: Dataset


def load_dataset(
    source: str | os.PathLike[str],
    *,
    labels: Columns = None,
    split: str | None = None,
    ignore: Columns = None,
    text: Columns = None,
    groups: str | None = None,
    schema: Schema | None = None,
    kind: Kinds = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    tag_separator: str | None = None,
) -> Dataset:
    """Read a multi-label data set.

    Parameters
    ----------
    source : str or path
        One of ``NAMED_SETS``, a folder of Parquet files, or a CSV, TSV, JSON, JSON Lines, Parquet,
        Excel, ARFF, fastText, LIBSVM or NPZ file, which may be compressed with gzip or bzip2.
    labels : str or list of str, optional
        Names or globs of the label columns, one column of tags, or a Mulan XML file. Files that
        name their own labels need none.
    split : {"train", "test"}, optional
        A named set's published part. The default is all rows, the training rows first.
    ignore : str or list of str, optional
        Columns to leave out besides identifiers. ``"!name"`` keeps a column.
    text : str or list of str, optional
        Columns to read as free text: short for ``kind={columns: "text"}``.
    groups : str, optional
        A column whose equal cells mark rows that belong in one fold. It is not a feature.
    schema : Schema, optional
        Read the file as the one with this schema was read, matching columns by name. It takes
        the place of ``labels``, ``ignore``, ``text`` and ``kind``.
    kind : dict, str or list of str, optional
        Kinds for some columns, as ``{"zip": "category"}`` or ``"zip=category"``. A kind is
        "number", "category", "text", "date", "vector" or "list".
    encoding : str, optional
        Of a text file. The default is UTF-8.
    header : bool, optional
        Whether the first row holds the names. By default it does unless it is all numbers.
        Without a header, the columns are named ``x0``, ``x1``, ...
    decimal : {".", ","}, optional
        The decimal mark, for a file whose cells do not show it.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, for a file whose cells do not show it.
    tag_separator : str, optional
        What stands between the tags of a row. By default it is ``,``, ``;``, ``|`` or a line break.

    Returns
    -------
    Dataset
    """
    if split not in (None, "train", "test"):
        raise InputError(f"split must be 'train', 'test' or None; got {split!r}.")
    options = Options(labels, ignore, text, groups, kind, decimal, date_order, tag_separator)
    if is_named(source):
        name = str(source)
        sheets = [read_named(name, part) for part in ([split] if split else ["train", "test"])]
    elif split:
        raise InputError(f"Only named sets have a published split, and {source} is not one.")
    else:
        name = plain_name(Path(source)).stem
        sheets = [read_sheet(existing(source), request_for(schema, encoding, header))]

    sheet, is_training = sheets[0], schema is None
    if schema is None:
        reading = schema = describe_file(sheet, options)
    else:
        reading = schema.overridden(options)
        sheet = sheets[0] = align(sheet, reading)
    features = Features.read(sheet, reading)
    X, written = features.arrange(schema), _written(sheet, schema)
    try:
        Y = read_labels(sheet, reading)
    except InputError as cause:
        error = LabelError(cause)
        error.data = Dataset(
            X, np.empty((sheet.n_rows, 0)), schema, name, None, sheet.notes, written
        )
        raise error from None
    copies = copied_labels(features, Y, schema) + copied_tags(sheet, schema) if is_training else []
    for more in sheets[1:]:
        X = stack_rows(X, Features.read(align(more, reading), reading).arrange(schema))
        Y = np.vstack([Y, read_labels(more, reading)])
    notes = sheet.notes + copies + (constant_labels(Y, schema.label_names) if is_training else [])
    numbered = _group_numbers(sheets, groups) if groups else None
    return Dataset(X, Y, schema, name, numbered, notes, written)


def _written(sheet: Sheet, schema: Schema) -> dict[str, list[str]]:
    names = [*schema.rich, *schema.floats][:_EXAMPLE_COLUMNS]
    held = ((name, sheet.columns[name]) for name in names if name in sheet.columns)
    return {
        name: as_written(Column(column.cells[:_EXAMPLE_ROWS]))
        for name, column in held
        if not column.is_declared
    }


def _group_numbers(sheets: list[Sheet], name: str) -> Array:
    """Number the groups. A row with an empty cell is a group of its own."""
    sheets[0].require([name])
    reading = Category.decide(sheets[0].column(name))
    read = (reading.read(sheet.column(name)) for sheet in sheets)
    cells = np.concatenate([np.array([v or None for v in values])[codes] for codes, values in read])
    codes, names = pd.factorize(cells)
    codes[codes < 0] = len(names) + np.arange((codes < 0).sum())
    return np.asarray(codes)
