"""Forests and gradient boosting."""

import math
from dataclasses import replace

from mlhl.lowlevel._boosting import MAX_PAIRED, BoostedTrees
from mlhl.lowlevel._forest import LabelForest
from mlhl.lowlevel._per_label import BinaryRelevance, ClassifierChain
from mlhl.params import Params
from mlhl.shape import MANY_ROWS, Shape
from mlhl.spec import COUNT, POSITIVE, SWITCH, Limit, ModelSpec, Parameter, is_number, log_range

_SHARE = Limit("a share above 0 and up to 1", lambda x: is_number(x) and 0 < x <= 1, real=True)
_FEATURES = Limit(
    "sqrt, log2, a whole number, or a share above 0 and up to 1.0",
    lambda x: x in ("sqrt", "log2") or COUNT.allows(x) or _SHARE.allows(x),
)


def _parameters(*n_estimators: int) -> dict[str, Parameter]:
    return {
        "n_estimators": Parameter(200, list(n_estimators), COUNT),
        "max_features": Parameter("sqrt", log_range(0.02, 0.5), _FEATURES),
        "min_samples_leaf": Parameter(1, log_range(1, 8), COUNT),
    }


def _tree_seconds(shape: Shape, params: Params) -> float:
    share = params["max_features"]
    tried = share * shape.features if isinstance(share, float) else math.sqrt(shape.features)
    return (1.5e-9 if shape.sparse else 5e-9) * shape.rows * math.log2(shape.rows + 1) * tried


def _one_forest(place: int, splitter: str, effort: float, shares: tuple[float, float]) -> ModelSpec:
    """Describe a forest for all labels. ``shares`` start ``max_features``, dense and sparse."""
    return ModelSpec(
        factory=lambda seed, **params: LabelForest(splitter=splitter, random_state=seed, **params),
        parameters=_parameters(200),
        starts=lambda shape: {place: {"max_features": shares[shape.sparse]}},
        scale_free=True,
        cost=lambda shape, params: (
            params["n_estimators"]
            * (0.001 + _tree_seconds(shape, params) * effort * (1 + shape.labels / 6))
        ),
    )


def _forest_per_label(place: int, wrapper: type) -> ModelSpec:
    return ModelSpec(
        factory=lambda seed, **params: wrapper(LabelForest(random_state=seed, **params)),
        parameters=_parameters(64, 128),
        starts=lambda shape: {place: {"max_features": 0.07}},
        scale_free=True,
        cost=lambda shape, params: (
            shape.labels * params["n_estimators"] * (0.0007 + _tree_seconds(shape, params))
        ),
        takes_unknown=wrapper is BinaryRelevance,
    )


EXTRA_TREES = _one_forest(3, "random", 0.6, (0.1, 0.05))
FOREST = _one_forest(12, "best", 2, (0.07, 0.07))
BR_RF = _forest_per_label(14, BinaryRelevance)
CC_RF = replace(_forest_per_label(21, ClassifierChain), default_for=("multilabel",))


def _boosting_starts(shape: Shape) -> dict[float, Params]:
    slow = {"learning_rate": 0.035, "max_iter": 250, "max_leaf_nodes": 14, "max_features": 0.2}
    if shape.sparse and not shape.is_table:
        return {1.5: {"max_iter": 120, "max_features": 0.15, "random_splits": True}}
    if shape.rows < MANY_ROWS:
        return {10: {}}
    return {0.1: {}, 0.3: slow | {"min_samples_leaf": 40, "l2": 5.0}}


def _boosting_seconds(shape: Shape, params: Params) -> float:
    width = 60 if shape.sparse and not shape.is_table else shape.width
    width += 1.5 * shape.numbers**2 * (params["pairs"] and shape.numbers <= MAX_PAIRED)
    tree = 2e-4 + (3e-8 + 2e-9 * width) * shape.rows + 3e-6 * min(shape.features, 300)
    return float(shape.labels * params["max_iter"] * tree)


_LEAVES = Limit("a whole number of at least 2", lambda x: x is None or (COUNT.allows(x) and x > 1))

BR_BOOSTING = ModelSpec(
    factory=lambda seed, **params: BoostedTrees(random_state=seed, **params),
    parameters={
        "learning_rate": Parameter(0.1, log_range(0.02, 0.2), POSITIVE),
        "max_iter": Parameter(60, [60, 120, 250, 500], COUNT),
        "max_leaf_nodes": Parameter(8, log_range(3, 32), _LEAVES),
        "min_samples_leaf": Parameter(5, log_range(3, 100), COUNT),
        "max_features": Parameter(0.3, log_range(0.08, 0.7), _SHARE),
        "l2": Parameter(1.0, log_range(0.3, 30.0), POSITIVE),
        "random_splits": Parameter(False, [False, True], SWITCH),
        "pairs": Parameter(
            True,
            lambda shape: [True, False] if 1 < shape.numbers <= MAX_PAIRED else [False],
            SWITCH,
        ),
    },
    starts=_boosting_starts,
    scale_free=True,
    text_features=("words", "ngrams", "cased"),
    takes_tree_rows=True,
    cost=_boosting_seconds,
    threaded=True,
    gains_from_seeds=True,
    takes_many_labels=True,
    takes_unknown=True,
    # Earlier releases boosted with scikit-learn.
    stored_types=("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",),
)
