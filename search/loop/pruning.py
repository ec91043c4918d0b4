"""Stop a low-level fit after its first folds, if they show that it would not be used."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlhl.typing import Array
from search.evaluate.workbench import Workbench
from search.finish.winner import POOL_PER_MODEL, POOL_SIZE, blend_pool
from search.loop.planner import Fit
from search.record.trial import Trial

__all__ = ["FIRST_FOLDS", "losing_scores", "rival"]

FIRST_FOLDS = 2


def rival(model: str, fits: Iterable[Fit]) -> Trial | None:
    """Return a trial of the fit that a new fit of ``model`` must beat to enter the blend's pool.

    The pool, not the best fit, sets the bar, since a blend gains from fits that are only good.
    """
    pool = blend_pool(fits)
    same = [fit for fit in pool if fit.params["low_level"] == model]
    if len(same) == POOL_PER_MODEL:
        return same[-1].first
    return pool[-1].first if len(pool) == POOL_SIZE else None


def losing_scores(bench: Workbench, by_fold: Sequence[Array], rival: Trial | None) -> list[float]:
    """Return the scores of a fit's first folds if each is worse than the rival's, and else none."""
    if rival is None:
        return []
    scorer = bench.scorer
    theirs = scorer.split(bench.stored_fit(rival.fit), len(by_fold))
    own, bar = scorer.first_folds(by_fold), scorer.first_folds(theirs)
    return own.tolist() if np.all(scorer.metric.sign * (own - bar) < 0) else []
