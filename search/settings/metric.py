"""The metric that a config names."""

from collections.abc import Callable
from pathlib import Path

from mlhl.errors import check_choice
from mlhl.metrics import METRICS, counted_as
from mlhl.objective import Metric
from search.settings.plugins import resolve

__all__ = ["DEFAULT_METRICS", "find_metric"]

DEFAULT_METRICS = {"multilabel": "f1_weighted", "single": "accuracy", "promise": "recall_micro"}


def find_metric(metric: str | Callable[..., float], modules: Path | None = None) -> Metric:
    """Take a name, a ``function(Y, predicted)``, a scikit-learn scorer or an import path."""
    if isinstance(metric, str) and "." not in metric:
        check_choice("metric", metric, (*METRICS, "accuracy"))
        return Metric(metric)
    own = resolve(metric, modules)
    name = getattr(own, "__name__", "")
    is_free = name.isidentifier() and counted_as(name) not in METRICS
    return Metric(name if is_free else "own_score", own)
