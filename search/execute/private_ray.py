"""The Ray that a search starts for itself, which listens on loopback and calls no outside address.

It is a process of its own, so that it starts while the driver imports and reads. This module
imports nothing slow.
"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from importlib import metadata
from ipaddress import ip_address
from pathlib import Path

import psutil

from mlhl.errors import InputError
from search.record.scratch import scratch_folder

__all__ = [
    "NO_PROXY",
    "NO_SPINNING",
    "cluster_address",
    "head_start",
    "private_ray",
    "unsupported_ray",
]

#: Ray's processes would otherwise reach each other through a proxy.
NO_PROXY = {"no_grpc_proxy": "127.0.0.1"}
#: LightGBM's threads would spin while they wait, and take many times as long if a core is taken.
NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **NO_PROXY}
#: The user's own environment may change these.
_DEFAULTS = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    **NO_SPINNING,
    # A busy machine is slow, not dead.
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_health_check_failure_threshold": "60",
}
#: So many workers import mlhl before they have work. More might stay idle, and hold the memory.
_MOST_PRELOADED = 16
_TESTED_RAY = "2.61"
#: A socket's whole path must fit in 103 bytes.
_LONGEST_SOCKET_FOLDER = 95
_HEAD = Path(__file__).with_name("ray_backend") / "_head.py"


class PrivateRay:
    """Begins to start when it is made, and runs until it is closed or this process dies."""

    def __init__(self, workers: int | None, cpus_per_task: int) -> None:
        self.size = workers, cpus_per_task
        self.token = secrets.token_hex(32)
        with ExitStack() as stack:
            parent = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
            parent.mkdir(parents=True, exist_ok=True)
            files = self._folder = stack.enter_context(scratch_folder(parent))
            if len(os.fsencode(files)) > _LONGEST_SOCKET_FOLDER:
                self._folder = stack.enter_context(scratch_folder("/tmp"))
            cpus = (workers or 0) * cpus_per_task
            with (self._folder / "log").open("wb") as log, _deaf_children():
                self._process = subprocess.Popen(
                    [sys.executable, "-P", _HEAD, files, self._folder, str(cpus)],
                    env=self._environment(),
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                )
            stack.enter_context(self._process)
            stack.callback(self._kill)
            self._lifetime = stack.pop_all()

    def address(self) -> str:
        """Wait until Ray has started, and return its address."""
        while not (file := self._folder / "address").exists():
            if self._process.poll() is not None:
                raise self._failure()
            time.sleep(0.02)
        if exposed := self._listening_beyond_loopback():
            raise unsupported_ray(f"it listens on {exposed[0]}, and not on loopback only")
        return file.read_text()

    def close(self) -> None:
        """End its processes, and remove its files."""
        self._lifetime.close()

    @property
    def is_open(self) -> bool:
        """Whether it is starting or running."""
        return self._process.poll() is None

    def _environment(self) -> dict[str, str]:
        workers, cpus_per_task = self.size
        defaults = _DEFAULTS | {"OMP_NUM_THREADS": str(cpus_per_task)}
        if cpus_per_task > 1:  # Ray would start a worker for each CPU.
            defaults["RAY_enable_worker_prestart"] = "0"
        elif (workers or os.cpu_count() or 1) <= _MOST_PRELOADED:
            defaults["RAY_preload_python_modules"] = "mlhl.stages"
        paths = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
        own = {"RAY_AUTH_TOKEN": self.token, "PYTHONPATH": paths}
        return defaults | dict(os.environ) | _PRIVATE | own

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            if self.is_open:
                head = psutil.Process(self._process.pid)
                return [head, *head.children(recursive=True)]
        return []

    def _kill(self) -> None:
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _listening_beyond_loopback(self) -> list[str]:
        found = []
        for process in self._family():
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                found += [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
        return [ip for ip in found if not ip_address(ip.removeprefix("::ffff:")).is_loopback]

    def _failure(self) -> InputError:
        lines = (self._folder / "log").read_text(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else f"its process ended with status {self._process.returncode}"
        if cause.startswith(("AttributeError", "ImportError", "ModuleNotFoundError", "TypeError")):
            return unsupported_ray(cause)
        return InputError(
            f"Ray did not start: {cause}\nIf the machine is very busy or short of memory, try "
            "again when it is not. --workers 0 searches without Ray."
        )


def unsupported_ray(cause: object) -> InputError:
    """Return the error for a release of Ray whose insides differ from what mlhl relies on."""
    return InputError(
        f"mlhl cannot use Ray {metadata.version('ray')}: {cause}. Install "
        f"'ray=={_TESTED_RAY}.*', or pass --workers 0 to search without Ray."
    )


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Block Ctrl-C and SIGTERM, which processes that start meanwhile inherit.

    A terminal, `timeout` and systemd signal every process, and the final fit needs the workers.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def cluster_address(address: str | None) -> str | None:
    """Return the address to join, by Ray's own rules, or None if a private Ray is wanted."""
    # `ray job submit` tells its command where the cluster is through this variable.
    if address in (None, "", "auto"):
        address = os.environ.get("RAY_ADDRESS") or address
    return None if address in ("", "local") else address


_early: ContextVar[PrivateRay | None] = ContextVar("early", default=None)


@contextmanager
def head_start(workers: int | None, address: str | None, cpus_per_task: int) -> Iterator[None]:
    """Begin to start the private Ray, if these settings need one, for an executor in the block."""
    callers = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    too_large = cpus_per_task > (os.cpu_count() or 1)
    if workers == 0 or cluster_address(address) or callers or too_large or _early.get():
        yield
        return
    with closing(PrivateRay(workers, cpus_per_task)) as started:
        mark = _early.set(started)
        try:
            yield
        finally:
            _early.reset(mark)


@contextmanager
def private_ray(workers: int | None, cpus_per_task: int) -> Iterator[PrivateRay]:
    """Give the Ray that has a `head_start`, or else a new one, and close it after the block."""
    started = _early.get()
    if not (started and started.is_open and started.size == (workers, cpus_per_task)):
        started = PrivateRay(workers, cpus_per_task)
    with closing(started):
        yield started
