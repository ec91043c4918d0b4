"""Seeded iterative stratification that keeps groups whole."""

from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.utils import check_random_state

from mlhl.base import check_labels, label_sets, positives
from mlhl.data._rows import group_codes
from mlhl.errors import InputError
from mlhl.typing import Array, Table

type Seed = int | np.random.RandomState | None

#: The stratifier's time grows with the square of the rows it is given.
_CHUNK_ROWS = 5000
_SPARE_ROUNDS = 10
#: With more label cells than this it would take longer than a fit.
_MOST_CELLS = 1_000_000


def assign_folds(
    Y: Table, n_folds: int, *, groups: Array | None = None, random_state: Seed
) -> Array:
    """Give each row a fold, so that every label is spread as evenly as possible.

    This is the iterative stratification of Sechidis, Tsoumakas and Vlahavas (2011). Beyond a
    million label cells, rows are dealt out in the order of their two rarest labels.

    Parameters
    ----------
    Y : array of shape (n_samples, n_labels)
        Only the cells that are 1 are spread, so unknown ones play no part.
    n_folds : int
    groups : array of shape (n_samples,), optional
        Rows with equal entries get the same fold.
    random_state : int, RandomState or None

    Returns
    -------
    int ndarray of shape (n_samples,)
        Numbers from 0 to ``n_folds - 1``, each of which occurs.

    Examples
    --------
    >>> Y = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> folds = assign_folds(Y, 2, random_state=0)
    >>> sorted(folds[:2].tolist()), sorted(folds[2:].tolist())
    ([0, 1], [0, 1])
    """
    Y = check_labels(Y, unknown=True)
    unit = np.arange(len(Y)) if groups is None else group_codes(groups, len(Y))
    sizes = np.bincount(unit)
    if n_folds < 2:
        raise InputError(f"The number of folds must be at least 2; got {n_folds}.")
    if len(sizes) < n_folds:
        what = "rows" if len(sizes) == len(Y) else "distinct rows or groups"
        raise InputError(
            f"{n_folds} folds need at least {n_folds} {what}; there are {len(sizes)}. "
            "Use fewer folds or more data."
        )
    # A group has the labels of all its rows, and one more for its size, to even out the folds.
    size_class = np.log2(sizes).astype(int)
    rows, labels = positives(Y).nonzero()
    cells = np.r_[unit[rows], np.arange(len(sizes))], np.r_[labels, Y.shape[1] + size_class]
    marks = sparse.csr_array((np.ones(len(cells[0]), bool), cells))

    rng = check_random_state(random_state)
    order = rng.permutation(len(sizes))
    folds = np.empty(len(sizes), dtype=np.int64)
    if len(sizes) * Y.shape[1] > _MOST_CELLS:
        folds[order] = _deal(marks[order], n_folds)
    else:
        folds[order] = _spread(marks[order].toarray(), n_folds, rng)
    _even_out(folds, marks, sizes, n_folds)
    return folds[unit]


def hold_out(
    Y: Table, fraction: float, *, groups: Array | None = None, random_state: Seed
) -> Array:
    """Return a mask of about ``fraction`` of the rows, stratified as by :func:`assign_folds`."""
    if not 0 < fraction < 1:
        raise InputError(f"The fraction to hold out must be between 0 and 1; got {fraction}.")
    n_rows = np.shape(Y)[0]
    n_units = n_rows if groups is None else int(group_codes(groups, n_rows).max()) + 1
    if n_units < 2:
        raise InputError("Holding rows out needs at least 2 distinct rows or groups.")
    finest = min(n_units, max(20, round(1 / min(fraction, 1 - fraction))))
    share = Fraction(fraction).limit_denominator(finest)
    share = min(max(share, Fraction(1, finest)), Fraction(finest - 1, finest))
    folds = assign_folds(Y, share.denominator, groups=groups, random_state=random_state)
    # With large groups folds differ in size: take the run of folds that comes nearest.
    runs: list[Array] = [
        (folds + i) % share.denominator < share.numerator for i in range(share.denominator)
    ]
    return min(runs, key=lambda held: abs(held.mean() - fraction))


def periods(order: Array, shares: Array) -> Array:
    """Cut rows by their time into periods that end at about these shares of them, from 0 up.

    Rows of equal time stay together, so there may be fewer periods, but there are two or more.
    """
    times, codes, counts = np.unique(order, return_inverse=True, return_counts=True)
    if len(times) < 2:
        raise InputError("--order-by needs a column with at least three different values.")
    ends = np.abs(counts.cumsum()[:-1, None] / len(order) - shares).argmin(axis=0)
    return np.asarray(np.searchsorted(np.unique(ends), codes))


def _deal(marks: Table, n_folds: int) -> Array:
    """Return folds for shuffled rows, none of which is without a mark."""
    marks = marks[:, np.argsort(marks.sum(axis=0), kind="stable")].sorted_indices()
    first, last = marks.indptr[:-1], marks.indptr[1:] - 1
    order = np.lexsort(marks.indices[[np.minimum(first + 1, last), first]])
    return np.argsort(order) % n_folds


def _spread(marks: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """Return folds for shuffled rows."""
    # Whole rounds of rows with the same labels can be dealt out, which is exact and quick. Some
    # rounds are held back, since the stratifier needs them to make up for its other choices.
    label_set = label_sets(marks)[1]
    turn = pd.Series(label_set).groupby(label_set).cumcount().to_numpy()
    rounds = np.bincount(label_set) // n_folds - _SPARE_ROUNDS
    folds: Array = turn % n_folds
    rest = np.flatnonzero(turn >= n_folds * rounds[label_set])

    marks = marks[:, np.argsort(marks.sum(axis=0), kind="stable")]
    weights = 1 / np.maximum(marks.sum(axis=0), 1)
    counts = np.zeros((n_folds, marks.shape[1]))
    for chunk in np.array_split(rest, -(-len(rest) // _CHUNK_ROWS)):
        parts = _stratify(marks[chunk], n_folds, rng)
        # Each part joins the fold that so far has least of what the part has most.
        added = _label_counts(marks[chunk], parts, n_folds)
        _, joins = linear_sum_assignment((added * weights) @ counts.T)
        counts[joins] += added
        folds[chunk] = joins[parts]
    return folds


def _label_counts(marks: Table, folds: Array, n_folds: int) -> Array:
    return np.array([marks[folds == fold].sum(axis=0) for fold in range(n_folds)])


def _even_out(folds: Array, marks: Table, sizes: Array, n_folds: int) -> None:
    """Move groups, in place, into the smallest fold until it has three quarters of its share."""
    while (rows := np.bincount(folds, sizes, n_folds)).min() < 0.75 * rows.mean():
        small = rows.argmin()
        movable = np.flatnonzero(sizes < rows[folds] - rows[small])
        if not len(movable):
            return
        # The cheapest move is the one that least unsettles the labels, rare ones above all.
        counts = _label_counts(marks, folds, n_folds)
        harm = (counts[small] - counts + 1) / np.maximum(counts.sum(axis=0), 1)
        cost = (marks[movable] @ harm.T)[np.arange(len(movable)), folds[movable]]
        folds[movable[(cost / sizes[movable]).argmin()]] = small


class _NoShuffle(np.random.RandomState):
    """A generator that leaves rows in place.

    When seeded, scikit-multilearn shuffles the rows and returns their shuffled positions, which
    makes the folds random instead of stratified.
    """

    def shuffle(self, x: object) -> None:
        """Do nothing."""


def _stratify(marks: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """Return scikit-multilearn's folds for rows whose columns run from rare to common."""
    from skmultilearn.model_selection import IterativeStratification

    # It takes labels in the order in which it meets them, and each label's rows from the last.
    # A leading row for each label makes that rarest first, as in the paper, and moves no real row.
    marks = marks[:, marks.any(axis=0)]
    n_leading = max(marks.shape[1], n_folds)
    padded = np.vstack([np.eye(n_leading, marks.shape[1], dtype=bool), marks])
    splitter = IterativeStratification(n_folds, random_state=_NoShuffle(rng.randint(2**31 - 1)))
    folds = np.empty(len(padded), dtype=np.int64)
    for fold, (_, rows) in enumerate(splitter.split(padded, padded)):
        folds[rows] = fold
    return folds[n_leading:]
