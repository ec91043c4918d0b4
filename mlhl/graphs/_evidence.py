"""What the graphs say about new rows, and the score that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlhl.errors import InputError, check_choice
from mlhl.graphs import _measures
from mlhl.graphs._label_graphs import LabelGraphs
from mlhl.graphs._neighbours import Neighbours, to_queries
from mlhl.graphs._options import (
    DIRECT_SCORES,
    PAPER_MEASURES,
    UNLINKED,
    Measure,
    Rule,
    scale_weights,
)
from mlhl.graphs._runtime import map_spans
from mlhl.graphs._space import Space
from mlhl.typing import Array, Table

#: A smaller variation is rounding noise.
_NOISE = 1e-12


@dataclass(frozen=True, eq=False)
class Evidence:
    """The measured effect of inserting each row into each label's graph.

    Attributes
    ----------
    variations : ndarray of shape (n_queries, n_labels, n_measures)
        How much each measure changed. For ``vote``, ``pagerank`` and ``access``, the score itself.
    measures : tuple
        The measures, in the order of that last axis.
    linked : bool ndarray of shape (n_queries, n_labels)
        Whether the row gained an edge in the label's graph.
    neighbours : ndarray of shape (n_queries, k)
        The nearest training rows, nearest first.
    shares : ndarray of shape (n_labels,)
        The share of training rows that carry each label.
    """

    variations: Array
    measures: tuple[Measure, ...]
    linked: Array
    neighbours: Array
    shares: Array

    def score(self, weights: Mapping[Any, float] | None = None, unlinked: str = "penalty") -> Array:
        """Return ``H`` of shape ``(n_queries, n_labels)``: see `HighLevelClassifier`."""
        check_choice("unlinked", unlinked, UNLINKED)
        varying = (self.shares > 0) & (self.shares < 1)
        factor = self.shares if unlinked == "scaled" else np.where(self.linked, self.shares, 1.0)
        H = np.zeros(self.linked.shape)
        for name, weight in scale_weights(weights).items():
            if name not in self.measures:
                raise InputError(
                    f"{name!r} has a weight but was not measured; only {self.measures} were. "
                    "Fit or measure again with it."
                )
            term = self.variations[:, :, self.measures.index(name)]
            if name not in DIRECT_SCORES:
                variation = np.where(varying & (term >= _NOISE), term, 0.0)
                total = np.maximum(variation.sum(axis=1, keepdims=True), _NOISE)
                term = 1 - variation / total * factor
                if unlinked == "zero":
                    term *= self.linked
            H += weight * term
        return np.where(varying, np.minimum(H, 1.0), self.shares)


def prepare_scores(rule: Rule, graphs: LabelGraphs, found: Neighbours) -> dict[str, Array]:
    """Return what the rule's direct scores need to know about the training rows."""
    tables = {}
    if "pagerank" in rule.measures:
        tables["pagerank"] = _measures.pagerank(graphs)
    if "access" in rule.measures:
        tables["access"] = _measures.reach(found.indices[:, : rule.k], graphs.vertex >= 0)
    return tables


def gather(
    rule: Rule,
    space: Space,
    graphs: LabelGraphs,
    tables: dict[str, Array],
    queries: Table,
    *,
    known: Neighbours | None = None,
    n_jobs: int | None = None,
) -> Evidence:
    """Insert each query alone. Its neighbours are searched for unless they are ``known``."""
    n_queries, n_labels, k = queries.shape[0], len(graphs.sums), min(rule.k, len(space))
    variations = np.empty((len(rule.measures), n_queries, n_labels))
    linked = np.empty((n_queries, n_labels), dtype=bool)
    neighbours = np.empty((n_queries, k), dtype=np.int32)
    carriers = graphs.carriers if rule.native and rule.by_label else None
    by_radius = rule.native and rule.by_radius
    sizes = len(space) if graphs.known is None else graphs.known.sum(axis=0).clip(1)
    shares = np.diff(graphs.starts) / sizes

    def work(span: slice) -> None:
        rows = space.conform(queries[span])
        if known is None or (carriers is not None and known.by_label is None):
            found = to_queries(space, rows, k, carriers=carriers, by_radius=by_radius)
        else:
            found = replace(known, **{n: a[span] for n, a in vars(known).items() if a is not None})
        links = graphs.links(rule, space, rows, found)
        linked[span], measured = graphs.insert(links, tables.get("pagerank", np.empty(0)))
        neighbours[span] = nearest = found.indices[:, :k]
        for name, out in zip(rule.measures, variations[:, span], strict=True):
            if name in PAPER_MEASURES:
                out[:] = measured[PAPER_MEASURES.index(name)]
            elif name == "vote":
                out[:] = (graphs.vertex[nearest.T] >= 0).sum(axis=0) / k
            elif name == "pagerank":
                out[:] = np.minimum(measured[-1] / k, 1.0)
            elif name == "access":
                out[:] = sum(tables["access"][column] for column in nearest.T) / k
            else:
                out[:] = _measures.recompute(name, graphs, links, linked[span])
            if name in DIRECT_SCORES and graphs.known is not None:
                # A neighbour whose label is unknown is no voice against it.
                heard = graphs.known[nearest.T].sum(axis=0)
                out[:] = np.where(heard, np.minimum(out * k / heard.clip(1), 1.0), shares)

    map_spans(work, n_queries, n_jobs)
    return Evidence(np.moveaxis(variations, 0, -1), rule.measures, linked, neighbours, shares)
