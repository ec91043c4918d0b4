"""What a search may try."""

from search.space._defaults import portfolio
from search.space._domains import Choice, Domain, Range
from search.space._shape import Shape
from search.space._space import Space, own_models

__all__ = ["Choice", "Domain", "Range", "Shape", "Space", "own_models", "portfolio"]
