"""The parameters that are not one model's own: the scaling, the graphs, the mix and the rule."""

from mlhl.data import SCALINGS, TEXT_FEATURES
from mlhl.graphs import DEFAULT_WEIGHTS, DISTANCES, GRAPHS, INSERTIONS, MEASURES, UNLINKED
from mlhl.metrics import METRICS, RANKING, counted_as
from mlhl.params import ONE_CLASS, PROMISE, RULES
from mlhl.shape import Shape
from mlhl.spec import AMOUNT, COUNT, POSITIVE, Limit, ModelSpec, Parameter, is_number, log_range

#: Above this many rows a neighbour search costs as much as a fit, so the default makes only one.
LARGE = 8000

_LAM = Limit("a number from 0 to 1", lambda x: is_number(x) and 0 <= x <= 1, real=True)
_TAU = Limit("a number between 0 and 1", lambda x: is_number(x) and 0 < x < 1, real=True)
_K = Limit("a whole number from 1 to 1000", lambda x: COUNT.allows(x) and x <= 1000)
_UNIT = {"low": 0.0, "high": 1.0}

#: By measure. Those with a range are searched by default.
WEIGHTS = {
    **dict.fromkeys(MEASURES, Parameter(None, None, AMOUNT)),
    **{name: Parameter(weight, _UNIT, AMOUNT) for name, weight in DEFAULT_WEIGHTS.items()},
    "vote": Parameter(2.0, log_range(0.05, 20.0), AMOUNT),
}


def scaling(shape: Shape, *, scale_free: bool = False, most: int | None = None) -> Parameter:
    """Return the scalings that are worth trying, the likeliest first."""
    kinds = ["tfidf", "none"] if shape.sparse else ["standard", "minmax", "quantile", "none"]
    if shape.sparse and (shape.text_features or shape.is_table):  # The encoder has weighted these.
        kinds = ["none"]
    return Parameter(None, ["none"] if scale_free else kinds[:most], tuple(SCALINGS))


def fit_parameters(shape: Shape, spec: ModelSpec) -> dict[str, Parameter]:
    """Return the parameters of how a model's rows are encoded and scaled."""
    parameters = {"scaling": scaling(shape, scale_free=spec.scale_free or spec.takes_tree_rows)}
    if shape.text_features:
        kinds = [kind for kind in spec.text_features if kind in shape.text_features]
        embeds = "embedding" in shape.text_features
        allowed = tuple(kind for kind, (_, embedded) in TEXT_FEATURES.items() if embeds >= embedded)
        parameters["text_features"] = Parameter(None, kinds or ["words"], allowed)
    if shape.mixed and not spec.scale_free:
        parameters["table_weight"] = Parameter(1.0, [1.0, 2.0, 0.5], POSITIVE)
    return parameters


def graph_parameters(shape: Shape) -> dict[str, Parameter]:
    """Return the parameters of the graphs, but for the measures' weights."""
    large = shape.rows > LARGE
    kinds = ["none", *(kind for kind in GRAPHS if not (large and kind.endswith("+en")))]
    distances = ["cosine"] if shape.sparse else list(DISTANCES)
    texts = [kind for kind in ("embedding", "words") if kind in shape.text_features]
    on_text = Parameter(None, texts[:1] if large else texts, tuple(texts))
    return {
        **({"graph_text": on_text} if len(texts) > 1 else {}),
        "graph": Parameter("knn", kinds, ("none", *GRAPHS)),
        "k": Parameter(10, log_range(2, 30), _K),
        "epsilon": Parameter(0.1, {"low": 0.1, "high": 0.5, "step": 0.1}, AMOUNT),
        "distance": Parameter(None, distances[:1] if large else distances, DISTANCES),
        "graph_scaling": scaling(shape, most=1 if large else 2),
        "insertion": Parameter("nearest", ["nearest"], INSERTIONS),
        "unlinked": Parameter("penalty", ["penalty", "zero"], UNLINKED),
    }


def decision_parameters(metric: str, shape: Shape, *, promised: bool) -> dict[str, Parameter]:
    """Return the parameters of the mix and of the decision."""
    lam = Parameter(0.3, _UNIT, _LAM)
    if shape.single or promised:  # No common threshold has a say.
        only = PROMISE if promised else ONE_CLASS
        rule = Parameter(only, [only], (only,))
        return {"lam": lam, "tau": Parameter(0.5, [0.5], _TAU), "rule": rule}
    # A label set is known only where all of its labels are.
    allowed = tuple(rule for rule in RULES if rule != "label_set" or shape.known_share == 1)
    return {
        "lam": lam,
        "tau": Parameter(0.5, {"low": 0.05, "high": 0.95}, _TAU),
        "rule": Parameter(
            "tau", [rule for rule in _rules(counted_as(metric)) if rule in allowed], allowed
        ),
    }


def _rules(metric: str) -> list[str]:
    if metric not in METRICS:
        return list(RULES)
    if metric in (*RANKING, "precision_micro", "recall_micro"):
        return ["tau"]
    if metric == "subset_accuracy":
        return ["tau", "label_set"]
    if metric == "hamming_accuracy":
        return ["tau", "label_thresholds"]
    return ["tau", "expected_f1", "label_thresholds"]
