"""Temporary folders that do not outlive a killed process for good."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

__all__ = ["remove_abandoned", "scratch_folder"]

#: Marks a folder as ours. It is locked for as long as the folder's process lives.
_MARK = ".mlhl-scratch"


def remove_abandoned(parent: Path) -> None:
    """Remove the temporary folders that dead processes of this user left in ``parent``."""
    for mark in parent.glob(f".mlhl-*/{_MARK}"):
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.getuid():
                with mark.open("r+b") as stream:
                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(mark.parent)


@contextmanager
def scratch_folder(parent: Path | str | None = None) -> Iterator[Path]:
    """Give an empty folder in ``parent``, by default the system's, for the block."""
    parent = Path(parent or tempfile.gettempdir())
    remove_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(
            prefix=".mlhl-", dir=parent, ignore_cleanup_errors=True
        ) as name,
        Path(name, "new").open("wb") as stream,
    ):
        # It gets its name only once it is locked, or another process could take it for dead.
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(stream, fcntl.LOCK_EX)
            Path(name, "new").rename(Path(name, _MARK))
        (folder := Path(name, "d")).mkdir()  # Ray's socket paths leave no room for a longer name.
        yield folder
