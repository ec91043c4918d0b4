"""Reach the tracking store, and write runs to it."""

import functools
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from search.record.scratch import scratch_folder
from search.settings.credentials import redact

#: Without these MLflow calls outside addresses. A value that the user has set stays.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_QUIET = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
SQLITE = "sqlite:///"
_BATCH = 100


@dataclass(frozen=True)
class Run:
    """A run that has ended. Times are in milliseconds; values come from `texts` and `series`."""

    name: str
    status: str
    start: int
    end: int
    params: dict[str, str]
    metrics: dict[str, list[float]]
    tags: dict[str, str]


def tracking_uri() -> str:
    """Return ``MLFLOW_TRACKING_URI``, or else the SQLite store in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{Path('mlflow.db').resolve()}"


def mlflow_module() -> Any:
    """Import MLflow with its telemetry off. Reach the store through `client`."""
    for name, value in (OFFLINE | _QUIET).items():
        os.environ.setdefault(name, value)
    import mlflow

    return mlflow


def client() -> Any:
    """Return an ``MlflowClient`` for `tracking_uri`."""
    return _client(tracking_uri())


@functools.cache
def _client(uri: str) -> Any:
    if uri.startswith(SQLITE):
        _make_store(Path(uri.removeprefix(SQLITE).partition("?")[0]))
    registry = os.environ.get("MLFLOW_REGISTRY_URI", uri)
    return mlflow_module().MlflowClient(uri, registry_uri=registry)


def _make_store(file: Path) -> None:
    """Make a new SQLite store whole, since a kill or a second process would break it halfway."""
    if file.exists():
        return
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with scratch_folder(file.parent) as scratch:
                new = Path(scratch, file.name)
                mlflow_module().MlflowClient(f"{SQLITE}{new}").search_experiments()
                new.replace(file)


def experiment_id(name: str) -> str:
    """Return the experiment's id, making it if it is new and restoring it if it was deleted."""
    store = client()
    if store.get_experiment_by_name(name) is None:
        try:
            store.create_experiment(
                name, tags={"mlflow.experimentKind": "custom_model_development"}
            )
        except mlflow_module().MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another search was first.
                raise
    experiment = store.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        store.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def log_values(
    run_id: str,
    *,
    params: Mapping[str, Any] = {},
    metrics: Mapping[str, Any] = {},
    tags: Mapping[str, Any] = {},
    timestamp: int | None = None,
) -> None:
    """Log in as few requests as MLflow allows. A metric's list becomes its steps."""
    entities = mlflow_module().entities
    now = timestamp or int(time.time() * 1000)
    values = (
        [
            entities.Metric(name, value, now, step)
            for name, steps in series(metrics).items()
            for step, value in enumerate(steps)
        ],
        [entities.Param(*item) for item in texts(params).items()],
        [entities.RunTag(*item) for item in texts(tags).items()],
    )
    for start in range(0, max(map(len, values)), _BATCH):
        client().log_batch(run_id, *(each[start : start + _BATCH] for each in values))


def log_run(
    name: str,
    *,
    experiment: str = "mlhl",
    params: Mapping[str, Any] = {},
    metrics: Mapping[str, Any] = {},
    tags: Mapping[str, Any] = {},
    artifacts: Path | None = None,
    parent: str | None = None,
) -> str:
    """Write one finished run, with the files in ``artifacts``, and return its id."""
    store = client()
    lineage = {"mlflow.parentRunId": parent} if parent else {}
    run = store.create_run(experiment_id(experiment), run_name=name, tags=lineage)
    run_id, status = str(run.info.run_id), "FAILED"
    try:
        log_values(run_id, params=params, metrics=metrics, tags=tags)
        if artifacts:
            store.log_artifacts(run_id, str(artifacts))
        status = "FINISHED"
    finally:
        store.set_terminated(run_id, status)
    return run_id


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Return parameters or tags as MLflow can hold them, without credentials."""
    return {_key(name): redact(str(value))[:5000] for name, value in values.items()}


def series(metrics: Mapping[str, Any]) -> dict[str, list[float]]:
    """Return each metric's value at each step."""
    return {
        _key(name): [
            float("nan" if x is None else x) for x in (each if isinstance(each, list) else [each])
        ]
        for name, each in metrics.items()
    }


def _key(name: str) -> str:
    return re.sub(r"[^\w/.\- ]", "_", name)[:250]
