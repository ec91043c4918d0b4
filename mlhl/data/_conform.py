"""Putting rows into the form that a schema describes."""

from dataclasses import replace

import pandas as pd
from scipy import sparse

from mlhl._typing import Table
from mlhl.data._cells import as_categorical, as_texts
from mlhl.data._numbers import read_numbers
from mlhl.data._schema import Schema
from mlhl.data._sheet import Sheet, dense, in_memory
from mlhl.errors import InputError


def conform(X: Table, schema: Schema) -> Table:
    """Return raw rows in the form that a model with this schema was trained on.

    Named columns are matched by name, in any order, and extra ones are ignored. Arrays are
    matched by position. Cells may be empty.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of dicts
    schema : Schema

    Returns
    -------
    ndarray, CSR matrix or DataFrame
        As ``schema.layout`` says.
    """
    return read_features(align(in_memory(X), schema), schema)


def align(sheet: Sheet, schema: Schema) -> Sheet:
    """Return the sheet with every feature under the schema's name for it, or raise."""
    wanted = schema.feature_names
    if (sheet.named and schema.named) or (
        (sheet.named or sheet.source != "X") and sheet.positions.keys() >= set(wanted)
    ):
        sheet.require(wanted)
        return sheet
    labels = set(sheet.labels)
    features = [name for name in sheet.names if name not in labels]
    if len(features) != len(wanted):
        raise InputError(
            f"{sheet.source} has {len(features)} features, but Encoder is expecting "
            f"{len(wanted)} features as input. Give the columns that the model was trained on."
        )
    renamed = dict(zip(features, wanted, strict=True))
    return replace(
        sheet,
        names=[renamed.get(name, name) for name in sheet.names],
        columns={renamed.get(name, name): cells for name, cells in sheet.columns.items()},
    )


def read_features(sheet: Sheet, schema: Schema) -> Table:
    """Return the features of an aligned sheet in the schema's layout."""
    numeric = schema.names_of("number")
    numbers = read_numbers(sheet, numeric)
    if schema.layout == "sparse":
        return sparse.csr_matrix(numbers)
    if schema.layout == "dense":
        return dense(numbers)
    columns = dict(zip(numeric, dense(numbers).T, strict=True))
    for name in schema.names_of("category"):
        columns[name] = as_categorical(sheet.column(name))
    for name in schema.names_of("text"):
        columns[name] = pd.array(as_texts(sheet.column(name)), dtype="str")
    return pd.DataFrame({name: columns[name] for name in schema.feature_names}, copy=False)
