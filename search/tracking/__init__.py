"""The MLflow adapter. MLflow itself is imported on first use."""

from search.tracking._runs import (
    OFFLINE,
    client,
    experiment_id,
    log_run,
    mlflow_module,
    tracking_uri,
)

__all__ = [
    "OFFLINE",
    "client",
    "experiment_id",
    "log_run",
    "mlflow_module",
    "tracking_uri",
]
