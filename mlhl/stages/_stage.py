"""A stage, and the one function that workers run."""

import copy
import hashlib
import pickle
import socket
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import cloudpickle
import joblib


class Needs(NamedTuple):
    """What a stage asks of its worker: bytes of memory, and the CPUs and GPUs that it can use."""

    memory: int = 0
    cpus: int = 1
    gpus: int = 0


class Stage:
    """The call ``function(*results of inputs, **params)``, named by a hash of all three.

    Stages with equal keys have equal results, so a function must depend on nothing else.
    Those that differ only in their inputs, as the folds of one fit do, have an equal ``call``.
    """

    __slots__ = ("call", "function", "inputs", "key", "needs", "params")

    def __init__(self, function: Callable[..., Any], /, *inputs: Stage, **params: Any) -> None:
        self.function = function
        self.params = params
        self.needs = Needs()
        call = f"{function.__module__}.{function.__qualname__}", params
        try:
            self.call: str = joblib.hash(call)
        except pickle.PicklingError, AttributeError:  # A user's lambda or local class.
            self.call = joblib.hash(cloudpickle.dumps(call))
        self._take(inputs)

    def on(self, *inputs: Stage) -> Self:
        """Return the same call on other inputs, which is quicker than hashing it again."""
        other = copy.copy(self)
        other._take(inputs)
        return other

    def _take(self, inputs: tuple[Stage, ...]) -> None:
        names = " ".join([self.call, *(stage.key for stage in inputs)])
        self.inputs = inputs
        self.key: str = hashlib.sha256(names.encode()).hexdigest()[:32]

    def needing(self, needs: Needs) -> Self:
        """Note what the stage needs, which changes neither its result nor its key."""
        self.needs = needs
        return self

    def __repr__(self) -> str:
        return f"Stage({self.function.__name__}, {self.key[:8]})"


class Receipt(NamedTuple):
    """What a stage cost, and where it ran."""

    seconds: float
    size: int
    host: str


def run(function: Callable[..., Any], params: dict[str, Any], *inputs: Any) -> tuple[Receipt, Any]:
    """Run a stage's function on the results of its inputs, which it must not change."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        value = function(*inputs, **copy.deepcopy(params))
    return Receipt(time.perf_counter() - start, _size(value), socket.gethostname()), value


def _size(value: Any) -> int:
    """Return the bytes that ``value`` takes in the object store, without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)
