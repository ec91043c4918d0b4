"""Repeat the folds where the time would otherwise go to ever luckier trials."""

from mlhl.shape import Shape
from search.settings.config import SearchConfig

__all__ = ["count_repeats"]

_MOST_REPEATS = 3
#: Starting and ending a search take about this long.
_FIXED_SECONDS = 30
#: The fits that one repeat should allow take as long as so many of a plain model on one fold.
_PLAIN_FITS = 1000
#: However small the data, a fold takes this long to send and to score.
_LEAST_SECONDS = 0.02


def count_repeats(config: SearchConfig, shape: Shape) -> int:
    """Return how many cuts into folds the settings, the size and the time allow.

    Neither the machine nor the models count, so that searches with one budget share their folds.
    """
    is_settled = config.trials or config.sampler == "grid" or "folds" in config.model_fields_set
    if is_settled or not config.seconds:
        return 1
    plain_fit = _LEAST_SECONDS + shape.labels * shape.linear_seconds + shape.neighbour_seconds()
    affordable = int((config.seconds - _FIXED_SECONDS) / (_PLAIN_FITS * plain_fit))
    return min(max(affordable, 1), _MOST_REPEATS)
