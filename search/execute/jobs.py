"""The state of the stages that an executor has been asked for."""

import time
from dataclasses import dataclass, field
from typing import Any

from mlhl.stages import Needs, Stage
from search.execute.backend import StageError

__all__ = ["Job", "Node"]


@dataclass(eq=False)
class Node:
    """A stage that is wanted, running or cached."""

    stage: Stage
    rank: tuple[float, int]
    #: Inputs are held only until the stage ends, so that the cache may then drop them.
    inputs: list[Node] = field(default_factory=list)
    waiting: dict[Node, None] = field(default_factory=dict)
    holders: int = 0
    task: Any = None
    #: The stages that its task runs after it, and that it answers for until that ends.
    riders: list[Node] = field(default_factory=list)
    is_riding: bool = False
    granted: Needs = field(default_factory=Needs)
    #: When its work began or, until then, when it was last seen waiting for a worker.
    started: float = 0.0
    retries: int = 0
    ended: bool = False
    handle: Any = None
    error: StageError | None = None
    seconds: float = 0.0
    size: int = 0
    #: The cache drops the result with the least of this first.
    worth: float = 0.0

    @property
    def has_inputs(self) -> bool:
        """Whether each input has its result."""
        return all(source.ended and not source.error for source in self.inputs)

    def unload(self) -> list[Node]:
        """Let its riders go, and return them."""
        riders, self.riders = self.riders, []
        for rider in riders:
            rider.is_riding = False
        return riders


@dataclass(eq=False)
class Job:
    """A request for the results of some stages. It holds them until it is released."""

    targets: list[Node] = field(default_factory=list)
    #: The stages that were new when the job asked for them, whose time it is charged.
    caused: list[Node] = field(default_factory=list)
    given_up: StageError | None = None

    @property
    def ended(self) -> bool:
        """Whether every stage has its result, or one has failed."""
        return self.error is not None or all(node.ended for node in self.targets)

    @property
    def is_under_way(self) -> bool:
        """Whether it has no stage left to start."""
        return self.ended or all(n.ended or n.task is not None or n.is_riding for n in self.targets)

    @property
    def error(self) -> StageError | None:
        """The first failure among its stages."""
        return next((node.error for node in self.targets if node.error), self.given_up)

    @property
    def seconds(self) -> float:
        """The workers' time that it has taken so far."""
        now = time.monotonic()
        return sum(
            node.seconds if node.task is None else now - node.started for node in self.caused
        )
