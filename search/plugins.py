"""A user's own estimators and scorers: find them by name, and know which modules must travel."""

import ast
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from mlhl.errors import InputError

__all__ = ["import_name", "own_module_paths", "own_modules", "resolve"]

_own: dict[str, ModuleType] = {}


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
    nested = thing.get_params().values() if _is_estimator(thing) else ()
    for part in (thing, *filter(_is_estimator, nested)):
        _note_module(part.__module__.partition(".")[0])
    return thing


def import_name(thing: Any) -> str:
    """Return the ``module.Name`` of a class or function."""
    return f"{thing.__module__}.{thing.__qualname__}"


def own_modules() -> list[ModuleType]:
    """Return the modules that `resolve` met and that are not installed, so workers lack them."""
    return list(_own.values())


def own_module_paths() -> list[Path]:
    """Return the file or package folder of each of `own_modules`."""
    return [Path(_location(module)) for module in own_modules()]


def _is_estimator(thing: Any) -> bool:
    return hasattr(thing, "get_params") and not isinstance(thing, type)


def _location(module: ModuleType | None) -> str:
    """Return a package's folder or a module's file, or nothing for a built-in module."""
    return next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None) or "")


def _note_module(name: str) -> None:
    """Remember a top-level module unless it is installed, and likewise those that it imports."""
    place = _location(sys.modules.get(name))
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    if not place or place.startswith(libraries) or name in ("__main__", "mlhl", "search"):
        return
    if _own.get(name) is sys.modules[name]:
        return
    _own[name] = sys.modules[name]
    for full_name, module in list(sys.modules.items()):
        if full_name.partition(".")[0] == name:
            for imported in _imports(getattr(module, "__file__", None) or ""):
                _note_module(imported.partition(".")[0])


def _imports(file: str) -> Iterator[str]:
    """Yield the absolute imports of a source file."""
    if not file.endswith(".py"):
        return
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
