import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
#: Each library, and the only places that may import it.
ADAPTERS = {
    "ray": ("search/execute/ray_backend.py",),
    "optuna": ("search/loop/sampler.py",),
    "mlflow": ("search/tracking/",),
    "search": ("search/",),
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("library", ADAPTERS)
def test_dependencies_point_one_way(library):
    files = [*ROOT.glob("mlhl/**/*.py"), *ROOT.glob("search/**/*.py")]
    users = [file.relative_to(ROOT).as_posix() for file in files if library in imported_by(file)]
    assert users
    assert [name for name in users if not name.startswith(ADAPTERS[library])] == []


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from search.cli import main\n"
        "try: main(['--help'])\n"
        "except SystemExit: print({'numpy', 'pydantic', 'mlflow', 'ray'} & sys.modules.keys())"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert shown.stdout.endswith("set()\n")
