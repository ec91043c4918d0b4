"""Write runs to the tracking store."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search.settings.credentials import redact
from search.tracking.store import client, experiment_id, mlflow_module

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


def log_values(
    run_id: str,
    *,
    params: Mapping[str, Any] = {},
    metrics: Mapping[str, Any] = {},
    tags: Mapping[str, Any] = {},
    timestamp: int | None = None,
    model_id: str | None = None,
) -> None:
    """Log in as few requests as MLflow allows. A metric's list becomes its steps."""
    entities = mlflow_module().entities
    now = timestamp or int(time.time() * 1000)
    values = (
        [
            entities.Metric(name, value, now, step, model_id)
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
    experiment: str | None = None,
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
    return {
        _key(name): redact(str(value)).encode(errors="replace").decode()[:5000]
        for name, value in values.items()
    }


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
