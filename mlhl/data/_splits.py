"""Pairs of training and scoring rows, however they were made."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from mlhl.errors import InputError
from mlhl.typing import Array


class Splits:
    """The rows that each fold trains on, and those that it scores.

    The folds' scoring rows need not cover the data, and may overlap. Out-of-fold arrays have a
    line for each entry of `scored`.

    Parameters
    ----------
    pairs : iterable of (train, test)
        Anything that indexes the rows, as a scikit-learn splitter yields.
    n_rows : int
    n_repeats : int, default=1
        The pairs are those of so many cuts of the same rows, one cut after another.

    Attributes
    ----------
    pairs : list of (ndarray, ndarray)
    scored : ndarray
        The scoring rows in ascending order, each as often as it is scored.
    places : list of ndarray
        Where each fold's rows are in `scored`.
    first_cut : slice
        The entries of `scored` that the first cut gives, for whatever must not count repeats.

    Examples
    --------
    >>> splits = Splits([([0, 1], [3]), ([0], [1, 2])], n_rows=4)
    >>> splits.scored.tolist(), splits.join([np.array([30]), np.array([10, 20])]).tolist()
    ([1, 2, 3], [10, 20, 30])
    """

    def __init__(self, pairs: Iterable[Any], n_rows: int, n_repeats: int = 1) -> None:
        self.n_rows, self.n_repeats = n_rows, n_repeats
        self.pairs = [_checked(pair, n_rows, fold) for fold, pair in enumerate(pairs)]
        if not self.pairs:
            raise InputError("cv gives no split. If it is a generator, it has been used up.")
        tests = [test for _, test in self.pairs]
        order = np.argsort(rows := np.concatenate(tests), kind="stable")
        self.scored = rows[order]
        self.first_cut = slice(None, None, n_repeats)  # A row's entries are in the cuts' order.
        self.places = np.split(np.argsort(order), np.cumsum([*map(len, tests)])[:-1])

    @classmethod
    def from_folds(cls, folds: Array, *repeats: Array) -> Self:
        """Score each fold after training on all other rows. A negative fold is never scored."""
        cuts = (folds, *repeats)
        pairs = ((cut != fold, cut == fold) for cut in cuts for fold in range(cut.max() + 1))
        return cls(pairs, len(folds), len(cuts))

    @classmethod
    def forward(cls, folds: Array, groups: Array) -> Self:
        """Score each fold after training on the lower ones, but not a row of a group seen there."""
        pairs = ((folds < fold, folds == fold) for fold in range(folds.max() + 1))
        fair = [(train, test & ~np.isin(groups, groups[train])) for train, test in pairs]
        if not (fair := [(train, test) for train, test in fair if test.any()]):
            raise InputError(
                "Every later row copies an earlier one or is in its group, so none can be scored. "
                "Leave out --groups or --order-by."
            )
        return cls(fair, len(folds))

    def __len__(self) -> int:
        return len(self.pairs)

    def digest(self) -> str:
        """Return a short name that differs between different splits."""
        parts = (np.r_[len(rows), rows].astype("<i8") for pair in self.pairs for rows in pair)
        return hashlib.sha256(b"".join(map(bytes, parts))).hexdigest()[:16]

    def join(self, by_fold: Sequence[Array]) -> Array:
        """Put the folds' answers into the order of `scored`."""
        joined = np.empty((len(self.scored), *by_fold[0].shape[1:]), np.result_type(*by_fold))
        for places, values in zip(self.places, by_fold, strict=True):
            joined[places] = values
        return joined

    def nested(self, n_parts: int) -> Iterator[tuple[Array, Array]]:
        """Yield places in `scored` to learn from, each with those that this may fairly answer.

        What is learned from out-of-fold scores, such as a threshold, is learned for each fold
        from the rows that the fold trains on. A fold that no other can teach is cut into
        ``n_parts``, which teach each other.
        """
        for (train, _), places in zip(self.pairs, self.places, strict=True):
            if len(learn := np.flatnonzero(np.isin(self.scored, train))):
                yield learn, places
                continue
            parts = np.arange(len(places)) % n_parts
            yield from ((places[parts != part], places[parts == part]) for part in np.unique(parts))


def _checked(pair: Any, n_rows: int, fold: int) -> tuple[Array, Array]:
    try:
        train, test = (np.arange(n_rows, dtype=np.int32)[rows].ravel() for rows in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"Split {fold} of cv is not a pair of training and test indices for {n_rows:,} rows: "
            f"{error}"
        ) from error
    if not (len(train) and len(test)):
        raise InputError(f"Split {fold} of cv has no {'test' if len(train) else 'training'} rows.")
    if (shared := np.isin(test, train)).any():
        raise InputError(f"Split {fold} of cv both trains and tests on row {test[shared][0]}.")
    return train, test
