"""Type aliases shared by the package."""

from typing import Any

from numpy.typing import NDArray

__all__ = ["Array", "Estimator", "Table"]

type Array = NDArray[Any]
#: An array, a sparse matrix or a data frame with one row for each sample.
type Table = Any
#: A scikit-learn estimator.
type Estimator = Any
