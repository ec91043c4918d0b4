"""From a file, a name or rows in memory to a data set."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from mlhl.base import check_labels
from mlhl.data._cells import as_text
from mlhl.data._columns.conform import Features, conform
from mlhl.data._columns.interpret import (
    describe_training,
    label_names_of,
)
from mlhl.data._columns.labels import Labels, check_one_class
from mlhl.data._columns.matching import request_for
from mlhl.data._columns.options import Kinds, Options
from mlhl.data._columns.schema import Schema
from mlhl.data._dataset import Dataset
from mlhl.data._files.contents import plain_name
from mlhl.data._files.formats import read_sheet
from mlhl.data._files.tables import in_memory
from mlhl.data._named import existing, is_named, read_named
from mlhl.data._reading import (
    constant_labels,
    guarded,
    like_training,
    read_order,
    training_file,
    with_groups,
)
from mlhl.data._rows import group_codes, stack_rows
from mlhl.data._sheet import Columns
from mlhl.errors import InputError
from mlhl.typing import Table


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
    task: str | None = None,
    blank_labels: str | None = None,
    order_by: str | None = None,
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
        Columns to leave out besides identifiers and copies of a label.
        ``"!name"`` keeps a column.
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
    task : {"multilabel", "single"}, optional
        By default "single" if one label column names exactly one class in each row.
    blank_labels : {"zero", "unknown"}, optional
        What an empty label cell is. By default it is unknown if the label columns hold a 0.
    order_by : str, optional
        A column of dates or numbers that says which rows are later.

    Returns
    -------
    Dataset
    """
    if split not in (None, "train", "test"):
        raise InputError(f"split must be 'train', 'test' or None; got {split!r}.")
    options = Options(
        labels,
        ignore,
        text,
        groups,
        kind,
        decimal,
        date_order,
        tag_separator,
        task,
        blank_labels,
        order_by,
    )
    if is_named(source):
        name = str(source)
        sheets = [read_named(name, part) for part in ([split] if split else ["train", "test"])]
    elif split:
        raise InputError(f"Only named sets have a published split, and {source} is not one.")
    else:
        name = plain_name(Path(source)).stem
        sheets = [read_sheet(existing(source), request_for(schema, encoding, header))]

    if schema is not None:
        parts = [like_training(sheet, name, schema, options) for sheet in sheets]
    else:
        first = training_file(sheets[0], name, options, drops_copies=not is_named(source))
        parts = [first, *(like_training(each, name, first.schema, options) for each in sheets[1:])]
    data = parts[0]
    for more in parts[1:]:
        data = replace(data, X=stack_rows(data.X, more.X), Y=np.vstack([data.Y, more.Y]))
    notes = data.notes + (constant_labels(data.Y, data.label_names) if schema is None else [])
    data = replace(data, notes=list(dict.fromkeys(notes)))
    if groups and (schema is None or groups in sheets[0].positions):
        data = with_groups(data, sheets, groups)
    if order_by and schema is None:
        data = replace(data, order=np.concatenate([read_order(each, options) for each in sheets]))
    return data


def as_dataset(
    X: Table, y: Table, *, groups: Any = None, schema: Schema | None = None, **options: Any
) -> Dataset:
    """Check rows in memory as `load_dataset` does a file, with its options for the features.

    ``y`` is a 0/1 matrix with NaN where a label is unknown, or a vector with each row's class.
    With ``schema``, nothing is decided and no column is left out.
    """
    sheet, told = in_memory(X), Options(**options)
    if np.ndim(y) == 1:
        codes, classes = pd.factorize(np.asarray(y), sort=True)
        Y = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(classes)))
        labels = Schema((), (), tuple(map(as_text, classes.tolist())), task=told.task or "single")
    else:
        Y, labels = y, Schema((), (), label_names_of(y), task=told.task or "multilabel")
    Y = check_labels(Y, unknown=True)
    check_consistent_length(range(sheet.n_rows), Y)
    if labels.task == "single":
        check_one_class(sheet, Labels(Y := Y.copy()), "y")
    if schema is None:
        ignored = told.ignored_and_spared(sheet)[0]
        names = [name for name in sheet.positions if name not in ignored]
        schema = describe_training(sheet, labels, names, told, in_file=False)
        features = Features.read(sheet, schema)
        data = guarded(sheet, "data", features, Y, schema, told, in_file=False, drops_copies=True)
    else:
        data = Dataset(conform(sheet, schema), Y, schema, "data")
    return replace(
        data,
        notes=list(dict.fromkeys(data.notes + constant_labels(Y, data.label_names))),
        groups=None if groups is None else group_codes(groups, len(Y)),
        order=read_order(sheet, told) if told.order_by else None,
    )
