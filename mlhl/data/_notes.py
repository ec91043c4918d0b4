"""Things in a data set that its owner should know before trusting a score."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._schema import Schema

#: On fewer rows of the rarer class, a column can match a label by chance.
_ENOUGH_ROWS = 5


def listing(names: Sequence[str], show: Callable[[str], str] = repr) -> str:
    """Return the first few names, quoted, and how many more there are."""
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(show, names[:8])) + more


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
    copies = [
        f"{name!r} copies {label!r}"
        for name, column in _candidates(X, schema, sizes).items()
        if (label := labels.get(np.flatnonzero(column != column[0]).tobytes()))
        and len(np.unique(column)) == 2
    ]
    if copies:
        notes.append(
            f"A column gives a label away: {listing(copies, str)}. Unless it is known when "
            "predicting, leave it out with --ignore."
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
