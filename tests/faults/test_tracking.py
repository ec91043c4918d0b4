import logging
import os
import signal
import socket
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from faults.harness import Command, Unpunctual, moods, search, until
from faults.stores import assert_all_logged, runs

from search.execute.executor import Executor
from search.record.folder import Folder, read_json, write_json
from search.tracking import mirror, mlflow_module, uploader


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


def test_runs_written_in_bulk_equal_those_of_mlflows_client(store, monkeypatch):
    folder = Folder(search(**moods("fine", "raises", sharpness=[1.0, 2.0]), files=True).folder)
    first = folder.trials()[0]
    folder.append(replace(first, number=4, fold_scores=[0.5, float("nan")]))
    folder.append(replace(first, number=5, state="pruned", score=None, scores={}))
    rows = []
    for in_bulk in (True, False):
        monkeypatch.setattr(mirror, "can_insert", lambda in_bulk=in_bulk: in_bulk)
        write_json(folder.settings, folder.read_settings() | {"id": str(in_bulk)})
        assert len(list(mirror.Mirror(folder).follow())) == (1 if in_bulk else 6)
        rows.append(stored_rows(read_json(folder.tracking)["run_id"]))
    assert sum(row.startswith("runs ") for row in rows[0]) == 6
    assert rows[0] == rows[1]


def test_a_batch_that_was_written_but_not_counted_is_not_written_again(store):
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
        assert "failed with ConnectionRefusedError" in caplog.text
    assert Path("out/model/MLmodel").exists()


def test_a_killed_mirror_is_replaced_and_a_killed_search_is_marked(store):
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
