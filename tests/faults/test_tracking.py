import http.client
import http.server
import logging
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from faults.harness import Command, Unpunctual, moods, search, until

from search.execute.executor import Executor
from search.record.folder import Folder, read_json, write_json
from search.tracking import OFFLINE, client, mirror, mlflow_module, uploader


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Making a store's tables takes seconds, so tests copy this one."""
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(file.parent)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        client()
    return file


@pytest.fixture(scope="module")
def server_port(empty_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(empty_store, folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--workers", "1"]
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", *options],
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
        if self.server.fault(self.path):
            self.send_error(500)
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


@pytest.fixture
def proxy(server_port, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.upstream, proxy.fault = server_port, lambda path: False
        proxy.handle_error = lambda *_: None  # A killed client breaks its pipe.
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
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


def test_two_searches_share_a_new_store_and_log_everything(caplog):
    four = moods("fine", "raises", sharpness=[1.0, 2.0])
    with Command(**four, out="a", tracking=True, workers=2) as first:
        first.until(first.mirror)
        search(out="b", tracking=True, files=True, trials=40, executor=Executor(Unpunctual(8, 0)))
        status, output = first.wait()
    assert status == 0 and "Not in MLflow" not in output + caplog.text, output
    assert_all_logged("a")
    assert_all_logged("b")
    parent, children = runs("a")
    assert (len(children), len(runs("b")[1])) == (4, 40)
    result = read_json(Folder("a").result)
    assert parent.data.params["data_hash"] == result["data"]["hash"]
    assert parent.data.tags["config.folds"] == "2"
    assert parent.data.tags["version.mlflow"] == mlflow_module().__version__
    assert parent.data.metrics["test_f1_weighted"] == result["test"]["f1_weighted"]
    assert {"seconds", *(f"cv_{name}" for name in result["test"])} <= set(children[0].data.metrics)
    assert "moody.py" in children[-1].data.tags["traceback"]


def stored_rows(parent):
    """Return every row of every table that belongs to a child run, without the runs' ids."""
    children = "SELECT run_uuid FROM tags WHERE key = 'mlflow.parentRunId' AND value = ?"
    found = []
    with closing(sqlite3.connect("mlflow.db")) as store:
        tables = store.execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND c.name = 'run_uuid'"
        ).fetchall()
        for [run] in store.execute(children, [parent]).fetchall():
            for [table] in tables:
                rows = store.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run])
                found += [f"{table} {row}".replace(run, "").replace(parent, "") for row in rows]
    return sorted(found)


def test_runs_written_in_bulk_equal_those_of_mlflows_client(empty_store, monkeypatch):
    folder = Folder(search(**moods("fine", "raises", sharpness=[1.0, 2.0]), files=True).folder)
    first = folder.trials()[0]
    folder.append(replace(first, number=4, fold_scores=[0.5, float("nan")]))
    folder.append(replace(first, number=5, state="pruned", score=None, scores={}))
    shutil.copy(empty_store, "mlflow.db")
    rows = []
    for in_bulk in (True, False):
        monkeypatch.setattr(mirror, "can_insert", lambda in_bulk=in_bulk: in_bulk)
        write_json(folder.settings, folder.read_settings() | {"id": str(in_bulk)})
        assert len(list(mirror.Mirror(folder).follow())) == (1 if in_bulk else 6)
        rows.append(stored_rows(read_json(folder.tracking)["run_id"]))
    assert sum(row.startswith("runs ") for row in rows[0]) == 6
    assert rows[0] == rows[1]


def test_a_batch_that_was_written_but_not_counted_is_not_written_again(empty_store):
    shutil.copy(empty_store, "mlflow.db")
    folder = Folder(search(files=True).folder)
    list(mirror.Mirror(folder).follow())
    write_json(folder.tracking, read_json(folder.tracking) | {"trials": 1})
    search(files=True, tracking=True, resume=True, trials=20)
    assert_all_logged("out")


def test_a_server_that_fails_from_the_second_trial_on_gets_the_rest_on_resume(proxy, caplog):
    created = []

    def fault(path):
        failing = len(created) > 2  # The parent, the first trial, and the start of the second.
        created.extend([path] * path.endswith("runs/create"))
        return failing

    proxy.fault = fault
    assert len(search(trials=4, tracking=True, files=True).trials) == 4
    assert "Not in MLflow yet: 3 of 4 trials, the scores and the model" in caplog.text
    assert Path("out/model/MLmodel").exists()
    proxy.fault = lambda path: False
    assert search(trials=4, tracking=True, files=True, resume=True).result["test_evaluations"] == 1
    assert_all_logged("out")


def test_a_server_that_is_down_or_hangs_holds_up_no_search(monkeypatch, caplog):
    timed = {"trials": 3, "time": 1, "tracking": True, "files": True}
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
        # Only the time budget can end this wait.
        patch.setattr(uploader, "PATIENCE_SECONDS", 3600)
        patch.setattr(uploader, "OVERTIME_SECONDS", 1)
        assert search(**timed).result["run_id"] is None
        assert "the scores and the model (the store was too slow)" in caplog.text
        silent.close()
        search(**timed | {"time": None, "trials": 1}, resume=True)
        assert "failed with exception" in caplog.text
    assert Path("out/model/MLmodel").exists()


def test_a_killed_mirror_is_replaced_and_a_killed_search_is_marked(empty_store):
    shutil.copy(empty_store, "mlflow.db")
    settings = moods("fine", "waits") | {"tracking": True}
    tracking = Folder("out").tracking
    with Command(**settings) as command:
        command.until(lambda: tracking.exists() and read_json(tracking)["trials"])
        os.kill(command.pid, signal.SIGKILL)
        until(lambda: not command.offspring())
    assert runs("out")[0].info.status == "KILLED"
    with Command("--resume", **settings) as command:
        command.until(command.mirror)
        command.mirror().kill()
        assert command.wait()[0] == 0
    assert_all_logged("out")


def test_an_upload_that_lags_is_cut_off_with_no_run_left_running(proxy, monkeypatch, caplog):
    def lag(path):
        # The overtime begins only now, so that a busy machine does not decide the test.
        if path.endswith("runs/outputs"):
            closed.set()
        if path.endswith("runs/create"):
            time.sleep(0.3)

    closed, proxy.fault = threading.Event(), lag
    monkeypatch.setattr(uploader, "OVERTIME_SECONDS", 0)
    monkeypatch.setattr(uploader, "_LAST_SECONDS", 60)
    search(trials=30, files=True)
    with uploader.Uploader(Folder("out"), enabled=True) as upload:
        upload.finish(30, closed.is_set, logging.getLogger().warning)
    parent, children = runs("out")
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert len(parent.outputs.model_outputs) == 1
    assert f"Not in MLflow yet: {30 - len(children)} of 30 trials (" in caplog.text
