"""Import skops when it is first needed, as that imports every estimator of scikit-learn."""

import functools
import importlib
import sys
from types import ModuleType

#: skops walks all packages of scikit-learn, and this one imports PyTorch, which takes seconds.
_TORCH_ADAPTER = "sklearn.externals.array_api_compat.torch"


@functools.cache
def skops_io() -> ModuleType:
    """Return ``skops.io``."""
    sys.modules.setdefault(_TORCH_ADAPTER, None)  # type: ignore[arg-type]
    try:
        return importlib.import_module("skops.io")
    finally:
        if sys.modules[_TORCH_ADAPTER] is None:
            del sys.modules[_TORCH_ADAPTER]
