"""The values that an explanation puts in place of a cell, to see what the cell does."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl.data import Schema, conform, take_rows
from mlhl.data._cells import as_written
from mlhl.data._files.tables import in_memory
from mlhl.typing import Table

#: For each column, a cell for each of `_QUANTILES`, in a form that JSON can hold.
Typical = Mapping[str, Sequence[Any]]

#: The middles of three equal parts. A mean alone would hide the cause of a label that the average
#: row has too.
_QUANTILES = np.array([1, 3, 5]) / 6
#: They are taken from a sample, which has fewer rows if there are very many columns.
_MOST_ROWS, _MOST_CELLS = 2000, 10_000_000


def typical_values(X: Table, schema: Schema) -> Typical:
    """Return three values that stand for each column of numbers, categories or dates.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        The training rows. Sparse rows need none, since their typical value is 0.
    schema : Schema
    """
    if schema.layout == "sparse":
        return {}
    n_rows = in_memory(X).n_rows
    size = min(n_rows, _MOST_ROWS, 1 + _MOST_CELLS // len(schema.feature_names))
    sample = np.random.default_rng(0).choice(n_rows, size, replace=False)
    rows = conform(take_rows(X, sample), schema)
    places = (_QUANTILES * len(sample)).astype(int)
    sheet = in_memory(rows)
    numbers = rows if schema.layout == "dense" else rows[schema.floats].to_numpy(dtype=float)
    cells = np.sort(numbers, axis=0)[places].T
    typical: dict[str, list[Any]] = {
        name: [None if math.isnan(cell) else cell for cell in column]
        for name, column in zip(schema.floats, cells.tolist(), strict=True)
    }
    for name, kind in zip(schema.feature_names, schema.kinds, strict=True):
        if name in schema.rich and kind in ("number", "category", "date"):
            written = pd.Series(as_written(sheet.column(name)))
            if kind == "category":  # In the order of their counts, so that few rare ones are met.
                ordered = written.value_counts()
                written = pd.Series(ordered.index.repeat(ordered))
            elif kind == "number":
                sizes = schema.number(name).values(sheet.column(name), ".")
                written = written.iloc[np.argsort(sizes)]
            else:
                written = written.sort_values()
            typical[name] = [cell or None for cell in written.iloc[places]]
    return typical


def stand_ins(typical: Typical, schema: Schema) -> Table:
    """Return made-up rows of the typical values, in the schema's layout. Other cells are empty."""
    if schema.layout == "sparse":
        return sparse.csr_matrix((1, len(schema.feature_names)))
    n_rows = max(map(len, typical.values()), default=1)
    cells = {name: typical.get(name, [None] * n_rows) for name in schema.feature_names}
    if schema.layout == "dense":
        return np.array(list(cells.values()), dtype=float).T
    numbers = {name: np.array(cells[name], dtype=float) for name in schema.floats}
    return conform(pd.DataFrame(cells | numbers), schema)
