"""Kernels that turn a block of matrix products into exact neighbours.

A *key* orders rows as their distance does: it is the squared distance for the Euclidean metric,
and the distance for the others. A key estimated from a product is rounded, and differently in each
batch. So wherever an estimate is too close to call, the key is computed from the two rows, in
column order, which gives the same bits for dense and sparse rows and in any batch.

Nothing here checks bounds: `Space` prepares every argument.
"""

from typing import NamedTuple

import numpy as np

from mlhl.graphs._runtime import kernel, subroutine
from mlhl.typing import Array

EUCLIDEAN, COSINE, MANHATTAN = range(3)


class Rows(NamedTuple):
    """A matrix in CSR form, or a dense one as its flat ``data`` alone."""

    data: Array
    indices: Array
    indptr: Array
    width: int
    dense: bool
    metric: int


@subroutine
def _key(left: Rows, i: int, right: Rows, j: int) -> float:
    """Return the key of two rows, computed directly."""
    total = left_square = right_square = 0.0
    if left.dense:
        p, q = i * left.width, j * left.width
        p_end, q_end = p + left.width, q + left.width
    else:
        p, p_end, q, q_end = (
            left.indptr[i],
            left.indptr[i + 1],
            right.indptr[j],
            right.indptr[j + 1],
        )
    while p < p_end or q < q_end:
        in_left = in_right = True
        if not left.dense:
            left_column = left.indices[np.uint64(p)] if p < p_end else left.width
            right_column = right.indices[np.uint64(q)] if q < q_end else left.width
            in_left, in_right = left_column <= right_column, right_column <= left_column
        a = left.data[np.uint64(p)] if in_left else 0.0
        b = right.data[np.uint64(q)] if in_right else 0.0
        p += in_left
        q += in_right
        if left.metric == EUCLIDEAN:
            total += (a - b) * (a - b)
        elif left.metric == MANHATTAN:
            total += abs(a - b)
        else:
            total += a * b
            left_square += a * a
            right_square += b * b
    if left.metric != COSINE:
        return total
    if left_square * right_square == 0:
        return 1.0
    # One division of whole numbers rounds equal ratios alike, so that count data ties exactly.
    cosine = float(np.sqrt(total * total / (left_square * right_square)))
    return 1.0 + cosine if total < 0 else 0.0 if cosine > 1 else 1.0 - cosine


@subroutine
def _distance(key: float, metric: int) -> float:
    return float(np.sqrt(key)) if metric == EUCLIDEAN else key


@subroutine
def _estimate(keys: Array, norm: float, norms: Array, rows: Rows) -> tuple[float, float]:
    """Turn one query's products into keys, in place.

    Returns ``(rate, scale)``: keys further apart than ``rate * (scale + key)`` are in true order.
    """
    rate = (rows.width + 4) * 2.0**-47
    if rows.metric == COSINE:
        for j in range(len(keys)):
            keys[j] = 1.0 - keys[j] * norm * norms[j]
        return rate, 1.0
    if rows.metric == EUCLIDEAN or not rows.dense:
        for j in range(len(keys)):
            keys[j] = norm + norms[j] - 2.0 * keys[j]
    return rate, norm


@subroutine
def _place_if_clear(
    keys: Array, shortlist: Array, rate: float, scale: float, scratch: Array, out: Array
) -> bool:
    """Fill ``out`` with the first of the shortlist by estimated key, unless two are too close."""
    n = len(shortlist)
    if n > 4 * len(out) + 16:  # Nearly always a large tie, and counting is quadratic.
        return False
    for a in range(n):
        scratch[a] = keys[shortlist[a]]
    for a in range(n):
        margin = rate * (scale + abs(scratch[a]))
        low, high = scratch[a] - margin, scratch[a] + margin
        below = not_above = 0
        for b in range(n):
            below += scratch[b] < low
            not_above += scratch[b] <= high
        if below < len(out):
            if not_above > below + 1:
                return False
            out[below] = shortlist[a]
    return True


@subroutine
def _place(keys: Array, shortlist: Array, out: Array) -> None:
    """Fill ``out`` with the first of the shortlist by (key, row), by insertion."""
    size = 0
    for j in shortlist:
        place = size
        size += size < len(out)
        while place > 0:
            other = out[place - 1]
            if keys[other] < keys[j] or (keys[other] == keys[j] and other < j):
                break
            if place < size:
                out[place] = other
            place -= 1
        if place < size:
            out[place] = j


@subroutine
def _shortlist(
    keys: Array, members: Array, k: int, rate: float, scale: float, minima: Array, out: Array
) -> int:
    """Put in ``out`` every member that may be among the ``k`` first, and few others.

    The members are dealt into groups. The k-th smallest of the groups' minima bounds the k-th key,
    and finding minima takes no branch, which makes this several times faster than a heap.
    """
    n = len(members)
    n_groups = min(n, k + int(np.sqrt(n * k)) // 4)
    for group in range(n_groups):
        minima[group] = np.inf
    for start in range(0, n, n_groups):
        dealt = members[start : start + n_groups]
        for group in range(len(dealt)):
            key = keys[dealt[group]]
            minima[group] = key if key < minima[group] else minima[group]
    bound = np.inf
    for group in range(n_groups):
        rank = 0
        for other in range(n_groups):
            rank += minima[other] <= minima[group]
        bound = minima[group] if (rank >= k) & (minima[group] < bound) else bound
    # An infinite key marks the query's own row.
    bound = min(bound + rate * (scale + abs(bound)), 1e300)
    size = 0
    for group in range(n_groups):
        if minima[group] <= bound:
            for place in range(group, n, n_groups):
                out[size] = j = members[np.uint64(place)]
                size += keys[j] <= bound
    return size


@kernel
def select(
    products: Array,
    queries: Rows,
    query_norms: Array,
    first: int,
    rows: Rows,
    norms: Array,
    own_row: int,
    members: Array,
    starts: Array,
    slots: Array,
    out: Array,
    totals: Array,
) -> None:
    """Find the nearest members of each set of rows, for the queries from ``first`` on.

    Set ``s`` is ``members[starts[s]:starts[s + 1]]``. Its nearest to query ``i`` are written to
    ``out[slots[i, s]]``, unless that slot is negative. If query 0 is row ``own_row`` (else -1), no
    query is its own neighbour, and ``totals``, unless empty, gets each one's summed distance to the
    rows before it. ``products`` is overwritten.
    """
    n, k = products.shape[1], out.shape[1]
    scratch = np.empty(n, np.float64)
    candidates = np.empty(n, np.uint32)
    settled = np.empty(n, np.uint32)
    settled[:] = 0
    for i in range(first, first + len(products)):
        keys = products[i - first]
        rate, scale = _estimate(keys, query_norms[i], norms, rows)
        if own_row >= 0:
            keys[own_row + i] = np.inf
        if len(totals):
            total = 0.0
            for j in range(own_row + i):
                # Cancellation leaves a very small estimate with few correct digits.
                key = keys[j] if keys[j] > 1e6 * rate * scale else _key(queries, i, rows, j)
                total += _distance(key, rows.metric)
            totals[i] = total
        for s in range(slots.shape[1]):
            if slots[i, s] < 0 or starts[s] == starts[s + 1]:
                continue
            inside = members[starts[s] : starts[s + 1]]
            shortlist = candidates[: _shortlist(keys, inside, k, rate, scale, scratch, candidates)]
            if not _place_if_clear(keys, shortlist, rate, scale, scratch, out[slots[i, s]]):
                for row in shortlist:
                    if settled[row] <= i:
                        keys[row] = _key(queries, i, rows, np.int64(row))
                        settled[row] = i + 1
                _place(keys, shortlist, out[slots[i, s]])


@kernel
def mark_within(
    products: Array,
    queries: Rows,
    query_norms: Array,
    first: int,
    rows: Rows,
    norms: Array,
    radius: float,
    out: Array,
) -> None:
    """Set ``out`` to whether each pair is within ``radius``. ``products`` is overwritten."""
    limit = radius * radius if rows.metric == EUCLIDEAN else radius
    for i in range(len(products)):
        keys = products[i]
        rate, scale = _estimate(keys, query_norms[first + i], norms, rows)
        for j in range(len(keys)):
            out[i, j] = keys[j] <= limit
            if abs(keys[j] - limit) <= rate * (scale + limit):
                out[i, j] = _distance(_key(queries, first + i, rows, j), rows.metric) <= radius


@kernel
def pair_distances(queries: Rows, rows: Rows, indices: Array, out: Array) -> None:
    """Set ``out[i, j]`` to the distance between query ``i`` and row ``indices[i, j]``."""
    for i in range(indices.shape[0]):
        for j in range(indices.shape[1]):
            out[i, j] = _distance(_key(queries, i, rows, indices[i, j] + 0), rows.metric)


@kernel
def sparse_products(queries: Rows, first: int, columns: Rows, out: Array) -> None:
    """Set ``out`` to the products of the queries from ``first`` on with all rows.

    For the Manhattan distance, the part of a product is played by the overlap: the size of the
    smaller entry, summed over the columns where both have the same sign.
    """
    for i in range(len(out)):
        products = out[i]
        for j in range(len(products)):
            products[j] = 0.0
        for p in range(queries.indptr[first + i], queries.indptr[first + i + 1]):
            a, column = queries.data[p], queries.indices[p]
            start, stop = columns.indptr[column], columns.indptr[column + 1]
            holders, values = columns.indices[start:stop], columns.data[start:stop]
            if queries.metric == MANHATTAN:
                for q in range(len(values)):
                    b = values[q]
                    products[np.uint32(holders[q])] += (abs(a) + abs(b) - abs(a - b)) / 2
            else:
                for q in range(len(values)):
                    products[np.uint32(holders[q])] += a * values[q]
