"""Score a whole grid of ``lam`` and ``tau`` in one compiled pass."""

from typing import Any

import numpy as np

from mlhl._compiled import compiled
from mlhl.base import known_cells
from mlhl.metrics import BY_ROW, RANKING, counted_as, from_counts, score
from mlhl.typing import Array

__all__ = ["count_at_thresholds", "count_cells", "mix", "on_at", "on_at_best", "sweep"]

_CELLS_AT_ONCE = 2_000_000


def mix(C: Array, H: Array, lam: float) -> Array:
    """Return the hybrid score ``lam * H + (1 - lam) * C``."""
    return lam * H + (1 - lam) * C


def on_at(scores: Array, tau: float) -> Array:
    """Return 1 where a score reaches the threshold, and else 0."""
    return (scores >= tau).astype(np.int8)


def on_at_best(scores: Array) -> Array:
    """Return 1 for each row's highest score, the first of equals, and else 0."""
    return np.asarray(np.arange(scores.shape[-1]) == scores.argmax(-1)[..., None], dtype=np.int8)


def sweep(
    metric: str, C: Array, H: Array, Y: Array, lams: Array, taus: Array, *, occurring: bool = False
) -> Array:
    """Return the metric of ``mix(C, H, lam) >= tau``, of shape ``(len(lams), len(taus))``.

    ``C``, ``H`` and ``Y`` have shape ``(n_samples, n_labels)``, and ``taus`` ascends.
    ``occurring`` is as for `mlhl.metrics.score`.
    """
    metric = counted_as(metric)
    if metric in RANKING:
        scores = [score(metric, Y, Y, mix(C, H, lam)) for lam in lams]
        return np.repeat(np.array(scores)[:, None], len(taus), axis=1)
    if metric in BY_ROW:
        C, H, Y = C.T, H.T, Y.T
    step = max(1, _CELLS_AT_ONCE // (len(taus) * Y.shape[1]))
    parts, sizes = [], count_cells(Y)
    for start in range(0, len(lams), step):
        hits, predicted = count_at_thresholds(C, H, Y, lams[start : start + step], taus)
        parts.append(from_counts(metric, hits, predicted, *sizes, occurring=occurring))
    return np.concatenate(parts)


def count_cells(Y: Array) -> tuple[Array, Any]:
    """Count each column's positives and its known cells."""
    known = known_cells(Y)
    return (Y == 1).sum(0), len(Y) if known is None else known.sum(0)


def count_at_thresholds(
    C: Array, H: Array, Y: Array, lams: Array, taus: Array
) -> tuple[Array, Array]:
    """Count each column's true and predicted positives, as ``(lams, taus, columns)``."""
    if not C.shape == H.shape == Y.shape:
        raise ValueError(f"C, H and Y must share a shape; got {C.shape}, {H.shape}, {Y.shape}.")
    if np.any(np.diff(taus) < 0):
        raise ValueError(f"taus must ascend; got {taus}.")
    if (known := known_cells(Y)) is not None:
        C, H = np.where(known, C, -1), np.where(known, H, -1)  # Below every threshold.
    floats = (np.array(values, dtype=np.float64, order="C") for values in (C, H, lams, taus))
    levels = _count_levels(*floats, np.ascontiguousarray(Y == 1))
    # A cell is on at threshold t when it passed more than t thresholds.
    passed = levels[:, :, :0:-1].cumsum(2)[:, :, ::-1]
    return passed[1], passed[0] + passed[1]


@compiled(nogil=True)
def _count_levels(C: Array, H: Array, lams: Array, taus: Array, Y: Array) -> Array:
    levels = np.zeros((2, len(lams), len(taus) + 1, Y.shape[1]), np.int64)
    for which, lam in enumerate(lams):
        for row in range(Y.shape[0]):
            for column in range(Y.shape[1]):
                mixed = lam * H[row, column] + (1 - lam) * C[row, column]
                level = 0
                for index in range(len(taus)):  # Branch-free, which beats a binary search here.
                    level += mixed >= taus[index]
                levels[int(Y[row, column]), which, level, column] += 1
    return levels
