"""Write many finished runs to a SQLite store in one transaction.

MLflow's client takes four transactions for a run, which is longer than a cheap trial takes. This
fills the same tables through MLflow's own definitions of them, and a test compares the two ways.
"""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from search.tracking._database import engine, is_tested_sqlite
from search.tracking._runs import Run
from search.tracking.store import StoreError, client, tracking_uri

__all__ = ["can_insert", "insert_runs"]

#: Without statistics on its tables, SQLite takes quadratic time to sort runs by a metric, as the
#: UI asks it to. That begins to show at about this many runs.
_RUNS_PER_ANALYSIS = 1000


def can_insert() -> bool:
    """Whether `insert_runs` can write to the tracking store, with the installed MLflow."""
    if not is_tested_sqlite(tracking_uri()):
        return False
    sample = Run("sample", "FINISHED", 0, 1, {"a": "1"}, {"b": [1.0]}, {"c": "1"})
    try:
        with engine(tracking_uri()).connect() as connection:  # Nothing is committed.
            _insert(connection, [sample], 0, "")
    except Exception:  # A release may change its tables or their classes in any way.
        return False
    return True


def insert_runs(experiment_id: str, runs: Sequence[Run]) -> None:
    """Add all of the runs, or none."""
    experiment = client().get_experiment(experiment_id)
    if experiment.lifecycle_stage != "active":
        raise StoreError(f"The experiment {experiment.name!r} has been deleted")
    with engine(tracking_uri()).begin() as connection:
        _insert(connection, runs, int(experiment_id), experiment.artifact_location)
        n_runs = connection.exec_driver_sql("SELECT max(rowid) FROM runs").scalar()
        if n_runs % _RUNS_PER_ANALYSIS < len(runs):
            connection.exec_driver_sql("PRAGMA analysis_limit = 1000")  # A sample is enough.
            connection.exec_driver_sql("ANALYZE")


def _insert(connection: Any, runs: Sequence[Run], experiment: int, files: str) -> None:
    tables = defaultdict(list)
    for run in runs:
        run_id = uuid.uuid4().hex
        for table, row in _rows(run, run_id, experiment, files):
            tables[table].append({"run_uuid": run_id, **row})
    for table, rows in tables.items():
        connection.execute(table.__table__.insert(), rows)


def _rows(
    run: Run, run_id: str, experiment: int, files: str
) -> Iterator[tuple[Any, dict[str, Any]]]:
    from mlflow.store.tracking.dbmodels import models
    from mlflow.utils.uri import append_to_uri_path

    info = {
        "name": run.name,
        "experiment_id": experiment,
        "artifact_uri": append_to_uri_path(files, run_id, "artifacts"),
        "status": run.status,
        "start_time": run.start,
        "end_time": run.end,
        "user_id": "unknown",
        "source_type": "UNKNOWN",
        **dict.fromkeys(("source_name", "source_version", "entry_point_name"), ""),
    }
    yield models.SqlRun, info
    for key, value in run.params.items():
        yield models.SqlParam, {"key": key, "value": value}
    for key, value in {**run.tags, "mlflow.runName": run.name}.items():
        yield models.SqlTag, {"key": key, "value": value}
    for key, series in run.metrics.items():
        for step, number in enumerate(series):
            row = {"key": key, "timestamp": run.end, "step": step, "is_nan": math.isnan(number)}
            row["value"] = 0 if row["is_nan"] else number
            yield models.SqlMetric, row
            if step == len(series) - 1:
                yield models.SqlLatestMetric, row
