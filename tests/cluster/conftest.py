import shutil
import subprocess

import pandas as pd
import pytest
from cluster.hosts import Network
from sklearn.datasets import make_multilabel_classification


@pytest.fixture(scope="module")
def network():
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("needs Linux with ip, unshare and nsenter")
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces, which root has")
    with Network() as network:
        yield network


@pytest.fixture
def folder(tmp_path):
    """A working folder with ``data.csv``, whose labels are ``y*``."""
    X, Y = make_multilabel_classification(120, 6, n_classes=3, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    table.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path
