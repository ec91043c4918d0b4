"""The high-level score in stages, so that a search can share the costly ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sklearn.utils import check_consistent_length

from mlhl.base import check_labels, known_cells
from mlhl.errors import InputError
from mlhl.graphs._evidence import Evidence, gather, prepare_scores
from mlhl.graphs._label_graphs import LabelGraphs
from mlhl.graphs._neighbours import Carriers, Neighbours, among_rows, to_queries
from mlhl.graphs._options import PAPER_MEASURES, Measure, Rule, check_k
from mlhl.graphs._space import Space, check_rows
from mlhl.typing import Table

#: The queries' nearest carriers of every label are kept up to this many entries (128 MiB).
#: Past that, native insertion into an ``sknn`` graph searches again, a span of queries at a time.
_MOST_KEPT = 2**25


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The distance work of one training set and its queries, for every graph up to ``k``."""

    k: int
    metric: str
    training: Neighbours
    queries: Neighbours


def find_neighbours(
    X: Table,
    Y: Table,
    queries: Table,
    *,
    k: int,
    metric: str = "euclidean",
    neighbours: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Neighbourhood:
    """Search once for all that `measure` needs, with any graph and any ``k`` up to this one.

    The parameters are those of `HighLevelClassifier`.
    """
    check_k(k)
    space, carriers, queries = _prepare(X, Y, queries, metric)
    training = among_rows(
        space,
        k,
        carriers=carriers,
        by_radius=True,
        search=neighbours,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    kept = carriers if queries.shape[0] * carriers.vertex.shape[1] * k <= _MOST_KEPT else None
    found = to_queries(
        space, space.conform(queries), k, carriers=kept, by_radius=True, n_jobs=n_jobs
    )
    return Neighbourhood(k, metric, training, found)


def measure(
    neighbourhood: Neighbourhood,
    X: Table,
    Y: Table,
    queries: Table,
    *,
    graph: str,
    k: int,
    epsilon: float = 0.1,
    insertion: str = "nearest",
    measures: Iterable[Measure] = PAPER_MEASURES,
    n_jobs: int | None = None,
) -> Evidence:
    """Build the label graphs and insert each query, given the data that `find_neighbours` saw.

    Examples
    --------
    >>> X, Y, queries = [[0], [1], [5], [6]], [[1, 0], [1, 0], [0, 1], [0, 1]], [[0.4]]
    >>> found = find_neighbours(X, Y, queries, k=3)
    >>> evidence = measure(found, X, Y, queries, graph="knn", k=2, measures=["degree", "vote"])
    >>> evidence.score({"vote": 1}).tolist()
    [[1.0, 0.0]]
    """
    rule = Rule(graph, k, epsilon, insertion, tuple(measures))
    if k > neighbourhood.k:
        raise InputError(f"k={k} needs a neighbourhood at least that large; got {neighbourhood.k}.")
    space, carriers, queries = _prepare(X, Y, queries, neighbourhood.metric)
    training, known = neighbourhood.training, neighbourhood.queries
    assert training.by_label is not None
    searched = len(training.indices), len(training.by_label), len(known.indices)
    if searched != (len(space), len(carriers.rows), queries.shape[0]):
        raise InputError("Pass the same X, Y and queries as were passed to find_neighbours.")
    graphs = LabelGraphs.build(
        rule, space, carriers, training, known_cells(check_labels(Y, unknown=True))
    )
    tables = prepare_scores(rule, graphs, training)
    return gather(rule, space, graphs, tables, queries, known=known, n_jobs=n_jobs)


def _prepare(X: Table, Y: Table, queries: Table, metric: str) -> tuple[Space, Carriers, Table]:
    X, Y = check_rows(X), check_labels(Y, unknown=True)
    check_consistent_length(X, Y)
    return Space.of(X, metric), Carriers.of(Y), check_rows(queries)
