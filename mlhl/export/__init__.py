"""A fitted model that takes raw rows, and its files, which hold no pickle."""

from mlhl.export._contents import describe_contents
from mlhl.export._migration import describe_as_format_1
from mlhl.export._model import Model
from mlhl.export._pyfunc import _load_pyfunc as _load_pyfunc  # MLflow looks for this name.
from mlhl.export._skops import skops_io
from mlhl.export._storage import FORMAT_VERSION, find_model, load_model, reloaded, save_model
from mlhl.export._typical import typical_values

__all__ = [
    "FORMAT_VERSION",
    "Model",
    "describe_as_format_1",
    "describe_contents",
    "find_model",
    "load_model",
    "reloaded",
    "save_model",
    "skops_io",
    "typical_values",
]
