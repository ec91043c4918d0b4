"""Label graphs, and the high-level score that they give to a new row.

`HighLevelClassifier` is the estimator. `find_neighbours`, `measure` and `Evidence.score` are the
same computation in three stages, for a search that shares each stage between many settings.
"""

from mlhl.graphs._classifier import Explanation, HighLevelClassifier
from mlhl.graphs._evidence import Evidence
from mlhl.graphs._label_graphs import MAX_RADIUS_EDGES
from mlhl.graphs._neighbours import APPROXIMATE_ABOVE, nearest
from mlhl.graphs._options import (
    DEFAULT_WEIGHTS,
    DISTANCES,
    GRAPHS,
    INSERTIONS,
    MEASURES,
    PAPER_MEASURES,
    UNLINKED,
)
from mlhl.graphs._stages import Neighbourhood, find_neighbours, measure

__all__ = [
    "APPROXIMATE_ABOVE",
    "DEFAULT_WEIGHTS",
    "DISTANCES",
    "GRAPHS",
    "INSERTIONS",
    "MAX_RADIUS_EDGES",
    "MEASURES",
    "PAPER_MEASURES",
    "UNLINKED",
    "Evidence",
    "Explanation",
    "HighLevelClassifier",
    "Neighbourhood",
    "find_neighbours",
    "measure",
    "nearest",
]
