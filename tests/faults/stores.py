"""Real MLflow servers, a proxy that fails on purpose, and what a logged search looks like."""

import http.client
import http.server
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

from faults.harness import until

from search.record.folder import Folder, read_json
from search.tracking import OFFLINE, client


@contextmanager
def serving(folder, python=sys.executable, database=None):
    """Run an MLflow server on ``database`` or the store in ``folder``, and give its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--backend-store-uri", database or f"sqlite:///{folder}/mlflow.db", "--workers", "1"]
    server = subprocess.Popen(
        [python, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", *options],
        cwd=folder,
        env=os.environ | OFFLINE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        until(listening)
        yield port
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class Relay(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the real server, but for those at which the proxy's `fault` strikes."""

    def relay(self):
        # Only an empty file comes in chunks, and its five bytes are passed on as they are.
        body = self.rfile.read(int(self.headers.get("Content-Length", 5 * (self.command == "PUT"))))
        if fault := self.server.fault(self.path):
            if fault != "drop":
                self.send_error(500 if fault is True else fault)
            return
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        with upstream.getresponse() as answer:
            content = answer.read()
        upstream.close()
        self.send_response(answer.status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = relay

    def log_message(self, *_):
        pass


@contextmanager
def relaying(port):
    """Run a proxy before a server's port. Its ``fault`` is asked about each request's path."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.upstream, proxy.fault = port, lambda path: False
        proxy.handle_error = lambda *_: None  # A killed client breaks its pipe.
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


def runs(out):
    """Return a search's one parent run, and its children in the order of their trials."""
    experiments = [client().get_experiment_by_name("mlhl").experiment_id]
    identity = Folder(out).read_settings()["id"]
    [parent] = client().search_runs(experiments, f"tags.`mlhl.search` = '{identity}'")
    children = client().search_runs(
        experiments, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
    )
    return parent, sorted(children, key=lambda run: int(run.data.tags["mlhl.trial"]))


def assert_all_logged(out):
    """There is one ended run for the search and one for each trial, with only its own values."""
    parent, children = runs(out)
    result = read_json(Folder(out).result)
    assert (parent.info.status, parent.info.run_id) == ("FINISHED", result["run_id"])
    assert parent.data.metrics["cv_score"] == result["cv_score"]
    assert len(parent.outputs.model_outputs) == 1
    for child, trial in zip(children, Folder(out).trials(), strict=True):
        assert child.info.status == {"complete": "FINISHED", "failed": "FAILED"}[trial.state]
        assert child.data.metrics.get("cv_score") == trial.score
        assert child.data.tags.get("error") == trial.error
        assert {k: str(v) for k, v in trial.params.items()}.items() <= child.data.params.items()
        steps = client().get_metric_history(child.info.run_id, "fold_score")
        assert [each.value for each in sorted(steps, key=lambda x: x.step)] == trial.fold_scores
