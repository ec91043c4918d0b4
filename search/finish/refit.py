"""Fit a winner on all of some rows, with its parts side by side on the workers."""

from collections.abc import Callable, Sequence

import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlhl.calibrators import ClassCalibrator, LabelCalibrator
from mlhl.metrics import ROW_RANKING
from mlhl.params import ONE_CLASS
from mlhl.stages import Split
from mlhl.typing import Array, Table
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.finish.winner import Winner
from search.record.trial import Trial

__all__ = ["RefitError", "refit"]


class RefitError(Exception):
    """A part of a winner could not be fitted: that of the trial ``member``, or else the graphs."""

    def __init__(self, cause: StageError, member: Trial | None) -> None:
        super().__init__(str(cause))
        self.member = member


def refit(
    bench: Workbench,
    winner: Winner,
    row_sets: Sequence[tuple[Table, Array]],
    *,
    limit: float | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Pipeline]:
    """Return the winner fitted on each set of rows, giving each part up to ``limit`` seconds.

    Its blend weights, rule and calibration come from the search's out-of-fold scores, which
    spares the cross-validation that a plain ``fit`` would run for them.
    """
    recipes, executor = bench.task.recipes, bench.executor
    rule = recipes.rule(winner.params)
    if rule is not None:
        rule.fit(winner.evaluation.proba, bench.scorer.Y, tau=winner.params["tau"])
    calibrator = LabelCalibrator(pooled=recipes.metric in ROW_RANKING)
    if winner.params["rule"] == ONE_CLASS:
        calibrator = ClassCalibrator()
    calibrator.fit(winner.evaluation.proba, bench.scorer.Y)
    parts = [(trial, recipes.low_level(trial.params)) for trial in winner.members]
    high_level = recipes.high_level(winner.params)
    graphs = [] if high_level is None else [(None, high_level)]
    models = [recipes.model(winner.params) for _ in row_sets]
    splits = [Split(bench.read(X), Y, None) for X, Y in row_sets]
    with executor.scope():
        jobs = {
            # Longest first, so that the workers end together.
            executor.submit(
                [bench.paths.final_fit(shared, part)], -trial.fit_seconds if trial else 0
            ): trial
            for shared in (executor.constant(joblib.hash(split), split) for split in splits)
            for trial, part in (*parts, *graphs)
        }
        try:
            executor.advance(0)
            meanwhile()
            executor.wait(list(jobs), limit)
            results = []
            for job in sorted(jobs, key=lambda job: job.error is None):
                results += executor.results(job)
        except StageError as error:
            raise RefitError(error, jobs[job]) from error
        finally:
            for each in jobs:
                executor.release(each)
    fitted, mixture = iter(results), winner.mixture
    for model, (X, Y, _) in zip(models, splits, strict=True):
        members = [next(fitted) for _ in parts]
        low = members[0]
        if winner.ensemble():
            low = recipes.low_level(winner.params).assemble(
                X, Y, members, mixture.weights, mixture.stacker
            )
        model["encode"].fit(X)
        hybrid = model["hybrid"].set_params(calibrator=clone(calibrator))
        hybrid.assemble(X, Y, low, next(fitted) if graphs else None, rule, calibrator)
    return models
