"""Run a graph of stages on a back end, each stage once, with a bounded cache of results."""

import heapq
import itertools
import math
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlhl.stages import Stage
from search.execute.backend import Backend, LocalBackend, LostError, StageError
from search.execute.jobs import Job, Node

__all__ = ["Executor", "open_executor"]

CACHE_BYTES_PER_SLOT = 400 * 2**20
#: To the cache, a stage costs at least this much, so that quick ones go in the order of last use.
_LEAST_SECONDS = 0.1
#: A new worker imports and compiles in its first stages, so for this long nothing is stopped.
WORKER_START_SECONDS = 10.0
#: How often a stage is run again whose worker or node died, or whose result was lost with one.
RETRIES = 3
#: One driver starts about so many stages a second, so it asks for no more workers than end them.
_STAGES_PER_SECOND = 128
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_REQUESTS = 0.2, 1.0


class Executor:
    """Starts a stage when its inputs are ready and there is room, lowest priority number first.

    There is room while the stages' memory and CPUs fit, and always for one stage. Keeping the queue
    here, not in the back end, lets urgent stages overtake. What is lost with a worker or a node is
    computed again. Failures are never cached. Not thread-safe.

    While stages are quick and plenty, the folds of one call share a task.

    Attributes
    ----------
    hosts : Counter
        How many stages ended on each host.
    """

    def __init__(self, backend: Backend, *, cache_bytes: int | None = None) -> None:
        self.backend = backend
        self.hosts: Counter[str] = Counter()
        self._cache_bytes = cache_bytes
        self._nodes: dict[str, Node] = {}
        self._ready: list[tuple[tuple[float, int], Node]] = []
        self._running: dict[Any, Node] = {}
        self._unheld: dict[str, Node] = {}  # Oldest first.
        self._unheld_bytes = 0
        self._dropped_worth = 0.0
        self._serial = itertools.count()
        self._scopes: list[list[str]] = [[]]
        #: When a worker may last have been replaced.
        self._new_worker = time.monotonic()
        self._looked = self._requested = 0.0
        self._recent_seconds = deque([1.0], maxlen=100)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Drop, at the end of the block, the constants that were shared in it."""
        self._scopes.append([])
        try:
            yield
        finally:
            for key in self._scopes.pop():
                self._nodes.pop(key, None)

    def constant(self, key: str, value: Any) -> Stage:
        """Share ``value`` until the `scope` ends, and return the stage that stands for it."""
        stage = Stage(_constant, key=key)
        if stage.key not in self._nodes:
            handle = self.backend.put(value)
            self._nodes[stage.key] = Node(stage, (0, 0), holders=1, ended=True, handle=handle)
            self._scopes[-1].append(stage.key)
        return stage

    def idle_slots(self) -> int:
        """Return how many workers have no stage to run."""
        return max(self.backend.slots() - len(self._running) - len(self._ready), 0)

    def is_stocked(self) -> bool:
        """Tell whether enough stages are ready to give every worker its next task."""
        return len(self._ready) >= self.backend.slots() * self.stages_per_task()

    def stages_per_task(self) -> int:
        """Return how many stages like the latest ones are worth a task."""
        return max(int(self.backend.task_seconds() / statistics.fmean(self._recent_seconds)), 1)

    def empty_cache(self) -> None:
        """Drop every result that no job holds."""
        for key in self._unheld:
            del self._nodes[key]
        self._unheld, self._unheld_bytes = {}, 0

    def submit(self, stages: Sequence[Stage], priority: float = 0) -> Job:
        """Ask for stages, and for any of their inputs that are not cached."""
        self.extend(job := Job(), stages, priority)
        return job

    def extend(self, job: Job, stages: Sequence[Stage], priority: float = 0) -> None:
        """Add stages to a job."""
        job.targets += [self._hold(stage, priority, job.caused) for stage in stages]

    def results(self, job: Job) -> list[Any]:
        """Return an ended job's values, or raise its `StageError`."""
        while not job.error:
            try:
                return [self.backend.get(node.handle) for node in job.targets]
            except LostError as error:
                if error.handle is None:
                    raise
                self._recompute(job.targets, error)
                self.wait([job])
        raise job.error

    def release(self, job: Job) -> None:
        """Let go of a job. Its stages stop, unless another job needs them."""
        for node in job.targets:
            self._let_go(node)
        job.targets = []

    def stop_overdue(self, jobs: Iterable[Job], limit: float) -> None:
        """Fail the jobs that have taken over ``limit`` seconds, and any stage that has by itself.

        A job is not charged for a stage that another job asked for first, which may hang too.
        """
        self._hold_back_clocks()
        now = time.monotonic()
        if now - self._new_worker < WORKER_START_SECONDS:
            return
        error = StageError(f"Timeout: stopped after {limit:.3g} s of work. Raise trial_time.")
        overdue = [job for job in jobs if not job.ended and job.seconds > limit]
        for node in [node for node in self._running.values() if now - node.started > limit]:
            self._cancel(node, error)
        for job in overdue:
            self.release(job)
            job.given_up = error

    def wait(
        self,
        jobs: Sequence[Job],
        limit: float | None = None,
        *,
        until: Callable[[Job], bool] = lambda job: job.ended,
    ) -> None:
        """Work until all of the jobs have ended or one has failed. Each gets ``limit`` seconds."""
        self._fill_slots()
        while not (all(map(until, jobs)) or any(job.error for job in jobs)):
            self.advance(1.0)
            if limit:
                self.stop_overdue(jobs, limit)

    def advance(self, timeout: float) -> None:
        """Take in what has ended, waiting up to ``timeout`` seconds, and refill the slots.

        A caller that does not wait is taken to have more stages to come than time to start them.
        """
        self._fill_slots(hurried=not timeout)
        for task in self.backend.wait(list(self._running), timeout):
            if node := self._running.pop(task, None):
                self._collect(node)
        self._fill_slots(hurried=not timeout)
        self._hold_back_clocks()
        self._request_workers()

    def as_completed(self, stages: Iterable[Stage]) -> Iterator[tuple[Stage, Any]]:
        """Run stages in the given order, and yield each with its value as it ends."""
        jobs = {self.submit([stage]): stage for stage in stages}
        try:
            while jobs:
                if not (ended := [job for job in jobs if job.ended]):
                    self.advance(1.0)
                for job in ended:
                    [value] = self.results(job)
                    self.release(job)
                    yield jobs.pop(job), value
        finally:
            for job in jobs:
                self.release(job)

    def compute(self, stages: Sequence[Stage], limit: float | None = None) -> list[Any]:
        """Run stages and return their values, in order."""
        job = self.submit(stages)
        try:
            self.wait([job], limit)
            return self.results(job)
        finally:
            self.release(job)

    def _hold(self, stage: Stage, priority: float, caused: list[Node]) -> Node:
        node = self._nodes.get(stage.key)
        if node is None:
            inputs = [self._hold(source, priority, caused) for source in stage.inputs]
            node = self._nodes[stage.key] = Node(stage, (priority, next(self._serial)), inputs)
            caused.append(node)
            self._line_up(node)
        elif self._unheld.pop(stage.key, None):
            self._unheld_bytes -= node.size
        node.holders += 1
        return node

    def _let_go(self, node: Node) -> None:
        node.holders -= 1
        if node.holders or node.error:
            return
        if node.ended:
            self._cache(node)
        else:
            self._cancel(node, StageError("The stage was cancelled."))

    def _cancel(self, node: Node, error: StageError) -> None:
        if node.task is not None:
            self._running.pop(node.task, None)  # Ctrl-C may have cut its collection short.
            self.backend.cancel(node.task)
            self._line_up_all(node.unload())
        if not node.ended:
            self._end(node, error)

    def _cache(self, node: Node) -> None:
        """Keep a result that no job holds, by GreedyDual-Size (Cao and Irani, 1997).

        A result is worth its seconds for each byte, on top of the worth of the last one dropped.
        So large, quick kernel matrices do not push out a slow neighbour search that is in use.
        """
        node.worth = self._dropped_worth + max(node.seconds, _LEAST_SECONDS) / max(node.size, 1)
        self._unheld[node.stage.key] = node
        self._unheld_bytes += node.size
        limit = self._cache_bytes or CACHE_BYTES_PER_SLOT * self.backend.slots()
        while self._unheld_bytes > limit:
            least = min(self._unheld.values(), key=lambda each: each.worth)
            self._unheld_bytes -= least.size
            del self._unheld[least.stage.key], self._nodes[least.stage.key]
            self._dropped_worth, least.handle = least.worth, None

    def _line_up(self, node: Node) -> None:
        """Queue a stage, or have it wait for its inputs, or fail it if one of them has failed."""
        if error := next((source.error for source in node.inputs if source.error), None):
            self._end(node, error)
        elif missing := [source for source in node.inputs if not source.ended]:
            for source in missing:
                source.waiting[node] = None
        else:
            heapq.heappush(self._ready, (node.rank, node))

    def _fill_slots(self, *, hurried: bool = False) -> None:
        memory, cpus, _ = self.backend.room()
        for node in self._running.values():
            memory, cpus = memory - node.granted.memory, cpus - node.granted.cpus
        while self._ready:
            _, node = self._ready[0]
            node.granted = self.backend.grant(node.stage.needs)
            fits = node.granted.memory <= memory and node.granted.cpus <= cpus
            if self._running and not (fits or node.ended):
                return  # Smaller stages wait too, or a large one might never get its turn.
            heapq.heappop(self._ready)
            if node.ended:
                continue
            if not node.has_inputs:  # One was lost.
                self._line_up(node)
                continue
            memory, cpus = memory - node.granted.memory, cpus - node.granted.cpus
            node.started = time.monotonic()
            if (seats := self.stages_per_task()) > 1:
                self._board(node, seats if hurried else min(seats, self._fair_share()))
            node.task = self.backend.start(
                [(n.stage, [each.handle for each in n.inputs]) for n in (node, *node.riders)]
            )
            self._running[node.task] = node

    def _fair_share(self) -> int:
        """Return how many stages a task may take, and still leave work for all workers."""
        stages = 1 + len(self._ready) + sum(1 + len(n.riders) for n in self._running.values())
        return stages // self.backend.slots()

    def _board(self, node: Node, seats: int) -> None:
        """Give a stage the next ones of its call as riders."""
        for _ in range(min(seats - 1, len(self._ready))):
            _, other = self._ready[0]
            if other.ended or other.stage.call != node.stage.call or not other.has_inputs:
                return
            heapq.heappop(self._ready)
            node.riders.append(other)
            other.is_riding = True

    def _line_up_all(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if not node.ended:
                self._line_up(node)

    def _hold_back_clocks(self) -> None:
        """Charge no stage for the time that it waits for a worker."""
        if (now := time.monotonic()) - self._looked > _SECONDS_BETWEEN_LOOKS:
            self._looked = now
            for task in self.backend.queued():
                if node := self._running.get(task):
                    node.started = now

    def _request_workers(self) -> None:
        """Tell the back end of the stages that could run now, as far as the driver can keep up."""
        if (now := time.monotonic()) - self._requested > _SECONDS_BETWEEN_REQUESTS:
            self._requested = now
            seconds = [*self._recent_seconds, *(now - n.started for n in self._running.values())]
            most = math.ceil(_STAGES_PER_SECOND * statistics.fmean(seconds))
            nodes = [*self._running.values(), *(node for _, node in self._ready if not node.ended)]
            self.backend.request([node.stage.needs for node in nodes[:most]])

    def _recompute(self, nodes: Iterable[Node], error: LostError) -> None:
        """Run the stage again, among these held ones, whose result has been lost."""
        for node in nodes:
            if node.ended and not node.error and node.handle is error.handle:
                node.ended, node.handle = False, None
                node.inputs = [self._hold(source, node.rank[0], []) for source in node.stage.inputs]
                self._retry(node, error)

    def _retry(self, node: Node, error: LostError) -> None:
        node.retries += 1
        if node.retries > RETRIES:
            self._end(node, error)
        else:
            node.task, self._new_worker = None, time.monotonic()
            self._line_up(node)

    def _collect(self, node: Node) -> None:
        riders = node.unload()
        try:
            outcomes = self.backend.collect(node.task)
        except LostError as error:
            outcomes = []
            if error.handle is None:
                self._retry(node, error)
            else:
                node.task = None
                self._recompute([x for each in (node, *riders) for x in each.inputs], error)
                self._line_up(node)
        except StageError as error:
            outcomes = []
            self._end(node, error)
        for each, (receipt, handle) in zip((node, *riders), outcomes, strict=False):
            self._recent_seconds.append(receipt.seconds)
            self.hosts[receipt.host] += 1
            if not each.ended:  # A rider may have been cancelled.
                each.task, each.handle = None, handle
                each.seconds, each.size = receipt.seconds, receipt.size
                self._end(each, None)
        self._line_up_all(riders)

    def _end(self, node: Node, error: StageError | None) -> None:
        if node.task is not None:
            self._new_worker = time.monotonic()
            node.task, node.seconds = None, self._new_worker - node.started
        node.ended, node.error = True, error
        if error:
            del self._nodes[node.stage.key]
        self._line_up_all(node.waiting)
        inputs, node.inputs, node.waiting = node.inputs, [], {}
        for source in inputs:
            self._let_go(source)


def _constant(key: str) -> None:
    raise LookupError(f"The constant {key!r} was shared with another executor.")


@contextmanager
def open_executor(
    workers: int | None = None,
    address: str | None = None,
    *,
    cpus_per_task: int = 1,
    cache_bytes: int | None = None,
) -> Iterator[Executor]:
    """Open an executor on Ray or, with ``workers=0``, in this process."""
    if workers == 0:
        yield Executor(LocalBackend(), cache_bytes=cache_bytes)
        return
    from search.execute.ray_backend import connect

    with connect(workers, address, cpus_per_task) as backend:
        yield Executor(backend, cache_bytes=cache_bytes)
