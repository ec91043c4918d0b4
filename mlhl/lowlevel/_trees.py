"""Compiled decision trees for a 0/1 label matrix, split by Gini impurity summed over labels.

scikit-learn's trees sort each feature at each node and keep a dense value for each node and label.
Here features are ranked once for the whole forest and a row costs only the labels that it carries.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlhl._compiled import compiled
from mlhl.lowlevel._splits import MAX_RANKS, Columns, Entries, Node, Sample, find_split, partition
from mlhl.typing import Array, Table


class Tree(NamedTuple):
    """Nodes, root first. A row goes to ``child + 1`` if its value reaches the threshold."""

    feature: Array  # -1 at a leaf
    threshold: Array
    child: Array  # At a leaf, the leaf's number.


def to_columns(X: Table, *, ranked: bool) -> Columns:
    """Lay out a float64 array or sparse matrix for :func:`grow`."""
    n, d = X.shape
    if sparse.issparse(X):
        X = sparse.coo_array(X, copy=True)
        X.eliminate_zeros()
        # Rows that are not stored must come below all others, so negative columns are filled in.
        signed = np.unique(X.col[X.data < 0])
        rows = np.r_[X.row, np.tile(np.arange(n), len(signed))]
        data = np.r_[X.data, np.zeros(n * len(signed))]
        X = sparse.csc_array((data, (rows, np.r_[X.col, np.repeat(signed, n)])), shape=(n, d))
        starts, rows, values = X.indptr.astype(np.int64), X.indices.astype(np.int32), X.data
    else:
        starts, rows, values = np.arange(d + 1) * n, np.empty(0, np.int32), X.flatten(order="F")
    ranks = np.zeros(len(values) if ranked else 0, np.int16)
    for f in np.flatnonzero(np.diff(starts)) if ranked else ():
        span = slice(starts[f], starts[f + 1])
        if np.ptp(values[span]):
            distinct, rank = np.unique(-values[span], return_inverse=True)
            ranks[span] = rank * min(MAX_RANKS, len(distinct)) // len(distinct)
    return Columns(starts, rows, values, ranks)


def grow(
    columns: Columns,
    labels: sparse.csr_array,
    weights: Array,
    max_features: int,
    min_leaf: int,
    rng: np.random.Generator,
) -> Tree:
    """Grow one tree on the rows whose weight is not zero.

    Each node tries ``max_features`` features, and more until one can split it. Ranked columns are
    cut at their best point, others at a random one.
    """
    n, n_labels = labels.shape
    sample = Sample(np.flatnonzero(weights), weights * 1.0, labels.indptr, labels.indices)
    node = Node(np.zeros(n, np.bool_), np.zeros(n_labels), np.zeros(n))
    entries = Entries(
        rows=np.empty(n + 1, np.int64),
        cells=np.empty(n + 1, np.int64),
        next_entry=np.empty(n, np.int64),
        first_entry=np.full(min(n, MAX_RANKS), -1),
        occupied=np.zeros(min(n, MAX_RANKS) // 64 + 1, np.int64),
        above=np.zeros(n_labels),
    )
    tree = Tree(np.empty(2 * n, np.int32), np.zeros(2 * n), np.empty(2 * n, np.int32))
    features, spans = np.arange(len(columns.starts) - 1), np.empty((2 * n, 2), np.int64)
    limits = (max_features, min_leaf)
    n_nodes = _grow(columns, sample, node, entries, tree, features, spans, limits, rng)
    return Tree(*(part[:n_nodes].copy() for part in tree))


@compiled(error_model="numpy")
def _grow(
    columns: Columns,
    sample: Sample,
    node: Node,
    entries: Entries,
    tree: Tree,
    features: Array,
    spans: Array,
    limits: tuple[int, int],
    rng: np.random.Generator,
) -> int:
    """Fill ``tree`` breadth first and return its node count; the rest is working space."""
    spans[0, 0], spans[0, 1] = 0, len(sample.members)
    index, n_nodes, n_leaves = 0, 1, 0
    while index < n_nodes:
        first, end = spans[index, 0], spans[index, 1]
        members = sample.members[first:end]
        f, cut = find_split(columns, sample, node, entries, members, features, limits, rng)
        tree.feature[index] = f
        if f < 0:
            tree.child[index] = n_leaves
            n_leaves += 1
        else:
            n_below, highest = partition(columns, members, node.holds, entries, f, cut)
            middle = highest / 2 + cut / 2
            tree.threshold[index] = middle if len(columns.ranks) and middle > highest else cut
            tree.child[index] = n_nodes
            spans[n_nodes, 0], spans[n_nodes, 1] = first, first + n_below
            spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = first + n_below, end
            n_nodes += 2
        for row in members:
            node.holds[row] = False
        index += 1
    return n_nodes


@compiled(error_model="numpy")
def find_leaves(X: Array, nodes: Tree, roots: Array, leaves: Array) -> None:
    """Write into ``leaves``, (n_samples, n_trees), where each row of dense ``X`` ends up."""
    for t in range(len(roots)):
        for row in range(len(X)):
            i = roots[t]
            while nodes.feature[i] >= 0:
                i = roots[t] + nodes.child[i] + (X[row, nodes.feature[i]] >= nodes.threshold[i])
            leaves[row, t] = nodes.child[i]
