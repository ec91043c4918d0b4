"""Serve the MLflow UI."""

import os
import socket
import sys
from pathlib import Path

from mlhl.errors import InputError
from search.settings.credentials import redact
from search.tracking import OFFLINE, client, tracking_uri

__all__ = ["serve"]

_HOST = "127.0.0.1"


def serve(port: int) -> None:
    """Become an MLflow server on loopback for the tracking store in use."""
    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print(f"Runs are tracked by a server, which has its own UI: {redact(uri)}")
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
    [newest] = client().search_experiments(max_results=1, order_by=["creation_time DESC"])
    # MLflow's front page is the one for language models, which lists no runs.
    page = f"#/experiments/{newest.experiment_id}/runs?workflowType=machine_learning"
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
