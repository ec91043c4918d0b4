"""Serve the MLflow UI."""

import os
import socket
import sys
from pathlib import Path

from mlhl.errors import InputError
from search.tracking.store import (
    OFFLINE,
    client,
    reaching_store,
    server_address,
    tracking_uri,
    trials_page,
)

__all__ = ["serve"]

_HOST = "127.0.0.1"


def serve(port: int) -> None:
    """Become an MLflow server on loopback for the tracking store in use."""
    uri = tracking_uri()
    if address := server_address():
        print(f"Runs are tracked by a server, which has its own UI: {address}")
        return
    if "MLFLOW_TRACKING_URI" not in os.environ and not Path("mlflow.db").exists():
        raise InputError(
            "There is no mlflow.db here. Run `mlhl ui` in the folder where you ran "
            "`mlhl search`, or set MLFLOW_TRACKING_URI."
        )
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot use port {port}: {error}. Choose another with --port.") from error
    with reaching_store():
        page = _last_search()
    print(f"Open http://{_HOST}:{port}/{page} in a moment. Ctrl-C ends the UI.", flush=True)
    settings = {
        # Not an argument, where other users of the machine could read a password.
        "MLFLOW_BACKEND_STORE_URI": uri,
        "PYTHONWARNINGS": "ignore",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, command, OFFLINE | dict(os.environ) | settings)


def _last_search() -> str:
    """Return the page of the search that was started or resumed last."""
    store, order = client(), ["tags.`mlhl.opened` DESC", "start_time DESC"]
    if not (experiments := [each.experiment_id for each in store.search_experiments()]):
        return ""
    for run in store.search_runs(
        experiments, "tags.`mlhl.search` != ''", max_results=1, order_by=order
    ):
        return trials_page(run.info.experiment_id, run.info.run_id)
    return f"#/experiments/{experiments[0]}/runs?workflowType=machine_learning"
