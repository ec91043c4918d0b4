"""Multi-label classifiers built on label graphs and minimum message length hyperplanes.

Names are imported on first use, so that the command line answers before scikit-learn has loaded.
"""

import importlib
from typing import Any

_HOMES = {
    "BinaryRelevance": "mlhl.lowlevel",
    "BlendClassifier": "mlhl.blend",
    "ClassifierChain": "mlhl.lowlevel",
    "HighLevelClassifier": "mlhl.graphs",
    "HybridClassifier": "mlhl.hybrid",
    "LabelPowerset": "mlhl.lowlevel",
    "MLkNN": "mlhl.lowlevel",
    "ModelSpec": "mlhl.spec",
    "Parameter": "mlhl.spec",
    "SpikeyClassifier": "mlhl.spikey",
    "load_dataset": "mlhl.data",
    "load_model": "mlhl.export",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlhl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
