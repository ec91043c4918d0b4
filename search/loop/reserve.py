"""How much of a time budget the end of a search needs, and what still fits in it."""

import functools
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from mlhl.blend import blend_weights
from search.evaluate.workbench import Workbench
from search.loop.budget import Budget
from search.record.history import POOL_SIZE, Fit, History

__all__ = ["Reserve"]

#: Seconds for writing the model and the report, and more for each label cell and each trial.
_FINISH_SECONDS, _PER_CELL, _PER_TRIAL = 5.0, 6e-6, 2e-4
#: Unless its model knows better, a fit's time grows as this power of its rows.
_GROWTH = 1.5
#: Predicting the test rows, in the driver, takes up to this share of a fold's time.
_TEST_SHARE = 0.25
#: No member is left out of the blend to save less than this.
_GRACE_SECONDS = 5.0
#: Beyond this share of the budget, more trials gain more than a blend's further members.
_BLEND_SHARE = 0.25


class Reserve:
    """Estimates from the history what the final fit, the test and the writing will take.

    ``upload_seconds`` gives the time that so many trials still need to reach MLflow.
    """

    def __init__(
        self,
        bench: Workbench,
        history: History,
        budget: Budget,
        upload_seconds: Callable[[int], float],
    ) -> None:
        self._bench, self._task, self._history = bench, bench.task, history
        self._budget, self._upload_seconds = budget, upload_seconds
        self._at = functools.lru_cache(maxsize=1)(self._estimate)
        self._members = functools.lru_cache(maxsize=POOL_SIZE)(self._find_members)

    def __call__(self) -> float:
        """Return the seconds to keep free. They are worked out at most twice a second."""
        return self._at(int(2 * time.monotonic())) if self._budget.timed else 0.0

    def affordable_pool(self) -> list[Fit]:
        """Return the blend's pool, less its dearest members while there is no time to refit them.

        A slow fit that ends just before the trials stop can need more than was set aside.
        """
        return self._pool_within(max(self._budget.left - self._other_seconds(), 0) + _GRACE_SECONDS)

    def _pool_within(self, seconds: float) -> list[Fit]:
        pool = self._history.pool()
        while len(members := self._members(*pool)) > 1 and self._refit_seconds(members) > seconds:
            pool.remove(max(members, key=lambda fit: (fit.seconds or 0) / members[fit]))
        return pool

    def _estimate(self, _: int) -> float:
        history = self._history
        members = self._members(*self._pool_within(_BLEND_SHARE * self._budget.seconds))
        best = [history.fits[history.best.fit]] if history.best else []
        finish = max(map(self._refit_seconds, (members, best))) + self._other_seconds()
        return max(finish, self._upload_seconds(len(history.trials)))

    def _find_members(self, *pool: Fit) -> dict[Fit, float]:
        """Return the fits that would get a weight in the blend, with that weight."""
        bench = self._bench
        if not (pool and self._task.config.ensemble):
            return {}
        probas = [bench.stored_fit(fit.key) for fit in pool]
        weights = blend_weights(
            probas, bench.scorer.Y, per_label=self._task.recipes.weighs_labels_alike
        )
        return {fit: weight for fit, weight in zip(pool, weights, strict=True) if weight}

    def _refit_seconds(self, members: Collection[Fit]) -> float:
        """Return the time to fit these and the graphs on the training rows and on all, and test."""
        splits = self._task.splits
        by_fold = [(fit.seconds or 0) / len(splits) for fit in members]
        fold_rows = sum(len(train) for train, _ in splits.pairs) / len(splits)
        stages = [
            seconds * self._growth(fit, rows / fold_rows)
            for fit, seconds in zip(
                (*members, None), (*by_fold, self._graph_seconds()), strict=True
            )
            for rows in self._task.refits
        ]
        fitting = max(sum(stages) / max(self._bench.executor.backend.slots(), 1), *stages)
        return float(fitting + _TEST_SHARE * sum(by_fold))

    def _growth(self, fit: Fit | None, factor: float) -> float:
        """Return how many times longer a fit, or the graphs, take on ``factor`` times the rows."""
        space = self._task.space
        if fit is None or (now := space.seconds(fit.params)) is None:
            return float(factor**_GROWTH)
        more = replace(space.shape, rows=round(space.shape.rows * factor))
        return max(factor, (space.specs[fit.model].seconds(more, fit.params) or 0) / now)

    def _other_seconds(self) -> float:
        """Return the time to choose the winner, test it and write it."""
        trials = self._history.trials
        # The blend and the stack are scored under each rule, with a graph and without.
        plain = (
            t.seconds - t.fit_seconds for t in trials if t.scores and t.params["graph"] == "none"
        )
        blending = 8 * max(plain, default=0) if self._task.config.ensemble else 0
        writing = _FINISH_SECONDS + _PER_CELL * self._bench.scorer.Y.size + _PER_TRIAL * len(trials)
        return float(blending + self._graph_seconds() + writing)

    def _graph_seconds(self) -> float:
        """Return what the slowest graphs took on one fold, their neighbour search included."""
        seconds = (t.seconds - t.fit_seconds for t in self._history.trials if t.scores)
        return max(seconds, default=0) / len(self._task.splits)
