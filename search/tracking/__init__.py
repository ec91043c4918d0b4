"""What follows the result folder: MLflow, which is imported on first use, and the study."""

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
