"""Columns that give the labels away, and those that may."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import gammaln

from mlhl.base import known_cells, positives
from mlhl.data._cells import CellError, Column, levels
from mlhl.data._columns.categories import Coded
from mlhl.data._columns.conform import Features
from mlhl.data._columns.labels import truth_of
from mlhl.data._columns.lists import find_separator
from mlhl.data._columns.numbers import Measures
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.tags import Listed, Tags
from mlhl.data._sheet import Sheet
from mlhl.typing import Array

#: On fewer rows of the rarer side, a column can match a label by chance. Among the words of a
#: sparse file, one that always comes with a rare label is only a good feature.
_ENOUGH_ROWS, _ENOUGH_SPARSE_ROWS = 5, 30
#: A column is suspicious if it is wrong on no more than this share of a label's rarer side.
_NEARLY = 0.1
#: Most columns show on so many rows that they are no copy.
_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 100
_COLUMNS_AT_ONCE = 1000


class Leaks(NamedTuple):
    """By column, in words, what it copies and what it is suspected of."""

    copies: dict[str, str]
    suspects: dict[str, str]


class _Flags(NamedTuple):
    """Columns read as yes or no, each in one way, in matrices of shape ``(n_rows, len(names))``."""

    names: Array
    on: Any
    #: Where a cell says neither.
    gaps: Any
    #: Whether "no" may stand for a label too.
    reversible: bool


def find_leaks(sheet: Sheet, features: Features, Y: Array, schema: Schema) -> Leaks:
    """Compare the training features with the labels."""
    sample = slice(None, None, 1 + len(Y) // _SAMPLE_ROWS)
    near = {
        name
        for flags in _flags(features, schema, sample, None)
        for part, errors, _, rarer, _ in _mismatches(flags, Y[sample])
        for name in part[(errors <= 2 + 2 * _NEARLY * rarer).any(axis=1)]
    }
    leaks = Leaks(dict.fromkeys(_whole_copies(sheet, features, Y, schema), "the labels"), {})
    enough = _ENOUGH_SPARSE_ROWS if schema.layout == "sparse" else _ENOUGH_ROWS
    n_labels, n_pairs = Y.shape[1], len(schema.feature_names) * Y.shape[1]
    # One class among several is often told by one feature, as birds are by feathers.
    may_copy = schema.task != "single" or n_labels == 2
    for flags in _flags(features, schema, slice(None), near) if near else ():
        for part, errors, sizes, rarer, covered in _mismatches(flags, Y):
            close = covered & (rarer >= enough) & (errors <= _NEARLY * rarer)
            for j, label in np.argwhere(close):
                n, k = sizes[j, label], rarer[j, label]
                if gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) < np.log(n_pairs) + 4:
                    continue  # Among so many pairs, chance explains it.
                if label == n_labels:
                    leaks.suspects.setdefault(part[j], "says whether any label is on")
                elif errors[j, label] or not may_copy:
                    leaks.suspects.setdefault(
                        part[j], f"all but copies {schema.label_names[label]!r}"
                    )
                else:
                    leaks.copies.setdefault(part[j], repr(schema.label_names[label]))
    return Leaks(leaks.copies, {n: x for n, x in leaks.suspects.items() if n not in leaks.copies})


def _flags(
    features: Features, schema: Schema, rows: slice, wanted: set[str] | None
) -> Iterator[_Flags]:
    """Yield each way in which columns can say yes: by one of two values, not 0, or not empty."""
    names, numbers = np.array(schema.floats, dtype=object), features.numbers[rows]
    if wanted is not None:
        kept = np.flatnonzero([name in wanted for name in names])
        names, numbers = names[kept], numbers[:, kept]
    if sparse.issparse(numbers):
        on = sparse.csc_array(numbers > 0)
        used = np.flatnonzero(np.diff(on.indptr) >= (_ENOUGH_ROWS if wanted else 0))
        yield _Flags(names[used], on[:, used], None, True)
    elif len(names):
        empty = np.isnan(numbers)
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        two = ((numbers == low) | (numbers == high) | empty).all(axis=0)
        yield _Flags(names[two], numbers[:, two] > low[two], empty[:, two], True)
        counts = ~two & (low == 0)
        yield _Flags(names[counts], numbers[:, counts] > 0, None, False)
        gappy = empty.any(axis=0)
        yield _Flags(names[gappy], ~empty[:, gappy], None, True)
    rich = {n: read for n, read in features.rich.items() if wanted is None or n in wanted}
    answers = {n: said for n, read in rich.items() if (said := _answers(read, rows)) is not None}
    if answers:
        said = np.column_stack(list(answers.values()))
        yield _Flags(np.array(list(answers), dtype=object), said == 1, said < 0, True)
    if filled := {n: on for n, read in rich.items() if not (on := _filled(read, rows)).all()}:
        yield _Flags(
            np.array(list(filled), dtype=object), np.column_stack([*filled.values()]), None, True
        )


def _answers(read: Any, rows: slice) -> Array | None:
    """Return 1, 0 or -1 for each cell, if the column has two values or spells yes and no."""
    if (
        not isinstance(read, Coded)
        or len(values := [*filter(None, dict.fromkeys(read.values))]) > 12
    ):
        return None
    said = dict(zip(values, (0, 1) if len(values) == 2 else map(truth_of, values), strict=True))
    if -1 in said.values():
        return None
    return np.array([said.get(value, -1) for value in read.values], np.int8)[read.codes[rows]]


def _filled(read: Any, rows: slice) -> Array:
    if isinstance(read, Coded | Listed):
        return np.array([*map(bool, read[1])])[read.codes[rows]]
    if isinstance(read, Measures | np.ndarray):
        cells = (read.values if isinstance(read, Measures) else read)[rows]
        return np.asarray(~np.isnan(cells).reshape(len(cells), -1).all(axis=1))
    return np.asarray(pc.binary_length(read))[rows] > 0


def _mismatches(flags: _Flags, Y: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
    """Compare some flags at a time with each label, and last with whether any label is on.

    Yields their names and, for each pair, on the rows where both are known: how many differ, how
    many there are, how many have the label's rarer value, and whether they are most of its rows.
    """
    if not len(flags.names):
        return
    on, known = positives(Y), known_cells(Y)
    yes = sparse.csr_array(sparse.hstack([on, on.max(axis=1)]), dtype=np.int32)
    unknown = sparse.csr_array(yes.shape, dtype=np.int32)
    if known is not None:
        unknown = sparse.csr_array(np.pad(~known, [(0, 0), (0, 1)])).astype(np.int32)
    n_known = len(Y) - unknown.sum(axis=0)

    def tally(cells: Any, part: slice) -> Sequence[Any]:
        """Count the marked cells of each column where a label is on, and where it is known."""
        if cells is None:
            return 0, 0
        marked = sparse.csr_array(cells[:, part].T).astype(np.int32)
        return (marked @ yes).toarray(), marked.sum(axis=1)[:, None] - (marked @ unknown).toarray()

    for start in range(0, len(flags.names), _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        (hits, said), (lost, gaps) = tally(flags.on, part), tally(flags.gaps, part)
        n_on = np.broadcast_to(yes.sum(axis=0) - lost, hits.shape)
        sizes = np.broadcast_to(n_known - gaps, hits.shape)
        errors = said + n_on - 2 * hits
        errors = np.minimum(errors, sizes - errors) if flags.reversible else errors
        rarer = np.minimum(n_on, sizes - n_on)
        yield flags.names[part], errors, sizes, rarer, 2 * sizes >= n_known


def _whole_copies(sheet: Sheet, features: Features, Y: Array, schema: Schema) -> Iterator[str]:
    """Yield the columns that list each row's labels, or that have one value for each class."""
    known = known_cells(Y)
    rows = np.arange(len(Y)) if known is None else np.flatnonzero(known.all(axis=1))
    if len(rows) < 2 * max(_ENOUGH_ROWS, Y.shape[1] * (schema.task == "single")) or Y.shape[1] < 2:
        return
    head, few = rows[:_SAMPLE_CELLS], rows[:: 1 + len(rows) // _SAMPLE_CELLS]
    for name, read in features.rich.items():
        is_varied = not isinstance(read, Coded) or len(read.values) > 3
        if is_varied and name in sheet.columns and not isinstance(read, Measures | np.ndarray):
            # Arrow joins a column's chunks to take rows from it, so it is cut short first.
            take = sheet.columns[name].take
            parts = ((take(slice(part[-1] + 1)).take(part), Y[part]) for part in (head, rows))
            if all(_lists(*part, schema) for part in parts) and Y[rows].any():
                yield name
    if schema.task == "single" and not sparse.issparse(features.numbers):
        classes = Y.argmax(axis=1)
        coded = {
            name: pd.factorize(np.array(read.values))[0][read.codes]
            for name, read in features.rich.items()
            if isinstance(read, Coded)
        }
        for name, cells in (*zip(schema.floats, features.numbers.T, strict=True), *coded.items()):
            if all(_one_to_one(cells[part], classes[part]) for part in (few, rows)):
                yield name


def _lists(column: Column, Y: Array, schema: Schema) -> bool:
    tags = Tags(schema.label_names, None if column.is_list else find_separator(levels(column)[1]))
    try:
        listed = tags.read(column)
    except CellError:
        return False
    places = {name: j for j, name in enumerate(tags.values)}
    return np.array_equal(listed.flags(places).toarray()[listed.codes], Y)


def _one_to_one(cells: Array, classes: Array) -> bool:
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    n_pairs = len(pd.unique(codes * (classes.max() + 1) + classes))
    return bool(len(values) == n_pairs == len(pd.unique(classes)))
