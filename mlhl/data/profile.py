"""What a model remembers of its training rows, to tell later rows from them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse

from mlhl.base import known_cells, label_counts
from mlhl.data._cells import tally
from mlhl.data._columns.categories import Coded
from mlhl.data._columns.tags import Listed
from mlhl.data._copies import _NOT_IN_KEY, copy_codes
from mlhl.data._dataset import Dataset
from mlhl.data._preprocessing.parts import Parts, Texts
from mlhl.data._rows import take_rows
from mlhl.typing import Array

__all__ = ["Change", "Profile", "unseen_values"]

#: Columns are described by so many rows, so many of their numbers, and so much of a text.
_ROWS, _NUMBERS, _CHARACTERS = 5000, 1000, 1000
#: A word or a category on a smaller share of the rows is not kept, and counts as on none.
_RAREST = 0.004
#: The chance of any false alarm among the labels, and likewise among the columns.
_ALPHA = 0.05
#: Many rows make any change significant. So a share must also move by so much, or else by the
#: smaller amount and by the factor.
_LARGE, _SMALL, _FACTOR = 0.1, 0.03, 2.0
#: A rare label matters too, so only its factor counts.
_LABEL_FACTOR = 1.25
_EMPTY = "is empty"
_DECILES = np.arange(1, 10) / 10


class Change(NamedTuple):
    """The share of the rows of which ``what`` is true, in training and now."""

    name: str
    what: str
    before: float
    now: float


@dataclass(frozen=True, eq=False)
class Profile:
    """Counts and hashes of the training rows. It holds no row.

    Attributes
    ----------
    n_rows, n_sampled : int
        All rows, and those that ``columns`` counts.
    labels : dict
        By label, the rows that have it and those on which it is known.
    cuts : dict
        By column, the deciles of its numbers or of its texts' lengths.
    columns : dict
        By column, how many rows each of some statements is true of, such as "is above 3".
    rows, groups : ndarray of uint64
        The hashes of the rows and of the groups' names.
    """

    n_rows: int
    n_sampled: int
    labels: dict[str, list[int]]
    cuts: dict[str, list[float]]
    columns: dict[str, dict[str, int]]
    rows: Array
    groups: Array

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Describe training rows."""
        sample, digests = _sample(data), _digests(data)
        cuts = {name: _deciles(values) for name, values in _numbers(sample)}
        columns = {
            name: {what: n for what, n in counts.items() if n >= _RAREST * sample.shape[0]}
            for name, counts in _counts(sample, cuts).items()
        }
        if len(rows := np.unique(digests)) < len(digests):
            # Equal rows that are no copies here, as where features take few values, are none later.
            rows = rows[pd.Series(copy_codes(data.X)).groupby(digests).nunique().to_numpy() == 1]
        labels, groups = _label_counts(data), _hashed(data.group_names)
        return cls(data.n_rows, sample.shape[0], labels, cuts, columns, rows, groups)

    def repeats(self, data: Dataset) -> Array:
        """Tell which rows copy a training row, or are in the group of one."""
        repeats = np.isin(_digests(data), self.rows)
        if data.groups is not None:
            repeats |= np.isin(
                data.groups, np.flatnonzero(np.isin(_hashed(data.group_names), self.groups))
            )
        return np.asarray(repeats)

    def changed_labels(self, data: Dataset) -> list[Change]:
        """Return the labels whose share has moved beyond chance, the largest move first."""
        changes = []
        for name, now in _label_counts(data).items():
            if not ((before := self.labels[name])[1] and now[1]):
                continue
            change = Change(name, "is on", before[0] / before[1], now[0] / now[1])
            is_large = _size(change) >= _LARGE or _factor(change) >= _LABEL_FACTOR
            if is_large and _p_value(*before, *now) < _ALPHA / len(self.labels):
                changes.append(change)
        return sorted(changes, key=_size, reverse=True)

    def changed_columns(self, data: Dataset) -> list[Change]:
        """Return the largest move of each column that has moved beyond chance, largest first."""
        sample = _sample(data)
        counts, n_before, n_now = _counts(sample, self.cuts), self.n_sampled, sample.shape[0]
        tested = {name: [*self.columns.get(name, {}) | now] for name, now in counts.items()}
        level = _ALPHA / max(sum(map(len, tested.values())), 1)
        changes: list[Change] = []
        for name, statements in tested.items():
            before, now = Counter(self.columns.get(name, {})), counts[name]
            moves = [Change(name, x, before[x] / n_before, now[x] / n_now) for x in statements]
            significant = (
                move
                for move in sorted(filter(_is_large, moves), key=_size, reverse=True)
                # What was too rare to keep may have been on nearly that share.
                for n in [before[move.what] or math.ceil(_RAREST * n_before) - 1]
                if _p_value(n, n_before, now[move.what], n_now) < level
            )
            changes += islice(significant, 1)
        return sorted(changes, key=_size, reverse=True)


def unseen_values(data: Dataset) -> dict[str, Counter[str]]:
    """Count, by column, the rows of each category or listed name that the schema lacks."""
    found = {}
    if any(map(data.schema.values_of, data.schema.rich)):
        for name, column in Parts.of(data.X, data.schema).categories.items():
            if (known := data.schema.values_of(name)) is not None:
                counts = _tally(_listed(column))
                found[name] = Counter({x: counts[x] for x in sorted(counts.keys() - {*known})})
    return {name: counts for name, counts in found.items() if counts}


def _size(change: Change) -> float:
    return abs(change.now - change.before)


def _factor(change: Change) -> float:
    low, high = sorted([change.before, change.now])
    return high / max(low, 1e-12)


def _is_large(change: Change) -> bool:
    return _size(change) >= (_SMALL if _factor(change) >= _FACTOR else _LARGE)


def _p_value(before: int, n_before: int, now: int, n_now: int) -> float:
    from scipy.stats import fisher_exact

    return float(fisher_exact([[before, n_before - before], [now, n_now - now]]).pvalue)


def _label_counts(data: Dataset) -> dict[str, list[int]]:
    on, known = label_counts(data.Y), known_cells(data.Y)
    counts = np.column_stack([on, np.full_like(on, data.n_rows) if known is None else known.sum(0)])
    return dict(zip(data.label_names, counts.tolist(), strict=True))


def _sample(data: Dataset) -> Parts:
    """Read some rows, without what comes from their dates: later rows always differ in those."""
    rows = np.sort(np.random.default_rng(0).permutation(data.n_rows)[:_ROWS])
    parts, schema = Parts.of(take_rows(data.X, rows), data.schema), data.schema
    dated, own = tuple(f"{name} (" for name in schema.names_of("date")), {*schema.feature_names}

    def is_kept(name: str) -> bool:
        return name in own or not name.startswith(dated)

    kept = [j for j, name in enumerate(parts.number_names) if is_kept(name)]
    categories = {name: each for name, each in parts.categories.items() if is_kept(name)}
    names = [parts.number_names[j] for j in kept]
    return Parts(schema, names, parts.numbers[:, kept], categories, parts.texts)


def _numbers(parts: Parts, names: Mapping[str, Any] | None = None) -> Iterator[tuple[str, Array]]:
    """Yield the columns in ``names``, or else the most often filled, and the texts' lengths."""
    numbers = parts.numbers.tocsc() if sparse.issparse(parts.numbers) else parts.numbers
    if names is None:
        filled = np.asarray((numbers != 0).sum(axis=0)).ravel()
        places: Iterable[int] = np.argsort(-filled, kind="stable")[:_NUMBERS]
    else:
        places = (j for j, name in enumerate(parts.number_names) if name in names)
    for j in places:
        values = numbers[:, [j]]
        yield parts.number_names[j], (values.toarray() if sparse.issparse(values) else values)[:, 0]
    for name, texts in parts.texts.items():
        yield name, np.where((lengths := texts.lengths()) > 0, lengths, np.nan)


def _deciles(values: Array) -> list[float]:
    if not len(known := values[~np.isnan(values)]):
        return []
    return [float(x) for x in np.unique(np.quantile(known, _DECILES, method="lower"))]


def _counts(parts: Parts, cuts: Mapping[str, list[float]]) -> dict[str, Counter[str]]:
    """Count, for each column, the rows of which each statement is true."""
    columns: dict[str, Counter[str]] = {}
    for name, values in _numbers(parts, cuts):
        counts = columns[name] = Counter({_EMPTY: int(np.isnan(values).sum())})
        more, less = ("longer than", "shorter than") if name in parts.texts else ("above", "below")
        unit = " characters" * (name in parts.texts)
        for cut in cuts[name]:
            counts[f"is {more} {cut:.12g}{unit}"] = int((values > cut).sum())
        for cut in cuts[name][:1]:
            counts[f"is {less} {cut:.12g}{unit}"] = int((values < cut).sum())
    for name, texts in parts.texts.items():
        terms = (set(texts.reading(cell[:_CHARACTERS])) for cell in texts.cells.to_pylist())
        columns[name].update(f"has {term!r}" for each in terms for term in sorted(each))
    for name, column in parts.categories.items():
        listed, verb = _listed(column), "is" if isinstance(column, Coded) else "has"
        columns[name] = Counter({f"{verb} {value!r}": n for value, n in _tally(listed).items()})
        columns[name][_EMPTY] = sum(not listed.lists[code] for code in listed.codes)
    return columns


def _listed(column: Coded | Listed) -> Listed:
    """Return a category as a list of one value, or of none."""
    if isinstance(column, Listed):
        return column
    return Listed(column.codes, [[value] * bool(value) for value in column.values])


def _tally(column: Listed) -> Counter[str]:
    """Count the rows of each value that occurs."""
    counts: Counter[str] = Counter()
    for values, n in zip(
        column.lists, tally(column.codes, len(column.lists)).tolist(), strict=True
    ):
        counts.update(dict.fromkeys(values, n))
    return +counts


def _digests(data: Dataset) -> Array:
    """Hash each row, alike for those that `copy_codes` takes for copies, and in any process."""
    parts = Parts.of(data.X, data.schema)
    digests = _summed(parts.numbers)
    for codes, lists in map(_listed, parts.categories.values()):
        hashes = _hashed(["\n".join(sorted(values)) for values in lists])
        digests = pd.util.hash_array(digests ^ hashes[codes])
    for texts in parts.texts.values():
        digests = pd.util.hash_array(digests ^ _hashed(_keys(texts)))
    return digests


def _keys(texts: Texts) -> list[str]:
    upper = pc.replace_substring(pc.utf8_upper(pc.utf8_normalize(texts.cells, "NFKC")), "ẞ", "SS")
    return list(pc.replace_substring_regex(upper, _NOT_IN_KEY, "").to_pylist())


def _hashed(cells: list[str]) -> Array:
    return np.asarray(pd.util.hash_array(np.array(cells, dtype=object)))


def _summed(numbers: Any) -> Array:
    """Sum the hashes of each row's cells that are not 0, each with its column."""
    sums = []
    step = 1 + 2**17 * numbers.shape[0] // max(numbers.size, 1)
    for start in range(0, numbers.shape[0], step):
        if sparse.issparse(block := numbers[start : start + step]):
            running = np.cumsum(np.r_[np.uint64(0), _cell_hashes(block.data, block.indices)])
            sums.append(np.diff(running[block.indptr]))
        else:
            sums.append(_cell_hashes(block, np.arange(block.shape[1])).sum(axis=1))
    return np.concatenate(sums)


def _cell_hashes(values: Array, columns: Array) -> Array:
    # Single precision hides the last bits, in which machines and file formats differ.
    with np.errstate(over="ignore"):
        values = np.where(np.isnan(values), np.nan, values).astype(np.float32, order="C")
    cells = columns.astype(np.uint64) << np.uint64(32) | values.view(np.uint32)
    return np.asarray(pd.util.hash_array(cells.ravel()).reshape(cells.shape) * (values != 0))
