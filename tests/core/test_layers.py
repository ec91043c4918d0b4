"""The layers of docs/architecture.md."""

import ast
import graphlib
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = {
    **dict.fromkeys(("cli", "estimator", "compare", "paper"), 5),
    **dict.fromkeys(("run", "export", "service"), 4),
    **dict.fromkeys(("loop", "finish"), 3),
    **dict.fromkeys(("evaluate", "tracking", "report"), 2),
    **dict.fromkeys(("settings", "space", "record", "execute"), 1),
}
#: Each library or module, and the only places that may import it.
ONLY_IN = {
    "ray": ("search.execute.ray_backend",),
    "optuna": ("search.loop.sampler", "search.space.optuna_domains", "search.tracking.study"),
    "mlflow": ("search.tracking",),
    "search": ("search",),
    "search.loop": (
        "search.loop",
        "search.run",
        *(f"search.{n}" for n in ("cli", "compare", "estimator", "service")),
    ),
    "search.finish": ("search.finish", "search.run", "search.export", "search.service"),
    # These two hold the test rows.
    "search.evaluate.rows": ("search.evaluate.setup", "search.finish"),
    "search.evaluate.setup": (
        "search.evaluate.manifest",
        "search.finish",
        "search.run",
        "search.export",
        "search.estimator",
        "search.service",
    ),
}


def imports_of(path):
    """Yield every imported dotted name, also those inside functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [
    (".".join(file.relative_to(ROOT).with_suffix("").parts), name)
    for file in (*ROOT.glob("mlhl/**/*.py"), *ROOT.glob("search/**/*.py"))
    for name in imports_of(file)
]


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("library", ONLY_IN)
def test_who_may_import_what(library):
    users = {user for user, name in IMPORTS if within(name, library)}
    assert users
    assert [user for user in users if not within(user, *ONLY_IN[library])] == []


def test_every_part_of_search_has_a_layer():
    parts = {user.split(".")[1] for user, _ in IMPORTS if within(user, "search")}
    assert parts - {"__init__"} == set(LAYERS)


def test_imports_go_down_the_layers_or_across_with_no_cycle():
    needs = {part: set() for part in LAYERS}
    for user, name in IMPORTS:
        if name.startswith("search.") and user != "search.__init__":
            own, other = user.split(".")[1], name.split(".")[1]
            assert LAYERS[own] >= LAYERS[other], (user, name)
            if own != other:
                assert "._" not in name, (user, name)
                needs[own].add(other)
    graphlib.TopologicalSorter(needs).prepare()


def test_search_uses_only_public_names_of_mlhl():
    names = {name for user, name in IMPORTS if within(user, "search") and name.startswith("mlhl.")}
    assert len(names) > 50
    for name in names:
        module, _, attribute = name.rpartition(".")
        assert "._" not in name
        assert module == "mlhl" or attribute in importlib.import_module(module).__all__, name


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from search.cli import main\n"
        "try: main(['--help'])\n"
        "except SystemExit: print({'numpy', 'pydantic', 'mlflow', 'ray'} & sys.modules.keys())"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert shown.stdout.endswith("set()\n")


def test_the_tracking_process_loads_no_models():
    code = "import sys, search.tracking.mirror; print({'numba', 'sklearn'} & sys.modules.keys())"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert shown.stdout == "set()\n"
