"""``training.json`` in a model folder: how the model is to be judged on later rows."""

import base64
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from mlhl.data import Dataset, is_named
from mlhl.data.profile import Profile
from mlhl.errors import InputError
from search.record.folder import read_json, write_json
from search.settings.config import SearchConfig

__all__ = ["Training"]

_FILE = "training.json"
_HASHES = ("rows", "groups")


@dataclass(frozen=True, eq=False)
class Training:
    """What a model was trained on, and for.

    Attributes
    ----------
    profile : Profile
    metric : str
        A built-in metric, or the name of the user's own: its import path, if the config gave one.
    precision : float or None
        What was promised for each label.
    groups : str or None
        The column of the groups.
    named_set : str or None
        The named set whose published training part these rows are.
    """

    profile: Profile
    metric: str
    precision: float | None
    groups: str | None
    named_set: str | None

    @classmethod
    def of(cls, data: Dataset, config: SearchConfig) -> Self:
        """Describe a search's rows."""
        metric = config.metric if isinstance(config.metric, str) else "own_score"
        named_set = config.data if config.data and is_named(config.data) else None
        return cls(Profile.of(data), metric, config.precision, config.groups, named_set)

    def write(self, model: Path) -> None:
        """Store this in a model folder."""
        content = asdict(self)
        for name in _HASHES:
            hashes = content["profile"][name].astype("<u8")
            content["profile"][name] = base64.b64encode(hashes.tobytes()).decode()
        write_json(model / _FILE, content)

    @classmethod
    def read(cls, model: Path) -> Self | None:
        """Return what a model folder stores, or None if it has no such file."""
        if not (file := model / _FILE).exists():
            return None
        try:
            stored = cls(**(content := read_json(file)))
            hashes = {
                name: np.frombuffer(base64.b64decode(content["profile"][name]), "<u8")
                for name in _HASHES
            }
            return replace(stored, profile=Profile(**content["profile"] | hashes))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged ({error}). Copy or export it again.") from error
