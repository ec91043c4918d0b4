"""Keep MLflow off the search's path: another process copies the result folder into it."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self, cast

import search
from search.record.folder import Folder, read_json, write_json

__all__ = ["Uploader"]

#: How long the end of a search waits for an upload that makes no progress, and for any upload
#: once the time is up.
PATIENCE_SECONDS, OVERTIME_SECONDS = 60.0, 8.0
#: How long the mirror then has to end the run that it is writing.
_LAST_SECONDS = 2.0
_SECONDS_BETWEEN_LINES = 10.0
#: What a trial takes through MLflow's client, and in bulk.
_SECONDS_PER_TRIAL, _SECONDS_IN_BULK = 0.02, 0.003


class Uploader:
    """Starts and ends `search.tracking.mirror`.

    The mirror reads how the search ended from its standard input, and stops when that closes. If
    the search is killed, it closes with nothing said, and the mirror marks the run as killed.
    """

    def __init__(self, folder: Folder, *, enabled: bool) -> None:
        self._folder, self._enabled = folder, enabled
        self._process: subprocess.Popen[bytes] | None = None
        self._next_look = 0.0

    def __enter__(self) -> Self:
        if self._enabled:
            if state := self._state():  # Those were an earlier run's.
                write_json(self._folder.tracking, state | {"error": None, "uploading": None})
            self._process = self._start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        self._end(
            "KILLED" if kind is KeyboardInterrupt else "FAILED", lambda: True, lambda text: None
        )

    def backlog_seconds(self, n_trials: int) -> float:
        """Estimate how long the trials that are not logged yet will take."""
        state = self._state()
        if self._process is None or state.get("error"):
            return 0.0
        each = _SECONDS_IN_BULK if state.get("bulk", True) else _SECONDS_PER_TRIAL
        return float(each * (n_trials - state.get("trials", 0)))

    def warn_early(self, say: Callable[[str], None]) -> None:
        """Say once, as soon as it is known, that the store does not take the search."""
        if self._process is None or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + 1
        if error := self._state().get("error"):
            self._next_look = math.inf
            say(f"The search goes on without MLflow for now. {error.rstrip('.')}.")

    def finish(
        self, n_trials: int, late: Callable[[], bool], say: Callable[[str], None]
    ) -> str | None:
        """Wait for the rest to be logged, say what was not, and return the parent run's id.

        ``late`` tells whether the search's time is up.
        """
        if self._process is None:
            return None
        ended = self._end("FINISHED", late, say)
        state = self._state()
        missing = []
        if trials := n_trials - state.get("trials", 0):
            missing.append(f"{trials} of {n_trials} trials")
        if not ended:
            missing.append("the scores and the model")
        if missing:
            cause = state.get("error") or "the store was too slow"
            say(
                f"Not in MLflow yet: {', '.join(missing)} ({cause}). They are in the result "
                f"folder. Upload them with: mlhl search --resume --out {self._folder.path}"
            )
        return state.get("run_id")

    def _start(self) -> subprocess.Popen[bytes]:
        paths = [str(Path(search.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "search.tracking.mirror", str(self._folder.path)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # Libraries there may quote a URL with its password.
            start_new_session=True,  # Ctrl-C is for the search, which then ends the mirror.
        )

    def _end(self, status: str, late: Callable[[], bool], say: Callable[[str], None]) -> bool:
        """End the mirror, and return whether it ended by itself and in order."""
        process, self._process = self._process, None
        if process is None:
            return False
        if process.poll() is not None:  # It was killed. A new one goes on where it stopped.
            process.communicate()
            process = self._start()
        with process:
            try:
                with suppress(BrokenPipeError, subprocess.TimeoutExpired):
                    cast(IO[bytes], process.stdin).write(status.encode())
                    self._wait(process, late, say)
                    process.communicate(timeout=_LAST_SECONDS)
            finally:
                process.kill()
        return process.returncode == 0

    def _wait(
        self, process: subprocess.Popen[bytes], late: Callable[[], bool], say: Callable[[str], None]
    ) -> None:
        seen, stalled, overdue = None, math.inf, math.inf
        said = time.monotonic()
        while process.poll() is None and (now := time.monotonic()) < min(stalled, overdue):
            if (state := self._state()) != seen:
                seen, stalled = state, now + PATIENCE_SECONDS
            if files := state.get("uploading"):  # A request that hangs has a timeout of its own.
                stalled, overdue = now + PATIENCE_SECONDS, math.inf
                if now > said + _SECONDS_BETWEEN_LINES:
                    said = now
                    say("Uploading the model to MLflow: {} of {} files.".format(*files))
            elif late():
                overdue = min(overdue, now + OVERTIME_SECONDS)
            time.sleep(0.05)

    def _state(self) -> dict[str, Any]:
        return read_json(self._folder.tracking) if self._folder.tracking.exists() else {}
