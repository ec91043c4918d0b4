"""The Ray adapter: start or join Ray, and run stages as its tasks."""

import atexit
import functools
import logging
import os
import secrets
import signal
import site
import socket
import tempfile
import threading
import time
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast
from urllib.parse import urlsplit

import joblib
import psutil

import mlhl
from mlhl.errors import InputError
from mlhl.stages import Receipt, Stage, run
from search.execute.backend import StageError
from search.record.scratch import scratch_folder
from search.settings.environment import environment

# Ray reads this on import. Under `uv run` it would otherwise rebuild the workers' environment.
with environment(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
    import ray
    import ray.cloudpickle
    import ray.exceptions
    from ray._private import ray_constants, services, worker

__all__ = ["RayBackend", "connect"]

#: How often Ray reruns a stage whose worker or node died, or whose result was lost with one.
RETRIES = 3
SECONDS_WITHOUT_CPUS = 120
#: Ray aborts the driver if a task is cancelled while it is still being submitted.
_SECONDS_TO_SUBMIT = 0.5
_DASHBOARD_PORT = 8265


class RayBackend:
    """Runs each stage as a Ray task, and keeps results in the object store."""

    def __init__(self, workers: int | None, cpus_per_task: int) -> None:
        self._workers = workers
        self._cpus = cpus_per_task
        self._remote = ray.remote(num_cpus=cpus_per_task, num_returns=2, max_retries=RETRIES)(run)
        self._values: dict[Any, Any] = {}
        self._submitted = 0.0
        self._slots = 0
        self._counted = 0.0
        self._had_cpus = time.monotonic()

    def slots(self) -> int:
        # Counted again every second, so that nodes which join or leave are noticed.
        if (now := time.monotonic()) - self._counted > 1:
            self._counted = now
            cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
            self._slots = sum(count // self._cpus for count in cpus)
            if self._slots:
                self._had_cpus = now
            elif any(cpus) or now - self._had_cpus > SECONDS_WITHOUT_CPUS:
                raise _too_few_cpus(self._cpus, max(cpus, default=0))
        return min(self._slots, self._workers or self._slots)

    def send_along(self, modules: Sequence[ModuleType]) -> None:
        for module in modules:
            ray.cloudpickle.register_pickle_by_value(module)

    def put(self, value: Any) -> Any:
        return ray.put(value)

    def get(self, handle: Any) -> Any:
        with _as_stage_error():
            return ray.get(handle)

    def start(self, stage: Stage, inputs: Sequence[Any]) -> Hashable:
        on_gpu = stage.needs.gpus and ray.cluster_resources().get("GPU")
        remote = self._remote.options(num_gpus=1) if on_gpu else self._remote
        receipt, value = remote.remote(stage.function, stage.params, *inputs)
        self._values[receipt], self._submitted = value, time.monotonic()
        return cast(Hashable, receipt)

    def wait(self, tasks: Sequence[Any], timeout: float) -> list[Any]:
        if not tasks:
            time.sleep(0 if self._slots else timeout)
            return []
        if timeout:
            ray.wait(list(tasks), timeout=timeout)
        return list(ray.wait(list(tasks), num_returns=len(tasks), timeout=0)[0])

    def collect(self, task: Any) -> tuple[Receipt, Any]:
        value = self._values.pop(task)
        return self.get(task), value

    def cancel(self, task: Any) -> None:
        self._values.pop(task, None)
        pause = max(self._submitted + _SECONDS_TO_SUBMIT - time.monotonic(), 0)
        if not ray.wait([task], timeout=pause)[0]:
            ray.cancel(task, force=True)


def _too_few_cpus(asked: int, largest: int) -> InputError:
    return InputError(
        f"Each task asks for {asked} CPUs, but the largest Ray node has {largest}. Lower "
        "cpus_per_task, or use a node with more CPUs."
    )


@contextmanager
def _as_stage_error() -> Iterator[None]:
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        raise StageError.wrap(error.cause, str(error)) from error
    except ray.exceptions.RayError as error:
        cause = str(error).strip().partition("\n")[0]
        raise StageError(f"{type(error).__name__}: {cause}", str(error)) from error


@contextmanager
def connect(workers: int | None, address: str | None, cpus_per_task: int) -> Iterator[RayBackend]:
    """Use the caller's Ray, or join ``address``, or start a private Ray on loopback."""
    if ray.is_initialized():
        yield RayBackend(workers, cpus_per_task)
        return
    # `ray job submit` tells its command where the cluster is through this variable.
    if address in (None, "", "auto"):
        address = os.environ.get("RAY_ADDRESS") or address
    if not address and cpus_per_task > joblib.cpu_count():
        raise _too_few_cpus(cpus_per_task, joblib.cpu_count())
    with ExitStack() as stack:
        # Ray's sockets lie deep in this folder, and a socket's whole path must fit in 103 bytes.
        parent = None if len(tempfile.gettempdir()) < 17 else "/tmp"
        scratch = stack.enter_context(scratch_folder(parent))
        # Whatever its logging settings, Ray prints a paragraph for each worker or node that dies.
        worker._worker_logs_enabled = False
        stack.callback(setattr, worker, "_worker_logs_enabled", True)
        stack.callback(ray.shutdown, wait_for_processes=True)
        with _own_sigterm_handler(), warnings.catch_warnings(action="ignore"):
            if address:
                _join(address)
            else:
                with _deaf_children():
                    _start(workers * cpus_per_task if workers else None, str(scratch))
        yield RayBackend(workers, cpus_per_task)


_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Start Ray with SIGTERM blocked, which its processes inherit.

    `timeout` and systemd signal every process, and the final fit still needs the workers.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    # Or Ray's shutdown would wait a second for each of them.
    for _, process in cast(Any, ray)._private.worker._global_node.live_processes():
        process.terminate = functools.partial(_kill_with_children, process)


def _kill_with_children(process: Any) -> None:
    children: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def _start(cpus: int | None, scratch: str) -> None:
    """Start a Ray that listens on loopback only and calls no outside address."""
    with environment(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        HOME=str(_private_home()),
        no_grpc_proxy="127.0.0.1",  # Or Ray's processes would reach each other through a proxy.
        # Ray's processes inherit these. Keep packages and compiled kernels where they were.
        PYTHONUSERBASE=site.getuserbase(),
        XDG_CACHE_HOME=os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    ):
        # This process read the loopback switch when Ray was imported, perhaps by the caller.
        ray_constants.ENABLE_RAY_CLUSTER = False
        ray.init("local", num_cpus=cpus, include_dashboard=False, _temp_dir=scratch, **_QUIET)


@functools.cache
def _private_home() -> Path:
    """Return a home folder whose launcher file stops Ray from asking cloud metadata services.

    There is one for each process, because Ray remembers the token that it reads there.
    """
    lifetime = ExitStack()
    home = lifetime.enter_context(scratch_folder())
    atexit.register(lifetime.close)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    # Ray would make a token itself, and announce it on the screen.
    token = Path(home, ".ray", "auth_token")
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    return home


def _join(address: str) -> None:
    _check_address(address)
    ray_constants.ENABLE_RAY_CLUSTER = True
    # The folder, not the module, which Ray cannot merge with a submitted job's settings.
    shipped = {"py_modules": list(mlhl.__path__), "excludes": ["__pycache__"]}
    try:
        with environment(RAY_OVERRIDE_JOB_RUNTIME_ENV="1"):
            ray.init(address=address, runtime_env=shipped, **_QUIET)
    except ray.exceptions.AuthenticationError as error:
        raise InputError(
            f"The Ray cluster at {address} needs its authentication token. Set RAY_AUTH_TOKEN to "
            "the content of ~/.ray/auth_token on the head node or, if the cluster runs without a "
            "token, set RAY_AUTH_MODE=disabled."
        ) from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error).strip()
        mismatch = "version mismatch" in cause.lower()
        fix = "Use the cluster's versions of Ray and Python here." if mismatch else _HEAD_ADDRESS
        raise InputError(f"Cannot join the Ray cluster at {address}: {cause}\n{fix}") from error


_HEAD_ADDRESS = (
    "Run on one of the cluster's nodes with the head node's HOST:PORT (usually port 6379) or "
    "'auto'. From any other machine, send the command with `ray job submit`."
)


def _check_address(address: str) -> None:
    """Fail at once where Ray would go on trying for minutes."""
    if address != "auto":
        try:
            head = urlsplit(f"//{address}")
            if "://" in address or head.port in (None, _DASHBOARD_PORT):
                raise ValueError("it is not the address of a head node")
            socket.create_connection((head.hostname, head.port or 0), timeout=10).close()
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Ray cluster answers at {address}: {error}. {_HEAD_ADDRESS}"
            ) from error
    if not services.find_node_ids():
        raise InputError(f"No Ray node runs on this machine. {_HEAD_ADDRESS}")


@contextmanager
def _own_sigterm_handler() -> Iterator[None]:
    """Undo Ray's handler, which would end the process before the best model is saved."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
