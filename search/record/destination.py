"""A new folder for a command's files, which is gone again if the command fails."""

import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlhl.errors import InputError
from search.record.folder import Folder
from search.settings.ray_job import lasting

__all__ = ["filling", "new_folder", "refuse_filled"]


def new_folder(name: str) -> Path:
    """Return a path under ``runs/`` that is not taken."""
    stem = re.sub(r"[^\w-]+", "-", name)[:40]
    return Path("runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")


def refuse_filled(path: Path, flag: str) -> None:
    """Raise unless ``path``, which the option ``flag`` names, is new or an empty folder."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists already. Remove it, or choose another folder with {flag}.")


@contextmanager
def filling(path: Path) -> Iterator[Folder]:
    """Give a new or empty folder for the block, and take away what a block that fails wrote."""
    refuse_filled(path := lasting(path), "--out")
    folder, existed = Folder(path), path.exists()
    with folder.locked():
        try:
            yield folder
        except BaseException:
            for entry in folder.path.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not existed:
                folder.path.rmdir()
            raise
