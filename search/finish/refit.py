"""Fit a winner on all of some rows, with its parts side by side on the workers."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlhl.blend import BlendClassifier
from mlhl.calibrators import LabelCalibrator
from mlhl.metrics import ROW_RANKING
from mlhl.params import TRAIN_ROWS
from mlhl.rules import LikeliestClass
from mlhl.stages import Split, Stage, packed, sampled
from mlhl.typing import Estimator, Table
from search.evaluate.rows import Rows, TestRows
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.execute.executor import Executor
from search.execute.jobs import Job
from search.finish.winner import Winner
from search.record.trial import Trial

__all__ = ["RefitError", "refit"]

#: Each further seed makes the model larger and slower, and gains less than the one before.
_MOST_REPEATS = 4
_TICK = 0.1


class RefitError(Exception):
    """A part of a winner could not be fitted: that of the trial ``member``, or else the graphs."""

    def __init__(self, cause: StageError, member: Trial | None) -> None:
        super().__init__(str(cause))
        self.member = member


def refit(
    bench: Workbench,
    winner: Winner,
    row_sets: Sequence[Rows],
    *,
    aside: TestRows | None = None,
    limit: float | None = None,
    most_rows: Mapping[str, int] | None = None,
    spare: Callable[[], float] | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Pipeline]:
    """Return the winner fitted on each set of rows, giving each part up to ``limit`` seconds.

    Its blend weights, rule and calibration come from the search's out-of-fold scores, which
    spares the cross-validation that a plain ``fit`` would run for them.

    A member whose fit is in ``most_rows`` is fitted once, on so many rows of the first set. While
    ``spare`` gives seconds, members are fitted with further seeds, to be averaged.

    A promise of precision is tested on the rows ``aside``, which must be in none of the sets.
    """
    if bench.task.recipes.promise and aside is None:
        raise ValueError("A promise of precision needs the rows that were set aside for it.")
    recipes, executor, mixture = bench.task.recipes, bench.executor, winner.mixture
    rule = recipes.rule(winner.params)
    calibrator: Estimator = None

    def in_the_driver() -> None:
        nonlocal calibrator
        once = bench.task.splits.first_cut  # It must not take repeats for more rows.
        held_out = winner.evaluation.proba[once], bench.scorer.Y[once]
        if isinstance(rule, LikeliestClass):  # Its class must be the calibrator's likeliest.
            calibrator = rule.fit(*held_out).calibrator_
        else:
            calibrator = LabelCalibrator(pooled=recipes.metric in ROW_RANKING).fit(*held_out)
            if rule is not None:
                bench.scorer.teach(rule, winner.scores_to_teach(), winner.params["tau"])
        meanwhile()

    splits = [Split(bench.read(X), packed(Y), None) for X, Y in row_sets]
    with executor.scope():
        parts = _Parts(bench, winner, splits, most_rows or {})
        by_seed, graphs = parts.fit(limit, spare, in_the_driver)
    models = [recipes.model(winner.params) for _ in row_sets]
    for place, (model, (X, _, _), (_, Y)) in enumerate(zip(models, splits, row_sets, strict=True)):
        members = [_averaged([each[place] for each in seeds], X, Y) for seeds in by_seed]
        low = members[0]
        if winner.ensemble():
            low = recipes.low_level(winner.params)
            low.assemble(X, Y, members, mixture.weights, mixture.stacker)
        model["encode"].fit(X)
        hybrid = model["hybrid"].set_params(calibrator=clone(calibrator))
        hybrid.assemble(X, Y, low, graphs[place] if graphs else None, copy(rule), calibrator)
        if aside:
            try:
                hybrid.certify(bench.read(aside.X), aside.Y, groups=aside.groups)
            except Exception as error:
                raise RefitError(StageError.wrap(error), winner.members[0]) from error
    return models


class _Parts:
    """The members and the graphs of a winner. Each is one job, with a stage for each row set."""

    def __init__(
        self, bench: Workbench, winner: Winner, splits: list[Split], most_rows: Mapping[str, int]
    ) -> None:
        self._bench, self._winner, self._splits, self._most_rows = bench, winner, splits, most_rows
        self._samples: dict[int, tuple[Stage, int]] = {}

    @cached_property
    def _shared(self) -> list[Stage]:
        """Not made if every part gets only a sample."""
        return [self._share(split) for split in self._splits]

    def fit(
        self,
        limit: float | None,
        spare: Callable[[], float] | None,
        meanwhile: Callable[[], object],
    ) -> tuple[list[list[list[Estimator]]], list[Estimator]]:
        """Return the members, by member, seed and row set, and the graphs by row set."""
        executor, members = self._bench.executor, self._winner.members
        with ExitStack() as stack:

            def submit(stages: list[Stage], priority: float) -> Job:
                stack.callback(executor.release, job := executor.submit(stages, priority))
                return job

            # Longest first, so that the workers end together.
            needed = [submit(self._member(trial, 0), -trial.fit_seconds) for trial in members]
            needed.append(submit(self._graphs(), 0))
            repeats = {
                submit(self._member(members[place], seed), 1): place
                for place, seed in (self._repeats() if spare and spare() > 0 else ())
            }
            # A worker that needed its next stage meanwhile would stand idle.
            executor.wait(needed, limit, until=lambda job: job.is_under_way)
            meanwhile()
            executor.wait(needed, limit)
            fitted = {}
            for job in sorted(needed, key=lambda job: job.error is None):
                try:
                    fitted[job] = executor.results(job)
                except StageError as error:
                    raise RefitError(error, [*members, None][needed.index(job)]) from error
            by_seed = [[fitted[job]] for job in needed[:-1]]
            if spare:
                costs = {job: needed[at].seconds / len(self._splits) for job, at in repeats.items()}
                for job in _ended_in_time(executor, costs, spare):
                    with suppress(StageError):
                        by_seed[repeats[job]].append(executor.results(job))
        return by_seed, fitted[needed[-1]]

    def _share(self, split: Split) -> Stage:
        return self._bench.executor.constant(uuid.uuid4().hex, split)

    def _sample(self, size: int) -> tuple[Stage, int]:
        if size not in self._samples:
            X, Y, _ = self._splits[0]
            rows = sampled(np.arange(Y.shape[0]), size, self._bench.task.recipes.seed)
            self._samples[size] = self._share(Split(X[rows], Y[rows], None)), len(rows)
        return self._samples[size]

    def _member(self, trial: Trial, seed: int) -> list[Stage]:
        task = self._bench.task
        if most := self._most_rows.get(trial.fit):
            sets = [self._sample(most)] * len(self._splits)
        else:
            sets = [(self._shared[i], split.Y.shape[0]) for i, split in enumerate(self._splits)]
        recipes = replace(task.recipes, seed=(task.recipes.seed + seed) % 2**32)
        n_stages = len(self._winner.members) * (1 if most else len(sets))
        cpus = max(self._bench.executor.backend.slots() // n_stages, 1)
        return [
            self._bench.paths.final_fit(
                shared,
                recipes.low_level(trial.params),
                self._bench.needs(trial.params | {TRAIN_ROWS: n_rows}, cpus),
            )
            for shared, n_rows in sets
        ]

    def _graphs(self) -> list[Stage]:
        if (graphs := self._bench.task.recipes.high_level(self._winner.params)) is None:
            return []
        return [self._bench.paths.final_fit(shared, graphs) for shared in self._shared]

    def _repeats(self) -> list[tuple[int, int]]:
        """Return the members and seeds that take most variance out of the blend."""
        specs, winner = self._bench.task.space.specs, self._winner
        gains = {
            (place, seed): winner.mixture.weights[place] ** 2 / (seed * (seed + 1))
            for place, trial in enumerate(winner.members)
            if specs[trial.params["low_level"]].gains_from_seeds
            for seed in range(1, _MOST_REPEATS + 1)
        }
        return sorted(gains, key=lambda each: -gains[each])[:_MOST_REPEATS]


def _ended_in_time(
    executor: Executor, costs: dict[Job, float], spare: Callable[[], float]
) -> list[Job]:
    """Work on jobs, whose stages take about ``costs``, for as long as there is time to spare."""
    while (left := spare()) > 0:
        for job in [job for job in costs if not job.seconds and costs[job] > left]:
            executor.release(job)
            del costs[job]
        if all(job.ended for job in costs):
            break
        executor.advance(_TICK)
    return [job for job in costs if job.ended]


def _averaged(fitted: list[Estimator], X: Table, Y: Table) -> Estimator:
    if len(fitted) == 1:
        return fitted[0]
    weights = np.full(len(fitted), 1 / len(fitted))
    return BlendClassifier([*map(clone, fitted)]).assemble(X, Y, fitted, weights)
