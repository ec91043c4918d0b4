"""A user's own estimators and scorers: find them by name, and know which modules must travel."""

import inspect
import pkgutil
import site
import sys
import sysconfig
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
    files = [Path(inspect.getfile(module)) for module in own_modules()]
    return [file.parent if file.name == "__init__.py" else file for file in files]


def _is_estimator(thing: Any) -> bool:
    return hasattr(thing, "get_params") and not isinstance(thing, type)


def _note_module(name: str) -> None:
    file = getattr(sys.modules.get(name), "__file__", None)
    libraries = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    if file and name not in ("__main__", "mlhl") and not file.startswith(libraries):
        _own[name] = sys.modules[name]
