"""Clean environments outside the checkout.

These tests need a package index and some minutes, so they run only with ``MLHL_TEST_INSTALL=1``.
``MLHL_TEST_PYTHON`` lists the interpreters to try, separated as in ``PATH``.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from search.tracking import OFFLINE

PYTHONS = os.environ.get("MLHL_TEST_PYTHON", sys.executable).split(os.pathsep)
UV = shutil.which("uv")
#: A network namespace with loopback alone. Making one takes root.
NO_ROUTE_OUT = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def pytest_configure(config):
    config.addinivalue_line("markers", "install: installs packages into a new environment")


@pytest.fixture(scope="session", autouse=True)
def asked_for():
    if os.environ.get("MLHL_TEST_INSTALL") != "1":
        pytest.skip("needs a package index; set MLHL_TEST_INSTALL=1")


def call(*command, cwd=None):
    outside = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "MLFLOW_"))}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=outside | OFFLINE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Environment:
    bin: Path

    def install(self, *arguments):
        python = self.bin / "python"
        pip = [UV, "pip", "install", "-p", python] if UV else [python, "-m", "pip", "install"]
        call(*pip, *arguments, cwd=self.bin)

    def run(self, program, *arguments, cwd):
        """Run an installed program, with no route out where that can be arranged."""
        isolate = NO_ROUTE_OUT if sys.platform == "linux" and os.geteuid() == 0 else []
        return call(*isolate, self.bin / program, *arguments, cwd=cwd)


@pytest.fixture(params=PYTHONS, ids=lambda python: call(python, "--version").strip())
def environment(request, tmp_path):
    folder = tmp_path / "environment"
    call(request.param, "-m", "venv", *(["--without-pip"] if UV else []), folder)
    yield Environment(folder / "bin")
    shutil.rmtree(folder)


@pytest.fixture
def wheel(pytestconfig, tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir"]
    build = [UV, "build", "--wheel", "--out-dir"] if UV else pip
    call(*build, tmp_path / "dist", pytestconfig.rootpath)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    return wheel


@pytest.fixture
def git_url(pytestconfig):
    """The checkout's last commit."""
    return f"git+{pytestconfig.rootpath.as_uri()}"


@pytest.fixture
def work(tmp_path):
    """A user's folder, with a table of tagged items."""
    rng = np.random.default_rng(0)
    # With two colours, the column would be a copy of a label.
    tones = {"red": "warm", "orange": "warm", "blue": "cool", "green": "cool"}
    items = pd.DataFrame(
        {"price": rng.uniform(0, 100, 150).round(2), "colour": rng.choice(list(tones), 150)}
    )
    items["tags"] = np.where(items.price > 50, "dear;", "cheap;") + items.colour.map(tones)
    (tmp_path / "work").mkdir()
    items.to_csv(tmp_path / "work" / "items.csv", index=False)
    return tmp_path / "work"
