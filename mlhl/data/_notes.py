"""Things in a data set that its owner should know before trusting a score."""

import numpy as np
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._labels import listing
from mlhl.data._schema import Schema

#: On fewer rows of the rarer class, a column can match a label by chance.
_ENOUGH_ROWS = 5


def remarks(X: Table, Y: Array, schema: Schema) -> list[str]:
    """Name the constant labels, and the features that give a label away."""
    names, counts = np.array(schema.label_names, dtype=object), Y.sum(axis=0)
    notes = [
        f"Labels on {rows} row are always predicted {value}: {listing(list(constant))}."
        for rows, value in (("no", 0), ("every", 1))
        if len(constant := names[counts == value * len(Y)])
    ]
    telling = np.minimum(counts, len(Y) - counts) >= _ENOUGH_ROWS
    # A two-valued column copies a label if both differ from their first row in the same rows.
    labels = {
        np.flatnonzero(column != column[0]).tobytes(): name
        for name, column in zip(names[telling], Y.T[telling], strict=True)
    }
    sizes = np.union1d(counts[telling], len(Y) - counts[telling])
    for name, column in _candidates(X, schema, sizes).items():
        differs = np.flatnonzero(column != column[0])
        if (label := labels.get(differs.tobytes())) and len(np.unique(column)) == 2:
            notes.append(
                f"Column {name!r} copies the label {label!r}. Unless it is known at prediction "
                "time, leave it out with --ignore."
            )
    return notes


def _candidates(X: Table, schema: Schema, sizes: Array) -> dict[str, Array]:
    """Return, as numbers, the columns that could copy a label with one of these counts."""
    names = schema.feature_names
    if schema.layout == "frame":
        kinds = zip(X.items(), schema.kinds, strict=True)
        return {
            name: column.array.codes if kind == "category" else column.to_numpy()
            for (name, column), kind in kinds
            if kind != "text"
        }
    if not sparse.issparse(X):
        return {names[j]: X[:, j] for j in np.flatnonzero(np.isin((X[0] != X).sum(axis=0), sizes))}
    found = np.flatnonzero(np.isin(X.getnnz(axis=0), sizes))
    return dict(zip([names[j] for j in found], X[:, found].T.toarray(), strict=True))
