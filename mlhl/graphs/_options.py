"""The values that the parameters may take, and their checks."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mlhl.errors import InputError, check_choice

#: One of `MEASURES`, or a function from an ``igraph.Graph`` to a number.
type Measure = str | Callable[[Any], float]

GRAPHS = ("knn", "sknn", "knn+en", "sknn+en", "dknn")
DISTANCES = ("euclidean", "cosine", "manhattan")
INSERTIONS = ("nearest", "native")
UNLINKED = ("penalty", "zero", "scaled")
SEARCHES = ("auto", "exact", "approximate")

DEFAULT_WEIGHTS = {"assortativity": 0.4, "clustering": 0.4, "degree": 0.2}
PAPER_MEASURES = tuple(DEFAULT_WEIGHTS)
#: Measures that are a score from 0 to 1 as they stand, not a variation.
DIRECT_SCORES = ("vote", "pagerank", "access")
MEASURES = (*PAPER_MEASURES, *DIRECT_SCORES, "path_length", "closeness", "core")


@dataclass(frozen=True)
class Rule:
    """How graphs are built, how a new row enters them, and what is measured."""

    graph: str
    k: int
    epsilon: float
    insertion: str
    measures: tuple[Measure, ...]

    def __post_init__(self) -> None:
        check_choice("graph", self.graph, GRAPHS)
        check_k(self.k)
        _check_amount("epsilon", self.epsilon)
        check_choice("insertion", self.insertion, INSERTIONS)
        _check_measures(self.measures)

    @property
    def by_label(self) -> bool:
        """Whether a training row links to its nearest among the carriers of each label."""
        return self.graph.startswith("sknn")

    @property
    def by_radius(self) -> bool:
        """Whether a training row also links to every row within a radius."""
        return self.graph.endswith("+en")

    @property
    def native(self) -> bool:
        """Whether a new row links as a training row does."""
        return self.insertion == "native"


def check_k(k: object) -> None:
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1; got {k!r}.")


def scale_weights(weights: Mapping[Any, float] | None) -> dict[Measure, float]:
    """Return the positive weights, scaled to sum to 1.

    They come in the order of `MEASURES`, so that the order of the keys cannot change a rounding.
    """
    if weights is None:
        weights = DEFAULT_WEIGHTS
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must be a dict such as {DEFAULT_WEIGHTS}; got {weights!r}.")
    _check_measures(weights)
    for name, weight in weights.items():
        _check_amount(f"The weight of {name!r}", weight)
    total = math.fsum(weights.values())
    if total == 0:
        raise InputError(f"At least one weight must be above 0; got {weights!r}.")
    ordered: list[Any] = [*MEASURES, *filter(callable, weights)]
    return {name: weights[name] / total for name in ordered if weights.get(name)}


def _check_measures(measures: Iterable[object]) -> None:
    for name in measures:
        if not callable(name):
            check_choice("measure", name, MEASURES)


def _check_amount(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0; got {value!r}.")
