"""A user's own estimators and scorers: find them by name, and know which modules must travel."""

import ast
import pkgutil
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from mlhl.errors import InputError

__all__ = ["import_name", "location", "own_modules", "resolve", "top_modules"]

_NEVER_SENT = ("__main__", "mlhl", "search")


def resolve(thing: Any, folder: Path | None = None) -> Any:
    """Return ``thing`` or, if it is text such as ``module.Name``, what it names.

    Modules are looked for among the installed ones, then in ``folder`` and the working folder.
    """
    if isinstance(thing, str):
        places = dict.fromkeys(str(place) for place in (folder, Path.cwd()) if place)
        sys.path.extend(place for place in places if place not in sys.path)
        try:
            thing = pkgutil.resolve_name(thing)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"Cannot import {thing!r}: {error}. Install its package, or put its module beside "
                "the config or in the working folder."
            ) from error
    return thing


def import_name(thing: Any) -> str:
    """Return the ``module.Name`` of a class or function."""
    return f"{thing.__module__}.{thing.__qualname__}"


def top_modules(things: Iterable[Any]) -> set[str]:
    """Return the top-level modules that define some estimators or functions, and their parts."""
    parts = []
    for each in things:
        inner = each.get_params() if hasattr(each, "get_params") else getattr(each, "__dict__", {})
        parts += [each, *inner.values()]
    return {(getattr(part, "__module__", None) or "").partition(".")[0] for part in parts}


def own_modules(names: Iterable[str]) -> list[ModuleType]:
    """Return those of these top-level modules, and of their imports, that are not installed.

    Workers lack them, and so does whoever loads the exported model.
    """
    waiting = sorted(names)
    found: dict[str, ModuleType] = {}
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name in found or not _is_own(name):
            continue
        found[name] = sys.modules[name]
        for full_name, module in list(sys.modules.items()):
            if full_name.partition(".")[0] == name:
                waiting += _imports(getattr(module, "__file__", None) or "")
    return list(found.values())


def location(module: ModuleType | None) -> str:
    """Return a package's folder or a module's file, or nothing for a built-in module."""
    return next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None) or "")


def _is_own(name: str) -> bool:
    place = location(sys.modules.get(name))
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    if not place or place.startswith(libraries) or name in _NEVER_SENT:
        return False
    # `pip install --target` and some package managers install elsewhere.
    installed = metadata.distributions(path=[str(Path(place).parent)])
    records = (each.read_text("RECORD") or "" for each in installed)
    return not any(re.search(rf"^{re.escape(name)}[/.]", record, re.M) for record in records)


def _imports(file: str) -> Iterator[str]:
    """Yield the absolute imports of a source file."""
    if not file.endswith(".py"):
        return
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
