"""Units of work that run on a worker, once, and are shared by every trial that needs them."""

from mlhl.stages._paths import Paths
from mlhl.stages._stage import Needs, Receipt, Stage, run
from mlhl.stages._steps import Split, embed, fit, packed, sampled

__all__ = [
    "Needs",
    "Paths",
    "Receipt",
    "Split",
    "Stage",
    "embed",
    "fit",
    "packed",
    "run",
    "sampled",
]
