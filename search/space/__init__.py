"""What a search may try."""

from search.space._domains import Choice, Domain, Range
from search.space._models import named_models
from search.space._space import Space

__all__ = ["Choice", "Domain", "Range", "Space", "named_models"]
