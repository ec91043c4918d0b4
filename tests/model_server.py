"""Run ``mlflow models serve`` on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from search.tracking import OFFLINE


@contextlib.contextmanager
def serve(model, folder):
    """Yield a function that posts a dict as JSON, or text as CSV, and returns status and answer."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body):
        kind = "text/csv" if isinstance(body, str) else "application/json"
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        url = f"http://127.0.0.1:{port}/invocations"
        try:
            response = opener.open(urllib.request.Request(url, data, {"Content-Type": kind}))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    log = folder / "server.log"
    options = ["-m", model, "--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "models", "serve", *options],
            cwd=folder,
            env=os.environ | OFFLINE | {"PATH": path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 300
        while not listening():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield post
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def as_split(frame):
    """Return a request body with the frame's rows, and null for an empty cell."""
    cells = frame.astype(object).where(frame.notna(), None)
    return {"dataframe_split": cells.to_dict("split", index=False)}
