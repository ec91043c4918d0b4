"""Putting rows into the form that a schema describes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl._typing import Array, Table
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
    return read_features(in_memory(X), schema)


def align(sheet: Sheet, schema: Schema) -> Sheet:
    """Return the sheet with every feature under the schema's name for it, or raise."""
    wanted = schema.feature_names
    if (sheet.named and schema.named) or _has_same_names(sheet, schema):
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


def _has_same_names(sheet: Sheet, schema: Schema) -> bool:
    """Tell whether names that were made up for one side can be trusted to match the other's."""
    if sheet.named:
        return sheet.positions.keys() >= set(schema.feature_names)
    # A file without a header is laid out as the training file was if it has the labels too.
    labels = [schema.tag_column] if schema.tag_column else schema.label_names
    has_labels = bool(labels) and not sheet.labels and labels[0] in sheet.names
    return has_labels and sheet.positions.keys() >= {*labels, *schema.feature_names}


@dataclass
class Features:
    """Feature columns that have been read, and are not yet put together."""

    number_names: list[str]
    numbers: Table
    categories: dict[str, pd.Categorical]
    texts: dict[str, Array]

    @classmethod
    def read(cls, sheet: Sheet, schema: Schema) -> Self:
        """Read the features of an aligned sheet."""
        names = schema.names_of("number")
        return cls(
            names,
            read_numbers(sheet, names),
            {name: as_categorical(sheet.column(name)) for name in schema.names_of("category")},
            {name: as_texts(sheet.column(name)) for name in schema.names_of("text")},
        )

    def arrange(self, schema: Schema) -> Table:
        """Return the schema's features, which may be fewer than were read, in its layout."""
        if schema.layout != "frame":
            numbers = self.numbers
            if len(schema.feature_names) < len(self.number_names):
                numbers = numbers[:, np.isin(self.number_names, schema.feature_names)]
            return sparse.csr_matrix(numbers) if schema.layout == "sparse" else dense(numbers)
        columns = dict(zip(self.number_names, dense(self.numbers).T, strict=True)) | self.categories
        columns |= {name: pd.array(texts, dtype="str") for name, texts in self.texts.items()}
        return pd.DataFrame({name: columns[name] for name in schema.feature_names})


def read_features(sheet: Sheet, schema: Schema) -> Table:
    """Return a sheet's features in the schema's layout."""
    return Features.read(align(sheet, schema), schema).arrange(schema)
