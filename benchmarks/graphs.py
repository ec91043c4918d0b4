"""Time `HighLevelClassifier` against scikit-learn's bare neighbour search, and against igraph.

Usage: python benchmarks/graphs.py [search] [igraph] [scale] [recall]

Each part prints a Markdown table. Compilation is excluded, and short times are the best of a few.
"""

import sys
import timeit
import tracemalloc
from functools import partial

import numpy as np
from common import generate, print_table, seconds
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from mlhl import HighLevelClassifier, load_dataset
from mlhl.graphs import APPROXIMATE_ABOVE, GRAPHS, nearest

K = 10
LARGE = APPROXIMATE_ABOVE + 1_000


def yeast():
    train, test = (load_dataset("yeast", split=split) for split in ("train", "test"))
    return np.ascontiguousarray(train.X), train.Y, np.ascontiguousarray(test.X)


def generate_sparse(n, n_queries):
    X, Y, queries = generate(n, n_queries, n_features=1000)
    return sparse.csr_array(X > 6, dtype=float), Y, sparse.csr_array(queries > 6, dtype=float)


def fit_and_score(X, Y, queries, **params):
    return HighLevelClassifier(k=K, **params).fit(X, Y).predict_proba(queries)


def bare_search(X, queries):
    index = NearestNeighbors(n_neighbors=K).fit(X)
    return index.kneighbors(), index.kneighbors(queries)


def search():
    """Fit and predict, as a multiple of scikit-learn's time to find the same rows' neighbours."""
    settings = {graph: {"graph": graph, "epsilon": 0.3} for graph in GRAPHS}
    settings["sknn, native"] = {"graph": "sknn", "insertion": "native"}
    data = {
        "yeast": (yeast(), 9),
        "10,000 × 50": (generate(10_000, 2_500), 2),
        "sparse 4,000 × 1,000": (generate_sparse(4_000, 1_000), 2),
    }
    rows = []
    for name, ((X, Y, queries), repeat) in data.items():
        for threads in (1, None):
            with threadpool_limits(threads):
                peer = seconds(partial(bare_search, X, queries), repeat)
                runs = (partial(fit_and_score, X, Y, queries, **p) for p in settings.values())
                ratios = [f"{seconds(run, repeat) / peer:.2f}" for run in runs]
            rows.append([name, str(threads or "all"), f"{peer * 1e3:.0f} ms", *ratios])
    print_table(["Data", "Threads", "scikit-learn", *settings], rows)


def recompute(graphs, neighbours):
    """Return the variations by copying a graph for each row and label; NaN where not linked."""

    def measures(graph):
        assortativity = np.nan_to_num(graph.assortativity_degree())
        clustering = graph.transitivity_avglocal_undirected("zero")
        return np.array([assortativity, clustering, 2 * graph.ecount() / graph.vcount()])

    variations = np.full((len(neighbours), len(graphs), 3), np.nan)
    for label, graph in enumerate(graphs):
        before, new = measures(graph), graph.vcount()
        vertex = {row: number for number, row in enumerate(graph.vs["row"])}
        del graph.vs["row"]
        for i, rows in enumerate(neighbours.tolist()):
            if edges := [(new, vertex[row]) for row in rows if row in vertex]:
                grown = graph.copy()
                grown.add_vertices(1)
                grown.add_edges(edges)
                variations[i, label] = abs(measures(grown) - before)
    return variations


def igraph():
    """Our whole fit and predict, against igraph's insertions alone: it is handed the graphs."""
    X, Y, queries = yeast()
    model = HighLevelClassifier(graph="sknn", k=K).fit(X, Y)
    ours, graphs = model.explain(queries), model.graphs_
    start = timeit.default_timer()
    theirs = recompute(graphs, ours.neighbours)
    peer = timeit.default_timer() - start
    error = abs(theirs - ours.variations)[ours.linked].max()
    rows = []
    for threads in (1, None):
        with threadpool_limits(threads):
            own = seconds(partial(fit_and_score, X, Y, queries, graph="sknn"), 9)
            one_row = seconds(partial(model.predict_proba, queries[:1]), 200)
        times = f"{own * 1e3:.0f} ms", f"{peer / own:.0f}", f"{one_row * 1e3:.2f} ms"
        rows.append([str(threads or "all"), *times])
    print(f"igraph, on one thread: {peer:.1f} s. The results differ by at most {error:.0e}.\n")
    print_table(["Threads", "mlhl", "Times as fast", "One row"], rows)


def scale():
    """Fit and 1,000 predictions with the approximate index, and again with ten times the rows."""
    fit_and_score(*generate(5_000, 10), neighbours="approximate")
    rows = []
    for n in (LARGE, 10 * LARGE):
        run = partial(fit_and_score, *generate(n, 1_000))
        tracemalloc.start()
        took = seconds(run, 1)
        rows.append([f"{n:,}", f"{took:.1f} s", f"{tracemalloc.get_traced_memory()[1] >> 20} MiB"])
        tracemalloc.stop()
    print_table(["Rows", "Time", "Peak memory"], rows)


def recall():
    """The approximate index against the exact search, on easy data and on hard."""
    nearest(generate(5_000, 0)[0], k=K, neighbours="approximate")
    rows = []
    for rank in (10, 100):
        X = generate(LARGE, 0, n_features=100, rank=rank)[0]
        found, took = {}, []
        for way in ("approximate", "exact"):
            start = timeit.default_timer()
            found[way] = nearest(X, k=K, neighbours=way)[1]
            took.append(f"{timeit.default_timer() - start:.1f} s")
        share = (found["approximate"][:, :, None] == found["exact"][:, None]).any(axis=2).mean()
        rows.append([f"{LARGE:,} × 100, rank {rank}", *took, f"{share:.4f}"])
    print_table(["Data", "Approximate", "Exact", f"Recall at {K}"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (search, igraph, scale, recall)}
    for name in sys.argv[1:] or parts:
        parts[name]()
