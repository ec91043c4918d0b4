"""How much of a time budget the end of a search needs."""

import functools
import time

from search.scheduler import Scheduler
from search.tracking.uploader import Uploader
from search.winner import blend_pool
from search.workbench import Workbench

__all__ = ["Reserve"]

#: Seconds for writing the model and the report, and more for each label cell and each trial.
_FINISH_SECONDS, _PER_CELL, _PER_TRIAL = 5.0, 1e-5, 2e-4


class Reserve:
    """Estimates the seconds that the finish will take, at most twice a second."""

    def __init__(self, bench: Workbench, scheduler: Scheduler, uploader: Uploader) -> None:
        self._bench, self._scheduler, self._uploader = bench, scheduler, uploader
        self._at = functools.lru_cache(maxsize=1)(self._estimate)

    def __call__(self) -> float:
        return self._at(int(2 * time.monotonic()))

    def _estimate(self, _: int) -> float:
        setup, trials = self._bench.setup, self._scheduler.trials
        pool = blend_pool(self._scheduler.planner.fits.values())
        # A fit on all rows takes longer than a fold's, and about half of a pool gets a weight.
        fits = [1.5 * (fit.cost or 0) / setup.problem.n_folds for fit in pool]
        fits = fits if setup.config.ensemble else fits[:1]
        cheap = [(t.params["graph"], t.seconds - t.fit_seconds) for t in trials if t.scores]
        graphs = max((seconds for _, seconds in cheap), default=0) / setup.problem.n_folds
        work = (0.6 * sum(fits) + graphs) * (2.4 if setup.problem.holds_out else 1)
        refit_seconds = max(work / max(self._bench.executor.backend.slots(), 1), *fits, 0)
        writing = _FINISH_SECONDS + _PER_CELL * self._bench.scorer.Y.size + graphs
        writing += _PER_TRIAL * len(trials)
        # The blend is scored under each rule, with a graph and without.
        plain = (seconds for graph, seconds in cheap if graph == "none")
        blending = 4 * max(plain, default=0) if len(fits) > 1 else 0
        return max(blending + refit_seconds + writing, self._uploader.backlog_seconds(len(trials)))
