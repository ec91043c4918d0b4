import pytest
from faults.harness import write_data


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Run in a new folder that holds ``data.csv``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("WAITING", str(tmp_path / "waiting"))
    write_data("data.csv")
