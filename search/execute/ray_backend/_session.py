"""Connect this process to Ray."""

import logging
import signal
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import joblib
import ray
import ray.exceptions

import mlhl
from mlhl.errors import InputError
from search.execute.private_ray import (
    NO_PROXY,
    NO_SPINNING,
    cluster_address,
    private_ray,
    unsupported_ray,
)
from search.execute.ray_backend._nodes import too_few_cpus
from search.execute.ray_backend._tasks import RayBackend
from search.settings.environment import environment

try:
    from ray._private import ray_constants, worker
    from ray._private.services import find_node_ids
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
except ImportError as error:
    raise unsupported_ray(error) from error

_DASHBOARD_PORT = 8265
_HEAD_ADDRESS = (
    "Run on one of the cluster's nodes with the head node's HOST:PORT (usually port 6379) or "
    "'auto'. From any other machine, send the command with `ray job submit`."
)


@contextmanager
def connect(workers: int | None, address: str | None, cpus_per_task: int) -> Iterator[RayBackend]:
    """Use the caller's Ray, or join ``address``, or start a private Ray on loopback."""
    with ExitStack() as stack:
        is_shared = True
        if ray.is_initialized():
            pass
        elif address := cluster_address(address):
            stack.enter_context(_joined(address))
        else:
            stack.enter_context(_joined_private(workers, cpus_per_task))
            is_shared = False
        yield stack.enter_context(closing(RayBackend(workers, cpus_per_task, is_shared=is_shared)))


@contextmanager
def _joined_private(workers: int | None, cpus_per_task: int) -> Iterator[None]:
    if cpus_per_task > joblib.cpu_count():
        raise too_few_cpus(cpus_per_task, joblib.cpu_count())
    with ExitStack() as stack:
        started = stack.enter_context(private_ray(workers, cpus_per_task))
        stack.callback(_take_back_users_token, started.token)
        stack.enter_context(_as_driver())
        # A submitted job's settings name files that only its own cluster has.
        private = environment(
            RAY_AUTH_TOKEN=started.token, RAY_JOB_CONFIG_JSON_ENV_VAR="{}", **NO_PROXY
        )
        with private, _on_loopback():
            if not ip_address(ray.util.get_node_ip_address()).is_loopback:
                raise unsupported_ray("it cannot be kept to loopback")
            _init(started.address())
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    _check_address(address)
    # The folder, not the module, which Ray cannot merge with a submitted job's settings.
    shipped = {
        "py_modules": list(mlhl.__path__),
        "excludes": ["__pycache__"],
        "env_vars": NO_SPINNING,
    }
    with _as_driver():
        try:
            with environment(RAY_OVERRIDE_JOB_RUNTIME_ENV="1"):
                _init(address, runtime_env=shipped)
        except ray.exceptions.AuthenticationError as error:
            raise InputError(
                f"The Ray cluster at {address} needs its authentication token. Set RAY_AUTH_TOKEN "
                "to the content of ~/.ray/auth_token on the head node or, if the cluster runs "
                "without a token, set RAY_AUTH_MODE=disabled."
            ) from error
        except (ConnectionError, RuntimeError, ValueError) as error:
            cause, fix = str(error.__cause__ or error).strip(), _HEAD_ADDRESS
            if "version mismatch" in cause.lower():
                fix = "Use the cluster's versions of Ray and Python here."
            raise InputError(f"Cannot join the Ray cluster at {address}: {cause}\n{fix}") from error
        yield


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
    if not find_node_ids():
        raise InputError(f"No Ray node runs on this machine. {_HEAD_ADDRESS}")


@contextmanager
def _as_driver() -> Iterator[None]:
    """Keep Ray quiet in the block, and leave it afterwards."""
    # Whatever its logging settings, Ray prints a paragraph for each worker or node that dies.
    worker._worker_logs_enabled = False
    try:
        yield
    finally:
        ray.shutdown()
        worker._worker_logs_enabled = True


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Set the switch that Ray read from the environment when it was imported."""
    before = getattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _init(address: str, **options: Any) -> None:
    AuthenticationTokenLoader.instance().reset_cache()  # Ray remembers the first that it reads.
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with warnings.catch_warnings(action="ignore"):
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
    finally:
        # Ray's own handler would end the process before the best model is saved.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _take_back_users_token(private: str) -> None:
    """Let the caller's own `ray.init` find the token of their cluster."""
    tokens = AuthenticationTokenLoader.instance()
    tokens.reset_cache()
    if not tokens.has_token(ignore_auth_mode=True):
        # With none at all, a late call of one of Ray's threads would abort the process.
        tokens.reset_cache()
        with environment(RAY_AUTH_TOKEN=private):
            tokens.has_token(ignore_auth_mode=True)
