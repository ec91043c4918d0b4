"""Models of the distances between rows: nearest neighbours, SVMs and kernel ridge."""

from dataclasses import replace

from sklearn.pipeline import Pipeline

from mlhl.errors import check_choice
from mlhl.graphs import DISTANCES
from mlhl.lowlevel._inputs import MAX_KERNEL_ROWS, MAX_SVM_SETS
from mlhl.lowlevel._kernels import KERNELS, MAX_LANDMARKS, KernelMatrix
from mlhl.lowlevel._mlknn import MLkNN
from mlhl.lowlevel._per_label import ClassifierChain, KernelChain
from mlhl.lowlevel._powerset import too_many_sets
from mlhl.lowlevel._ridge import KernelRidgeClassifier
from mlhl.lowlevel._svm import CalibratedSVM
from mlhl.params import Params
from mlhl.shape import Shape
from mlhl.spec import COUNT, POSITIVE, ModelSpec, Parameter, log_range
from mlhl.typing import Estimator

MLKNN = ModelSpec(
    factory=lambda seed, n_neighbors, knn_distance: MLkNN(n_neighbors, metric=knn_distance),
    parameters={
        "n_neighbors": Parameter(10, log_range(3, 50), COUNT),
        "knn_distance": Parameter("euclidean", list(DISTANCES), DISTANCES),
    },
    starts=lambda shape: {5: {"knn_distance": "cosine"} if shape.sparse else {}},
    cost=lambda shape, params: shape.neighbour_seconds(
        manhattan=params["knn_distance"] == "manhattan"
    ),
)

_TEXT = ("words", "ngrams", "cased", "embedding", "both")
_SVM_KERNELS = ("linear", "rbf", "laplacian")
_GAMMA = Parameter(1.0, log_range(0.1, 4.0), POSITIVE, lambda params: params["kernel"] != "linear")


def _width(shape: Shape) -> Params:
    """Sparse rows are scaled to length 1 and lie far apart, so they need a wider kernel."""
    return {"gamma": 0.5 if shape.sparse else 1.0}


def _on_text(shape: Shape) -> Params:
    """Return the richest features of the text, and the kernel that counts shared terms."""
    richest = (x for x in ("both", "ngrams", "cased") if x in shape.text_features)
    return {"text_features": next(richest, "words"), "kernel": "laplacian", "gamma": 0.5}


def _svm(*searched_kernels: str, chain: bool = False, powerset: bool = False) -> ModelSpec:
    def factory(seed: int | None, kernel: str, C: float, gamma: float) -> Estimator:
        check_choice("SVM kernel", kernel, _SVM_KERNELS)
        if kernel == "linear":
            model = CalibratedSVM(C, powerset=powerset)
            return ClassifierChain(model) if chain else model
        model = CalibratedSVM(C, kernel="precomputed", powerset=powerset)
        matrix = KernelMatrix(kernel, gamma)
        return Pipeline([("kernel", matrix), ("model", KernelChain(model) if chain else model)])

    def cost(shape: Shape, params: Params) -> float:
        if params["kernel"] == "linear":
            return 10 * shape.linear_seconds * (shape.label_sets if powerset else shape.labels)
        problems = 3 + shape.label_sets / 10 if powerset else shape.labels
        return shape.distance_seconds() + 4e-8 * shape.rows**2 * problems

    def refuses(shape: Shape, params: Params) -> bool:
        rows, sets = shape.final_rows, shape.final_sets
        if powerset and (sets > MAX_SVM_SETS or too_many_sets(rows, sets)):
            return True
        return params["kernel"] != "linear" and rows > MAX_KERNEL_ROWS

    parameters = {
        "kernel": Parameter("rbf", list(searched_kernels), _SVM_KERNELS),
        "C": Parameter(1.0, log_range(0.25, 64.0), POSITIVE),
        "gamma": _GAMMA,
    }
    return ModelSpec(
        factory=factory,
        parameters=parameters,
        cost=cost,
        refuses=refuses,
        text_features=_TEXT,
        takes_unknown=not (chain or powerset),
    )


BR_SVM = replace(
    _svm("rbf", "linear", "laplacian"),
    starts=lambda shape: {
        7: {"kernel": "linear", "C": 0.5} if shape.sparse else {"C": 2.0},
        **({0.85: _on_text(shape) | {"C": 4.0}} if shape.text_features else {}),
    },
)
CC_SVM = replace(
    _svm("rbf", chain=True),
    starts=lambda shape: {15: {"C": 2.0, **_width(shape)}},
    default_for=("multilabel",),
)
LP_SVM = replace(_svm("rbf", powerset=True), starts=lambda shape: {9: {"C": 4.0, **_width(shape)}})


def _kernel_ridge(*, powerset: bool) -> ModelSpec:
    def factory(seed: int | None, kernel: str, gamma: float, alpha: float) -> Estimator:
        matrix = KernelMatrix(kernel, 1.0 if kernel == "linear" else gamma, approximate=True)
        model = KernelRidgeClassifier(alpha, powerset=powerset)
        return Pipeline([("kernel", matrix), ("model", model)])

    def cost(shape: Shape, params: Params) -> float:
        n, targets = shape.rows, shape.label_sets if powerset else shape.labels
        m = n if n <= MAX_KERNEL_ROWS else MAX_LANDMARKS
        kernel = shape.distance_seconds(manhattan=params["kernel"] == "laplacian") * m / n
        solve = (3e-11 if m == n else 1.4e-10) * n * m * (m * shape.patterns + targets)
        return kernel + solve + 4e-7 * n * targets

    parameters = {
        "kernel": Parameter("rbf", ["rbf", "laplacian"], KERNELS),
        "gamma": _GAMMA,
        "alpha": Parameter(1.0, log_range(0.01, 10.0), POSITIVE),
    }
    return ModelSpec(
        factory=factory,
        parameters=parameters,
        cost=cost,
        text_features=_TEXT,
        takes_unknown=not powerset,
    )


_LAPLACIAN = {"kernel": "laplacian", "alpha": 0.3}


def _ridge_starts(shape: Shape) -> dict[float, Params]:
    # Sparse texts lie too far apart for a few landmarks to stand for the others.
    if shape.rows > MAX_KERNEL_ROWS and shape.text_features:
        embedded = {0.8: {"text_features": "embedding", "kernel": "rbf", "alpha": 0.1}}
        return embedded if "embedding" in shape.text_features else {}
    return {
        1: {
            **_on_text(shape),
            "kernel": "rbf",
            "alpha": 0.1 if shape.text_features else 0.5,
            **_width(shape),
        },
        6: {**_LAPLACIAN, **_width(shape), "scaling": "quantile"},
        **({0.8: _on_text(shape) | {"alpha": 0.1}} if shape.text_features else {}),
    }


KERNEL_RIDGE = replace(_kernel_ridge(powerset=False), starts=_ridge_starts)
LP_KERNEL_RIDGE = replace(
    _kernel_ridge(powerset=True),
    starts=lambda shape: {4: _LAPLACIAN | _width(shape)},
    refuses=lambda shape, params: too_many_sets(shape.final_rows, shape.final_sets),
)
