import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests run side by side, and threads that spin while they wait for a core are very slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Ray lowers its workers' priority, so another test would starve them.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112


def pytest_collection_modifyitems(items):
    """Start with the slow files, so that the workers end together."""
    slow = {"cluster", "faults", "test_manual.py"}
    items.sort(key=lambda item: slow.isdisjoint(item.path.parts[-2:]))


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    if not os.environ.get("MLHL_DATA"):
        pytest.skip("MLHL_DATA does not name a folder of data sets")
    return Path(os.environ["MLHL_DATA"])


@pytest.fixture
def old_mlflow():
    """A Python that has MLflow 2."""
    if not (python := os.environ.get("MLHL_TEST_OLD_MLFLOW")):
        pytest.skip("MLHL_TEST_OLD_MLFLOW does not name a Python that has MLflow 2")
    return python
