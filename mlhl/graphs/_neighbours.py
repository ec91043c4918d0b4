"""Nearest neighbours, overall and among each label's carriers, and neighbours within a radius."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from mlhl.errors import check_choice
from mlhl.graphs._options import SEARCHES, check_k
from mlhl.graphs._runtime import count_threads, map_spans
from mlhl.graphs._space import Space, check_rows
from mlhl.typing import Array, Table

#: ``neighbours="auto"`` turns to an approximate index above this many dense training rows.
#: On sparse rows the index was slower than the exact search at every size measured.
APPROXIMATE_ABOVE = 50_000
#: Above this many rows, the mean distance is estimated from about `_SAMPLED_PAIRS` pairs.
_ALL_PAIRS_UP_TO, _SAMPLED_PAIRS = 20_000, 1_000_000
#: The approximate index keeps at least this many neighbours, so that any smaller ``k`` gets the
#: start of the same list. Fewer rows than `_SMALLEST_INDEX` are always searched exactly.
_INDEX_WIDTH, _SMALLEST_INDEX = 32, 2_000


class Carriers(NamedTuple):
    """The vertices of all label graphs, numbered by label and then by row."""

    #: The training row of each vertex.
    rows: Array
    #: Label ``l`` has the vertices from ``starts[l]`` up to ``starts[l + 1]``.
    starts: Array
    #: ``(n_samples, n_labels)``: the vertex, or -1 where the row lacks the label.
    vertex: Array

    @classmethod
    def of(cls, Y: Array) -> Self:
        labels, rows = np.nonzero(Y.T == 1)
        vertex = np.full(Y.shape, -1, dtype=np.int32)
        vertex[rows, labels] = np.arange(len(rows))
        starts = np.searchsorted(labels, np.arange(Y.shape[1] + 1))
        return cls(rows.astype(np.int32), starts.astype(np.int32), vertex)


@dataclass(frozen=True)
class Neighbours:
    """Training row numbers, nearest first. What was not asked for is None."""

    #: ``(n, k)``.
    indices: Array
    distances: Array | None = None
    #: The nearest carriers of a label, padded with -1: ``(n_vertices, k)`` for training rows, and
    #: ``(n, n_labels, k)`` for queries.
    by_label: Array | None = None
    #: Over all pairs of training rows.
    mean_distance: float | None = None


def nearest(
    X: Table,
    queries: Table | None = None,
    *,
    k: int,
    metric: str = "euclidean",
    neighbours: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
    return_distance: bool = True,
) -> Any:
    """Return the ``k`` rows of ``X`` nearest to each query, with ties to the lower row number.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    queries : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
        None searches for each row of ``X`` among the others.
    k : int
        Capped at the rows available.
    metric, neighbours, n_jobs, random_state
        As in `HighLevelClassifier`. Queries are always searched exactly.
    return_distance : bool, default=True
        False returns the indices alone, which is faster on wide rows.

    Returns
    -------
    distances, indices : ndarray of shape (n_queries, k)

    Examples
    --------
    >>> nearest([[0.0], [1.0], [2.0]], k=1)[1].ravel().tolist()
    [1, 0, 1]
    """
    check_k(k)
    space = Space.of(check_rows(X), metric)
    if queries is None:
        rows = space.X
        found = among_rows(space, k, search=neighbours, n_jobs=n_jobs, random_state=random_state)
    else:
        rows = space.conform(check_rows(queries))
        found = to_queries(space, rows, k, n_jobs=n_jobs)
    indices = found.indices
    return (space.distances(rows, indices), indices) if return_distance else indices


def to_queries(
    space: Space,
    queries: Table,
    k: int,
    *,
    carriers: Carriers | None = None,
    by_radius: bool = False,
    n_jobs: int | None = 1,
) -> Neighbours:
    """Search exactly for new rows: by label given ``carriers``, with distances if ``by_radius``."""
    n_queries, k = queries.shape[0], min(k, len(space))
    n_sets = 1 if carriers is None else len(carriers.starts)
    found = np.full((n_queries * n_sets, k), -1, dtype=np.int32)
    slots = np.arange(len(found), dtype=np.int32).reshape(n_queries, n_sets)
    sets = _sets(len(space), carriers)
    map_spans(lambda span: space.select(queries[span], sets, slots[span], found), n_queries, n_jobs)
    lists = found.reshape(n_queries, n_sets, k)
    indices = lists[:, 0].copy()
    distances = space.distances(queries, indices) if by_radius else None
    return Neighbours(indices, distances, None if carriers is None else lists[:, 1:])


def among_rows(
    space: Space,
    k: int,
    *,
    carriers: Carriers | None = None,
    by_radius: bool = False,
    search: str,
    n_jobs: int | None,
    random_state: Any,
) -> Neighbours:
    """Search for each training row among the others, as `to_queries` does for new rows."""
    check_choice("neighbours", search, SEARCHES)
    n, k = len(space), min(k, len(space) - 1)
    seed = check_random_state(random_state).randint(2**31 - 1)
    found = np.full((n if carriers is None else n + len(carriers.rows), k), -1, dtype=np.int32)
    totals = None
    if _is_approximate(space, search):
        found[:n] = _approximate(space, k, n_jobs, seed)
        if carriers is not None:
            _label_by_label(space, carriers, found[n:], search, n_jobs, seed)
    elif k:
        totals = np.zeros(n) if by_radius and n <= _ALL_PAIRS_UP_TO else None
        _exact(space, carriers, found, totals, n_jobs)
    indices, by_label = found[:n], None if carriers is None else found[n:]
    if not by_radius:
        return Neighbours(indices, by_label=by_label)
    mean = (
        _sample_mean_distance(space, seed) if totals is None else totals.sum() * 2 / (n * (n - 1))
    )
    return Neighbours(indices, space.distances(space.X, indices), by_label, float(mean))


def within(
    space: Space, queries: Table, indices: Array, distances: Array, radius: float
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of pairs (query, row) within ``radius``, given the queries' nearest rows.

    Only a query whose whole list is within the radius can have more such rows, so only those are
    searched again. A training row that is searched again finds itself too.
    """
    near = distances <= radius
    crowded = np.count_nonzero(near, axis=1) == near.shape[1]
    query, place = np.nonzero(near & ~crowded[:, None])
    yield query, indices[query, place]
    again = np.flatnonzero(crowded)
    for query, row in space.within(queries[again], radius):
        yield again[query], row


def _sets(n: int, carriers: Carriers | None) -> tuple[Array, Array]:
    """Return the sets of rows to search, as (members, starts): all rows, then each label's."""
    if carriers is None:
        return np.arange(n), np.array([0, n])
    return np.append(np.arange(n), carriers.rows), np.append(0, n + carriers.starts)


def _exact(
    space: Space, carriers: Carriers | None, found: Array, totals: Array | None, n_jobs: int | None
) -> None:
    """Fill ``found`` (a line for each row, then for each vertex) and ``totals`` in one pass."""
    n = len(space)
    sets = _sets(n, carriers)

    def search(span: slice) -> None:
        slots: Array = np.arange(span.start, span.stop)[:, None]
        if carriers is not None:
            vertex = carriers.vertex[span]
            slots = np.hstack([slots, np.where(vertex < 0, -1, n + vertex)])
        sums = None if totals is None else totals[span]
        space.select(space.X[span], sets, slots, found, own_row=span.start, totals=sums)

    map_spans(search, n, n_jobs)


def _label_by_label(
    space: Space, carriers: Carriers, found: Array, search: str, n_jobs: int | None, seed: int
) -> None:
    """Fill ``found`` (a line for each vertex) by searching each label's rows on their own."""
    for start, stop in pairwise(carriers.starts):
        rows = carriers.rows[start:stop]
        if len(rows) > 1:
            part = Space.of(space.X[rows], space.metric)
            local = among_rows(
                part, found.shape[1], search=search, n_jobs=n_jobs, random_state=seed
            )
            found[start:stop, : local.indices.shape[1]] = rows[local.indices]


def _is_approximate(space: Space, search: str) -> bool:
    if search == "auto":
        return len(space) > APPROXIMATE_ABOVE and not sparse.issparse(space.X)
    return search == "approximate" and len(space) >= _SMALLEST_INDEX


def _approximate(space: Space, k: int, n_jobs: int | None, seed: int) -> Array:
    """Return the best ``k`` of NN-descent's candidates for each row, by (true distance, row)."""
    from pynndescent import NNDescent

    width = min(max(k + 1, _INDEX_WIDTH), len(space))
    threads = min(count_threads(n_jobs), numba.get_num_threads())
    index = NNDescent(
        space.X, metric=space.metric, n_neighbors=width, random_state=seed, n_jobs=threads
    )
    candidates = index.neighbor_graph[0]
    own = np.arange(len(space))[:, None]
    candidates = np.where(candidates < 0, own, candidates)
    distances = np.where(candidates == own, np.inf, space.distances(space.X, candidates))
    order = np.lexsort((candidates, distances))[:, :k]
    indices: Array = np.take_along_axis(candidates, order, axis=1)
    # The index leaves gaps where it found too few candidates.
    short = np.flatnonzero((indices == own).any(axis=1))
    for row, line in zip(short, to_queries(space, space.X[short], k + 1).indices, strict=True):
        indices[row] = line[line != row][:k]
    return indices


def _sample_mean_distance(space: Space, seed: int) -> float:
    n = len(space)
    if n == 1:
        return 0.0
    steps = np.random.default_rng(seed).integers(1, n, size=(n, -(-_SAMPLED_PAIRS // n)))
    return float(space.distances(space.X, (np.arange(n)[:, None] + steps) % n).mean())
