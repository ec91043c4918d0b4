"""Naive Bayes, logistic regression and PCA-Spikey."""

from dataclasses import replace
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from mlhl.lowlevel._naive_bayes import GaussianNaiveBayes
from mlhl.lowlevel._per_label import BinaryRelevance, ChainEnsemble, ClassifierChain
from mlhl.lowlevel._powerset import LabelGroups, LabelPowerset, too_many_sets
from mlhl.shape import Shape
from mlhl.spec import COUNT, POSITIVE, SWITCH, Limit, ModelSpec, Parameter, log_range
from mlhl.spikey import CODES, PrincipalAxes, SpikeyClassifier
from mlhl.typing import Estimator

BR_NB = ModelSpec(
    factory=lambda seed: GaussianNaiveBayes(),
    starts=lambda shape: {8: {}},
    scale_free=True,
    cost=lambda shape, params: 1e-8 * shape.rows * shape.features,
    takes_unknown=True,
)
CC_NB = ModelSpec(
    factory=lambda seed: ClassifierChain(GaussianNaiveBayes()),
    starts=lambda shape: {19: {}},
    scale_free=True,
    cost=lambda shape, params: 1e-8 * shape.rows * shape.features * shape.labels,
    default_for=("multilabel",),
)


def _has_too_many_sets(shape: Shape, params: dict[str, Any]) -> bool:
    return too_many_sets(shape.final_rows, shape.final_sets)


def _logistic(place: int, wrapper: type, fits_per_label: int = 1, **options: Any) -> ModelSpec:
    def factory(seed: int | None, C: float) -> Estimator:
        model = wrapper(LogisticRegression(alpha=1 / C, max_iter=500), **options)
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        return model

    # Sparse rows are scaled to length 1 and lie far apart, so they need a weaker penalty.
    def search(shape: Shape) -> dict[str, Any]:
        return log_range(0.3, 300.0) if shape.sparse else log_range(0.003, 30.0)

    return ModelSpec(
        factory=factory,
        parameters={"C": Parameter(1.0, search, POSITIVE)},
        starts=lambda shape: {place: {"C": 20.0 if shape.sparse else 0.03}},
        cost=lambda shape, params: shape.labels * fits_per_label * shape.linear_seconds,
        default_for=("multilabel",),
    )


BR_LOGISTIC = replace(_logistic(2, BinaryRelevance), takes_unknown=True)
#: Classes are often cleanly apart, which calls for a weaker penalty than noisy labels do.
LP_LOGISTIC = replace(
    _logistic(2, LabelPowerset),
    parameters={"C": Parameter(1.0, log_range(0.01, 300.0), POSITIVE)},
    starts=lambda shape: {2: {"C": 20.0 if shape.sparse else 1.0}},
    refuses=_has_too_many_sets,
    default_for=("single",),
)
CC_LOGISTIC = _logistic(13, ClassifierChain, propagate="probability")
ECC_LOGISTIC = _logistic(16, ChainEnsemble, 10)
RAKEL = _logistic(18, LabelGroups, 10, groups="random")
LABEL_PARTITION = replace(
    _logistic(17, LabelGroups, 10, groups="communities"),
    refuses=_has_too_many_sets,
)


def _spikey(wrapper: type) -> ModelSpec:
    def factory(seed: int | None, code: str, pca: bool, n_components: int | None) -> Estimator:
        # A chain appends labels to the axes, and a cap in the classifier could drop those.
        on_axes = pca and wrapper is ClassifierChain
        cap = None if on_axes else n_components
        model = wrapper(SpikeyClassifier(code=code, pca=False, n_components=cap))
        if not pca:
            return model
        axes = PrincipalAxes(n_components=n_components if on_axes else None)
        return Pipeline([("axes", axes), ("model", model)])

    def cost(shape: Shape, params: dict[str, Any]) -> float:
        n, d = shape.rows, shape.features
        return shape.labels * 5 * shape.linear_seconds + 1e-9 * n * d * min(n, d, 500)

    cap = Limit(f"null or {COUNT.words}", lambda x: x is None or COUNT.allows(x))
    parameters = {
        "code": Parameter("wt_sr", list(CODES), tuple(CODES)),
        "pca": Parameter(True, [True, False], SWITCH),
        "n_components": Parameter(None, [20, 5, 50], cap, matters=lambda params: params["pca"]),
    }
    return ModelSpec(factory=factory, parameters=parameters, cost=cost)


BR_SPIKEY = replace(
    _spikey(BinaryRelevance),
    starts=lambda shape: {11: {"pca": not shape.sparse}},
    takes_unknown=True,
)
CC_SPIKEY = replace(
    _spikey(ClassifierChain), starts=lambda shape: {20: {}}, default_for=("multilabel",)
)
#: The paper's own task: one hyperplane, with a distribution over all classes on each side.
LP_SPIKEY = replace(
    _spikey(LabelPowerset),
    starts=lambda shape: {7: {"pca": not shape.sparse}},
    refuses=_has_too_many_sets,
    default_for=("single",),
)
