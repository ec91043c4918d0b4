"""Things in a data set that its owner should know before trusting a score."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from mlhl.data._cells import Column, strings
from mlhl.data._columns.categories import Coded
from mlhl.data._columns.conform import Features
from mlhl.data._columns.schema import Schema
from mlhl.data._sheet import Sheet
from mlhl.errors import listing
from mlhl.typing import Array, Table

#: On fewer rows of the rarer class, a column can match a label by chance.
_ENOUGH_ROWS = 5
#: Most columns show within so many rows that they are no copy.
_HEAD_ROWS = 256


def constant_labels(Y: Array, label_names: Sequence[str]) -> list[str]:
    """Name the labels that no row has, and those that every row has."""
    unsettled = np.flatnonzero((Y[:_HEAD_ROWS] == Y[0]).all(axis=0))
    constant = unsettled[(Y[:, unsettled] == Y[0, unsettled]).all(axis=0)].tolist()
    return [
        f"Labels on {rows} row are always predicted {value}: {listing(names)}."
        for rows, value in (("no", 0), ("every", 1))
        if (names := [label_names[j] for j in constant if Y[0, j] == value])
    ]


def copied_labels(features: Features, Y: Array, schema: Schema) -> list[str]:
    """Name the two-valued features that split the rows exactly as a label does."""
    numbers = features.numbers
    if sparse.issparse(numbers):
        sizes = np.count_nonzero(Y, axis=0)
        likely = np.flatnonzero(np.isin(numbers.getnnz(axis=0), [sizes, len(Y) - sizes]))
    else:
        head = numbers[:_HEAD_ROWS]
        likely = np.flatnonzero(
            ((head == head.min(axis=0)) | (head == head.max(axis=0))).all(axis=0)
        )
    coded = {name: read for name, read in features.rich.items() if isinstance(read, Coded)}
    two_valued = [(name, read) for name, read in coded.items() if len(set(read.values)) <= 3]
    if not len(likely) and not two_valued:
        return []

    # They do if feature and label differ from their first row in the same rows.
    changes = np.ascontiguousarray(Y.T != Y[:1].T)
    sizes = np.count_nonzero(changes, axis=1)
    telling = np.flatnonzero(np.minimum(sizes, len(Y) - sizes) >= _ENOUGH_ROWS)
    labels = {changes[j].tobytes(): schema.label_names[j] for j in telling.tolist()}
    columns = chain(
        zip([schema.floats[j] for j in likely], _columns(numbers[:, likely]), strict=True),
        (
            (n, np.array(list(map(values.index, values)))[codes])
            for n, (codes, values) in two_valued
        ),
    )
    copies = [
        f"{name!r} copies {label!r}"
        for name, cells in columns
        if (label := labels.get((cells != cells[0]).tobytes())) and len(np.unique(cells)) == 2
    ]
    return _give_away(copies)


def copied_tags(sheet: Sheet, schema: Schema) -> list[str]:
    """Name the features that repeat the column of tags."""
    if schema.tag_column is None:
        return []

    def text(name: str, n_rows: int) -> list[str | None]:
        return list(strings(Column(sheet.column(name).cells[:n_rows])).to_pylist())

    names = list(schema.rich)
    for n_rows in (_HEAD_ROWS, sheet.n_rows):
        tags = text(schema.tag_column, n_rows) if names else []
        names = [name for name in names if text(name, n_rows) == tags]
    return _give_away([f"{name!r} copies the tags" for name in names])


def _give_away(copies: list[str]) -> list[str]:
    advice = "Unless it is known when predicting, leave it out with --ignore."
    return [f"A column gives a label away: {listing(copies, str)}. {advice}"] if copies else []


def _columns(matrix: Table) -> Iterator[Array]:
    """Yield a matrix's columns, making only one of them dense at a time."""
    if not sparse.issparse(matrix):
        yield from matrix.T
        return
    matrix = matrix.tocsc()
    for start, end in pairwise(matrix.indptr):
        column = np.zeros(matrix.shape[0])
        column[matrix.indices[start:end]] = matrix.data[start:end]
        yield column
