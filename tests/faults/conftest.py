import shutil

import pytest
from faults.harness import write_data
from faults.stores import relaying, serving

from search.tracking import client


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Run in a new folder that holds ``data.csv``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("WAITING", str(tmp_path / "waiting"))
    write_data("data.csv")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making a store's tables takes seconds, so tests copy this one."""
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(file.parent)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        client()
    return file


@pytest.fixture
def store(empty_store):
    shutil.copy(empty_store, "mlflow.db")


@pytest.fixture(scope="module")
def server_port(empty_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(empty_store, folder)
    with serving(folder) as port:
        yield port


@pytest.fixture
def proxy(server_port, monkeypatch):
    with relaying(server_port) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
        yield proxy
