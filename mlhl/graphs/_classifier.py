"""The high-level classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.base import MultiLabelClassifier, known_cells
from mlhl.errors import check_choice
from mlhl.graphs._evidence import Evidence, gather, prepare_scores
from mlhl.graphs._label_graphs import LabelGraphs
from mlhl.graphs._neighbours import Carriers, among_rows
from mlhl.graphs._options import UNLINKED, Rule, scale_weights
from mlhl.graphs._space import Space
from mlhl.typing import Array, Table


@dataclass(frozen=True, eq=False)
class Explanation(Evidence):
    """`Evidence`, with the score ``H`` of shape ``(n_samples, n_labels)`` that it gave."""

    H: Array


class HighLevelClassifier(MultiLabelClassifier):
    """Score each label by how little a row disturbs the graph of the rows that carry it.

    The method is from Resende and Carneiro, *High-Level Classification for Multi-Label Learning*.
    Its score ``H`` lies between 0 and 1 but is not calibrated: it is meant to be mixed with a
    low-level model in `HybridClassifier`. ``docs/graphs.md`` defines every option, and gives the
    departures from the paper, of which the main one is the default of ``unlinked``.

    Parameters
    ----------
    graph : {"knn", "sknn", "knn+en", "sknn+en", "dknn"}, default="knn"
        How the rows that carry a label are joined.
    k : int, default=5
        The number of nearest rows, capped at the rows available. Ties go to the lower row number.
    epsilon : float, default=0.1
        The radius of the ``+en`` graphs, as a share of the mean distance between training rows.
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance, taken on the features as given. Scale them in an earlier step.
    weights : dict, default=None
        The weight of each measure, scaled to sum to 1. A key is one of `MEASURES`, or a function
        from an ``igraph.Graph`` to a number. None is assortativity 0.4, clustering 0.4 and degree
        0.2. ``path_length``, ``closeness``, ``core`` and functions are slow: they copy a graph for
        each row and label.
    insertion : {"nearest", "native"}, default="nearest"
        A new row links to its ``k`` nearest training rows, or by the rule of ``graph``.
    unlinked : {"penalty", "zero", "scaled"}, default="penalty"
        The score of a label in whose graph the row gains no edge. ``"scaled"`` is the paper's
        Equation 7 as printed.
    neighbours : {"auto", "exact", "approximate"}, default="auto"
        How training rows find each other. ``"auto"`` is approximate above 50,000 dense rows.
        New rows are always searched exactly.
    n_jobs : int, default=None
        The number of threads over rows. None is as many as BLAS may use, and -1 is every core.
    random_state : int, RandomState instance or None, default=0
        Seeds the approximate search, and the estimate of the mean distance above 20,000 rows.

    Attributes
    ----------
    graphs_ : list of igraph.Graph
        Each label's graph, made anew on each access. The vertex attribute ``row`` is the number of
        the training row.
    n_labels_ : int
    classes_ : list of ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if ``X`` has column names.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> Y = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> model = HighLevelClassifier(k=2).fit(X, Y)
    >>> model.predict([[0.15], [5.3]]).tolist()
    [[1, 0], [0, 1]]
    >>> model.graphs_[1].vs["row"]
    [3, 4, 5]
    """

    _takes_unknown = True

    def __init__(
        self,
        *,
        graph: str = "knn",
        k: int = 5,
        epsilon: float = 0.1,
        metric: str = "euclidean",
        weights: Mapping[Any, float] | None = None,
        insertion: str = "nearest",
        unlinked: str = "penalty",
        neighbours: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.k = k
        self.epsilon = epsilon
        self.metric = metric
        self.weights = weights
        self.insertion = insertion
        self.unlinked = unlinked
        self.neighbours = neighbours
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Build a graph for each column of the 0/1 matrix ``y``, from dense or sparse ``X``."""
        measures = tuple(scale_weights(self.weights))
        rule = Rule(self.graph, self.k, self.epsilon, self.insertion, measures)
        check_choice("unlinked", self.unlinked, UNLINKED)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C")
        carriers = Carriers.of(Y := self._learn_labels(X, y))
        space = Space.of(X, self.metric)
        found = among_rows(
            space,
            rule.k,
            carriers=carriers if rule.by_label else None,
            by_radius=rule.by_radius,
            search=self.neighbours,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        graphs = LabelGraphs.build(rule, space, carriers, found, known_cells(Y))
        self._rule, self._space, self._graphs = rule, space, graphs
        self._tables = prepare_scores(rule, graphs, found)
        return self

    def explain(self, X: Table) -> Explanation:
        """Return each row's score ``H`` with its variations, links and nearest training rows."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C", reset=False)
        evidence = gather(
            self._rule, self._space, self._graphs, self._tables, X, n_jobs=self.n_jobs
        )
        return Explanation(**vars(evidence), H=evidence.score(self.weights, self.unlinked))

    def predict_proba(self, X: Table) -> Array:
        """Return the score ``H``, of shape ``(n_samples, n_labels)``. Each row is scored alone."""
        return self.explain(X).H

    @property
    def graphs_(self) -> list[Any]:
        check_is_fitted(self)
        return self._graphs.to_igraph()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_tables")

    def _indices_are_valid(self) -> bool:
        if not self.__sklearn_is_fitted__():
            return True
        space, graphs = self._space, self._graphs
        ranks = self._tables.get("pagerank", graphs.rows)
        fits = self._rule.k > 0 and ranks.shape == graphs.rows.shape
        return fits and space.is_valid() and graphs.is_valid(len(space))

    def __getstate__(self) -> dict[str, Any]:
        # skops can save a user's function, but not as the key of a dict.
        state = dict(super().__getstate__())
        if isinstance(self.weights, dict):
            state["_weight_items"] = list(state.pop("weights").items())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_weight_items" in state:
            state["weights"] = dict(state.pop("_weight_items"))
        super().__setstate__(state)
