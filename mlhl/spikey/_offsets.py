"""The best offsets along given directions: the compiled part of the search.

An offset is an odd multiple of ``2 ** -depth`` of the cube's extent along the normal. Offsets thus
form a binary tree, which is searched exactly by branch and bound: a cell is halved only while its
rows, if they cost nothing at all, could still give a short enough message. That leaves most rows
after a few halvings, where a sort would order them all.
"""

import numpy as np
from scipy.special import gammaln

from mlhl._compiled import compiled
from mlhl.spikey._codes import BIT, integer_length
from mlhl.typing import Array

MAX_DEPTH = 32
_CELLS = 2**MAX_DEPTH
_DEPTHS = np.arange(1, MAX_DEPTH + 1)
#: The length of an offset at depth ``i + 1``: the depth, then one of its ``2 ** i`` fractions.
OFFSET_LENGTHS = integer_length(_DEPTHS) + (_DEPTHS - 1) * BIT


class OffsetScanner:
    """Message lengths for rows that are ordered by class, with ``counts`` rows in each class."""

    def __init__(self, counts: Array) -> None:
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        # Under a Dirichlet(1/2) prior, a side costs side[its rows] - sum(member[class's rows]).
        n, prior = np.arange(counts.sum() + 1), len(counts) / 2
        self._side = gammaln(n + prior) - gammaln(prior)
        self._member = gammaln(n + 0.5) - gammaln(0.5)

    def classes_length(self, counts: Array) -> float:
        """Return the length of the classes, given ``counts`` of shape ``(n_sides, n_classes)``."""
        return float(self._side[counts.sum(axis=1)].sum() - self._member[counts].sum())

    def scan(
        self, positions: Array, costs: Array, *, limit: float, margin: float, keep: int
    ) -> tuple[Array, Array]:
        """Return the lengths and thresholds of each direction's ``keep`` best offsets.

        ``positions`` is ``(n_directions, n_rows)`` within [-1, 1], and ``costs`` holds what each
        direction adds to its messages. A length is infinite, or may be, where it is not under
        ``limit`` or is ``margin`` above the best of all. A threshold lies a hair below its dyadic
        fraction, so that rounding cannot move a row that is exactly on the hyperplane.
        """
        lengths = np.full((len(costs), keep), np.inf)
        cuts = np.zeros(lengths.shape, dtype=np.int64)
        tables = (self._starts, self._side, self._member)
        _scan(np.ascontiguousarray(positions), costs, *tables, limit, margin, lengths, cuts)
        return lengths, (cuts - 0.5) * (2 / _CELLS) - 1


@compiled()
def _partition(keys: Array, low: int, high: int, cut: int) -> int:
    """Move the keys under ``cut`` to the front of ``keys[low:high]``; return where they end."""
    # Unsigned indices spare numba's test for negative ones, and the loop has no branch.
    end = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        key = keys[i]
        keys[i] = keys[end]
        keys[end] = key
        end += np.uint64(key < cut)
    return np.int64(end)  # type: ignore[return-value]


@compiled()
def _all_equal(keys: Array, low: Array, high: Array) -> bool:
    """Say whether the keys in the ranges ``low[c]:high[c]`` are all the same, or there are none."""
    seen = -1
    for c in range(len(low)):
        for i in range(low[c], high[c]):
            if seen >= 0 and keys[i] != seen:
                return False
            seen = keys[i]
    return True


@compiled()
def _outside_length(low: Array, high: Array, starts: Array, side: Array, member: Array) -> float:
    """Return the length of the classes of the rows before ``low`` and of those from ``high`` on."""
    n_below, n_above, length = 0, 0, 0.0
    for c in range(len(low)):
        below, above = low[c] - starts[c], starts[c + 1] - high[c]
        length -= member[below] + member[above]
        n_below += below
        n_above += above
    return float(length + side[n_below] + side[n_above])


@compiled(nogil=True)
def _scan(
    positions: Array,
    costs: Array,
    starts: Array,
    side: Array,
    member: Array,
    limit: float,
    margin: float,
    lengths: Array,
    cuts: Array,
) -> None:
    """Fill ``lengths`` and ``cuts`` in place; see ``OffsetScanner.scan``."""
    n_classes = len(starts) - 1
    keys = np.empty(positions.shape[1], np.int64)
    # A stack of cells: where each begins, its depth, and the range of its keys in each class.
    origins, depths = np.empty(MAX_DEPTH + 2, np.int64), np.empty(MAX_DEPTH + 2, np.int64)
    lows = np.empty((MAX_DEPTH + 2, n_classes), np.int64)
    highs = np.empty((MAX_DEPTH + 2, n_classes), np.int64)
    for row in range(len(costs)):
        for i in range(len(keys)):
            keys[i] = np.int64((positions[row, i] + 1) * (_CELLS / 2) + 0.5)
        for c in range(n_classes):
            lows[0, c], highs[0, c] = starts[c], starts[c + 1]
        origins[0] = depths[0] = top = worst = 0
        while top >= 0:
            depth, low, high = depths[top], lows[top], highs[top]
            bar = min(limit, lengths[row, worst])
            cost = costs[row] + OFFSET_LENGTHS[depth] if depth < MAX_DEPTH else np.inf
            # A cell of equal keys only repeats the splits at its ends, which are cheaper.
            hopeless = cost + _outside_length(low, high, starts, side, member) >= bar
            if hopeless or _all_equal(keys, low, high):
                top -= 1
                continue
            cut, middle = origins[top] + (_CELLS >> (depth + 1)), lows[top + 1]
            for c in range(n_classes):
                middle[c] = _partition(keys, low[c], high[c], cut)
                highs[top + 1, c], high[c] = high[c], middle[c]
            length = cost + _outside_length(middle, middle, starts, side, member)
            if length < bar:
                lengths[row, worst], cuts[row, worst] = length, cut
                limit = min(limit, length + margin)
                for kept in range(lengths.shape[1]):
                    if lengths[row, kept] > lengths[row, worst]:
                        worst = kept
            origins[top + 1] = cut
            depths[top] = depths[top + 1] = depth + 1
            top += 1
