"""Write the model, and know beforehand whether a user's own estimator can be written."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.base import dense_labels
from mlhl.data import Dataset, take_rows
from mlhl.errors import InputError
from mlhl.export import Model, reloaded, skops_io, typical_values
from mlhl.lowlevel import LOW_LEVELS
from mlhl.stages import Split, Stage, fit
from mlhl.typing import Estimator, Table
from search.evaluate.workbench import Task, Workbench
from search.execute.backend import StageError
from search.finish.winner import Winner
from search.record.training import Training
from search.settings.plugins import location
from search.tracking import mlflow_module
from search.tracking.models import write_mlflow_model

__all__ = ["load_writers", "refuse_unsavable", "why_unsavable", "write_model"]

#: A trial fit has this many rows, labels and seconds.
_ROWS, _LABELS, _SECONDS = 200, 4, 30.0


def load_writers() -> None:
    """Import what `write_model` needs, which takes seconds that the workers can use meanwhile."""
    skops_io()
    mlflow_module()


def write_model(task: Task, data: Dataset, winner: Winner, model: Pipeline, path: Path) -> None:
    """Write a fitted winner as an MLflow model."""
    specs = [task.space.specs[trial.params["low_level"]] for trial in winner.members]
    embedder = task.recipes.embedder
    write_mlflow_model(
        Model(model, data.schema, typical_values(data.X, data.schema)),
        path,
        code_paths=[*map(location, task.modules)],
        packages=[name for part in filter(None, [*specs, embedder]) for name in part.packages],
        training=Training.of(data, task.config),
    )


def why_unsavable(estimator: Estimator, rows: Table | None) -> str | None:
    """Return why an estimator would not load, or then not predict ``rows``, if it would not."""
    try:
        loaded = reloaded(estimator)
        if rows is not None:
            loaded.predict_proba(rows)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def refuse_unsavable(bench: Workbench) -> None:
    """Fit each of the user's own models on a few rows, and raise if it cannot be saved then."""
    task, executor = bench.task, bench.executor
    if not (names := [name for name in task.space.models if name not in LOW_LEVELS]):
        return
    rows = np.arange(0, task.splits.n_rows, 1 + task.splits.n_rows // _ROWS)
    Y = dense_labels(task.Y[rows])
    Y = Y[:, np.sort(np.argsort(-(Y == 1).var(axis=0))[:_LABELS])]
    X = bench.read(take_rows(task.X, rows))
    sample = executor.constant(f"sample of {task.key}", Split(X, Y, None))
    for name in names:
        estimator, queries = task.recipes.low_level(task.space.start(name, {})), None
        with suppress(StageError):  # The trials will tell whether that was for want of rows.
            [estimator] = executor.compute([Stage(fit, sample, estimator=estimator)], _SECONDS)
            with suppress(Exception):
                estimator.predict_proba(X[:1])
                queries = X[:1]
        if cause := why_unsavable(estimator, queries):
            raise InputError(
                f"space.low_level.{name} cannot be saved and loaded ({cause}). Define its classes "
                "and functions at the top of a module, with no lambda, and let it keep arrays in "
                "place of compiled objects."
            )
