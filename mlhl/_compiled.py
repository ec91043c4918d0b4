"""Compile kernels with numba, and keep them in the user's cache folder.

numba's own cache lies inside the package, fails where that is read-only, and misses a change in
any file but the kernel's own.
"""

import functools
import hashlib
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numba
import platformdirs

_ROOT = Path(__file__).parents[1]


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return ``numba.njit(**options)``, with a cache if one can be written."""

    def decorate(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        before, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}.Locator"
        try:
            return numba.njit(cache=True, **options)(function)
        except OSError:
            return numba.njit(**options)(function)
        finally:
            config.CACHE_LOCATOR_CLASSES = before

    return decorate


class Locator:
    """Tells numba where a kernel is cached. Equal sources share a folder, wherever they lie."""

    def __init__(self, function: Any, file: str) -> None:
        self._py_file, self._line = file, function.__code__.co_firstlineno
        root = vars(numba.config)["CACHE_DIR"] or platformdirs.user_cache_dir("mlhl")
        self._folder = Path(root, "kernels", numba.__version__, self.get_source_stamp())

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self:
        locator = cls(function, file)
        locator.ensure_cache_path()
        return locator

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self._folder).close()

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return _digest(Path(self._py_file))

    def get_disambiguator(self) -> str:
        return str(self._line)


@functools.cache
def _digest(file: Path) -> str:
    """Hash a source file with all of the package that it imports, directly or not."""
    sources, waiting = {}, [file]
    while waiting:
        if (each := waiting.pop()) not in sources:
            sources[each] = text = each.read_bytes()
            for module in re.findall(rb"^(?:from|import) (mlhl[\w.]*)", text, re.MULTILINE):
                path = _ROOT.joinpath(*module.decode().split("."))
                waiting += path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]
    return hashlib.sha256(b"\0".join(sorted(sources.values()))).hexdigest()[:16]
