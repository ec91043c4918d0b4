"""The high-level score the slow and obvious way: all distances, and a graph copy for each row."""

import igraph
import numpy as np
from scipy.spatial.distance import cdist

WEIGHTS = {"assortativity": 0.4, "clustering": 0.4, "degree": 0.2}


def distances(A, B, metric):
    if metric != "cosine":
        return cdist(A, B, {"manhattan": "cityblock"}.get(metric, metric))
    # A ratio of whole numbers, so that equal cosines of count data are equal floats.
    dots = (A[:, None] * B).sum(axis=2)
    squares = np.outer((A * A).sum(axis=1), (B * B).sum(axis=1))
    return np.maximum(1 - np.sign(dots) * np.sqrt(dots**2 / np.where(squares, squares, 1)), 0)


def measures(graph):
    if graph.vcount() == 0:
        return np.zeros(3)
    degrees = graph.degree()
    regular = len(set(degrees) - {0}) < 2
    assortativity = 0 if regular else graph.assortativity_degree()
    return np.array(
        [assortativity, graph.transitivity_avglocal_undirected("zero"), np.mean(degrees)]
    )


def density(graph):
    """A user's own measure, in a module that a saved model can import."""
    return graph.density()


class Reference:
    def __init__(self, X, Y, *, graph, k, epsilon=0.1, metric="euclidean", insertion="nearest"):
        self.X, self.Y, self.kind, self.k = X, Y, graph, k
        self.metric, self.insertion = metric, insertion
        n = len(X)
        D = distances(X, X, metric)
        self.radius = epsilon * D[np.triu_indices(n, 1)].mean() if n > 1 else 0
        edges = [set() for _ in Y.T]
        for i, order in enumerate(np.argsort(D, kind="stable")):
            order = order[order != i]
            if graph == "dknn":
                kept, made = [], 0
                for j in order[:k]:
                    if made < min(k, n - 1):
                        kept.append(j)
                        made += int(np.sum(Y[i] & Y[j]))
                order = np.array(kept, dtype=int)
            for label in np.flatnonzero(Y[i]):
                edges[label] |= {
                    (min(i, j), max(i, j)) for j in self.targets(graph, label, order, D[i])
                }
        self.edges = edges
        self.vertex = Y.cumsum(axis=0) - 1
        self.graphs = [
            igraph.Graph(int(Y[:, label].sum()), [self.vertex[list(e), label] for e in pairs])
            for label, pairs in enumerate(edges)
        ]

    def targets(self, kind, label, order, distance):
        carriers = order[self.Y[order, label] == 1]
        chosen = carriers[: self.k] if kind.startswith("sknn") else order[: self.k]
        chosen = {j for j in chosen if self.Y[j, label]}
        if kind.endswith("+en"):
            chosen |= set(carriers[distance[carriers] <= self.radius])
        return chosen

    def variations(self, queries, measure=measures):
        """Return the variations (NaN where the row is not linked) and where it is linked."""
        kind = self.kind if self.insertion == "native" else "knn"
        before = [measure(graph) for graph in self.graphs]
        v = np.full((len(queries), len(before), len(before[0])), np.nan)
        for i, distance in enumerate(distances(queries, self.X, self.metric)):
            order = np.argsort(distance, kind="stable")
            for label, graph in enumerate(self.graphs):
                if rows := self.targets(kind, label, order, distance):
                    grown = graph.copy()
                    grown.add_vertex()
                    grown.add_edges([(graph.vcount(), self.vertex[j, label]) for j in rows])
                    v[i, label] = abs(measure(grown) - before[label])
        return v, ~np.isnan(v[:, :, 0])

    def evidence(self, queries):
        v, linked = self.variations(queries)
        for label, graph in enumerate(self.graphs):
            d = np.array(graph.degree() or [0])
            v[~linked[:, label], label] = 1, 1, max(d.mean() - d.min(), d.max() - d.mean())
        return v, linked

    def score(self, v, linked, unlinked="penalty"):
        p = self.Y.mean(axis=0)
        constant = (p == 0) | (p == 1)
        v = np.where((v < 1e-12) | constant[:, None], 0, v)
        total = v.sum(axis=1, keepdims=True)
        delta = np.divide(v, total, out=np.zeros_like(v), where=total > 0)
        scaled = delta * p[:, None]
        otherwise = {"penalty": delta, "zero": 1, "scaled": scaled}[unlinked]
        f = np.where(linked[:, :, None], scaled, otherwise)
        return np.where(constant, p, (1 - f) @ list(WEIGHTS.values()))
