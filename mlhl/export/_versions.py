"""The versions of the libraries whose objects a model stores."""

import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

_LIBRARIES = ("scikit-learn", "skops", "lightgbm")


def running_versions() -> dict[str, str]:
    """Return the installed version of each library."""
    return {name: metadata.version(name) for name in _LIBRARIES}


def describe_changes(manifest: Mapping[str, Any], folder: Path) -> str:
    """Return how the installed versions differ from those that saved a model, or ``""``."""
    saved, running = manifest.get("versions", {}), running_versions()
    if (
        not saved and (pins := folder / "requirements.txt").is_file()
    ):  # Earlier manifests lack them.
        saved = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", pins.read_text("utf-8", "replace")))
    if not (names := [name for name in running if saved.get(name, running[name]) != running[name]]):
        return ""
    then, now = (" and ".join(f"{n} {each[n]}" for n in names) for each in (saved, running))
    wanted = " ".join(f"{name}=={saved[name]}" for name in names)
    return (
        f"It was saved with {then}, and this environment has {now}. Run `pip install {wanted}`, "
        "or fit the model again here."
    )
