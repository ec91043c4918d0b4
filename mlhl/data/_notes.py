"""Things in a data set that its owner should know before trusting a score."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from mlhl._typing import Array, Table
from mlhl.data._cells import as_texts
from mlhl.data._conform import Features

#: On fewer rows of the rarer class, a column can match a label by chance.
_ENOUGH_ROWS = 5


def listing(names: Sequence[str], show: Callable[[str], str] = repr) -> str:
    """Return the first few names, quoted, and how many more there are."""
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(show, names[:8])) + more


def constant_labels(Y: Array, label_names: Sequence[str]) -> list[str]:
    """Name the labels that no row has, and those that every row has."""
    counts = Y.sum(axis=0)
    return [
        f"Labels on {rows} row are always predicted {value}: {listing(names)}."
        for rows, value in (("no", 0), ("every", 1))
        if (names := [label_names[j] for j in np.flatnonzero(counts == value * len(Y)).tolist()])
    ]


def copied_labels(features: Features, Y: Array, label_names: Sequence[str]) -> list[str]:
    """Name the two-valued features that split the rows exactly as a label does."""
    # They do if feature and label differ from their first row in the same rows.
    changes = np.ascontiguousarray(Y.T != Y[:1].T)
    sizes = np.count_nonzero(changes, axis=1)
    telling = np.flatnonzero(np.minimum(sizes, len(Y) - sizes) >= _ENOUGH_ROWS)
    labels = {changes[j].tobytes(): label_names[j] for j in telling.tolist()}

    numbers = features.numbers
    counts = numbers.getnnz(axis=0) if sparse.issparse(numbers) else (numbers != numbers[0]).sum(0)
    likely = np.flatnonzero(np.isin(counts, [sizes[telling], len(Y) - sizes[telling]]))
    names = [features.number_names[j] for j in likely]
    columns = chain(
        zip(names, _columns(numbers[:, likely]), strict=True),
        ((name, cells.codes) for name, cells in features.categories.items()),
    )
    copies = [
        f"{name!r} copies {label!r}"
        for name, cells in columns
        if (label := labels.get((cells != cells[0]).tobytes())) and len(np.unique(cells)) == 2
    ]
    return _give_away(copies)


def copied_tags(features: Features, tags: Array) -> list[str]:
    """Name the features that repeat the column of tags."""
    columns = chain(features.categories.items(), features.texts.items())
    return _give_away(
        [f"{name!r} copies the tags" for name, cells in columns if (as_texts(cells) == tags).all()]
    )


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
