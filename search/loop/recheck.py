"""Find out which fits still hold after the code that made them has changed."""

import math

import numpy as np

from search.evaluate.workbench import Workbench
from search.execute.jobs import Job
from search.loop.budget import Budget
from search.record.history import History
from search.record.trial import Trial

__all__ = ["recheck"]

#: Another machine or number of threads rounds differently by up to this.
_TOLERANCE = 1e-6


def recheck(bench: Workbench, history: History, budget: Budget) -> int:
    """Repeat the outdated fits, mark those that differ as stale, and count their trials.

    Each model's best fit goes first. Fits that half of the time left does not reach, and pruned
    ones, stand only if nothing differed. Failed ones are always stale: the change may be their fix.
    """
    executor, outdated = bench.executor, [fit for fit in history.fits.values() if fit.outdated]
    best_trials = {trial.fit: trial for trial in reversed(history.ranked())}
    stored = sorted((fit for fit in outdated if fit.first), key=lambda fit: -fit.value)
    turns = {
        fit.key: turn
        for model in history.by_model
        for turn, fit in enumerate(fit for fit in stored if fit.model == model)
    }
    stored.sort(key=lambda fit: turns[fit.key])
    jobs = [executor.submit(bench.fit_stages(fit.params)) for fit in stored]
    deadline, holds = budget.elapsed + budget.left / 2, {}
    try:
        for fit, job in zip(stored, jobs, strict=True):
            executor.wait([job], budget.trial_limit(executor.backend.slots()))
            holds[fit.key] = _repeats(bench, job, best_trials[fit.key])
            executor.release(job)
            if budget.interrupted:
                raise KeyboardInterrupt
            if budget.elapsed > deadline:
                break
    finally:
        for job in jobs:
            executor.release(job)
    pruned = {trial.fit for trial in history.trials if trial.state == "pruned"}
    unchanged = all(holds.values())
    stale = [
        fit.key
        for fit in outdated
        if not holds.get(fit.key, unchanged and (fit.first or fit.key in pruned))
    ]
    for key in stale:
        bench.folder.remove_fit(key)
    bench.stored_fit.cache_clear()
    counted = history.n_counted
    history.add("rechecked", stale=stale)
    return counted - history.n_counted


def _repeats(bench: Workbench, job: Job, trial: Trial) -> bool:
    """Tell whether a fit gave its stored probabilities, and its best trial its stored score."""
    try:
        C = bench.stored_fit(trial.fit)
        if not np.allclose(bench.task.splits.join(bench.executor.results(job)), C, 0, _TOLERANCE):
            return False
        score = bench.scorer.evaluate(trial.params, C, bench.high_level(trial.params)).score
    except Exception:  # The trial will be run again, and record the cause.
        return False
    return math.isclose(score, trial.score or 0, abs_tol=_TOLERANCE)
