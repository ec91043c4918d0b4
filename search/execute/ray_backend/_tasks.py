"""Run stages as Ray tasks."""

import logging
import os
import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

import ray
import ray.cloudpickle
from ray import exceptions

from mlhl.stages import Needs, Receipt, run
from search.execute.backend import Call, LostError, StageError
from search.execute.ray_backend._demand import Demand
from search.execute.ray_backend._nodes import Nodes

logger = logging.getLogger("mlhl")

#: Ray aborts the driver if a task is cancelled while it is still being submitted.
_SECONDS_TO_SUBMIT = 0.5
#: A stage is interrupted first. If it goes on for so long, its worker is killed, and a new one
#: takes seconds to start.
_SECONDS_TO_OBEY = 2.0
#: An import or a compilation that is interrupted may stay half done.
_FRAGILE = ("importlib.", "numba.")
_SECONDS_TO_WARN = 20
#: A task costs milliseconds of its worker's time, and of the one driver's that all workers share.
_TASK_SECONDS, _TASK_SECONDS_PER_SLOT = 0.2, 0.02
_INTERRUPTIONS = (
    exceptions.LocalRayletDiedError,
    exceptions.NodeDiedError,
    exceptions.TaskCancelledError,
    exceptions.TaskUnschedulableError,
    exceptions.WorkerCrashedError,
)


# With any retries at all, Ray repeats a task that runs out of memory for ever.
@ray.remote(max_retries=0)
def _work(
    function: Callable[..., Any], params: dict[str, Any], seconds: float, n: int, *inputs: Any
) -> Iterator[Any]:
    """Say that the work has begun, then give up to ``n`` stages' values, then their receipts."""
    yield None
    receipts, size, end = [], len(inputs) // n, time.monotonic() + seconds
    for place in range(n):
        try:
            receipt, value = run(function, params, *inputs[place * size : (place + 1) * size])
        except KeyboardInterrupt as error:
            frames = traceback.walk_tb(error.__traceback__)
            if any(each.f_globals.get("__name__", "").startswith(_FRAGILE) for each, _ in frames):
                os._exit(1)
            raise
        yield value
        receipts.append(receipt)
        if time.monotonic() > end:
            break
    yield receipts


@dataclass(eq=False)
class _Task:
    steps: Any
    inputs: Sequence[Any]
    granted: Needs
    sent: float
    has_begun: bool = False


class RayBackend:
    """Runs stages as Ray tasks, and keeps results in the object store.

    A cluster that ``is_shared`` may have other users, and an autoscaler.
    """

    work: Any = _work

    def __init__(self, workers: int | None, cpus_per_task: int, *, is_shared: bool = False) -> None:
        self._workers, self._is_shared = workers, is_shared
        self._nodes, self._demand = Nodes(workers, cpus_per_task), Demand()
        self._remotes: dict[Needs, Any] = {}
        self._tasks: dict[Any, _Task] = {}
        #: When each task was interrupted that may still be running.
        self._interrupted: dict[Any, float] = {}
        self._submitted = self._counted = 0.0
        self._has_warned = False

    def slots(self) -> int:
        return self._fresh_nodes().slots()

    def room(self) -> Needs:
        return self._fresh_nodes().room

    def grant(self, needs: Needs) -> Needs:
        return self._fresh_nodes().grant(needs)

    def request(self, stages: Sequence[Needs]) -> None:
        if self._is_shared:
            nodes = self._fresh_nodes()
            self._demand.renew(
                [nodes.grant(needs) for needs in stages[: self._workers]], nodes.room
            )

    def close(self) -> None:
        """Withdraw the request for workers, and leave no stage running."""
        self._kill_the_deaf(after=0)
        self._demand.withdraw()

    def send_along(self, modules: Sequence[ModuleType]) -> None:
        for module in modules:
            ray.cloudpickle.register_pickle_by_value(module)

    def put(self, value: Any) -> Any:
        return ray.put(value)

    def get(self, handle: Any) -> Any:
        with _as_stage_error([handle]):
            return ray.get(handle)

    def task_seconds(self) -> float:
        return _TASK_SECONDS + _TASK_SECONDS_PER_SLOT * self.slots()

    def start(self, calls: Sequence[Call]) -> Hashable:
        stage, inputs = calls[0][0], [handle for _, handles in calls for handle in handles]
        if (granted := self.grant(stage.needs)) not in self._remotes:
            self._remotes[granted] = self.work.options(
                memory=granted.memory or None, num_cpus=granted.cpus, num_gpus=granted.gpus
            )
        steps = self._remotes[granted].remote(
            stage.function, stage.params, self.task_seconds(), len(calls), *inputs
        )
        self._submitted = time.monotonic()
        self._tasks[steps.completed()] = _Task(steps, inputs, granted, self._submitted)
        return cast(Hashable, steps.completed())

    def queued(self) -> list[Any]:
        for task in self._tasks.values():
            task.has_begun = task.has_begun or task.steps.next_ready()
        return [ref for ref, task in self._tasks.items() if not task.has_begun]

    def wait(self, tasks: Sequence[Any], timeout: float) -> list[Any]:
        self._kill_the_deaf(after=_SECONDS_TO_OBEY)
        if not tasks:
            return []
        if timeout:
            ray.wait(list(tasks), timeout=timeout)
        return list(ray.wait(list(tasks), num_returns=len(tasks), timeout=0)[0])

    def collect(self, task: Any) -> list[tuple[Receipt, Any]]:
        ended = self._tasks.pop(task)
        with _as_stage_error(ended.inputs):
            steps = list(ended.steps)  # A failure is always the last.
            return list(zip(ray.get(steps[-1]), steps[1:-1], strict=True))

    def cancel(self, task: Any) -> None:
        self._tasks.pop(task, None)
        self._stop(task, force=False)
        self._interrupted[task] = time.monotonic()

    def _kill_the_deaf(self, after: float) -> None:
        for task, when in list(self._interrupted.items()):
            if time.monotonic() - when >= after:
                del self._interrupted[task]
                self._stop(task, force=True)

    def _stop(self, task: Any, *, force: bool) -> None:
        pause = max(self._submitted + _SECONDS_TO_SUBMIT - time.monotonic(), 0)
        if not ray.wait([task], timeout=pause)[0]:
            ray.cancel(task, force=force)

    def _fresh_nodes(self) -> Nodes:
        if (now := time.monotonic()) - self._counted > 1:
            self._nodes.count()
            self._counted = now
            late = [ref for ref in self.queued() if now - self._tasks[ref].sent > 1]
            if self._is_shared:
                held = (task.granted.cpus for ref, task in self._tasks.items() if ref not in late)
                self._nodes.count_taken(sum(held))
            for ref in late:
                if self._nodes.is_stranded(self._tasks[ref].granted):
                    self._stop(ref, force=True)  # It is started again, and then asks for less.
            if late and len(late) == len(self._tasks):
                self._warn_of_waiting(now - self._submitted)
        return self._nodes

    def _warn_of_waiting(self, seconds: float) -> None:
        if seconds > _SECONDS_TO_WARN and not self._has_warned:
            self._has_warned = True
            logger.warning("Waiting for Ray, which has had no free worker for %.0f s.", seconds)


@contextmanager
def _as_stage_error(handles: Sequence[Any]) -> Iterator[None]:
    """Translate Ray's errors. ``handles`` are the results that the block needs."""
    try:
        yield
    except exceptions.RayError as error:
        cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
        if not isinstance(cause, exceptions.RayError):
            raise StageError.wrap(cause, str(error)) from error
        first_line = str(cause).strip().partition("\n")[0]
        message = f"{type(cause).__name__}: {first_line}"
        if isinstance(cause, exceptions.ObjectLostError):
            lost = next((each for each in handles if each.hex() == cause.object_ref_hex), None)
            raise LostError(message, str(error), lost) from error
        if isinstance(cause, _INTERRUPTIONS):
            raise LostError(message, str(error)) from error
        if isinstance(cause, exceptions.OutOfMemoryError):
            message = (
                "Out of memory: Ray stopped the stage because its node was full. Use fewer "
                "--workers, or nodes with more memory."
            )
        raise StageError(message, str(error)) from error
