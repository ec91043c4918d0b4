"""Compiled search for the split of one node that most lowers Gini impurity summed over labels."""

from typing import NamedTuple

import numpy as np

from mlhl._compiled import compiled
from mlhl.typing import Array

# A feature with more distinct values is cut only between this many groups of them.
MAX_RANKS = 4096
# Multiplying a power of two by this de Bruijn number puts a unique code in the top six bits.
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_POSITION = np.argsort([(_DE_BRUIJN << bit >> 58) & 63 for bit in range(64)])


class Columns(NamedTuple):
    """Features in CSC form. A column stores every row in order, or else its positive values."""

    starts: Array
    rows: Array
    values: Array
    ranks: Array  # From 0 for a column's largest value. Empty if cuts are drawn at random.


class Sample(NamedTuple):
    """A tree's rows, and their labels in CSR form."""

    members: Array  # Reordered so that each node's rows are together.
    weights: Array
    label_starts: Array
    labels: Array


class Node(NamedTuple):
    """The node being split."""

    holds: Array  # Whether each row is in it.
    totals: Array  # Its weight of each label.
    overlap: Array  # Each row's weight times the totals of the row's labels.


class Entries(NamedTuple):
    """The cells of one column that lie in the node, and working space to sort them."""

    rows: Array
    cells: Array
    next_entry: Array  # Linked lists of the entries that share a rank,
    first_entry: Array  # their heads,
    occupied: Array  # and one bit for each list that is not empty.
    above: Array  # Each label's weight above the cut.


@compiled(error_model="numpy")
def _enter(members: Array, sample: Sample, node: Node) -> tuple[float, float, bool]:
    """Describe ``members`` in ``node``; return their weight, squared totals and purity."""
    _, weights, label_starts, labels = sample
    holds, totals, overlaps = node
    weight, total, squares = 0.0, 0.0, 0.0
    for label in range(len(totals)):
        totals[label] = 0.0
    for row in members:
        holds[row] = True
        weight += weights[row]
        for j in range(label_starts[row], label_starts[row + 1]):
            totals[labels[j]] += weights[row]
            total += weights[row]
    for row in members:
        overlap = 0.0
        for j in range(label_starts[row], label_starts[row + 1]):
            overlap += weights[row] * totals[labels[j]]
        overlaps[row] = overlap
        squares += overlap
    return weight, squares, squares == total * weight


@compiled(error_model="numpy")
def find_split(
    columns: Columns,
    sample: Sample,
    node: Node,
    entries: Entries,
    members: Array,
    features: Array,
    limits: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Return the best feature, or -1, and its cut: values that reach the cut go to the upper side.

    Entries move to the upper side in groups, and the cut is scored after each: one group for each
    rank, or one group above a random cut. All features are tried in this one function because
    numba counts references to every array at every call, which took most of the time.
    """
    starts, column_rows, values, ranks = columns
    _, weights, label_starts, labels = sample
    holds, totals, overlap = node
    rows, cells, next_entry, first_entry, occupied, above = entries
    max_features, min_leaf = limits
    size = len(members)
    weight, squares, pure = _enter(members, sample, node)
    best, best_feature, best_cut = 0.0, -1, 0.0
    for tried in range(0 if pure or size < 2 * min_leaf else len(features)):
        if tried >= max_features and best_feature >= 0:
            break
        drawn = tried + int(rng.random() * (len(features) - tried))
        f = features[drawn]
        features[drawn], features[tried] = features[tried], f
        at = rng.random()  # Drawn even if unused, so that sparse and dense input agree.
        count = _gather(starts[f], starts[f + 1], column_rows, members, holds, rows, cells)
        if count < min_leaf:
            continue
        if len(ranks):
            cut = np.inf
            _group_by_rank(ranks, cells, count, next_entry, first_entry, occupied)
        else:
            floor = np.inf if count == size else 0.0
            cut, first_entry[0] = _group_above(values, cells, count, next_entry, floor, at)
            occupied[0] = first_entry[0] >= 0

        for label in range(len(above)):
            above[label] = 0.0
        n_upper, upper_weight, upper_squares, upper_overlap = 0, 0.0, 0.0, 0.0
        for word in range(len(occupied) if len(ranks) else 1):
            bits, occupied[word] = occupied[word], 0
            while bits:
                rank = 64 * word + _BIT_POSITION[((bits & -bits) * _DE_BRUIJN >> 58) & 63]
                bits &= bits - 1
                i, first_entry[rank] = first_entry[rank], -1
                while i >= 0:
                    row = rows[i]
                    n_upper += 1
                    upper_weight += weights[row]
                    upper_overlap += overlap[row]
                    if len(above) == 1:  # The same sum as below, with no branch on the label.
                        upper_squares = (upper_overlap / totals[0]) ** 2
                    else:
                        for j in range(label_starts[row], label_starts[row + 1]):
                            upper_squares += weights[row] * (2 * above[labels[j]] + weights[row])
                            above[labels[j]] += weights[row]
                    cut = min(cut, values[cells[i]])
                    i = next_entry[i]
                if min_leaf <= n_upper <= size - min_leaf:
                    # Impurity falls as squared label weight over side weight rises.
                    lower_squares = squares - 2 * upper_overlap + upper_squares
                    score = upper_squares / upper_weight + lower_squares / (weight - upper_weight)
                    if score > best:
                        best, best_feature, best_cut = score, f, cut
    return best_feature, best_cut


@compiled(error_model="numpy")
def _gather(
    start: int,
    end: int,
    column_rows: Array,
    members: Array,
    holds: Array,
    rows: Array,
    cells: Array,
) -> int:
    """List the node's cells of one column in ``rows`` and ``cells``, and return their number."""
    count = 0
    if end - start == len(holds):
        count = len(members)
        for i in range(count):
            rows[i], cells[i] = members[i], start + members[i]
    elif 24 * len(members) < end - start:  # Few rows: finding each beats reading the column.
        for row in members:
            cell, span = start, end - start
            while span > 1:
                cell += span // 2 * (column_rows[cell + span // 2] <= row)
                span -= span // 2
            rows[count], cells[count] = row, cell
            count += column_rows[cell] == row
    else:
        for cell in range(start, end):
            rows[count], cells[count] = column_rows[cell], cell
            count += holds[column_rows[cell]]
    return count


@compiled(error_model="numpy")
def _group_by_rank(
    ranks: Array, cells: Array, count: int, next_entry: Array, first_entry: Array, occupied: Array
) -> None:
    for i in range(count):
        rank = np.int64(ranks[cells[i]])
        next_entry[i], first_entry[rank] = first_entry[rank], i
        occupied[rank >> 6] |= 1 << (rank & 63)


@compiled(error_model="numpy")
def _group_above(
    values: Array, cells: Array, count: int, next_entry: Array, low: float, at: float
) -> tuple[float, int]:
    """Cut the range at the fraction ``at``; return the cut and the list of entries above it."""
    high = -np.inf
    for i in range(count):
        low, high = min(low, values[cells[i]]), max(high, values[cells[i]])
    cut, head = high - at * (high - low), -1
    for i in range(count if cut > low else 0):
        next_entry[i] = head
        head = i if values[cells[i]] >= cut else head
    return cut, head


@compiled(error_model="numpy")
def partition(
    columns: Columns, members: Array, holds: Array, entries: Entries, f: int, cut: float
) -> tuple[int, float]:
    """Move the ``members`` below ``cut`` to the front; return their number and largest value."""
    starts, column_rows, values, _ = columns
    rows, cells = entries.rows, entries.cells
    count = _gather(starts[f], starts[f + 1], column_rows, members, holds, rows, cells)
    highest = -np.inf if count == len(members) else 0.0
    for i in range(count):
        value = values[cells[i]]
        holds[rows[i]] = value < cut
        highest = max(highest, value if value < cut else highest)
    n_below = 0
    for i in range(len(members)):
        row = members[i]
        members[i], members[n_below] = members[n_below], row
        n_below += holds[row]
    return n_below, highest
