"""The rows of a search: which are trained on, in which folds, and which are kept for the test."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlhl.data import (
    Dataset,
    Schema,
    Splits,
    assign_folds,
    fingerprint,
    hold_out,
    is_named,
    load_dataset,
    row_groups,
    stack_rows,
    take_rows,
)
from mlhl.errors import InputError
from mlhl.typing import Array, Table
from search.settings.config import COLUMN_OPTIONS, FILE_OPTIONS, SearchConfig

__all__ = ["Problem", "Rows"]

#: The fold numbers of rows that no fold scores.
TRAIN_ONLY, HELD_OUT = -1, -2

Rows = tuple[Table, Array]


@dataclass(frozen=True, eq=False)
class Problem:
    """A data set cut for a search.

    Attributes
    ----------
    data : Dataset
        Every row that the exported model is fitted on.
    assignment : ndarray of shape (n_samples,)
        Each of those rows' fold, or `TRAIN_ONLY` or `HELD_OUT`.
    test_file : (X, Y) or None
        Test rows that came apart from ``data``.
    given : Splits or None
        A user's own splits. ``assignment`` then has the last of them that scores each row.
    """

    data: Dataset
    assignment: Array
    test_file: Rows | None
    given: Splits | None = None

    @classmethod
    def with_splits(cls, data: Dataset, splits: Splits) -> Self:
        """Score trials on these splits, and hold out nothing."""
        assignment = np.full(len(data.Y), TRAIN_ONLY)
        for fold, (_, test) in enumerate(splits.pairs):
            assignment[test] = fold
        return cls(data, assignment, None, splits)

    @classmethod
    def load(
        cls, config: SearchConfig, data: Dataset | None = None, schema: Schema | None = None
    ) -> Self:
        """Read the config's files and cut them.

        ``data`` takes the place of the main file, and ``schema`` of deciding how that is read.
        """
        test = config.test
        if data is None:
            data = _read_data(config, schema)
            test = test or (config.data if is_named(config.data) else None)
        test_file = None if test is None else _read_like(data, test, config)
        if config.validation is None:
            return cls(data, _cut(data, config, holding_out=test_file is None), test_file)
        X, Y = _read_like(data, config.validation, config)
        assignment = np.repeat([TRAIN_ONLY, 0], [len(data.Y), len(Y)])
        if test_file is None and config.holdout:
            assignment[: len(data.Y)][_held_out(data, config)] = HELD_OUT
        joined = replace(data, X=stack_rows(data.X, X), Y=np.vstack([data.Y, Y]), groups=None)
        return cls(joined, assignment, test_file)

    @cached_property
    def train(self) -> Rows:
        """The rows that the search sees."""
        return (
            self._rows(self.assignment != HELD_OUT)
            if self.holds_out
            else (self.data.X, self.data.Y)
        )

    @cached_property
    def test(self) -> Rows | None:
        """The rows of the headline score."""
        return self._rows(self.assignment == HELD_OUT) if self.holds_out else self.test_file

    @property
    def holds_out(self) -> bool:
        """Whether the test rows are a part of ``data``."""
        return bool((self.assignment == HELD_OUT).any())

    @cached_property
    def splits(self) -> Splits:
        """The folds, over the rows of `train`."""
        return self.given or Splits.from_folds(self.assignment[self.assignment != HELD_OUT])

    @cached_property
    def hashes(self) -> dict[str, Any]:
        """Names for the content of the data and of the test file."""
        test = self.test_file and fingerprint(*self.test_file)
        return {"data": fingerprint(self.data.X, self.data.Y), "test": test}

    def summary(self) -> dict[str, Any]:
        """Return the ``data`` entry of ``result.json``."""
        held = np.packbits(self.assignment == HELD_OUT).tobytes()
        folds = self.assignment.astype("<i8").tobytes()
        return {
            "name": self.data.name,
            "hash": self.hashes["data"],
            "split_hash": _digest(str(self.hashes).encode() + held),
            "folds_hash": self.given.digest() if self.given else _digest(folds),
            "rows": self.splits.n_rows,
            "test_rows": len(self.test[1]) if self.test else 0,
            "label_names": self.data.label_names,
        }

    def _rows(self, mask: Array) -> Rows:
        return take_rows(self.data.X, np.flatnonzero(mask)), self.data.Y[mask]


def _read_data(config: SearchConfig, schema: Schema | None = None) -> Dataset:
    """Read a config's main file."""
    if config.data is None:
        raise InputError("There is no data. Set `data` to a file or a named set.")
    split = "train" if is_named(config.data) else None
    options = config.pick(*COLUMN_OPTIONS, *FILE_OPTIONS)
    return load_dataset(config.data, split=split, schema=schema, **options)


def _read_like(data: Dataset, source: str, config: SearchConfig) -> Rows:
    split = "test" if is_named(source) else None
    other = load_dataset(source, split=split, schema=data.schema, **config.pick(*FILE_OPTIONS))
    data.notes.extend(note for note in other.notes if note not in data.notes)
    return other.X, other.Y


def _cut(data: Dataset, config: SearchConfig, *, holding_out: bool) -> Array:
    assignment = np.full(len(data.Y), HELD_OUT)
    groups = _groups(data, config)
    seen = np.ones(len(data.Y), dtype=bool)
    if holding_out and config.holdout:
        seen = ~_held_out(data, config, groups)
    assignment[seen] = assign_folds(
        data.Y[seen], config.folds, groups=groups[seen], random_state=config.seed
    )
    return assignment


def _held_out(data: Dataset, config: SearchConfig, groups: Array | None = None) -> Array:
    groups = _groups(data, config) if groups is None else groups
    return hold_out(data.Y, config.holdout, groups=groups, random_state=config.seed)


def _groups(data: Dataset, config: SearchConfig) -> Array:
    """Return which rows stay together: a user's groups, and copies of one row."""
    groups = row_groups(data.X, data.groups)
    if len(np.unique(groups)) >= 2 * config.folds:
        return groups
    # So few distinct rows are the whole population, not copies: new rows will repeat them too.
    return np.arange(len(groups)) if data.groups is None else data.groups


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
