"""Repeat the folds where the time would otherwise go to ever luckier trials."""

from dataclasses import replace

import numpy as np

from mlhl.data import assign_folds
from mlhl.shape import Shape
from search.evaluate.rows import Problem
from search.settings.config import SearchConfig

__all__ = ["with_repeats"]

_MOST_REPEATS = 3
#: Starting and ending a search take about this long.
_FIXED_SECONDS = 30
#: The fits that one repeat should allow take as long as so many of a plain model on one fold.
_PLAIN_FITS = 1000
#: However small the data, a fold takes this long to send and to score.
_LEAST_SECONDS = 0.02


def with_repeats(problem: Problem, config: SearchConfig, shape: Shape) -> Problem:
    """Return the problem with as many cuts into folds as its size and the time allow.

    Neither the machine nor the models count, so that searches with one budget share their folds.
    """
    folds, rows = problem.assignment, np.flatnonzero(problem.assignment >= 0)
    is_settled = config.trials or config.sampler == "grid" or "folds" in config.model_fields_set
    is_plain = len(problem.splits) == config.folds and len(rows) == problem.splits.n_rows
    if is_settled or problem.given or problem.aside or not (is_plain and config.seconds):
        return problem
    plain_fit = _LEAST_SECONDS + shape.labels * shape.linear_seconds + shape.neighbour_seconds()
    n_repeats = int((config.seconds - _FIXED_SECONDS) / (_PLAIN_FITS * plain_fit))
    Y, groups, rng = problem.data.Y[rows], problem.groups[rows], np.random.RandomState(config.seed)
    repeats = [folds.copy() for _ in range(min(n_repeats, _MOST_REPEATS) - 1)]
    for repeat in repeats:
        repeat[rows] = assign_folds(Y, config.folds, groups=groups, random_state=rng.randint(2**31))
    return replace(problem, repeats=repeats) if repeats else problem
