"""Forests and gradient boosting."""

import math
from dataclasses import replace
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier

from mlhl.lowlevel._forest import LabelForest
from mlhl.lowlevel._per_label import BinaryRelevance, ClassifierChain
from mlhl.params import Params
from mlhl.shape import Shape
from mlhl.spec import COUNT, POSITIVE, Limit, ModelSpec, Parameter, is_number, log_range
from mlhl.typing import Estimator

_FEATURES = Limit(
    "sqrt, log2, a whole number, or a share above 0 and up to 1.0",
    lambda x: x in ("sqrt", "log2") or COUNT.allows(x) or (is_number(x) and 0 < x <= 1),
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


def _boosting(seed: int | None, **params: Any) -> Estimator:
    booster = HistGradientBoostingClassifier(
        min_samples_leaf=5,
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,  # Its stratified split fails on a label with one positive row.
        random_state=seed,
        **params,
    )
    return BinaryRelevance(booster)


_LEAVES = Limit("a whole number of at least 2", lambda x: x is None or (COUNT.allows(x) and x > 1))

BR_BOOSTING = ModelSpec(
    factory=_boosting,
    parameters={
        "learning_rate": Parameter(0.1, log_range(0.03, 0.3), POSITIVE),
        "max_iter": Parameter(60, [60, 150], COUNT),
        "max_leaf_nodes": Parameter(8, log_range(3, 24), _LEAVES),
    },
    starts=lambda shape: {10: {}},
    scale_free=True,
    cost=lambda shape, params: (
        shape.labels * params["max_iter"] * (0.001 + (3e-9 * shape.rows + 3e-6) * shape.features)
    ),
    takes_sparse=False,
    takes_unknown=True,
    stored_types=("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",),
)
