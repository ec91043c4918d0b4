"""What follows the result folder: MLflow, which is imported on first use, and the study."""

from search.tracking._runs import log_run
from search.tracking.store import (
    OFFLINE,
    StoreError,
    client,
    experiment_id,
    mlflow_module,
    reaching_store,
    server_address,
    tracking_uri,
)

__all__ = [
    "OFFLINE",
    "StoreError",
    "client",
    "experiment_id",
    "log_run",
    "mlflow_module",
    "reaching_store",
    "server_address",
    "tracking_uri",
]
