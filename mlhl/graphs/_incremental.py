"""Kernels that build the label graphs, and measure an insertion without making it.

All label graphs form one graph, whose vertices are numbered as in `Carriers`. Each edge is stored
once, at the end that fewer rows link to, so that no walk has to go through a hub's edges. Links are
given as training rows, from two sources: a line of nearest rows padded with -1, and a CSR pattern
of the rows within the radius.

Nothing here checks bounds: `LabelGraphs` prepares every argument.
"""

import numpy as np

from mlhl.graphs._runtime import kernel, subroutine
from mlhl.typing import Array

#: Columns of a vertex's counts. `AROUND` is the sum of its neighbours' degrees.
DEGREE, TRIANGLES, AROUND = range(3)
#: Columns of a graph's sums: of degree, degree², degree³, and over edges of the ends' product.
FIRST, SECOND, THIRD, PRODUCT = range(4)


@subroutine
def _link(
    lines: tuple[Array, Array], vertex: Array, label: int, seen: Array, stamp: int, out: Array
) -> int:
    """Put in ``out`` the distinct vertices that the rows have in ``label``, and stamp them."""
    size = 0
    for line in lines:
        for row in line:
            if row >= 0:
                v = vertex[row, label]
                if v >= 0 and seen[v] != stamp:
                    seen[v] = stamp
                    out[size] = v
                    size += 1
    return size


@subroutine
def _assortativity(first: int, second: int, third: int, product: int) -> float:
    if first == 0:
        return 0.0
    # Moments about a whole number near the mean stay exact, and lose nothing to cancellation.
    centre = second // first
    shift = centre * (centre * first - 2 * second)
    mean = (second - centre * first) / first
    variance = (third + shift) / first - mean * mean
    return ((2 * product + shift) / first - mean * mean) / variance if variance > 0 else 0.0


@subroutine
def _clustering(triangles: int, degree: int) -> float:
    return 2 * triangles / (degree * (degree - 1)) if degree > 1 else 0.0


@kernel
def join(
    nearest: Array,
    within_indptr: Array,
    within: Array,
    rows: Array,
    starts: Array,
    vertex: Array,
    capacity: int,
) -> tuple[Array, Array]:
    """Return the edges as (indptr, indices), given at most ``capacity`` links."""
    n = len(rows)
    seen = np.empty(n, np.int64)
    seen[:] = -1
    targets = np.empty(capacity, np.uint32)
    ends = np.empty(n + 1, np.int64)
    indptr = np.empty(n + 1, np.int64)
    load = np.empty(n, np.int64)
    indptr[:] = load[:] = ends[0] = 0
    for label in range(len(starts) - 1):
        for u in range(starts[label], starts[label + 1]):
            lines = nearest[u], within[within_indptr[rows[u]] : within_indptr[rows[u] + 1]]
            ends[u + 1] = ends[u] + _link(lines, vertex, label, seen, u + 0, targets[ends[u] :])
            for v in targets[ends[u] : ends[u + 1]]:
                load[v] += 1
    for u in range(n):
        load[u] = load[u] * n + u
    for u in range(n):
        for v in targets[ends[u] : ends[u + 1]]:
            indptr[u if load[u] < load[v] else v] += 1
    for u in range(n):
        indptr[u + 1] += indptr[u]
    indices = np.empty(ends[n], np.uint32)
    for u in range(n):
        for v in targets[ends[u] : ends[u + 1]]:
            holder = u if load[u] < load[v] else v
            indptr[holder] -= 1
            indices[indptr[holder]] = u + v - holder
    # A link that was made from both ends is there twice.
    size = 0
    for u in range(n):
        line = indices[indptr[u] : indptr[u + 1]]
        indptr[u] = size
        for v in line:
            indices[size] = v
            size += seen[v] != n + u
            seen[v] = n + u
    indptr[n] = size
    return indptr, indices[:size]


@kernel
def summarise(
    indptr: Array, indices: Array, starts: Array, counts: Array, sums: Array, clustering: Array
) -> None:
    """Add up ``counts`` for each vertex, and ``sums`` and mean ``clustering`` for each graph."""
    n = len(counts)
    adjacent = np.empty(n, np.int64)
    adjacent[:] = -1
    for u in range(n):
        line = indices[indptr[u] : indptr[u + 1]]
        counts[u, DEGREE] += len(line)
        for v in line:
            counts[v, DEGREE] += 1
            adjacent[v] = u
        for v in line:
            closed = 0
            for p in range(indptr[v], indptr[v + 1]):
                w = indices[np.uint64(p)]
                closed += adjacent[w] == u
                counts[w, TRIANGLES] += adjacent[w] == u
            counts[u, TRIANGLES] += closed
            counts[v, TRIANGLES] += closed
    for label in range(len(sums)):
        size = starts[label + 1] - starts[label]
        for u in range(starts[label], starts[label + 1]):
            degree = counts[u, DEGREE]
            sums[label, FIRST] += degree
            sums[label, SECOND] += degree * degree
            sums[label, THIRD] += degree * degree * degree
            clustering[label] += _clustering(counts[u, TRIANGLES], degree) / size
            for v in indices[indptr[u] : indptr[u + 1]]:
                sums[label, PRODUCT] += degree * counts[v, DEGREE]
                counts[u, AROUND] += counts[v, DEGREE]
                counts[v, AROUND] += degree


@kernel
def insert(
    nearest: Array,
    within_indptr: Array,
    within: Array,
    starts: Array,
    vertex: Array,
    indptr: Array,
    indices: Array,
    counts: Array,
    sums: Array,
    clustering: Array,
    importance: Array,
    n_links: Array,
    out: Array,
) -> None:
    """Measure the insertion of each query into each graph.

    ``nearest`` is ``(n_queries, n_labels, k)``, or ``(n_queries, 1, k)`` if all labels share it.
    Where ``n_links[i, label]`` comes out above 0, ``out[:, i, label]`` is set to the variations of
    assortativity, clustering and degree, and the linked vertices' summed ``importance`` if given.
    """
    seen = np.empty(len(counts), np.int64)
    seen[:] = -1
    shared = np.empty(len(counts), np.int64)
    links = np.empty(len(counts), np.uint32)
    for i in range(len(nearest)):
        near = within[within_indptr[i] : within_indptr[i + 1]]
        for label in range(len(sums)):
            line = nearest[i, label if nearest.shape[1] > 1 else 0]
            n_links[i, label] = c = _link((line, near), vertex, label, seen, i, links)
            if c == 0:
                continue
            # Each edge between two linked vertices closes a triangle with the query.
            for u in links[:c]:
                shared[u] = 0
            closed = 0
            for u in links[:c]:
                found = 0
                for p in range(indptr[u], indptr[u + 1]):
                    v = indices[np.uint64(p)]
                    found += seen[v] == i
                    shared[v] += 1
                shared[u] += found
                closed += found

            first, second, third, product = (
                sums[label, FIRST],
                sums[label, SECOND],
                sums[label, THIRD],
                sums[label, PRODUCT],
            )
            before = _assortativity(first, second, third, product)
            gain = _clustering(closed, c)
            received = 0.0
            for u in links[:c]:
                degree, triangles = counts[u, DEGREE], counts[u, TRIANGLES]
                second += 2 * degree + 1
                third += 3 * degree * (degree + 1) + 1
                product += counts[u, AROUND] + c * (degree + 1)
                gain += _clustering(triangles + shared[u], degree + 1)
                gain -= _clustering(triangles, degree)
                if len(importance):
                    received += importance[u]
            after = _assortativity(
                first + 2 * c, second + c * c, third + c * c * c, product + closed
            )
            size = starts[label + 1] - starts[label]
            out[0, i, label] = abs(after - before)
            out[1, i, label] = abs(gain - clustering[label]) / (size + 1)
            out[2, i, label] = abs(2 * c - first / size) / (size + 1)
            out[3, i, label] = received
