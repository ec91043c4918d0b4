"""Distributed hyperparameter search for the classifiers of `mlhl`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from search.estimator import MultiLabelSearchCV

__all__ = ["MultiLabelSearchCV"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line answers before scikit-learn has loaded.
    if name not in __all__:
        raise AttributeError(f"module 'search' has no attribute {name!r}")
    from search import estimator

    return getattr(estimator, name)
