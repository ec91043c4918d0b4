"""Measures beyond the paper's three: direct scores, and any function of an igraph graph."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from mlhl.errors import InputError
from mlhl.graphs._label_graphs import LabelGraphs, Links
from mlhl.graphs._options import Measure
from mlhl.typing import Array

_DAMPING = 0.85
#: Enough steps for 0.85 ** steps and 0.5 ** steps to fall under 1e-9.
_PAGERANK_STEPS, _WALK_STEPS = 130, 30

_IGRAPH_MEASURES: dict[str, Callable[[Any], float]] = {
    "path_length": lambda graph: graph.average_path_length(directed=False),
    "closeness": lambda graph: np.nan_to_num(graph.closeness()).mean(),
    "core": lambda graph: np.mean(graph.coreness()),
}


def pagerank(graphs: LabelGraphs) -> Array:
    """Return each vertex's PageRank in its own graph, scaled to a mean of 1 there.

    All graphs are iterated at once, and unlike igraph's threaded solver this repeats bit for bit.
    """
    adjacency = graphs.adjacency()
    step = adjacency @ sparse.diags_array(_DAMPING / np.maximum(adjacency.sum(axis=0), 1))
    rank: Array = np.ones(len(graphs.rows))
    for _ in range(_PAGERANK_STEPS):
        rank = step @ rank + (1 - _DAMPING)
    return np.concatenate([r * len(r) / r.sum() for r in np.split(rank, graphs.starts[1:-1])])


def reach(nearest: Array, carries: Array) -> Array:
    """Return the chance that a walk from each training row ends on a carrier of each label.

    At each row the walk ends with chance ½, and else moves to one of that row's nearest.
    """
    n, k = nearest.shape
    entries = np.full(n * k, 0.5 / max(k, 1)), nearest.ravel(), np.arange(n + 1) * k
    step = sparse.csr_array(entries, shape=(n, n))
    chance: Array = carries.astype(np.float64)
    ending = chance / 2
    for _ in range(_WALK_STEPS):
        chance = step @ chance + ending
    return chance


def recompute(name: Measure, graphs: LabelGraphs, links: Links, linked: Array) -> Array:
    """Return a measure's variations the slow way: copy the graph, insert the row, measure again."""
    function = _IGRAPH_MEASURES[name] if isinstance(name, str) else name

    def evaluate(graph: Any) -> float:
        value = float(function(graph)) if graph.vcount() else 0.0
        if math.isinf(value):
            raise InputError(f"The measure {name!r} gave {value}. It must give a finite number.")
        return 0.0 if math.isnan(value) else value

    nearest = np.broadcast_to(links.nearest, (*linked.shape, links.nearest.shape[2]))
    variations = np.empty(linked.shape)
    for label, graph in enumerate(graphs.to_igraph()):
        before = evaluate(graph.copy())
        variations[:, label] = max(1.0, abs(before))
        for i in np.flatnonzero(linked[:, label]):
            rows = np.union1d(
                nearest[i, label], links.within[links.indptr[i] : links.indptr[i + 1]]
            )
            vertices = graphs.vertex[rows[rows >= 0], label] - graphs.starts[label]
            grown = graph.copy()
            grown.add_vertex(row=-1)
            grown.add_edges([(graph.vcount(), v) for v in vertices[vertices >= 0].tolist()])
            variations[i, label] = abs(evaluate(grown) - before)
    return variations
