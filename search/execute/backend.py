"""Where stages run: the interface, and the back end that is this process."""

import sys
import traceback
from collections.abc import Hashable, Sequence
from types import ModuleType
from typing import Any, Protocol

from mlhl.stages import Needs, Receipt, Stage, run

__all__ = ["Backend", "Call", "LocalBackend", "LostError", "StageError"]

#: A stage, with the handles of its inputs.
type Call = tuple[Stage, Sequence[Any]]


class StageError(Exception):
    """A stage gave no result. ``details`` holds its traceback, if it has one."""

    def __init__(self, cause: str, details: str = "") -> None:
        super().__init__(cause)
        self.details = details

    @classmethod
    def wrap(cls, error: BaseException, details: str | None = None) -> StageError:
        """Describe an exception that a stage raised."""
        details = details or "".join(traceback.format_exception(error))
        return cls(f"{type(error).__name__}: {error}", details)


class LostError(StageError):
    """A worker or a node has died. ``handle`` is the earlier result that went with it, if any."""

    def __init__(self, cause: str, details: str = "", handle: Any = None) -> None:
        super().__init__(cause, details)
        self.handle = handle


class Backend(Protocol):
    """Runs stages. A *handle* stands for a result, and a *task* for stages that have started."""

    def slots(self) -> int:
        """Return how many stages can be expected to run at once just now: at least one."""

    def room(self) -> Needs:
        """Return the memory and the CPUs that all started stages together may be granted."""

    def grant(self, needs: Needs) -> Needs:
        """Return what a stage with these needs is given, which is no more than one worker has."""

    def request(self, stages: Sequence[Needs]) -> None:
        """Ask for the workers to run these stages at once. Repeat this every second or so."""

    def send_along(self, modules: Sequence[ModuleType]) -> None:
        """Send the code of these modules with every stage that uses it."""

    def put(self, value: Any) -> Any:
        """Share a value, and return its handle."""

    def get(self, handle: Any) -> Any:
        """Return the value behind a handle, which must not be changed, or raise `StageError`."""

    def task_seconds(self) -> float:
        """Return how long a task must work to be worth starting."""

    def start(self, calls: Sequence[Call]) -> Hashable:
        """Start a task that runs stages with one `Stage.call` in turn.

        It leaves out those that it has not begun after `task_seconds`.
        """

    def queued(self) -> list[Any]:
        """Return the tasks that are still waiting for a worker."""

    def wait(self, tasks: Sequence[Any], timeout: float) -> list[Any]:
        """Return the tasks that have ended, waiting up to ``timeout`` seconds for the first."""

    def collect(self, task: Any) -> list[tuple[Receipt, Any]]:
        """Return a receipt and a handle for each stage that a task ran, or raise `StageError`."""

    def cancel(self, task: Any) -> None:
        """Stop a task, whatever it is doing."""


class LocalBackend:
    """Runs one stage at a time in the calling process, where a debugger can reach it."""

    def slots(self) -> int:
        return 1

    def room(self) -> Needs:
        return Needs(memory=sys.maxsize, cpus=self.slots())

    def grant(self, needs: Needs) -> Needs:
        return Needs(cpus=min(needs.cpus, self.slots()))

    def request(self, stages: Sequence[Needs]) -> None:
        pass

    def send_along(self, modules: Sequence[ModuleType]) -> None:
        pass

    def put(self, value: Any) -> Any:
        return value

    def get(self, handle: Any) -> Any:
        return handle

    def task_seconds(self) -> float:
        return 0.0

    def start(self, calls: Sequence[Call]) -> Hashable:
        stage, inputs = calls[0]
        return lambda: run(stage.function, stage.params, *inputs)

    def queued(self) -> list[Any]:
        return []

    def wait(self, tasks: Sequence[Any], timeout: float) -> list[Any]:
        # A task runs when it is collected, so it has not ended for a caller that cannot wait.
        return list(tasks) if timeout else []

    def collect(self, task: Any) -> list[tuple[Receipt, Any]]:
        try:
            return [task()]
        except Exception as error:
            raise StageError.wrap(error) from error

    def cancel(self, task: Any) -> None:
        pass
