"""The low-level models that a search can name.

A factory takes the seed, then the model's searchable parameters by keyword, each with a default.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from mlhl.errors import InputError, check_choice, suggest
from mlhl.lowlevel._forest import LabelForest
from mlhl.lowlevel._kernels import KernelMatrix
from mlhl.lowlevel._mlknn import MLkNN
from mlhl.lowlevel._naive_bayes import GaussianNaiveBayes
from mlhl.lowlevel._per_label import BinaryRelevance, ChainEnsemble, ClassifierChain, KernelChain
from mlhl.lowlevel._powerset import LabelGroups
from mlhl.lowlevel._ridge import KernelRidgeClassifier
from mlhl.lowlevel._svm import CalibratedSVM
from mlhl.spikey import PrincipalAxes, SpikeyClassifier
from mlhl.typing import Estimator

Factory = Callable[..., Estimator]
Wrapper = Callable[[Estimator], Estimator]


def _alone(model: Estimator) -> Estimator:
    return model


def _naive_bayes(wrap: Wrapper) -> Factory:
    def factory(random_state: int | None, /) -> Estimator:
        return wrap(GaussianNaiveBayes())

    return factory


def _trees(wrap: Wrapper, splitter: str) -> Factory:
    def factory(
        random_state: int | None,
        /,
        *,
        n_estimators: int = 200,
        max_features: float | str = "sqrt",
        min_samples_leaf: int = 1,
    ) -> Estimator:
        forest = LabelForest(
            n_estimators,
            splitter=splitter,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
            random_state=random_state,
        )
        return wrap(forest)

    return factory


def _svm(linear: Wrapper = _alone, rbf: Wrapper = _alone, *, powerset: bool = False) -> Factory:
    def factory(
        random_state: int | None, /, *, kernel: str = "rbf", C: float = 1.0, gamma: float = 1.0
    ) -> Estimator:
        check_choice("SVM kernel", kernel, ("linear", "rbf"))
        if kernel == "linear":
            return linear(CalibratedSVM(C, powerset=powerset))
        model = rbf(CalibratedSVM(C, kernel="precomputed", powerset=powerset))
        return Pipeline([("kernel", KernelMatrix(kernel, gamma)), ("model", model)])

    return factory


def _kernel_ridge(*, powerset: bool) -> Factory:
    def factory(
        random_state: int | None, /, *, kernel: str = "rbf", gamma: float = 1.0, alpha: float = 1.0
    ) -> Estimator:
        matrix = KernelMatrix(kernel, 1.0 if kernel == "linear" else gamma, approximate=True)
        model = KernelRidgeClassifier(alpha, powerset=powerset)
        return Pipeline([("kernel", matrix), ("model", model)])

    return factory


def _logistic(wrapper: type, **options: Any) -> Factory:
    def factory(random_state: int | None, /, *, C: float = 1.0) -> Estimator:
        model = wrapper(LogisticRegression(C=C, max_iter=500), **options)
        if "random_state" in model.get_params():
            model.set_params(random_state=random_state)
        return model

    return factory


def _mlknn(
    random_state: int | None, /, *, n_neighbors: int = 10, knn_distance: str = "euclidean"
) -> Estimator:
    return MLkNN(n_neighbors, metric=knn_distance)


def _boosting(
    random_state: int | None,
    /,
    *,
    learning_rate: float = 0.1,
    max_iter: int = 60,
    max_leaf_nodes: int = 8,
) -> Estimator:
    booster = HistGradientBoostingClassifier(
        learning_rate=learning_rate,
        max_iter=max_iter,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=5,
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,  # Its stratified split fails on a label with one positive row.
        random_state=random_state,
    )
    return BinaryRelevance(booster)


def _spikey(wrap: Wrapper) -> Factory:
    def factory(
        random_state: int | None,
        /,
        *,
        code: str = "wt_sr",
        pca: bool = True,
        n_components: int | None = None,
    ) -> Estimator:
        # A chain appends labels to the axes, and a cap in the classifier could drop those.
        on_axes = pca and wrap is ClassifierChain
        cap = None if on_axes else n_components
        model = wrap(SpikeyClassifier(code=code, pca=False, n_components=cap))
        if not pca:
            return model
        axes = PrincipalAxes(n_components=n_components if on_axes else None)
        return Pipeline([("axes", axes), ("model", model)])

    return factory


LOW_LEVELS: dict[str, Factory] = {
    "br-nb": _naive_bayes(_alone),
    "cc-nb": _naive_bayes(ClassifierChain),
    "br-rf": _trees(BinaryRelevance, "best"),
    "cc-rf": _trees(ClassifierChain, "best"),
    "br-svm": _svm(),
    "cc-svm": _svm(linear=ClassifierChain, rbf=KernelChain),
    "lp-svm": _svm(powerset=True),
    "mlknn": _mlknn,
    "br-logistic": _logistic(BinaryRelevance),
    "cc-logistic": _logistic(ClassifierChain, propagate="probability"),
    "ecc-logistic": _logistic(ChainEnsemble),
    "extra-trees": _trees(_alone, "random"),
    "forest": _trees(_alone, "best"),
    "br-boosting": _boosting,
    "kernel-ridge": _kernel_ridge(powerset=False),
    "lp-kernel-ridge": _kernel_ridge(powerset=True),
    "rakel": _logistic(LabelGroups, groups="random"),
    "label-partition": _logistic(LabelGroups, groups="communities"),
    "br-spikey": _spikey(BinaryRelevance),
    "cc-spikey": _spikey(ClassifierChain),
}


def low_level_defaults(name: str) -> dict[str, Any]:
    """Return the parameters that the low-level model ``name`` takes, with their defaults."""
    check_choice("low-level model", name, LOW_LEVELS)
    parameters = inspect.signature(LOW_LEVELS[name]).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def make_low_level(name: str, params: Mapping[str, Any], random_state: int | None) -> Estimator:
    """Return an unfitted multi-label estimator for scaled numeric features.

    The result may be a pipeline. Its leading steps then use no labels, so models that start with
    equal steps can share their output.

    Examples
    --------
    >>> make_low_level("mlknn", {"n_neighbors": 5}, random_state=0)
    MLkNN(k=5)
    """
    known = low_level_defaults(name)
    for key in params:
        if key not in known:
            hint = suggest(key, known) if known else "It takes none."
            raise InputError(f"{name} has no parameter {key!r}. {hint}")
    return LOW_LEVELS[name](random_state, **params)
