"""Fit a winner on all of some rows, with its parts side by side on the workers."""

from collections.abc import Callable, Sequence
from pathlib import Path

import joblib
from sklearn.pipeline import Pipeline

from mlhl.errors import InputError
from mlhl.export import Model
from mlhl.stages import Split, Stage, fit
from search.evaluate.rows import Rows
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.finish.winner import Winner
from search.settings.plugins import location
from search.tracking.models import write_mlflow_model

__all__ = ["export_model", "refit"]


def refit(
    bench: Workbench,
    winner: Winner,
    row_sets: Sequence[Rows],
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Pipeline]:
    """Return the winner fitted on each set of rows.

    Its blend weights and its rule come from the search's out-of-fold scores, which spares the
    cross-validation that a plain ``fit`` would run for them.
    """
    recipes, executor = bench.task.recipes, bench.executor
    rule = recipes.rule(winner.params)
    if rule is not None:
        rule.fit(winner.evaluation.proba, bench.scorer.Y)
    parts = [recipes.low_level(trial.params) for trial in winner.members]
    if (high_level := recipes.high_level(winner.params)) is not None:
        parts.append(high_level)
    models, splits, stages = [], [], []
    for X, Y in row_sets:
        models.append(model := recipes.model(winner.params))
        splits.append(split := Split(model["encode"].fit_transform(X, Y), Y, None))
        shared = executor.constant(joblib.hash(split), split)
        stages += [Stage(fit, shared, estimator=part) for part in parts]
    # Longest first, so that the workers end together.
    costs = [trial.fit_seconds for trial in winner.members] + [0.0] * (high_level is not None)
    jobs = [executor.submit([stage], -costs[i % len(parts)]) for i, stage in enumerate(stages)]
    executor.advance(0)
    meanwhile()
    try:
        fitted = iter(executor.compute(stages))
    except StageError as error:
        raise InputError(
            f"The final fit failed: {error}\nThe trials are stored. --resume tries again."
        ) from error
    finally:
        for job in jobs:
            executor.release(job)
    for model, (X, Y, _) in zip(models, splits, strict=True):
        members = [next(fitted) for _ in winner.members]
        low = members[0]
        if len(members) > 1:
            low = recipes.low_level(winner.params).assemble(X, Y, members, winner.weights)
        model["hybrid"].assemble(X, Y, low, None if high_level is None else next(fitted), rule)
    return models


def export_model(setup: Setup, estimator: Pipeline, path: Path) -> None:
    """Write a fitted winner as an MLflow model."""
    data = setup.problem.data
    model = Model(estimator, data.schema)
    write_mlflow_model(model, path, example=data.X, code_paths=[*map(location, setup.task.modules)])
