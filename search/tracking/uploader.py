"""Keep MLflow off the search's path: another process copies the result folder into it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import search
from search.folder import Folder, read_json

__all__ = ["Uploader"]

#: How long the end of a search waits for an upload that makes no progress.
PATIENCE_SECONDS = 60
_SECONDS_PER_TRIAL = 0.02


class Uploader:
    """Starts and ends `search.tracking.mirror`.

    The mirror learns how the search ended from its standard input. If the search is killed, that
    just closes, and the mirror marks the run as killed.
    """

    def __init__(self, folder: Folder, *, enabled: bool) -> None:
        self._folder, self._enabled = folder, enabled
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        if self._enabled:
            paths = [str(Path(search.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "search.tracking.mirror", str(self._folder.path)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Libraries there may quote a URL with its password.
                start_new_session=True,  # Ctrl-C is for the search, which then ends the mirror.
            )
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        self._end("KILLED" if kind is KeyboardInterrupt else "FAILED")

    def backlog_seconds(self, n_trials: int) -> float:
        """Estimate how long the trials that are not logged yet will take."""
        state = self._state()
        if self._process is None or state.get("error"):
            return 0.0
        return float(_SECONDS_PER_TRIAL * (n_trials - state.get("trials", 0)))

    def finish(self, n_trials: int, say: Callable[[str], None]) -> str | None:
        """Wait for the rest to be logged, say what was not, and return the parent run's id."""
        if self._process is None:
            return None
        succeeded = self._end("FINISHED")
        state = self._state()
        if not succeeded:
            say(
                f"Not in MLflow yet: {n_trials - state.get('trials', 0)} of {n_trials} trials, the "
                f"scores and the model ({state.get('error') or 'the store did not answer'}). They "
                "are in the result folder. Run the same command with --resume to upload them."
            )
        return state.get("run_id")

    def _end(self, status: str) -> bool:
        process, self._process = self._process, None
        if process is None:
            return False
        message: bytes | None = status.encode()
        seen, since = self._state(), time.monotonic()
        try:
            while time.monotonic() - since < PATIENCE_SECONDS:
                try:
                    process.communicate(message, timeout=1)
                    return process.returncode == 0
                except subprocess.TimeoutExpired:
                    message = None
                if (state := self._state()) != seen:
                    seen, since = state, time.monotonic()
            return False
        finally:
            process.kill()
            process.wait()

    def _state(self) -> dict[str, Any]:
        return read_json(self._folder.tracking) if self._folder.tracking.exists() else {}
