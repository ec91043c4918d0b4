"""Keep what a command writes under ``ray job submit``, which deletes the job's working folder."""

import os
from pathlib import Path

__all__ = ["lasting"]

#: Ray unpacks each job's working folder into a folder of its own in this one.
_UNPACKED = "runtime_resources", "working_dir_files"


def lasting(path: Path) -> Path:
    """Return ``path``, or its twin in ``~/mlhl-jobs`` if it lies in a Ray job's working folder."""
    whole = Path(os.path.normpath(path.absolute()))
    for folder in whole.parents:
        if folder.parent.parts[-2:] == _UNPACKED:
            (kept := Path.home() / "mlhl-jobs").mkdir(exist_ok=True)
            return kept / whole.relative_to(folder)
    return path
