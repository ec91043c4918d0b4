"""Which code made a search's fits."""

import hashlib
import platform
import sys
import uuid
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import mlhl
from search.record.trial import key_of
from search.settings.plugins import location, own_modules, top_modules

__all__ = ["code_digest", "versions"]

#: A change in these can change a fit.
FITTING = ("mlhl", "scikit-learn", "numpy", "scipy", "numba", "igraph", "lightgbm")


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that a search runs on."""
    names = (*FITTING, "ray", "optuna", "mlflow")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


def code_digest(things: Iterable[Any]) -> str:
    """Return a name for the code behind some estimators and functions, and for that of mlhl."""
    names = top_modules(things)
    script = [sys.modules["__main__"]] if "__main__" in names else []
    return key_of(
        {name: str(getattr(sys.modules.get(name), "__version__", "")) for name in names}
        | {module.__name__: _source_digest(module) for module in (*own_modules(names), *script)}
        | {"mlhl": _own_digest()}
    )


@cache
def _own_digest() -> str:
    return _source_digest(mlhl)


def _source_digest(module: ModuleType) -> str:
    path = Path(location(module))
    if not (location(module) and path.exists()):
        return uuid.uuid4().hex  # A notebook's code may have changed at any time.
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
