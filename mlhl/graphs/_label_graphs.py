"""The fitted graphs of all labels, as flat arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from mlhl.errors import InputError
from mlhl.graphs import _incremental
from mlhl.graphs._neighbours import Carriers, Neighbours, within
from mlhl.graphs._options import Rule
from mlhl.graphs._runtime import frozen
from mlhl.graphs._space import Space
from mlhl.typing import Array, Table

#: The most edges that the radius of a ``+en`` graph may make, summed over labels.
MAX_RADIUS_EDGES = 5_000_000


class Links(NamedTuple):
    """The training rows that each query links to, in the labels that they carry."""

    #: ``(n_queries, n_labels, k)`` padded with -1, or ``(n_queries, 1, k)`` for all labels alike.
    nearest: Array
    #: The rows within the radius, as a CSR pattern.
    indptr: Array
    within: Array


@dataclass(frozen=True)
class LabelGraphs:
    """Edges and running sums, laid out as `Carriers` and `_incremental` describe."""

    rows: Array
    starts: Array
    vertex: Array
    indptr: Array
    indices: Array
    counts: Array
    sums: Array
    clustering: Array
    #: How far each graph's degrees reach from their mean.
    spread: Array
    radius: float | None
    #: ``(n_samples, n_labels)``: where a label is known, if it is not everywhere.
    known: Array | None = None

    @classmethod
    def build(
        cls, rule: Rule, space: Space, carriers: Carriers, found: Neighbours, known: Array | None
    ) -> Self:
        """Link the training rows. ``found`` may hold more than ``rule.k`` neighbours."""
        rows, starts, vertex = carriers
        if rule.by_label:
            assert found.by_label is not None
            nearest = found.by_label[:, : rule.k]
        elif rule.graph == "dknn":
            nearest = _ration(found.indices[:, : rule.k], vertex >= 0)[rows]
        else:
            nearest = found.indices[rows, : rule.k]

        radius, pairs = None, []
        if rule.by_radius:
            assert found.mean_distance is not None and found.distances is not None
            radius = float(rule.epsilon * found.mean_distance)
            # A row with no label makes no edge, however many rows are near it.
            distances = np.where((vertex >= 0).any(axis=1, keepdims=True), found.distances, np.inf)
            batches = within(space, space.X, found.indices, distances, radius)
            pairs = list(_sharing_labels(batches, vertex >= 0, rule.epsilon))
        near_indptr, near = _pattern(pairs, len(vertex))

        capacity = nearest.size + sum(n_edges for *_, n_edges in pairs)
        inputs = map(frozen, (nearest, near_indptr, near, rows, starts, vertex))
        indptr, indices = _incremental.join(*inputs, capacity)
        counts = np.zeros((len(rows), 3), dtype=np.int64)
        sums = np.zeros((vertex.shape[1], 4), dtype=np.int64)
        clustering = np.zeros(len(sums))
        edges = frozen(indptr, np.int64), frozen(indices, np.uint32)
        _incremental.summarise(*edges, frozen(starts), counts, sums, clustering)
        degrees = np.split(counts[:, _incremental.DEGREE], starts[1:-1])
        spread = np.array([np.abs(d - d.mean()).max() if len(d) else 0.0 for d in degrees])
        return cls(
            rows, starts, vertex, indptr, indices, counts, sums, clustering, spread, radius, known
        )

    @property
    def carriers(self) -> Carriers:
        return Carriers(self.rows, self.starts, self.vertex)

    def is_valid(self, n_rows: int) -> bool:
        """Tell whether the kernels can follow every index, as they do without checks."""
        n, n_labels = len(self.rows), self.vertex.shape[1]
        tables = self.vertex, self.counts, self.sums, self.clustering
        shapes = [(n_rows, n_labels), (n, 3), (n_labels, 4), (n_labels,)]
        return (
            [table.shape for table in tables] == shapes
            and all(map(np.array_equal, self.carriers, Carriers.of(self.vertex >= 0), strict=True))
            and self.indptr.shape == (n + 1,)
            and bool((np.diff(np.r_[0, self.indptr, len(self.indices)]) >= 0).all())
            and bool(((self.indices >= 0) & (self.indices < n)).all())
        )

    def links(self, rule: Rule, space: Space, queries: Table, found: Neighbours) -> Links:
        """Return the links that ``queries`` make by the rule's way of insertion."""
        nearest = found.indices[:, None]
        if rule.native and rule.by_label:
            assert found.by_label is not None
            nearest = found.by_label
        pairs = []
        if rule.native and self.radius is not None:
            assert found.distances is not None
            pairs = list(within(space, queries, found.indices, found.distances, self.radius))
        return Links(nearest[:, :, : rule.k], *_pattern(pairs, len(nearest)))

    def insert(self, links: Links, importance: Array) -> tuple[Array, Array]:
        """Return where each query is linked, and what `_incremental.insert` measures there."""
        shape = len(links.nearest), len(self.sums)
        n_links = np.empty(shape, dtype=np.int32)
        out = np.empty((4, *shape))
        out[:2], out[2], out[3] = 1.0, self.spread, 0.0
        _incremental.insert(
            *map(frozen, (*links, self.starts, self.vertex)),
            frozen(self.indptr, np.int64),
            frozen(self.indices, np.uint32),
            frozen(self.counts, np.int64),
            frozen(self.sums, np.int64),
            frozen(self.clustering, np.float64),
            frozen(importance, np.float64),
            n_links,
            out,
        )
        return n_links > 0, out

    def adjacency(self) -> Table:
        """Return the adjacency matrix of all vertices."""
        shape = len(self.rows), len(self.rows)
        ones = np.ones(len(self.indices))
        half = sparse.csr_array((ones, self.indices, self.indptr), shape).sorted_indices()
        return half + half.T

    def to_igraph(self) -> list[Any]:
        """Return each label's ``igraph.Graph``, with the vertex attribute ``row``."""
        import igraph

        upper = sparse.triu(self.adjacency(), format="csr")
        graphs = []
        for start, stop in pairwise(self.starts):
            edges = np.column_stack(upper[start:stop].nonzero()) - [0, start]
            rows = self.rows[start:stop].tolist()
            graphs.append(igraph.Graph(len(rows), edges.tolist(), vertex_attrs={"row": rows}))
        return graphs


def _count_shared(packed: Array, left: Array, right: Array) -> Array:
    """Return how many labels two rows share, given the labels as packed bits."""
    shared: Array = np.bitwise_count(packed[left] & packed[right]).sum(axis=-1, dtype=np.int64)
    return shared


def _ration(nearest: Array, carries: Array) -> Array:
    """Blank each row's neighbours from where its links, over all labels, have reached ``k``."""
    n, k = nearest.shape
    shared = _count_shared(np.packbits(carries, axis=1), np.arange(n)[:, None], nearest)
    return np.where(shared.cumsum(axis=1) - shared < k, nearest, -1)


def _sharing_labels(
    batches: Iterable[tuple[Array, Array]], carries: Array, epsilon: float
) -> Iterator[tuple[Array, Array, int]]:
    """Keep the pairs that make edges, count those edges, and stop as soon as they are too many."""
    packed = np.packbits(carries, axis=1)
    n_ends = 0
    for left, right in batches:
        shared = _count_shared(packed, left, right) * (left != right)
        n_ends += shared.sum()
        if n_ends > 2 * MAX_RADIUS_EDGES:
            raise InputError(
                f"epsilon={epsilon} would make more than {MAX_RADIUS_EDGES:,} edges. "
                "Lower it, drop duplicate rows, or choose a graph without '+en'."
            )
        yield left[shared > 0], right[shared > 0], int(shared.sum())


def _pattern(pairs: list[Any], n: int) -> tuple[Array, Array]:
    """Return batches of pairs as a CSR pattern of ``n`` sorted lines."""
    if not pairs:
        return np.zeros(n + 1, dtype=np.int32), np.empty(0, dtype=np.int32)
    left, right = (np.concatenate([batch[side] for batch in pairs]) for side in (0, 1))
    left, right = np.divmod(np.sort(left.astype(np.int64) << 32 | right), 1 << 32)
    return np.searchsorted(left, np.arange(n + 1)), right
