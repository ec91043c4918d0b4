"""A trial's flat parameters, and the direction of its score.

This module is light: the tracking process imports it.
"""

from collections.abc import Mapping
from typing import Any

__all__ = [
    "GRAPH_PARAMS",
    "ONE_CLASS",
    "OWN_PREFIX",
    "PROMISE",
    "RULES",
    "TEXT_PARAMS",
    "TRAIN_ROWS",
    "WEIGHT_PREFIX",
    "Params",
    "fit_params",
    "greater_is_better",
    "weights",
    "without_size",
]

type Params = dict[str, Any]

#: What decides the graphs and the links of a new row.
GRAPH_PARAMS = ("graph", "k", "epsilon", "distance", "graph_scaling", "graph_text", "insertion")
#: What is only arithmetic once the fits and the graphs exist, with the measures' weights.
MIX_PARAMS = ("unlinked", "lam", "tau", "rule")
#: How a fit's rows are encoded, if they have text.
TEXT_PARAMS = ("text_features", "table_weight")
#: The size of the sample that a trial trains on, if it does not use all rows of a fold.
TRAIN_ROWS = "train_rows"
WEIGHT_PREFIX = "weight_"
#: Marks the parameters of a user's own estimator, whose names may clash with ours.
OWN_PREFIX = "model__"
RULES = ("tau", "label_thresholds", "label_set", "expected_f1")
#: The only rule for a target with one class in each row.
ONE_CLASS = "one_class"
#: The only rule under a promise of precision.
PROMISE = "precision"


def fit_params(params: Mapping[str, Any]) -> Params:
    """Return the parameters that decide the low-level fit."""
    return {
        name: value
        for name, value in params.items()
        if name not in GRAPH_PARAMS + MIX_PARAMS and not name.startswith(WEIGHT_PREFIX)
    }


def without_size(params: Mapping[str, Any]) -> Params:
    """Return the parameters that describe the model, whatever rows it is fitted on."""
    return {name: value for name, value in params.items() if name != TRAIN_ROWS}


def weights(params: Mapping[str, Any]) -> dict[str, float]:
    """Return the measures' weights, by the name of the measure."""
    return {
        name.removeprefix(WEIGHT_PREFIX): value
        for name, value in params.items()
        if name.startswith(WEIGHT_PREFIX)
    }


def greater_is_better(name: str) -> bool:
    """Tell whether a higher value of the metric is the better one."""
    return name != "log_loss"
