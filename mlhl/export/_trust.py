"""Which types a stored estimator may hold without its user's consent.

skops itself admits containers, arrays and scikit-learn's estimators, and reports the rest.
"""

import dataclasses
import importlib
from collections.abc import Iterable

from sklearn.base import BaseEstimator

from mlhl.lowlevel import LOW_LEVELS

#: Types of our dependencies that only hold fitted state.
LIBRARY_TYPES = frozenset(
    {
        "numpy.dtype",
        "scipy.sparse._csc.csc_array",
        "scipy.sparse._csc.csc_matrix",
        "scipy.sparse._csr.csr_array",
        "scipy.sparse._csr.csr_matrix",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
        *(
            f"sklearn.gaussian_process.kernels.{name}"
            for name in ("ConstantKernel", "DotProduct", "Matern", "Product", "RBF", "Sum")
        ),
        *(
            f"sklearn.metrics._dist_metrics.{name}Distance64"
            for name in ("Chebyshev", "Euclidean", "Manhattan", "Minkowski")
        ),
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
    }
)


def foreign_types(names: Iterable[str]) -> list[str]:
    """Return those of the dotted ``names`` that load only when the user trusts them."""
    known = LIBRARY_TYPES.union(*(spec.stored_types for spec in LOW_LEVELS.values()))
    return [name for name in names if name not in known and not _is_own_type(name)]


def _is_own_type(name: str) -> bool:
    """Say whether ``name`` is an estimator or a record defined in this package.

    A prefix test would not do: it would admit our functions, some of which write files, and every
    name that one of our modules imports.
    """
    module, _, attribute = name.rpartition(".")
    if not module.startswith("mlhl."):
        return False
    try:
        found = getattr(importlib.import_module(module), attribute)
    except ImportError, AttributeError:
        return False
    return (
        isinstance(found, type)
        and found.__module__ == module
        and (issubclass(found, BaseEstimator | tuple) or dataclasses.is_dataclass(found))
    )
