"""The space that needs no config."""

from typing import Any

from mlhl.graphs import DISTANCES, GRAPHS
from mlhl.metrics import METRICS, RANKING
from mlhl.params import RULES
from mlhl.spikey import CODES
from search.space._shape import Shape

#: Above this many rows a neighbour search costs as much as a fit, so the default makes only one.
LARGE = 8000


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_TREES = {
    "n_estimators": [200],
    "max_features": _log(0.02, 0.5),
    "min_samples_leaf": _log(1, 8),
}
_RF = _TREES | {"n_estimators": [64, 128]}
_SVM = {"kernel": ["rbf"], "C": _log(0.25, 64.0), "gamma": _log(0.1, 4.0)}
_RIDGE = {"kernel": ["rbf", "laplacian"], "gamma": _log(0.1, 4.0), "alpha": _log(0.01, 10.0)}
_LOGISTIC = {"C": _log(0.003, 30.0)}
_SPIKEY = {"code": list(CODES), "pca": [True, False], "n_components": [20, 5, 50]}

#: Each model's ranges. A parameter that is not listed keeps the model's default.
RANGES: dict[str, dict[str, Any]] = {
    "br-nb": {},
    "cc-nb": {},
    "br-rf": _RF,
    "cc-rf": _RF,
    "br-svm": _SVM | {"kernel": ["rbf", "linear"]},
    "cc-svm": _SVM,
    "lp-svm": _SVM,
    "mlknn": {"n_neighbors": _log(3, 50), "knn_distance": list(DISTANCES)},
    "br-logistic": _LOGISTIC,
    "cc-logistic": _LOGISTIC,
    "ecc-logistic": _LOGISTIC,
    "extra-trees": _TREES,
    "forest": _TREES,
    "br-boosting": {
        "learning_rate": _log(0.03, 0.3),
        "max_iter": [60, 150],
        "max_leaf_nodes": _log(3, 24),
    },
    "kernel-ridge": _RIDGE,
    "lp-kernel-ridge": _RIDGE,
    "rakel": _LOGISTIC,
    "label-partition": _LOGISTIC,
    "br-spikey": _SPIKEY,
    "cc-spikey": _SPIKEY,
}
_SCALE_FREE = ("br-nb", "cc-nb", "br-rf", "cc-rf", "extra-trees", "forest", "br-boosting")

#: Where the cheap parameters start, and where a grid leaves those that it does not name.
START = {
    "graph": "knn",
    "k": 10,
    "epsilon": 0.1,
    "insertion": "nearest",
    "unlinked": "penalty",
    "weight_assortativity": 0.4,
    "weight_clustering": 0.4,
    "weight_degree": 0.2,
    "weight_vote": 2.0,
    "lam": 0.3,
    "tau": 0.5,
    "rule": "tau",
}


def ranges(model: str, shape: Shape) -> dict[str, Any]:
    """Return a model's default ranges."""
    return {"C": _log(0.3, 300.0)} if shape.sparse and RANGES[model] is _LOGISTIC else RANGES[model]


def portfolio(shape: Shape) -> list[tuple[str, dict[str, Any]]]:
    """Return the first fits, cheap and strong ones first. Values move to the nearest allowed."""
    # Sparse rows are scaled to length 1 and lie far apart: they need weak penalties, wide kernels.
    linear = {"C": 20.0 if shape.sparse else 0.03}
    gamma = {"gamma": 0.5 if shape.sparse else 1.0}
    laplacian = {"kernel": "laplacian", "alpha": 0.3, **gamma}
    return [
        ("kernel-ridge", {"kernel": "rbf", "alpha": 0.5, **gamma}),
        ("br-logistic", linear),
        ("extra-trees", {"max_features": 0.05 if shape.sparse else 0.1}),
        ("lp-kernel-ridge", laplacian),
        ("mlknn", {"knn_distance": "cosine"} if shape.sparse else {}),
        ("kernel-ridge", {**laplacian, "scaling": "quantile"}),
        ("br-svm", {"kernel": "linear", "C": 0.5} if shape.sparse else {"C": 2.0}),
        ("br-nb", {}),
        ("lp-svm", {"C": 4.0, **gamma}),
        ("br-boosting", {}),
        ("br-spikey", {"pca": not shape.sparse}),
        ("forest", {"max_features": 0.07}),
        ("cc-logistic", linear),
        ("br-rf", {"max_features": 0.07}),
        ("cc-svm", {"C": 2.0, **gamma}),
        ("ecc-logistic", linear),
        ("label-partition", linear),
        ("rakel", linear),
        ("cc-nb", {}),
        ("cc-spikey", {}),
        ("cc-rf", {"max_features": 0.07}),
    ]


def scalings(model: str, shape: Shape) -> list[str]:
    """Return the scalings that are worth trying before a model."""
    if model in _SCALE_FREE:
        return ["none"]
    return ["tfidf", "none"] if shape.sparse else ["standard", "minmax", "quantile", "none"]


def cheap_ranges(metric: str, shape: Shape) -> dict[str, Any]:
    """Return the ranges of the graphs, the mix and the decision."""
    large = shape.rows > LARGE
    distances = ["cosine"] if shape.sparse else list(DISTANCES)
    unit = {"low": 0.0, "high": 1.0}
    return {
        "graph": ["none", *(kind for kind in GRAPHS if not (large and kind.endswith("+en")))],
        "k": _log(2, 30),
        "epsilon": {"low": 0.1, "high": 0.5, "step": 0.1},
        "distance": distances[:1] if large else distances,
        "graph_scaling": scalings("graphs", shape)[: 1 if large else 2],
        "insertion": ["nearest"],
        "unlinked": ["penalty", "zero"],
        "weights": {
            "assortativity": unit,
            "clustering": unit,
            "degree": unit,
            "vote": _log(0.05, 20.0),
        },
        "lam": unit,
        "tau": {"low": 0.05, "high": 0.95},
        "rule": _rules(metric),
    }


def _rules(metric: str) -> list[str]:
    if metric not in METRICS:
        return list(RULES)
    if metric in RANKING:
        return ["tau"]
    if metric == "subset_accuracy":
        return ["tau", "label_set"]
    if metric == "hamming_accuracy":
        return ["tau", "label_thresholds"]
    return ["tau", "expected_f1", "label_thresholds"]
