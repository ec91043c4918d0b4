import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    if not os.environ.get("MLHL_DATA"):
        pytest.skip("MLHL_DATA does not name a folder of data sets")
    return Path(os.environ["MLHL_DATA"])
