"""The four codes for a hyperplane's direction. Lengths are in nats.

A direction is a row of coprime integers, its *steps*, whose first non-zero entry is positive.
Axes that a row leaves out have step 0, so a code needs only ``n_axes`` to know of them.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import gammaln

from mlhl.typing import Array

BIT = float(np.log(2))


def integer_length(n: Array) -> Array:
    """Return the length of ``n >= 1`` in the universal code of probability ``1 / (n (n + 1))``."""
    return np.asarray(np.log(n * (n + 1.0)))


def canonical(steps: Array) -> Array:
    """Return the non-zero rows of ``steps``, made coprime and with a positive first entry."""
    steps = steps[steps.any(axis=1)]
    divisor = np.gcd.reduce(np.abs(steps), axis=1) * np.sign(_first(steps))
    return np.asarray(steps // divisor[:, None])


def _first(rows: Array) -> Array:
    """Return each row's first non-zero entry."""
    return np.asarray(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)])


def _log_choose(n: Array | int, k: Array) -> Array:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _flags_length(n_used: Array, n_axes: int) -> Array:
    """Return the length of one zero-or-not flag for each axis, given that not all are zero.

    The odds of a zero are ``n_axes`` to 1. At even odds the zeros of a thousand unused axes would
    cost more than most labels do, and no hyperplane would ever be chosen on wide data.
    """
    return np.asarray(n_used * np.log(n_axes) + np.log((1 + 1 / n_axes) ** n_axes - 1))


def _weights_length(steps: Array, n_used: Array) -> Array:
    """Return the length of the non-zero weights. The first sign, and a lone weight, are known."""
    sizes = np.where(steps != 0, integer_length(np.maximum(np.abs(steps), 1)), 0).sum(axis=1)
    return np.where(n_used > 1, sizes + (n_used - 1) * BIT, 0.0)


class Code(ABC):
    """A prefix code over directions. Here the steps are the hyperplane's weights."""

    #: The largest steps at which a real direction is worth rounding.
    resolutions: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 64)

    @abstractmethod
    def length(self, steps: Array, n_axes: int) -> Array:
        """Return the length of each canonical row, or infinity where it names no direction."""

    def normals(self, steps: Array) -> Array:
        """Return a vector normal to the hyperplane of each row."""
        return steps.astype(np.float64)

    def round(self, normals: Array) -> Array:
        """Return the steps nearest to each non-zero row of ``normals``, at every resolution."""
        unit = normals / np.abs(normals).max(axis=1, keepdims=True)
        return np.vstack([np.rint(unit * r) for r in self.resolutions]).astype(np.int64)


class EachWeight(Code):
    """``wt_nu``: every weight in turn, in a universal code whose cheapest word is zero."""

    def length(self, steps: Array, n_axes: int) -> Array:
        n_used = np.count_nonzero(steps, axis=1)
        return np.asarray(_flags_length(n_used, n_axes) + _weights_length(steps, n_used))


class UsedWeights(Code):
    """``wt_nur``: how many axes are used, which ones, and then their weights."""

    def length(self, steps: Array, n_axes: int) -> Array:
        n_used = np.count_nonzero(steps, axis=1)
        which = integer_length(n_used) + _log_choose(n_axes, n_used)
        return np.asarray(which + _weights_length(steps, n_used))


class WeightSum(Code):
    """``wt_sr``: the sum of the absolute weights, then one of the vectors with that sum."""

    def length(self, steps: Array, n_axes: int) -> Array:
        sums, row_sum = np.unique(np.abs(steps).sum(axis=1), return_inverse=True)
        # Count the vectors with k non-zero weights: which axes, their sizes, all signs but one.
        k = np.arange(1, min(n_axes, sums.max(initial=1)) + 1)
        counts = _log_choose(n_axes, k) + _log_choose(sums[:, None] - 1, k - 1) + (k - 1) * BIT
        return np.asarray(integer_length(sums) + np.logaddexp.reduce(counts, axis=1))[row_sum]


class Angles(Code):
    """``ang``: which angles are right angles, the depth of a dyadic grid, the other angles on it.

    The normal starts along the first used axis and is tilted towards each later axis in turn.
    The first step is the number of grid steps in a quarter turn, and the others are the tilts.
    A tilt of zero leaves the normal at a right angle to that axis.
    """

    resolutions = (2, 4, 8, 16, 32, 64, 128)

    def length(self, steps: Array, n_axes: int) -> Array:
        quarter, n_used = _first(steps), np.count_nonzero(steps, axis=1)
        dyadic = quarter & (quarter - 1) == 0
        acute = (np.abs(steps) >= quarter[:, None]).sum(axis=1) == 1
        grid = np.maximum(quarter, 2)
        tilts = integer_length(np.log2(grid)) + (n_used - 1) * np.log(2 * grid - 2)
        length = _flags_length(n_used, n_axes) + np.where(n_used > 1, tilts, 0.0)
        return np.where(dyadic & acute, length, np.inf)

    def normals(self, steps: Array) -> Array:
        tilts = np.pi / 2 * steps / _first(steps)[:, None]
        normals = np.sin(tilts)
        normals[:, :-1] *= np.cumprod(np.cos(tilts[:, :0:-1]), axis=1)[:, ::-1]
        return np.asarray(normals)

    def round(self, normals: Array) -> Array:
        normals = normals * np.sign(_first(normals))[:, None]
        tilts = np.arcsin(normals / np.hypot.accumulate(normals, axis=1).clip(min=1e-300))
        first = np.cumsum(normals != 0, axis=1) * (normals != 0) == 1
        grids = [
            np.where(first, r, np.rint(tilts * r / (np.pi / 2)).clip(1 - r, r - 1))
            for r in self.resolutions
        ]
        return np.vstack(grids).astype(np.int64)


CODE_BY_NAME: dict[str, Code] = {
    "wt_nu": EachWeight(),
    "wt_nur": UsedWeights(),
    "wt_sr": WeightSum(),
    "ang": Angles(),
}
#: The values that ``SpikeyClassifier`` takes for ``code``.
CODES = tuple(CODE_BY_NAME)
