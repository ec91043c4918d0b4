"""A search against a real MLflow server and a real PostgreSQL, both on loopback."""

import itertools
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import optuna
import pytest
from cluster.hosts import until
from faults import stores

from search.cli import main
from search.record.folder import Folder
from search.tracking import client, experiment_id

psycopg = pytest.importorskip("psycopg", reason="needs the cluster extra")

PASSWORD = f"pw{secrets.token_hex(8)}"
CONFIG = """
data: data.csv
labels: y*
workers: 0
space: {low_level: [br-nb], graph: none, rule: tau, tau: [0.2, 0.3, 0.4, 0.5, 0.6, 0.7]}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def serving(command, ready, stop, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as server:
        try:
            until(lambda: ready() or server.poll() is not None)
            assert server.poll() is None
            yield
        finally:
            os.killpg(server.pid, stop)


@pytest.fixture(scope="module")
def postgres():
    """The URL of a database that asks for its password."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("needs Debian's postgresql package")
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses root.
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o777)
        Path(home, "password").write_text(PASSWORD)
        options = ["--username=mlhl", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        initdb = [programs / "initdb", "--pgdata=data", "--encoding=UTF8", "--no-locale", *options]
        subprocess.run(initdb, cwd=home, check=True, **user)
        port = str(free_port())
        where = ["-h", "127.0.0.1", "-p", port]
        with serving(
            [programs / "postgres", "-D", "data", "-k", "", *where],
            lambda: succeeds(programs / "pg_isready", *where),
            signal.SIGINT,
            cwd=home,
            **user,
        ):
            yield f"postgresql+psycopg://mlhl:{PASSWORD}@127.0.0.1:{port}/postgres"


def new_database(postgres, name):
    with psycopg.connect(postgres.replace("+psycopg", ""), autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    return f"{postgres.rpartition('/')[0]}/{name}"


def dump(url):
    """Return a database's tables and rows, without the random key that guards a restore."""
    printed = subprocess.check_output(["pg_dump", url.replace("+psycopg", "")], text=True)
    return re.sub(r"(?m)^\\(un)?restrict .*", "", printed)


@pytest.fixture(scope="module")
def team_database(postgres):
    return new_database(postgres, "team")


@pytest.fixture
def search(folder, monkeypatch, capfd):
    """Run ``mlhl search`` in ``folder``, check that no password shows, and return its output."""
    monkeypatch.chdir(folder)

    def run(*arguments, tracking=False, status=0):
        (folder / "small.yaml").write_text(f"{CONFIG}tracking: {tracking}")
        assert main(["search", "small.yaml", "--out=out", *arguments]) == status
        printed = "".join(capfd.readouterr())
        assert PASSWORD not in printed
        assert holding_password(folder) == []
        return printed

    return run


def holding_password(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if PASSWORD.encode() in file.read_bytes()]


def stored_scores(folder, url):
    name = f"mlhl-{json.loads((folder / 'out' / 'search.json').read_text())['id']}"
    return [trial.value for trial in optuna.load_study(study_name=name, storage=url).trials]


@pytest.fixture
def mlflow_server(team_database, tmp_path_factory):
    """A proxy before a server on PostgreSQL, and the folder of the files that the server stores."""
    home = tmp_path_factory.mktemp("mlflow")
    with stores.serving(home, database=team_database) as port, stores.relaying(port) as proxy:
        yield proxy, home


def test_both_stores_get_every_trial_and_no_password(
    search, folder, postgres, team_database, mlflow_server, monkeypatch
):
    (proxy, home), uploads = mlflow_server, itertools.count()
    faults = {3: 429, 9: "drop"}
    proxy.fault = lambda path: "/models/" in path and faults.pop(next(uploads), None)
    url = f"http://mlhl:{PASSWORD}@127.0.0.1:{proxy.server_port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    search("--trials=4", f"--storage={postgres}", tracking=True)
    search("--trials=6", f"--storage={postgres}", "--resume", tracking=True)

    scores = [trial.score for trial in Folder(folder / "out").trials()]
    assert len(scores) == 6
    assert stored_scores(folder, postgres) == pytest.approx(scores)
    parent = (
        client().get_run(json.loads((folder / "out" / "result.json").read_text())["run_id"]).info
    )
    assert parent.status == "FINISHED"
    assert parent.artifact_uri.startswith("mlflow-artifacts:")
    query = f"tags.`mlflow.parentRunId` = '{parent.run_id}'"
    children = client().search_runs([parent.experiment_id], query, order_by=["metrics.trial"])
    assert [run.data.metrics["cv_score"] for run in children] == pytest.approx(scores)
    assert {"report.html", "MLmodel"} <= {file.name for file in home.rglob("*")}
    assert not (folder / "mlflow.db").exists()
    assert holding_password(home) == [] and PASSWORD not in dump(team_database)
    assert main(["export", "out", "--register", "m", "--to", "copy"]) == 0
    models = client().search_logged_models([parent.experiment_id])
    assert ([model.status for model in models], faults) == (["READY"] * 2, {})


def test_files_outlast_the_working_folder_of_a_job(
    search, folder, team_database, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_database)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "job")
    monkeypatch.setenv("XDG_DATA_HOME", str(home := tmp_path_factory.mktemp("home")))
    assert "Not in MLflow" not in search("--trials=2", tracking=True)
    run_id = json.loads((folder / "out" / "result.json").read_text())["run_id"]
    monkeypatch.chdir(home)
    shutil.rmtree(folder)
    assert "report.html" in {file.path for file in client().list_artifacts(run_id)}
    assert main(["export", run_id, "--to", "copy"]) == 0
    monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", "shared")
    location = client().get_experiment(experiment_id("elsewhere")).artifact_location
    assert Path(location).parent == home / "shared"


def test_the_database_of_an_older_mlflow_is_left_as_it_is(
    search, postgres, old_mlflow, tmp_path_factory, monkeypatch
):
    url, driver = new_database(postgres, "older"), tmp_path_factory.mktemp("driver")
    for package in Path(psycopg.__file__).parents[1].glob("psycopg*"):
        (driver / package.name).symlink_to(package)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    make = [old_mlflow, "-c", "import mlflow; mlflow.create_experiment('team')"]
    subprocess.run(make, check=True, cwd=driver)
    before = dump(url)
    assert "CREATE TABLE public.experiments" in before
    assert "mlflow db upgrade" in search("--trials=2", tracking=True)
    assert main(["export", "out", "--register", "m"]) == 2
    assert dump(url) == before


def test_a_database_that_fails_mid_search_catches_up_on_resume(search, folder, postgres):
    search("--trials=2", f"--storage={postgres}")
    with psycopg.connect(postgres.replace("+psycopg", ""), autocommit=True) as database:
        database.execute("ALTER TABLE trials ADD CONSTRAINT broken CHECK (number < 3) NOT VALID")
        printed = search("--trials=5", f"--storage={postgres}", "--resume")
        database.execute("ALTER TABLE trials DROP CONSTRAINT broken")
    assert "The Optuna study is incomplete" in printed
    assert len(stored_scores(folder, postgres)) == 3
    search("--trials=5", f"--storage={postgres}", "--resume")
    assert len(stored_scores(folder, postgres)) == 5


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("mlhl:", "mlhl:wrong", "password authentication failed"),
        ("/postgres", "/absent", 'database "absent" does not exist'),
        ("+psycopg", "+absent", "postgresql+psycopg://"),
        ("postgresql+psycopg://", "", "Begin the study storage"),
        ("mlhl:", "mlhl:at@", "%40"),
    ],
)
def test_a_wrong_storage_url_is_refused_without_its_password(
    search, postgres, right, wrong, message
):
    assert message in search("--trials=2", f"--storage={postgres.replace(right, wrong)}", status=2)
