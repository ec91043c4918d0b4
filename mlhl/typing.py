"""Type aliases shared by the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

__all__ = ["Array", "Estimator", "Table"]

Array: TypeAlias = NDArray[Any]
#: An array, a sparse matrix or a data frame with one row for each sample.
Table: TypeAlias = Any
#: A scikit-learn estimator.
Estimator: TypeAlias = Any
