"""The cache of compiled kernels, in a copy of the package that a test may change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import mlhl
from mlhl import precompile

CALLER = """
from mlhl._compiled import compiled
from mlhl.called import number


@compiled()
def kernel():
    return number()
"""
CALLED = "from numba import njit\nnumber = njit(lambda: {})\n"
SHOW = "from mlhl.caller import kernel; print(kernel(), len(kernel.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(mlhl.__file__).parent, tmp_path / "site" / "mlhl", ignore=ignore)
    (package / "caller.py").write_text(CALLER)
    (package / "called.py").write_text(CALLED.format(1))
    return package


def run(code, package, cache):
    settings = {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_kernel_is_kept_outside_the_package_until_a_file_that_it_calls_changes(package, tmp_path):
    files, cache = set(package.rglob("*")), tmp_path / "cache"
    assert run(SHOW, package, cache) == ["1", "0"]
    assert run(SHOW, package, cache) == ["1", "1"]
    (package / "called.py").write_text(CALLED.format(2))
    assert run(SHOW, package, cache) == ["2", "0"]
    assert set(package.rglob("*")) == files


def test_kernels_run_where_no_cache_can_be_written(package, tmp_path):
    # Files in the place of the folders stop root too.
    for folder in [package, *(each for each in package.rglob("*") if each.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "cache").touch()
    assert run(f"import mlhl.hybrid; {SHOW}", package, tmp_path / "cache") == ["1", "0"]


def test_no_kernel_asks_numba_for_its_own_cache():
    files = Path(mlhl.__file__).parent.rglob("*.py")
    assert [file.name for file in files if "cache=True" in file.read_text()] == ["_compiled.py"]


def test_kernels_are_compiled_ahead_only_until_that_has_succeeded(tmp_path, monkeypatch):
    monkeypatch.setattr(precompile, "_marker", lambda: tmp_path / "compiled")

    def started():
        before = set(psutil.Process().children())
        with precompile.compiling_ahead():
            new = set(psutil.Process().children()) - before
        assert not any(process.is_running() for process in new)
        return len(new)

    assert started() == 1
    precompile._compile()
    assert started() == 0
