"""The rows of a search: which are trained on, in which folds, and which are kept for the test."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mlhl.base import check_labels, dense_labels, label_shares
from mlhl.data import (
    Dataset,
    Schema,
    Splits,
    assign_folds,
    check_limit,
    copy_codes,
    fingerprint,
    hold_out,
    is_named,
    load_dataset,
    periods,
    repeated_keys,
    row_groups,
    stack_rows,
    take_rows,
)
from mlhl.errors import InputError
from mlhl.promise import SET_ASIDE
from mlhl.stages import packed
from mlhl.typing import Array, Table
from search.settings.config import COLUMN_OPTIONS, FILE_OPTIONS, SearchConfig

__all__ = ["Problem", "Rows", "TestRows"]

#: The fold numbers of rows that no fold scores. Only the exported model uses `UNDATED` ones.
#: `ASIDE` ones test the thresholds of a promise, and no model is fitted on them.
TRAIN_ONLY, HELD_OUT, UNDATED, ASIDE = -1, -2, -3, -4
#: This share of a key's values is set aside to score the winner on unseen ones.
_UNSEEN_SHARE = 0.25
#: Scores are steady enough on this many rows, if those have this many label cells.
_ENOUGH_ROWS, _ENOUGH_CELLS = 2000, 400_000
#: A larger fold or hold-out only costs time, unless it takes more rows to see the rare labels.
_PLENTY_OF_ROWS, _PLENTY_OF_POSITIVES, _MOST_CELLS = 20_000, 100, 4_000_000
#: More rows than this gain little recall under a promise, and more by being trained on.
_MOST_ASIDE = 50_000

#: Features, and labels that may be sparse.
type Rows = tuple[Table, Table]


class TestRows(NamedTuple):
    """Rows to score the winner on."""

    X: Table
    Y: Array
    #: Rows with one number belong together, and are resampled together.
    groups: Array
    #: Which rows repeat no training row and no training group.
    fair: Array
    #: The 0/1 column of each tag that no training row has.
    unseen: Mapping[str, Array] = {}

    def groups_with_label(self) -> Array:
        """Count, for each label, the groups in which some row has it."""
        return np.array([len(np.unique(self.groups[on])) for on in self.Y.T == 1])


@dataclass(frozen=True, eq=False)
class Problem:
    """A data set cut for a search.

    Attributes
    ----------
    data : Dataset
        Every row that the exported model is fitted on, unless a precision is promised. Once
        `packed`, its labels may be sparse.
    assignment : ndarray of shape (n_samples,)
        Each of those rows' fold, or `TRAIN_ONLY`, `HELD_OUT`, `UNDATED` or `ASIDE`.
    groups : ndarray of shape (n_samples,)
        Equal for copies of a row, and within a user's group.
    test_file : Dataset or None
        Test rows that came apart from ``data``.
    published : bool
        Whether those are a named set's, whose split stays as everybody else has it.
    given : Splits or None
        A user's own splits. ``assignment`` then has the last of them that scores each row.
    by_time : bool
        Whether the rows were cut by their time.
    repeats : list of ndarray
        Further assignments of the same rows to other folds.
    """

    data: Dataset
    assignment: Array
    groups: Array
    test_file: Dataset | None = None
    published: bool = False
    given: Splits | None = None
    by_time: bool = False
    repeats: Sequence[Array] = ()

    @classmethod
    def with_splits(cls, data: Dataset, splits: Splits) -> Self:
        """Score trials on these splits, and hold out nothing."""
        assignment = np.full(len(data.Y), TRAIN_ONLY)
        for fold, (_, test) in enumerate(splits.pairs):
            assignment[test] = fold
        return cls(data, assignment, row_groups(data.X, data.groups), given=splits)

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
            pa.default_memory_pool().release_unused()  # It keeps several times the file's size.
        data = _with_a_known_label(data)
        test_file = None if test is None else _read_like(data, test, config)
        published = test is not None and test == config.data and is_named(test)
        groups, holdout = row_groups(data.X, data.groups), 0 if test_file else config.holdout
        plenty = _plenty(data.Y)
        if "holdout" not in config.model_fields_set:
            holdout = min(holdout, plenty / len(data.Y))
        if config.validation is None:
            n_folds, n_train = config.folds, len(data.Y) * (1 - holdout)
            if "folds" not in config.model_fields_set:
                n_folds = max(n_folds, int(n_train / plenty))
            assignment = _cut(data, groups, holdout, n_folds, config)
            if "folds" not in config.model_fields_set:
                assignment = _enough_folds(assignment, data.Y.shape[1], plenty)
            return cls(
                data, assignment, groups, test_file, published, by_time=data.order is not None
            )
        validation = _read_like(data, config.validation, config)
        joined = _joined(data, validation)
        repeats = _repeats(joined, len(data.Y))
        if repeats.all():
            raise InputError(
                f"Every row of {config.validation} repeats a training row or group. Give other "
                "rows, or leave out --validation."
            )
        if repeats.any():
            data.notes.append(
                f"{repeats.sum():,} of the {len(repeats):,} validation rows repeat a training row "
                "or group, so they are trained on and not scored."
            )
        own = _cut(data, groups, holdout, None, config)
        assignment = np.r_[own, np.where(repeats, TRAIN_ONLY, 0)]
        return cls(
            joined,
            assignment,
            row_groups(joined.X, joined.groups),
            test_file,
            published,
            by_time=data.order is not None,
        )

    def packed(self) -> Self:
        """Let go of the zeros among many labels."""
        return replace(self, data=replace(self.data, Y=packed(self.data.Y)))

    def repeated(self, n_repeats: int, seed: int) -> Self:
        """Cut the rows into folds so many times in all, if plain folds score every one of them."""
        rows = np.flatnonzero(self.assignment >= 0)
        if n_repeats == 1 or self.given or self.aside or len(rows) < self.splits.n_rows:
            return self
        Y, groups, rng = self.data.Y[rows], self.groups[rows], np.random.RandomState(seed)
        repeats = [self.assignment.copy() for _ in range(n_repeats - 1)]
        for folds in repeats:
            own_seed = rng.randint(2**31)
            folds[rows] = assign_folds(Y, len(self.splits), groups=groups, random_state=own_seed)
        return replace(self, repeats=repeats)

    @cached_property
    def train(self) -> Rows:
        """The rows that the search sees."""
        return (self.data.X, self.data.Y) if self._seen.all() else self.rows(self._seen)

    @cached_property
    def test(self) -> TestRows | None:
        """The test rows, if there are any."""
        if (other := self.test_file) is not None:
            n_train, joined = self.data.n_rows, _joined(self.data, other)
            fair = np.ones(len(other.Y), bool) if self.published else ~_repeats(joined, n_train)
            return TestRows(other.X, other.Y, row_groups(other.X, other.groups), fair, other.unseen)
        if not (held := self.assignment == HELD_OUT).any():
            return None
        groups = self.groups[held]
        used = self.groups[self._seen | (self.assignment == ASIDE)]
        return self._test_rows(held, groups, ~np.isin(groups, used))

    @cached_property
    def aside(self) -> TestRows | None:
        """The rows that test the thresholds of a promise. None repeats a training row or group."""
        if not (aside := self.assignment == ASIDE).any():
            return None
        if not (aside := aside & ~np.isin(self.groups, self.groups[self._seen])).any():
            raise InputError(
                "Every row that is set aside for --precision repeats an earlier row or group. "
                "Leave out --groups or --order-by."
            )
        return self._test_rows(aside, self.groups[aside], aside[aside])

    @property
    def final(self) -> Rows:
        """The rows that the exported model is fitted on.

        Thresholds hold only for the model that they were tested with, so that one is exported.
        """
        return self.train if self.aside else (self.data.X, self.data.Y)

    @cached_property
    def splits(self) -> Splits:
        """The folds, over the rows of `train`."""
        if self.given:
            return self.given
        cuts = [folds[self._seen] for folds in (self.assignment, *self.repeats)]
        if self.data.order is None:
            return Splits.from_folds(*cuts)
        return Splits.forward(cuts[0], self.groups[self._seen])

    @property
    def looks_ahead(self) -> bool:
        """Whether the user has chosen which rows are scored, and so may have chosen later ones."""
        return self.by_time or bool(self.test_file or self.given)

    @property
    def scored_groups(self) -> Array:
        """The group of each line of the out-of-fold arrays."""
        return np.asarray(self.groups[self._seen][self.splits.scored])

    @cached_property
    def key(self) -> tuple[str, Array] | None:
        """A column that may mark groups which nobody has named, and its value in each row."""
        if self.data.groups is not None or self.published:
            return None
        return next(iter(repeated_keys(self.data.X, self.data.feature_names).items()), None)

    @cached_property
    def by_key(self) -> tuple[Rows, TestRows] | None:
        """Rows to fit on, and rows whose value of `key` none of those has."""
        if self.key is None or self.test is None or self.aside:
            return None
        groups = row_groups(self.data.X, self.key[1])
        held = hold_out(self.data.Y, _UNSEEN_SHARE, groups=groups, random_state=0)
        return self.rows(~held), self._test_rows(held, groups[held], held[held])

    @cached_property
    def hashes(self) -> dict[str, Any]:
        """Names for the content of the data and of the test file."""
        test = self.test_file and fingerprint(self.test_file.X, self.test_file.Y)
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
            "test_rows": len(self.test.Y) if self.test else 0,
            "label_names": self.data.label_names,
        }

    def rows(self, mask: Array) -> Rows:
        """Return some rows of ``data``."""
        return take_rows(self.data.X, np.flatnonzero(mask)), self.data.Y[mask]

    def _test_rows(self, mask: Array, groups: Array, fair: Array) -> TestRows:
        X, Y = self.rows(mask)
        return TestRows(X, dense_labels(Y), groups, fair)

    @property
    def _seen(self) -> Array:
        return np.asarray(self.assignment >= TRAIN_ONLY)


def _read_data(config: SearchConfig, schema: Schema | None = None) -> Dataset:
    """Read a config's main file."""
    if config.data is None:
        raise InputError("There is no data. Set `data` to a file or a named set.")
    split = "train" if is_named(config.data) else None
    options = config.pick(*COLUMN_OPTIONS, *FILE_OPTIONS)
    return load_dataset(config.data, split=split, schema=schema, **options)


def _read_like(data: Dataset, source: str, config: SearchConfig) -> Dataset:
    split, options = "test" if is_named(source) else None, config.pick("groups", *FILE_OPTIONS)
    other = _with_a_known_label(load_dataset(source, split=split, schema=data.schema, **options))
    check_limit(source, "label cells to score", other.Y.size)
    if config.groups and other.groups is None:
        other.notes.append(
            f"{source} has no column {config.groups!r}, so its groups are taken as new."
        )
    data.notes.extend(note for note in other.notes if note not in data.notes)
    return other


def _with_a_known_label(data: Dataset) -> Dataset:
    """Leave out the rows that can neither teach nor be scored."""
    if data.Y.dtype.kind != "f" or (kept := ~np.isnan(data.Y).all(axis=1)).all():
        return data
    if not kept.any():
        raise InputError(f"No row of {data.name} has a label that is known.")
    data.notes.append(
        f"{(~kept).sum():,} rows of {data.name} have no known label, and are left out."
    )
    return replace(
        data,
        X=take_rows(data.X, np.flatnonzero(kept)),
        Y=check_labels(data.Y[kept], unknown=True),
        groups=None if data.groups is None else data.groups[kept],
        order=None if data.order is None else data.order[kept],
        unseen={name: column[kept] for name, column in data.unseen.items()},
    )


def _joined(first: Dataset, second: Dataset) -> Dataset:
    """Return the rows of both, with one number for the groups of one name."""
    groups, names = None, list(dict.fromkeys([*first.group_names, *second.group_names]))
    if first.groups is not None:
        groups = np.r_[_group_places(first, names), _group_places(second, names)]
        groups[groups < 0] = len(names) + np.arange((groups < 0).sum())
    X, Y = stack_rows(first.X, second.X), stack_rows(first.Y, second.Y)
    return replace(first, X=X, Y=Y, groups=groups, group_names=names, order=None)


def _group_places(data: Dataset, names: list[str]) -> Array:
    """Return the place of each row's group among ``names``, or -1."""
    if data.groups is None:
        return np.full(data.n_rows, -1)
    places = np.append(pd.Index(names).get_indexer(data.group_names), -1)
    return np.asarray(places[data.groups.clip(max=len(places) - 1)])


def _repeats(joined: Dataset, n_first: int) -> Array:
    """Tell which later rows copy one of the first ``n_first``, or share its group."""
    codes = [copy_codes(joined.X), *([] if joined.groups is None else [joined.groups])]
    return np.asarray(np.any([np.isin(each[n_first:], each[:n_first]) for each in codes], axis=0))


def _cut(
    data: Dataset, groups: Array, holdout: float, n_folds: int | None, config: SearchConfig
) -> Array:
    """Return each row's fold. With ``n_folds=None``, all that are not held out are trained on."""
    assignment, order, seed = np.full(len(data.Y), TRAIN_ONLY), data.order, config.seed
    if order is not None and (undated := np.isnan(order)).any():
        assignment[undated] = UNDATED
        users = "no model" if config.precision else "only the final model"
        data.notes.append(f"{undated.sum():,} rows have no time, so {users} uses them.")
    rows = np.flatnonzero(assignment == TRAIN_ONLY)
    aside = min(SET_ASIDE, _MOST_ASIDE / len(data.Y)) if config.precision else 0
    for role, share in ((HELD_OUT, holdout), (ASIDE, aside)):
        if not share:
            continue
        if order is None:
            held = hold_out(data.Y[rows], share, groups=groups[rows], random_state=seed)
        else:
            held = periods(order[rows], np.array([1 - share])) > 0
        assignment[rows[held]], rows = role, rows[~held]
    if n_folds and order is None:
        assignment[rows] = assign_folds(
            data.Y[rows], n_folds, groups=groups[rows], random_state=seed
        )
    elif n_folds and order is not None:  # The first period is only trained on.
        assignment[rows] = periods(order[rows], np.arange(1, n_folds + 1) / (n_folds + 1)) - 1
    return assignment


def _plenty(Y: Array) -> float:
    """Return the most rows that are worth scoring."""
    shares = label_shares(Y)
    rare = np.quantile(shares[shares > 0], 0.25) if shares.any() else 1
    wanted = max(_PLENTY_OF_ROWS, _PLENTY_OF_POSITIVES / rare)
    return float(min(wanted, max(_ENOUGH_ROWS, _MOST_CELLS / Y.shape[1])))


def _enough_folds(assignment: Array, n_labels: int, plenty: float) -> Array:
    """Leave the first folds unscored if the others are enough, so that more fits can be tried."""
    later = np.bincount(assignment[assignment >= 0])[::-1].cumsum()
    enough = min(max(_ENOUGH_ROWS, _ENOUGH_CELLS / n_labels), 0.9 * plenty)
    spare = max(int((later >= enough).sum()) - 1, 0)
    return np.where(assignment >= 0, np.maximum(assignment - spare, TRAIN_ONLY), assignment)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
