"""A team's tracking store is not ours to change, and learns no secret from us."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import pandas as pd
import pytest
import sqlalchemy
from faults.harness import search, until
from faults.stores import assert_all_logged, runs, serving

from search.cli import main
from search.compare import compare_scores
from search.record.folder import Folder, read_json
from search.tracking import (
    _database,
    bulk,
    client,
    experiment_id,
    log_run,
    mirror,
    mlflow_module,
    registry,
    uploader,
)
from search.tracking._runs import Run
from search.tracking.server import _last_search
from search.tracking.store import _FIRST_CONTACT, RETRIES, TIMEOUT, limits

TRACKED = {"trials": 3, "tracking": True, "files": True}


def test_an_older_database_is_left_byte_for_byte(old_mlflow, caplog, capsys):
    make = "import mlflow; mlflow.MlflowClient('sqlite:///mlflow.db').create_experiment('team')"
    subprocess.run([old_mlflow, "-c", make], check=True, capture_output=True)
    before = Path("mlflow.db").read_bytes()
    assert search(**TRACKED).result["run_id"] is None
    assert "mlflow db upgrade" in caplog.text
    for command in (["export", "out", "--register", "m"], ["ui", "--port", "0"]):
        assert main(command) == 2
        assert "is left as it is" in capsys.readouterr().err
    assert Path("mlflow.db").read_bytes() == before


def test_an_older_server_gets_the_trials_and_the_model(old_mlflow, tmp_path, monkeypatch, caplog):
    with serving(tmp_path, old_mlflow) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        run_id = search(**TRACKED).result["run_id"]
        assert ("Not in MLflow" in caplog.text, len(runs("out")[1])) == (False, 3)
        assert main(["export", run_id, "--to", "copy", "--register", "m"]) == 0
        assert client().get_model_version("m", "1").run_id == run_id
        files = registry._files_at(client().get_model_version("m", "1").source)
        kept = {file.path for file in files.list_artifacts()}
        assert {"MLmodel", "report.html"} <= kept
    assert Path("copy/MLmodel").read_text() == Path("out/model/MLmodel").read_text()


@pytest.mark.usefixtures("store")
def test_an_untested_schema_is_written_through_the_client(monkeypatch):
    folder = Folder(search(trials=6, files=True).folder)
    monkeypatch.setattr(_database, "_TESTED", frozenset())
    assert not bulk.can_insert()
    assert len(list(mirror.Mirror(folder).follow())) == len(runs("out")[1]) == 6


@pytest.mark.usefixtures("store")
def test_many_runs_are_sorted_without_a_scan_for_each():
    plans = []

    def explain(connection, cursor, statement, values, *_):
        if "ORDER BY clause_1" in statement:
            plans.extend(cursor.connection.execute(f"EXPLAIN QUERY PLAN {statement}", values))

    many = [Run("", "FINISHED", 0, 1, {}, {"cv_score": [i]}, {}) for i in range(1200)]
    for start in (0, 600):
        bulk.insert_runs(experiment_id(), many[start : start + 600])
    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", explain)
    try:
        [best] = client().search_runs(
            [experiment_id()], max_results=1, order_by=["metrics.cv_score DESC"]
        )
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", explain)
    assert best.data.metrics["cv_score"] == 1199
    assert [step.split()[0] for *_, step in plans if "LEFT-JOIN" in step] == ["SEARCH"]


@pytest.mark.usefixtures("store")
def test_what_was_deleted_stays_deleted():
    run_id, first = search(**TRACKED).result["run_id"], experiment_id()
    client().delete_experiment(first)
    assert _last_search().startswith("#/experiments/0/")
    later = search(**TRACKED, out="later").result["run_id"]
    assert main(["export", "out", "--register", "m"]) == 0
    assert client().get_experiment(first).lifecycle_stage == "deleted"
    assert client().get_run(run_id).info.lifecycle_stage == "deleted"
    assert client().get_experiment(client().get_run(later).info.experiment_id).name == "mlhl-2"


@pytest.mark.usefixtures("store")
def test_mlflows_own_variables_name_the_experiment(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", team := client().create_experiment("team"))
    assert client().get_run(search(**TRACKED).result["run_id"]).info.experiment_id == team
    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    assert experiment_id() == team != experiment_id("mine")


def test_a_folder_with_an_odd_name_keeps_its_files_when_it_is_renamed(tmp_path, monkeypatch):
    (first := tmp_path / "a%20b? c").mkdir()
    monkeypatch.chdir(first)
    run_id = search(**TRACKED, data="../data.csv").result["run_id"]
    assert main(["export", "out", "--register", "m"]) == 0
    monkeypatch.chdir(first.rename(tmp_path / "renamed"))
    shutil.rmtree("out")
    search(**TRACKED, data="../data.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "renamed"]
    assert "report.html" in {file.path for file in client().list_artifacts(run_id)}
    assert main(["export", run_id, "--to", "copy"]) == 0
    assert "/renamed/mlruns/" in client().get_model_version_download_uri("m", "1")


@pytest.mark.usefixtures("store")
def test_files_that_only_a_colleague_can_see_stay_theirs(tmp_path, monkeypatch):
    theirs = (tmp_path / "unmounted" / "mlruns" / "1").as_uri()
    experiment = client().create_experiment("team", theirs)
    client().create_run(experiment, tags={"mlhl.search": "theirs"})
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy('mlflow.db', 'team.db')}")
    assert client().get_experiment(experiment).artifact_location == theirs


@pytest.mark.usefixtures("store")
def test_a_lone_surrogate_in_an_error_blocks_no_trial():
    folder = Folder(search(trials=2, files=True).folder)
    first = folder.trials()[0]
    folder.append(replace(first, number=2, state="failed", score=None, error="bad \udcff byte"))
    list(mirror.Mirror(folder).follow())
    assert runs("out")[1][-1].data.tags["error"] == "bad ? byte"


def test_a_refusal_is_told_while_the_search_runs(monkeypatch, tmp_path):
    folder, said = Folder(search(trials=1).folder), []
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "files").as_uri())
    with uploader.Uploader(folder, enabled=True) as upload:
        until(lambda: upload.warn_early(said.append) or said)
    assert "goes on without MLflow" in said[0] and "filesystem" in said[0]


@pytest.mark.parametrize(
    ("low_level", "graph", "holds_rows"),
    [("br-nb", "none", False), ("br-nb", "knn", True), ("kernel-ridge", "none", True)],
)
def test_the_example_is_made_up_and_the_model_says_what_it_holds(low_level, graph, holds_rows):
    rows = pd.read_csv("data.csv")
    rows["note"] = [f"write to person{i}@example.org about the order" for i in range(len(rows))]
    rows.to_csv("data.csv", index=False)
    space = {"low_level": low_level, "graph": graph} | ({"lam": 0.5} if graph == "knn" else {})
    search(trials=1, files=True, space=space, holdout=0)
    for file in Path("out/model").glob("*example.json"):
        assert "person" not in file.read_text() and str(rows.x0[0])[:8] not in file.read_text()
    holds = mlflow_module().models.Model.load("out/model").metadata["holds"]
    assert ("training rows" in holds, "vocabulary" in holds) == (holds_rows, True)


def test_a_server_that_drops_connections_gets_a_short_message(proxy, monkeypatch, capsys, caplog):
    search(trials=1, files=True)
    address = f"127.0.0.1:{proxy.server_port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@{address}")
    asked = []
    proxy.fault = lambda path: asked.append(path) or "drop"
    assert main(["export", "out", "--register", "m"]) == 2
    assert len(asked) == 2
    scores = pd.DataFrame({"method": ["a", "b"], "dataset": "d", "score": [0.1, 0.2]})
    compare_scores(scores, metric="f1", out="compared")
    for message in (capsys.readouterr().err, caplog.text):
        assert f"{address} failed with" in message and "closed connection" in message
        assert "hunter2" not in message


def test_a_model_arrives_through_429s_drops_and_a_slow_link(proxy, monkeypatch):
    count, files, said = itertools.count(), [], []

    def fault(path):
        if "/models/" not in path or "?" in path:
            return False
        files.append(path)
        step = next(count)
        time.sleep(2 * (step == 20))
        return {3: 429, 9: "drop", 40: 429}.get(step)

    proxy.fault = fault
    for name in ("OVERTIME_SECONDS", "_SECONDS_BETWEEN_LINES"):
        monkeypatch.setattr(uploader, name, 1)
    search(trials=3, files=True)
    with uploader.Uploader(Folder("out"), enabled=True) as upload:
        run_id = upload.finish(3, lambda: len(files) == 21, said.append)
    assert "Uploading the model to MLflow: " in said[0]
    assert len(files) == len(set(files)) + 3
    [model] = client().search_logged_models([experiment_id()], f"source_run_id = '{run_id}'")
    assert model.status == "READY"
    assert main(["export", run_id, "--to", "copy"]) == 0


def test_an_upload_may_outlast_the_timeout_of_a_request(proxy, monkeypatch):
    search(trials=1, files=True)
    Path("out/model/large").write_bytes(bytes(1_000_000))
    run, slow = registry.find_run(log_run("search")), []
    proxy.fault = lambda path: path.endswith("/large") and (slow.append(path) or time.sleep(1.3))
    with limits({RETRIES: "0", TIMEOUT: "1"}):
        model_id = registry.log_model(run, Path("out/model"))
        assert os.environ[TIMEOUT] == "1"
    assert (client().get_logged_model(model_id).status, len(slow)) == ("READY", 1)
    monkeypatch.setenv(TIMEOUT, "77")
    with limits({TIMEOUT: "1"}):
        assert os.environ[TIMEOUT] == "77"


def test_a_server_that_accepts_and_then_hangs_is_given_up(monkeypatch, capsys):
    monkeypatch.setitem(_FIRST_CONTACT, TIMEOUT, "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@{address}")
        assert main(["export", "0" * 32]) == 2
    message = capsys.readouterr().err
    assert f"{address} failed with TimeoutError" in message and "hunter2" not in message


def test_trials_arrive_though_the_files_do_not(proxy, monkeypatch):
    proxy.fault, said = lambda path: "mlflow-artifacts" in path, []
    search(trials=5, files=True)
    with uploader.Uploader(Folder("out"), enabled=True) as upload:
        monkeypatch.setattr(uploader, "OVERTIME_SECONDS", 0)
        state = Folder("out").tracking
        upload.finish(5, lambda: state.exists() and read_json(state)["trials"] == 5, said.append)
    assert len(runs("out")[1]) == 5
    assert said[-1].startswith("Not in MLflow yet: the scores and the model")


@pytest.mark.usefixtures("store")
def test_a_registered_model_keeps_its_own_record_when_the_search_goes_on():
    settings = TRACKED | {"trials": 1, "space": {"low_level": ["br-nb", "kernel-ridge"]}}
    first = search(**settings).result
    assert main(["export", "out", "--register", "m", "--alias", "champion"]) == 0
    client().set_tag(first["run_id"], "best.of_the_first_winner", "1")
    second = search(**settings | {"trials": 20}, resume=True).result
    assert first["cv_score"] != second["cv_score"]
    version = client().get_model_version_by_alias("m", "champion")
    model = client().get_logged_model(version.source.removeprefix("models:/"))
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "m", "version": 1}]
    assert model.params == {name: str(value) for name, value in first["best_params"].items()}
    assert {x.key: x.value for x in model.metrics}["cv_score"] == first["cv_score"]
    assert float(version.tags["cv_score"]) == first["cv_score"]
    kept = Path(client().get_model_version_download_uri("m", "1").removeprefix("file://"))
    assert f"gave {first['cv_score']:.3f}" in (kept / "report.html").read_text()
    assert f"gave {first['cv_score']:.3f}" not in Path("out/report.html").read_text()
    run = client().get_run(first["run_id"]).data
    assert run.metrics["cv_score"] == second["cv_score"]
    assert {x[5:] for x in run.tags if x.startswith("best.")} == set(second["best_params"])


@pytest.mark.usefixtures("store")
def test_the_summary_and_the_ui_lead_to_the_trials_of_the_last_search(capsys):
    search(**TRACKED, name="first")
    search(**TRACKED, out="other", experiment="newer", metric="log_loss")
    assert main(["search", "--resume", "--out", "out"]) == 0
    assert f"Trials:  mlhl ui, which opens http://127.0.0.1:5000/{_last_search()}\n" in (
        capsys.readouterr().out
    )
    view = parse_qs(_last_search().partition("?")[2])
    trials = client().search_runs([experiment_id()], *view["searchFilter"])
    assert [[run.data.tags[x] for x in ("search", "data", "metric")] for run in trials] == [
        ["first", "data", "f1_weighted"]
    ] * 3
    assert view["orderByAsc"] == ["false"]
    assert read_json(Folder("other").tracking)["page"].endswith("orderByAsc=true")
    assert_all_logged("out")


@pytest.mark.usefixtures("store")
def test_a_comparisons_run_carries_its_warnings():
    scores = pd.DataFrame({"method": ["a", "b"], "dataset": "d", "score": [0.1, 0.2]})
    compare_scores(scores, metric="f1", out="compared", notes=["Mind the gap"])
    [run] = client().search_runs([experiment_id()])
    assert "Mind the gap" in run.data.tags["mlflow.note.content"]
