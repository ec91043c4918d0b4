"""The search for the hyperplanes with the shortest messages, inside the cube."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.utils import gen_batches

from mlhl.spikey._codes import BIT, Code, canonical
from mlhl.spikey._offsets import OffsetScanner
from mlhl.spikey._starts import logistic_path
from mlhl.typing import Array

_BATCH_CELLS = 2**17  # positions computed at once: they should stay in the processor's cache
_MARGIN = 12.0  # nats above the best at which a hyperplane is of no more interest
_MAX_SWEEPS = 12  # over a direction's neighbours, in all climbs: keeps time linear in the rows
_N_PAIR_DIRECTIONS = 256
_N_SINGLE_AXES = 8
_N_TARGET_CLASSES = 8
_N_AVERAGED_DIRECTIONS = 128
_N_AVERAGED_OFFSETS = 16
_N_AVERAGED = 512


@dataclass(frozen=True)
class Hyperplanes:
    """Hyperplanes, shortest message first. "No hyperplane" has a zero normal and threshold.

    A row ``x`` of the cube is above hyperplane ``i`` if ``normals[i] @ x[axes] > thresholds[i]``.
    """

    axes: Array
    normals: Array
    thresholds: Array
    lengths: Array
    #: The rows of each class below and above, of shape ``(n_hyperplanes, 2, n_classes)``.
    counts: Array
    #: The second part of the shortest message.
    classes_length: float


def find_hyperplanes(cube: Array, counts: Array, code: Code, *, many: bool) -> Hyperplanes:
    """Return the best hyperplane found, and with ``many`` its closest rivals too.

    ``cube`` is ``(n_axes, n_rows)`` within [-1, 1], with no constant axis. Its rows are ordered
    by class, and ``counts`` has the number in each. Of equal messages, the first found wins.
    """
    scanner = OffsetScanner(counts)
    # Every message opens with one bit that says whether a hyperplane follows.
    lengths = np.array([BIT + scanner.classes_length(counts[None])])
    axes, normals, thresholds = np.empty(0, np.intp), np.empty((1, 0)), np.zeros(1)
    if len(cube) and len(counts) > 1:
        axes, starts = _starting_points(cube, counts, code, scanner)
        search = _Search(cube[axes], len(cube), code, scanner)
        steps = search.rivals(starts) if many else search.optima(starts)
        found, cuts = search.scan(steps, keep=_N_AVERAGED_OFFSETS if many else 1)
        lengths, thresholds = np.append(lengths, found), np.append(thresholds, cuts)
        normals = np.repeat(search.normals(steps), found.shape[1], axis=0)
        normals = np.vstack([np.zeros(len(axes)), normals])
    best = _shortest(lengths, _N_AVERAGED if many else 1)
    used = normals[best].any(axis=0)
    axes, normals, thresholds = axes[used], normals[best][:, used], thresholds[best]
    rows, firsts = cube[axes], np.cumsum(counts) - counts
    above = np.array(
        [np.add.reduceat(w @ rows > t, firsts) for w, t in zip(normals, thresholds, strict=True)]
    )
    sides = np.stack([counts - above, above], axis=1)
    classes_length = scanner.classes_length(sides[0])
    return Hyperplanes(axes, normals, thresholds, lengths[best], sides, classes_length)


def _shortest(lengths: Array, n: int) -> Array:
    """Return the indices of up to ``n`` shortest lengths within the margin of the best."""
    order = np.argsort(lengths, kind="stable")[:n]
    return np.asarray(order[lengths[order] < lengths[order[0]] + _MARGIN])


def _distinct(steps: Array) -> Array:
    """Return the distinct directions among ``steps``, in their order."""
    steps = canonical(steps)
    return steps[list({row.tobytes(): i for i, row in enumerate(steps)}.values())]


@cache
def _cheapest_pairs(code: Code) -> Array:
    """Return the cheapest directions in a plane of two axes."""
    steps = np.mgrid[1:129, -128:129].reshape(2, -1).T
    steps = steps[np.gcd(*steps.T) == 1]
    return np.asarray(steps[np.argsort(code.length(steps, 2), kind="stable")[:_N_PAIR_DIRECTIONS]])


def _starting_points(
    cube: Array, counts: Array, code: Code, scanner: OffsetScanner
) -> tuple[Array, Array]:
    """Return the axes worth combining, and directions over them to start from.

    These are the best single axes, the rounded logistic regressions of a class against the rest,
    and all cheap directions over each regression's first two axes.
    """
    alone, _ = scanner.scan(cube, np.zeros(len(cube)), limit=np.inf, margin=np.inf, keep=1)
    singles = np.argsort(alone[:, 0], kind="stable")[:_N_SINGLE_AXES]
    y = np.repeat(np.arange(len(counts)), counts)
    targets = np.argsort(-counts, kind="stable")[: _N_TARGET_CLASSES if len(counts) > 2 else 1]
    paths = [logistic_path(cube, y == target) for target in targets]
    axes = np.unique(np.concatenate([singles, *(order for order, _ in paths)]))
    unit = np.eye(len(axes), dtype=np.int64)
    starts = []
    for order, weights in paths:
        place = unit[np.searchsorted(axes, order)]
        starts.append(code.round(weights[weights.any(axis=1)][::-1] @ place))
        if len(order) > 1:
            starts.append(_cheapest_pairs(code) @ unit[np.searchsorted(axes, sorted(order[:2]))])
    return axes, _distinct(np.vstack([unit, *starts]))


@dataclass(frozen=True)
class _Search:
    """Local search over the directions that use only ``cube``'s few of all ``n_axes`` axes."""

    cube: Array
    n_axes: int
    code: Code
    scanner: OffsetScanner

    def normals(self, steps: Array) -> Array:
        """Return normals scaled so that the cube extends from -1 to 1 along each."""
        normals = self.code.normals(steps)
        return np.asarray(normals / np.abs(normals).sum(axis=1, keepdims=True))

    def scan(
        self, steps: Array, *, limit: float = np.inf, margin: float = _MARGIN, keep: int = 1
    ) -> tuple[Array, Array]:
        """Return whole message lengths and thresholds, as ``OffsetScanner.scan`` does."""
        costs, normals = BIT + self.code.length(steps, self.n_axes), self.normals(steps)
        lengths, thresholds = np.empty((2, len(steps), keep))
        for batch in gen_batches(len(steps), max(_BATCH_CELLS // self.cube.shape[1], 8)):
            lengths[batch], thresholds[batch] = self.scanner.scan(
                normals[batch] @ self.cube, costs[batch], limit=limit, margin=margin, keep=keep
            )
            limit = min(limit, lengths[batch].min() + margin)
        return lengths, thresholds

    def optima(self, starts: Array) -> Array:
        """Return the local optima reached from the best few of ``starts``."""
        lengths = self.scan(starts)[0][:, 0]
        optima, sweeps = [], _MAX_SWEEPS
        for i in _shortest(lengths, _MAX_SWEEPS):
            steps, sweeps = self._climb(starts[i], lengths[i], sweeps)
            optima.append(steps)
            if not sweeps:
                break
        return np.array(optima)

    def rivals(self, starts: Array) -> Array:
        """Return the best directions among the local optima, their neighbours and ``starts``."""
        optima = self.optima(starts)
        near = [steps + _moves(steps) for steps in np.vstack([optima, 2 * optima])]
        steps = _distinct(np.vstack([optima, *near, starts]))
        return np.asarray(steps[_shortest(self.scan(steps)[0][:, 0], _N_AVERAGED_DIRECTIONS)])

    def _climb(self, steps: Array, length: float, sweeps: int) -> tuple[Array, int]:
        """Return the steps reached and the sweeps left. When stuck, try a grid twice as fine."""
        scale = 1
        while scale <= 2 and sweeps:
            sweeps -= 1
            base, moves = steps * scale, _moves(steps * scale)
            lengths = self.scan(canonical(base + moves), limit=length - 1e-9, margin=np.inf)[0]
            helpful = np.argsort(lengths[:, 0], kind="stable")[: np.isfinite(lengths).sum()]
            if not len(helpful):
                scale += 1
                continue
            # Moves that help alone often help together, which saves a sweep for each.
            joint = canonical(base + np.cumsum(moves[helpful], axis=0))
            lengths = self.scan(joint, limit=length, margin=0.0)[0]
            steps, length, scale = joint[lengths.argmin()], lengths.min(), 1
        return steps, sweeps


def _moves(steps: Array) -> Array:
    """Return the changes that raise one step by one, lower it by one, or drop it."""
    unit = np.eye(len(steps), dtype=np.int64)
    moves = np.vstack([unit, -unit, -np.diag(steps)[np.abs(steps) > 1]])
    return np.asarray(moves[(steps + moves).any(axis=1)])
