"""The loop of a search: propose, keep the workers busy, score, record."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlhl.errors import InputError
from search.backend import StageError
from search.budget import Budget
from search.credentials import redact
from search.executor import Job
from search.planner import GridPlanner, Planner
from search.trial import Proposal, Trial
from search.workbench import Workbench

__all__ = ["Scheduler"]

#: The search gives up when so many trials have failed and none has completed.
FAILURES_TO_STOP = 8
_PENDING_PER_FIT = 8
_TICK = 0.1
#: A new worker's start counts as its first stage's time, so for this long nothing is stopped.
WORKER_START_SECONDS = 10.0


@dataclass(eq=False)
class _Pending:
    proposal: Proposal
    graphs: Job


class Scheduler:
    """Runs trials until the budget or the space ends.

    Under a time budget a trial ends as soon as it is ready. Otherwise trials end in the order of
    their proposals, and a new one is proposed only on such an ending, so timing decides nothing.

    Attributes
    ----------
    trials : list of Trial
        Every trial that has ended, those of earlier runs in the folder included.
    """

    def __init__(self, bench: Workbench, budget: Budget) -> None:
        setup = bench.setup
        self._bench, self._executor, self._budget = bench, bench.executor, budget
        self.planner = (GridPlanner if setup.config.sampler == "grid" else Planner)(
            setup.space,
            setup.shape,
            sampler=setup.config.sampler,
            sign=setup.metric.sign,
            seed=setup.config.seed,
            n_folds=setup.problem.n_folds,
            slots=bench.executor.backend.slots(),
            timed=budget.timed,
        )
        self.trials: list[Trial] = []
        self._pending: list[_Pending] = []
        self._fitting: dict[str, Job] = {}
        #: What each fit took, until its first trial is charged with it.
        self._fit_seconds = {each["fit"]: each["seconds"] for each in bench.folder.named("fitted")}
        self._fit_errors: dict[str, StageError] = {}
        #: When a worker may last have been replaced.
        self._new_worker = time.monotonic()
        self._cut_off = self._replay()

    def run(self, reserve: Callable[[], float], progress: Callable[[], None]) -> None:
        """Search, calling ``progress`` often. ``reserve`` gives the seconds to leave at the end."""
        try:
            self._refill(0)
            while self._pending and not self._must_stop(kept := reserve()):
                self._stop_overdue()
                self._store_fits()
                if ready := self._next_ready():
                    self._end(ready)
                    self._executor.advance(0)
                    self._refill(kept)
                else:
                    self._executor.advance(_TICK)
                progress()
        finally:
            for job in self._jobs():
                self._executor.release(job)
        if self.planner.best is None:
            if self._budget.interrupted:
                raise KeyboardInterrupt
            first = self.trials[0]
            raise InputError(
                f"All {len(self.trials)} trials failed. The first, {first.params['low_level']}, "
                f"with: {first.error}\nTracebacks are in {self._bench.folder.journal}. Fix "
                "the cause, and start again with another --out."
            )

    def _replay(self) -> list[Proposal]:
        """Learn the folder's history, and return the proposals that it left unfinished."""
        unfinished = {}
        for event, _ in self._bench.folder.events():
            if isinstance(event, Proposal):
                self.planner.note(event)
                unfinished[event.serial] = event
            elif isinstance(event, Trial):
                self.planner.tell(event)
                self.trials.append(event)
                self._fit_seconds.pop(event.fit, None)
                del unfinished[event.serial]
        return [each for each in unfinished.values() if not self.planner.fits[each.fit].failed]

    def _must_stop(self, reserve: float) -> bool:
        if self.planner.best is None:  # Past the deadline too, since some model must come out.
            return self._budget.interrupted or len(self.trials) >= FAILURES_TO_STOP
        return self._budget.interrupted or self._budget.left <= reserve

    def _refill(self, reserve: float) -> None:
        slots = self._executor.backend.slots()
        lag = 1 + max(1, math.ceil(2 * slots / self._bench.setup.problem.n_folds))
        while len(self.trials) + len(self._pending) < self._budget.trials:
            if self._cut_off:
                self._start(self._cut_off.pop(0))
                continue
            waiting = {each.proposal.fit for each in self._pending}
            new = sum(not self.planner.fits[fit].ended for fit in waiting)
            if new > lag or len(self._pending) >= _PENDING_PER_FIT * lag:
                return
            proposal = self.planner.propose(self._budget.affordable(slots, reserve))
            if proposal is None:
                return
            self._bench.folder.append(proposal)
            self.planner.note(proposal)
            self._start(proposal)
            self._executor.advance(0)

    def _start(self, proposal: Proposal) -> None:
        bench, fit = self._bench, proposal.fit
        if (
            fit not in self._fitting
            and fit not in self._fit_errors
            and not bench.folder.has_fit(fit)
        ):
            stages = bench.paths.low_level(proposal.params)
            self._fitting[fit] = self._executor.submit(stages, proposal.serial)
        self._pending.append(
            _Pending(
                proposal,
                self._executor.submit(bench.graph_stages(proposal.params), proposal.serial),
            )
        )

    def _store_fits(self) -> None:
        """Save the fits that have ended."""
        for fit, job in list(self._fitting.items()):
            if not job.ended:
                continue
            try:
                self._bench.folder.save_fit(
                    fit, self._bench.scorer.join(self._executor.results(job))
                )
                self._bench.folder.append("fitted", fit=fit, seconds=job.seconds)
            except StageError as error:
                self._fit_errors[fit], self._new_worker = error, time.monotonic()
            self._fit_seconds[fit] = job.seconds
            self._executor.release(self._fitting.pop(fit))

    def _stop_overdue(self) -> None:
        if time.monotonic() - self._new_worker < WORKER_START_SECONDS:
            return
        limit = self._budget.trial_limit(self._executor.backend.slots())
        for job in self._jobs():
            if not job.ended and job.seconds > limit:
                cause = f"Timeout: stopped after {limit:.3g} s of work. Raise trial_time for more."
                self._executor.fail(job, StageError(cause))
                self._new_worker = time.monotonic()

    def _jobs(self) -> list[Job]:
        return [*self._fitting.values(), *(each.graphs for each in self._pending)]

    def _next_ready(self) -> _Pending | None:
        for pending in self._pending if self._budget.timed else self._pending[:1]:
            fit = pending.proposal.fit
            if fit in self._fit_errors or (fit not in self._fitting and pending.graphs.ended):
                return pending
        return None

    def _end(self, pending: _Pending) -> None:
        proposal, start = pending.proposal, time.monotonic()
        outcome = self._outcome(pending)
        fit_seconds = self._fit_seconds.pop(proposal.fit, 0.0)
        trial = Trial(
            number=len(self.trials),
            serial=proposal.serial,
            seconds=fit_seconds + pending.graphs.seconds + time.monotonic() - start,
            fit_seconds=fit_seconds,
            elapsed=self._budget.elapsed,
            timestamp=time.time(),
            **outcome,
        )
        self._bench.folder.append(trial)
        self.trials.append(trial)
        self.planner.tell(trial)
        # A failed fit fails one trial. Its other proposals are withdrawn.
        for each in list(self._pending):
            if each is pending or (trial.fit_failed and each.proposal.fit == proposal.fit):
                self._pending.remove(each)
                self._executor.release(each.graphs)

    def _outcome(self, pending: _Pending) -> dict[str, Any]:
        params, fit = pending.proposal.params, pending.proposal.fit
        scorer = self._bench.scorer
        error = self._fit_errors.get(fit)
        if error is None:
            C = self._bench.stored_fit(fit)
            try:
                H = scorer.high_level(params, self._executor.results(pending.graphs))
                found = scorer.evaluate(params, C, H)._asdict()
            except StageError as failure:
                error = failure
            except Exception as failure:  # A user's metric may raise anything.
                error = StageError.wrap(failure)
            else:
                kept = ("params", "score", "fold_scores", "scores")
                return {"state": "complete", **{name: found[name] for name in kept}}
        return {
            "state": "failed",
            "params": params,
            "error": redact(str(error)),
            "details": redact(error.details),
            "fit_failed": fit in self._fit_errors,
        }
