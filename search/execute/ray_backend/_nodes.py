"""What Ray's nodes have to offer."""

import time
from collections import deque

import ray

from mlhl.errors import InputError
from mlhl.stages import Needs

#: Long enough for an autoscaler to rent a first machine and set it up.
SECONDS_WITHOUT_CPUS = 900
#: Ray keeps a queue for each distinct request, so memory is asked for in steps.
_MEMORY_STEP = 128 * 2**20


class Nodes:
    """The living nodes that can run a stage, as of the last `count`.

    Attributes
    ----------
    room : Needs
        What they have together, within the limit on workers.
    """

    def __init__(self, workers: int | None, cpus_per_task: int) -> None:
        self._workers, self._per_task = workers, cpus_per_task
        self._sizes: set[Needs] = set()
        self._cpus = 0
        #: Ray's figure lags behind, so CPUs count as taken only once they stay so.
        self._taken: deque[int] = deque(maxlen=3)
        self._had_cpus = time.monotonic()
        self.room = Needs(cpus=0)

    def count(self) -> None:
        """Notice the nodes that have joined or left."""
        every = [_size(node["Resources"]) for node in ray.nodes() if node["Alive"]]
        usable = [size for size in every if size.cpus >= self._per_task]
        largest = max((size.cpus for size in every), default=0)
        if usable:
            self._had_cpus = time.monotonic()
        elif largest or time.monotonic() - self._had_cpus > SECONDS_WITHOUT_CPUS:
            raise too_few_cpus(self._per_task, largest)
        self._sizes = set(usable)
        self._cpus = sum(size.cpus - size.cpus % self._per_task for size in usable)
        self.room = Needs(sum(size.memory for size in usable), self._within_limit(self._cpus))

    def count_taken(self, ours: int) -> None:
        """Notice the CPUs that others use, given those that our own tasks may."""
        free = int(ray.available_resources().get("CPU", 0))
        self._taken.append(max(self._cpus - free - ours, 0))

    def slots(self) -> int:
        """Return how many stages the CPUs that others have left can run, and at least one."""
        left = min(self._cpus - min(self._taken, default=0), self.room.cpus)
        return max(left // self._per_task, 1)

    def grant(self, needs: Needs) -> Needs:
        """Return the most of ``needs`` that one node has."""
        cpus = self._within_limit(max(needs.cpus, self._per_task))
        wanted = Needs(_in_steps(needs.memory), cpus, needs.gpus)
        offers = (Needs(*map(min, wanted, size, strict=True)) for size in self._sizes)
        least = Needs(cpus=self._per_task)
        return max(offers, key=lambda offer: (offer.gpus, offer), default=least)

    def is_stranded(self, granted: Needs) -> bool:
        """Whether the nodes that could run a task have left, while others are there."""
        fits = (Needs(*map(min, granted, size, strict=True)) == granted for size in self._sizes)
        return bool(self._sizes) and not any(fits)

    def _within_limit(self, cpus: int) -> int:
        return min(cpus, self._workers * self._per_task) if self._workers else cpus


def _size(resources: dict[str, float]) -> Needs:
    memory, cpus, gpus = (int(resources.get(name, 0)) for name in ("memory", "CPU", "GPU"))
    return Needs(_in_steps(memory), cpus, gpus)


def _in_steps(memory: int) -> int:
    return memory - memory % _MEMORY_STEP


def too_few_cpus(asked: int, largest: int) -> InputError:
    """Return the error for tasks that no node can run."""
    return InputError(
        f"Each task asks for {asked} CPUs, but the largest Ray node has {largest}. Lower "
        "cpus_per_task, or use a node with more CPUs."
    )
