"""Distributed hyperparameter search for the classifiers of `mlhl`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from search.estimator import MultiLabelSearchCV
    from search.service.evaluation import evaluate_model
    from search.service.refitting import refit_model

__all__ = ["MultiLabelSearchCV", "evaluate_model", "refit_model"]

_MODULES = {
    "MultiLabelSearchCV": "estimator",
    "evaluate_model": "service.evaluation",
    "refit_model": "service.refitting",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line answers before scikit-learn has loaded.
    if name not in __all__:
        raise AttributeError(f"module 'search' has no attribute {name!r}")
    return getattr(importlib.import_module(f"search.{_MODULES[name]}"), name)
