"""The loop of a search: propose, keep the workers busy, score, record."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mlhl.errors import InputError
from mlhl.params import Params
from mlhl.scoring import score_trial
from mlhl.stages import Stage
from mlhl.typing import Array
from search.evaluate.stopwatch import refuse_if_all_slow
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.execute.jobs import Job
from search.loop.budget import Budget
from search.loop.ladder import Ladder
from search.loop.planner import FEW_WORKERS, AdaptivePlanner, GridPlanner, Planner
from search.record.history import Fit, History
from search.record.trial import Proposal, Trial
from search.settings.credentials import redact

__all__ = ["Scheduler"]

#: The search gives up when so many trials have failed and none has completed.
FAILURES_TO_STOP = 8
#: A fit may be pruned after this many folds.
FIRST_FOLDS = 2
#: A trial that is scored within this time takes the driver as long to send away.
QUICK_SECONDS = 0.008
#: When time is up after one fit, its rivals get this share of its time more, so that luck does not
#: choose the model.
_CLOSE_SHARE = 0.25
_PENDING_PER_FIT, _MOST_PER_TASK = 8, 5
_TICK = 0.1


@dataclass(eq=False)
class _Pending:
    proposal: Proposal
    graphs: Job
    timing: Job
    #: With many workers, one of them scores the trial.
    scoring: Job | None = None

    @property
    def jobs(self) -> list[Job]:
        return [self.graphs, self.timing, *filter(None, [self.scoring])]


@dataclass(eq=False)
class _Fitting:
    proposal: Proposal
    job: Job
    #: The folds that wait for the first ones to earn them.
    held_back: list[Stage]


class Scheduler:
    """Runs trials until the budget or the space ends.

    Under a time budget a trial ends as soon as it is ready, and weak fits are pruned. Otherwise
    trials end in the order of their proposals, and a new one is proposed only on such an ending,
    so timing decides nothing.
    """

    def __init__(self, bench: Workbench, history: History, budget: Budget) -> None:
        self._bench, self._executor = bench, bench.executor
        self._history, self._budget = history, budget
        config, n_folds = bench.task.config, len(bench.task.splits)
        self._planner: Planner
        space, slots = bench.task.space, max(bench.executor.backend.slots(), 1)
        # One fold cannot be spread over workers, so many of them do not make larger fits quick.
        fold_seconds = budget.left / budget.slowness() * min(slots / n_folds, 2)
        self._ladder = ladder = Ladder(space, history, fold_seconds)
        if config.sampler == "grid":
            self._planner = GridPlanner(space, history)
        else:
            self._planner = AdaptivePlanner(
                space,
                history,
                ladder,
                sampler=config.sampler,
                seed=config.seed,
                n_folds=n_folds,
                slots=slots,
                timed=budget.timed,
                slowness=budget.slowness,
            )
        adapts = budget.timed and config.sampler != "grid"
        self._prunes = config.prune and adapts and n_folds > FIRST_FOLDS and not ladder.rungs[0]
        self._pending: list[_Pending] = []
        self._fitting: dict[str, _Fitting] = {}
        #: How the trial of each failed or pruned fit ends.
        self._dropped: dict[str, dict[str, Any]] = {}
        #: The shortest time in which a trial of each `_kind` has been scored.
        self._least_scoring: dict[tuple[str, bool], float] = {}
        self._cut_off = deque(history.unfinished())

    def run(self, reserve: Callable[[], float], progress: Callable[[], None]) -> None:
        """Search, calling ``progress`` often. ``reserve`` gives the seconds to leave at the end."""
        try:
            self._refill(0)
            while self._pending and not self._must_stop(kept := reserve()):
                limit = self._budget.trial_limit(self._executor.backend.slots())
                self._executor.stop_overdue(self._jobs(), limit)
                self._store_fits()
                self._send_to_score()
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
        self._budget.raise_if_aborted()
        if self._history.best is None:
            if self._budget.interrupted:
                raise KeyboardInterrupt
            refuse_if_all_slow(self._history.trials)
            failed = [trial for trial in self._history.trials if trial.state == "failed"]
            raise InputError(
                f"All {len(failed)} trials failed. The first, {failed[0].params['low_level']}, "
                f"with: {failed[0].error}\nTracebacks are in {self._bench.folder.journal}. Fix "
                "the cause, and start again with another --out."
            )

    def _must_stop(self, reserve: float) -> bool:
        if self._history.best is None:  # Past the deadline too, since some model must come out.
            # While there is time, a trial that was only too slow is no reason to give up.
            trials = self._history.trials if self._budget.left > 0 else []
            slow = sum(trial.state == "pruned" for trial in trials)
            return self._budget.interrupted or self._history.n_counted - slow >= FAILURES_TO_STOP
        return self._budget.interrupted or (self._budget.left <= reserve and not self._is_close())

    def _is_close(self) -> bool:
        """Tell whether only one fit has ended, and one that began with it may be about to."""
        fits = self._history.fits
        ended = list(islice(filter(None, (fit.first for fit in fits.values())), 2))
        if len(ended) != 1 or all(fits[each.proposal.fit].ended for each in self._pending):
            return False
        slots, [first] = self._executor.backend.slots(), ended
        took = first.fit_seconds / min(slots, len(self._bench.task.splits))
        return slots > 1 and self._budget.elapsed < first.elapsed + _CLOSE_SHARE * took

    def _refill(self, reserve: float) -> None:
        slots = self._executor.backend.slots()
        lag = self._lag(slots)
        while self._history.n_counted + len(self._pending) < self._budget.trials:
            waiting = {each.proposal.fit for each in self._pending}
            new = sum(not self._history.fits[fit].ended for fit in waiting)
            if new > lag or len(self._pending) >= _PENDING_PER_FIT * lag:
                return
            if self._budget.timed and slots > FEW_WORKERS and self._executor.is_stocked():
                return
            if self._cut_off:
                if not self._history.fits[(proposal := self._cut_off.popleft()).fit].dropped:
                    self._start(proposal)
                continue
            affordable = self._budget.affordable(slots, len(self._bench.task.splits), reserve)
            if (params := self._planner.ask(affordable)) is None:
                return
            self._history.add(proposal := Proposal(self._history.n_proposed, params))
            self._start(proposal)
            self._executor.advance(0)

    def _lag(self, slots: int) -> int:
        """Return how many fits keep the workers busy. One that waits misses the latest results."""
        per_task = 1
        if slots > FEW_WORKERS:  # Once many fits have been tried, a few more results change little.
            per_task = min(1 + len(self._history.fits) * 2 // slots, _MOST_PER_TASK)
        if self._budget.timed:
            per_task = min(per_task, self._executor.stages_per_task())
        per_slot = (1 + per_task) / len(self._bench.task.splits)
        lag = 1 + math.ceil(slots * max(per_slot, per_task / FIRST_FOLDS * self._prunes))
        return min(lag, max(slots * per_task, 2)) if self._budget.timed else lag

    def _start(self, proposal: Proposal) -> None:
        bench, fit = self._bench, proposal.fit
        if not (fit in self._fitting or fit in self._dropped or bench.folder.has_fit(fit)):
            stages = bench.fit_stages(proposal.params)
            # Pruning would save nothing while workers are idle, and takes the driver's time.
            may_lose = self._executor.idle_slots() < len(stages) and self._fit_to_beat(proposal)
            first = FIRST_FOLDS if may_lose else len(stages)
            is_promoted = not self._ladder.is_first(self._history.fits[fit])
            job = self._executor.submit(stages[:first], -1 if is_promoted else proposal.serial)
            self._fitting[fit] = _Fitting(proposal, job, stages[first:])
        graphs = self._executor.submit(bench.graph_stages(proposal.params), proposal.serial)
        timed = bench.stopwatch.stages(proposal.params) if bench.stopwatch else []
        timing = self._executor.submit(timed, proposal.serial)
        self._pending.append(_Pending(proposal, graphs, timing))

    def _fit_to_beat(self, proposal: Proposal) -> Fit | None:
        """The pool, not the best fit, sets the bar: a blend gains from fits that are only good."""
        return self._history.fit_to_beat(proposal.params["low_level"]) if self._prunes else None

    def _losing_scores(self, proposal: Proposal, by_fold: list[Array]) -> list[float]:
        if (other := self._fit_to_beat(proposal)) is None:
            return []
        with _scoring():
            return self._bench.scorer.losing_scores(by_fold, self._bench.stored_fit(other.key))

    def _store_fits(self) -> None:
        """Save the fits that have ended, and prune or continue those whose first folds have."""
        bench = self._bench
        for fit, fitting in list(self._fitting.items()):
            if not (job := fitting.job).ended:
                continue
            try:
                by_fold = self._executor.results(job)
                if not fitting.held_back:
                    bench.folder.save_fit(fit, bench.task.splits.join(by_fold))
                    self._history.add("fitted", fit=fit, seconds=job.seconds)
                elif scores := self._losing_scores(fitting.proposal, by_fold):
                    self._dropped[fit] = {"state": "pruned", "fold_scores": scores}
                else:
                    self._executor.extend(job, fitting.held_back, fitting.proposal.serial)
                    fitting.held_back = []
                    continue
            except StageError as error:
                self._dropped[fit] = _failure(error) | {"fit_failed": True}
            self._history.uncharged[fit] = job.seconds
            self._executor.release(self._fitting.pop(fit).job)

    def _jobs(self) -> list[Job]:
        fitting = [each.job for each in self._fitting.values()]
        return fitting + [job for each in self._pending for job in each.jobs]

    def _waits_for_nothing(self, pending: _Pending) -> bool:
        return pending.proposal.fit not in self._fitting and all(job.ended for job in pending.jobs)

    def _send_to_score(self) -> None:
        """A user's own metric stays in the driver, since the workers may lack its code."""
        bench = self._bench
        if self._executor.backend.slots() <= FEW_WORKERS or bench.task.metric.own:
            return
        for each in self._pending:
            params, fit = each.proposal.params, each.proposal.fit
            is_open = not (each.scoring or fit in self._dropped or each.graphs.error)
            is_slow = self._least_scoring.get(_kind(params), 0) >= QUICK_SECONDS
            if is_open and is_slow and self._waits_for_nothing(each):
                stage = bench.scoring_stage(params, bench.stored_fit(fit))
                each.scoring = self._executor.submit([stage], -2)

    def _next_ready(self) -> _Pending | None:
        queue = self._pending[:1]
        if self._budget.timed:  # A new fit tells more than a further trial of a known one.
            queue = sorted(self._pending, key=lambda x: self._history.fits[x.proposal.fit].ended)
        for pending in queue:
            if pending.proposal.fit in self._dropped or self._waits_for_nothing(pending):
                return pending
        return None

    def _end(self, pending: _Pending) -> None:
        proposal, start = pending.proposal, time.monotonic()
        outcome = self._outcome(pending)
        fit_seconds = self._history.uncharged.get(proposal.fit, 0.0)
        scoring = pending.scoring.seconds if pending.scoring else time.monotonic() - start
        if "scores" in outcome:
            kind = _kind(proposal.params)
            self._least_scoring[kind] = min(self._least_scoring.get(kind, math.inf), scoring)
        trial = Trial(
            number=len(self._history.trials),
            serial=proposal.serial,
            seconds=fit_seconds + pending.graphs.seconds + scoring,
            fit_seconds=fit_seconds,
            elapsed=self._budget.elapsed,
            timestamp=time.time(),
            **outcome,
        )
        self._history.add(trial)
        self._planner.tell(trial)
        # A dropped fit ends one trial. Its other proposals are withdrawn.
        for each in list(self._pending):
            if each is pending or (trial.drops_fit and each.proposal.fit == proposal.fit):
                self._pending.remove(each)
                for job in each.jobs:
                    self._executor.release(job)

    def _outcome(self, pending: _Pending) -> dict[str, Any]:
        params, fit = pending.proposal.params, pending.proposal.fit
        if fit in self._dropped:
            return {"params": params} | self._dropped[fit]
        bench, results = self._bench, self._executor.results
        try:
            seconds = results(pending.timing)
            if pending.scoring:
                [found] = results(pending.scoring)
            else:
                evidence, C = results(pending.graphs), bench.stored_fit(fit)
                with _scoring():
                    found = score_trial(bench.scorer, *evidence, params=params, C=C)
        except StageError as error:
            return {"params": params} | _failure(error)
        outcome = {"state": "complete", **found}
        return bench.stopwatch.judged(outcome, seconds) if bench.stopwatch else outcome


def _kind(params: Params) -> tuple[str, bool]:
    return params["rule"], params["graph"] == "none"


@contextmanager
def _scoring() -> Iterator[None]:
    """Make whatever a user's metric raises the failure of one trial."""
    try:
        yield
    except Exception as error:
        raise StageError.wrap(error) from error


def _failure(error: StageError) -> dict[str, Any]:
    return {"state": "failed", "error": redact(str(error)), "details": redact(error.details)}
