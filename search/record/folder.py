"""The result folder: the record of a search, from which everything else can be rebuilt."""

import json
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock, Timeout

from mlhl.batching import batches
from mlhl.errors import InputError
from mlhl.typing import Array
from search.record.trial import Proposal, Trial

__all__ = ["FORMAT_VERSION", "Folder", "read_json", "save_array", "write_json"]

FORMAT_VERSION = 2


class Folder:
    """Reads and writes one search's files. A file is whole or absent, whenever the writer dies."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.settings = self.path / "search.json"
        self.journal = self.path / "trials.jsonl"
        self.study = self.path / "study.journal"
        self.tracking = self.path / "tracking.json"
        self.result = self.path / "result.json"
        self.model = self.path / "model"
        self.folds = self.path / "predictions" / "folds.npy"
        self.repeats = self.folds.with_name("repeated_folds.npy")
        self.resamples = self.folds.with_name("test_resamples.npy")
        self._staging = self.path / "staging"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other searches out. The system frees the lock when its process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another search is running in {self.path}. Wait for it, or choose another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def repair(self) -> None:
        """Remove what a kill or a full disk left unfinished, such as a journal's last line."""
        for file in (self.journal, self.study):
            if file.exists():
                os.truncate(file, file.read_bytes().rfind(b"\n") + 1)
        shutil.rmtree(self._staging, ignore_errors=True)
        for part in self.path.glob("fits/*.part"):
            part.unlink()

    def is_empty(self) -> bool:
        """Whether the folder holds nothing but what a search writes before its first proposal."""
        locks = self.path / ".lock", self.path / ".tracking.lock"
        own = {*locks, self.study, self.folds.parent, self.folds, self.repeats}
        if self.folds.exists():  # Or files with these names are somebody else's.
            own |= {self.settings, self.tracking}
        return all(each in own or each.suffix == ".part" for each in self.path.rglob("*"))

    def is_copy_of(self, other: str | None) -> bool:
        """Whether another folder, at this path, holds the same search."""
        if other is None or (twin := Folder(other)).path == self.path:
            return False
        try:
            return bool(read_json(twin.settings).get("id") == self.read_settings()["id"])
        except OSError, ValueError:
            return False

    def read_settings(self) -> dict[str, Any]:
        """Return ``search.json``, or raise if this is no folder of a search that we can read."""
        if not self.settings.is_file():
            raise InputError(f"{self.path} is not the folder of a search: it has no search.json.")
        settings = read_json(self.settings)
        if settings["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer mlhl. Upgrade to open it.")
        return settings | {"first_format": settings.get("first_format", 1)}

    def append(self, event: Proposal | Trial | str, **values: Any) -> None:
        """Add a line to the journal: a proposal, a trial or a named event."""
        if not isinstance(event, str):
            values = {field.name: getattr(event, field.name) for field in fields(event)}
            event = type(event).__name__.lower()
        with self.journal.open("ab") as stream:
            stream.write(_dumps({"event": event, **values}).encode() + b"\n")

    def events(self, offset: int = 0) -> Iterator[tuple[Any, int]]:
        """Yield the journal's whole lines from a byte offset, each with the offset after it."""
        if not self.journal.exists():
            return
        with self.journal.open("rb") as stream:
            stream.seek(offset)
            for line in stream:
                if not line.endswith(b"\n"):
                    return
                try:
                    event = _event(json.loads(line))
                except ValueError:
                    raise InputError(
                        f"{self.journal} is damaged at byte {offset}. Cut it off there, and "
                        "--resume goes on from the lines before."
                    ) from None
                offset += len(line)
                yield event, offset

    def trials(self) -> list[Trial]:
        """Return the trials that have ended."""
        return [event for event, _ in self.events() if isinstance(event, Trial)]

    def has_fit(self, key: str) -> bool:
        """Whether a fit's out-of-fold probabilities are stored."""
        return self._fit(key).exists()

    def load_fit(self, key: str) -> Array:
        """Return a fit's out-of-fold probabilities."""
        return np.asarray(np.load(self._fit(key)))

    def save_fit(self, key: str, proba: Array) -> None:
        """Store a fit's out-of-fold probabilities."""
        save_array(self._fit(key), proba)

    def remove_fit(self, key: str) -> None:
        """Forget a fit's out-of-fold probabilities."""
        self._fit(key).unlink(missing_ok=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Give a folder whose content moves into place only if the block succeeds."""
        staging = self._staging
        shutil.rmtree(staging, ignore_errors=True)
        (staging / "new").mkdir(parents=True)
        try:
            yield staging / "new"
            # The result goes first and comes back last, so it never describes another model.
            self.result.unlink(missing_ok=True)
            self.resamples.unlink(missing_ok=True)
            for new in sorted(
                (staging / "new").iterdir(), key=lambda x: x.name == self.result.name
            ):
                if new.name == self.folds.parent.name:
                    for file in list(new.iterdir()):
                        file.replace(self.folds.parent / file.name)
                    continue
                if (self.path / new.name).is_dir():
                    (self.path / new.name).replace(staging / new.name)
                new.replace(self.path / new.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _fit(self, key: str) -> Path:
        return self.path / "fits" / f"{key}.npy"


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file."""
    return dict(json.loads(path.read_bytes()))


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Replace a JSON file in one step. NaN and infinity are written as null."""
    with _replacing(path) as stream:
        stream.write(_dumps(content, indent=2).encode() + b"\n")


def save_array(path: Path, array: Array, *, order: Array | None = None) -> None:
    """Replace a NumPy file in one step, perhaps with the lines in another ``order``."""
    header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
    with _replacing(path) as stream:  # NumPy's own writes to a file lose the cause of an error.
        np.lib.format.write_array_header_1_0(stream, header)
        for lines in batches(len(array), array[:1].size):
            stream.write(array[lines if order is None else order[lines]].tobytes())


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(exist_ok=True)
    part = path.with_name(path.name + ".part")
    try:
        with part.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _dumps(content: Any, indent: int | None = None) -> str:
    return json.dumps(_without_nan(content), indent=indent)


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _event(record: dict[str, Any]) -> Any:
    kind = record.pop("event")
    if kind == "trial":
        record["fold_scores"] = np.array(record["fold_scores"], dtype=float).tolist()
        record["scores"] = {n: math.nan if x is None else x for n, x in record["scores"].items()}
        return Trial(**record)
    return Proposal(**record) if kind == "proposal" else {"event": kind, **record}
