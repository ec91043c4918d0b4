import time
import weakref

import numpy as np
import pytest

from mlhl.stages import Needs, Stage
from search.execute.backend import LocalBackend, LostError, StageError
from search.execute.executor import RETRIES, Executor

calls = []


def step(*inputs, name, size=1):
    calls.append(name)
    return np.full(size, 1 + sum(each[0] for each in inputs), dtype=np.uint8)


def fails_once():
    calls.append("flaky")
    if calls.count("flaky") == 1:
        raise OSError("not yet")
    return [0]


@pytest.fixture
def executor():
    calls.clear()
    return Executor(LocalBackend(), cache_bytes=25_000)


def finish(executor, *jobs):
    while not all(job.ended for job in jobs):
        executor.advance(1)


def test_equal_stages_run_once(executor):
    def diamond():
        sides = [Stage(step, Stage(step, name="root"), name=name) for name in ("left", "right")]
        return Stage(step, *sides, name="top")

    assert executor.compute([diamond(), diamond()]) == [5, 5]
    assert executor.compute([diamond()]) == [5]
    assert calls == ["root", "left", "right", "top"]
    assert executor.hosts.total() == 4


def test_a_failure_reaches_what_follows_and_is_not_cached(executor):
    stage = Stage(step, Stage(fails_once), name="after")
    with pytest.raises(StageError, match="OSError: not yet") as raised:
        executor.compute([stage])
    assert "in fails_once" in raised.value.details
    assert executor.compute([stage]) == [1]
    assert calls == ["flaky", "flaky", "after"]


def test_a_failure_leaves_other_jobs_alone(executor):
    shared = Stage(step, name="shared")
    bad = executor.submit([Stage(step, Stage(fails_once), shared, name="bad")])
    good = executor.submit([Stage(step, shared, name="good")])
    finish(executor, bad, good)
    assert bad.error
    assert executor.results(good) == [2]


def test_the_least_recently_used_result_is_evicted(executor):
    for name in "abacab":  # Two fit in the cache.
        executor.compute([Stage(step, name=name, size=10_000)])
    assert calls == list("abcb")


def slow_step(**options):
    time.sleep(0.35)
    return step(**options)


def test_a_slow_result_outlasts_quick_ones_but_not_for_ever(executor):
    slow = Stage(slow_step, name="slow", size=10_000)
    for quick_ones, runs in ((0, 1), (2, 1), (200, 2)):
        for number in range(quick_ones):
            executor.compute([Stage(step, name=f"{number} of {quick_ones}", size=10_000)])
        executor.compute([slow])
        assert calls.count("slow") == runs


def test_held_results_and_constants_outlast_the_bound(executor):
    constant = executor.constant("data", np.ones(50_000, dtype=np.uint8))
    large = Stage(step, constant, name="large", size=50_000)
    job = executor.submit([large])
    executor.compute([large])
    executor.compute([Stage(step, large, name="user")])
    assert calls == ["large", "user"]
    executor.release(job)
    assert executor.compute([large])[0][0] == 2
    assert calls == ["large", "user", "large"]


def test_urgent_jobs_overtake_with_their_inputs(executor):
    jobs = [
        executor.submit([Stage(step, name="late")], priority=2),
        executor.submit([Stage(step, name="later")], priority=2),
        executor.submit([Stage(step, Stage(step, name="input"), name="urgent")], priority=1),
    ]
    finish(executor, *jobs)
    assert calls == ["input", "urgent", "late", "later"]


def test_a_job_is_under_way_once_its_last_stage_has_started(executor):
    job = executor.submit([Stage(step, Stage(step, name="first"), name="last")])
    executor.wait([job], until=lambda job: job.is_under_way)
    assert (calls, job.ended) == (["first"], False)


def test_release_cancels_only_what_no_other_job_needs(executor):
    shared = Stage(step, name="shared")
    dropped = Stage(step, Stage(step, name="own"), shared, name="dropped")
    job, kept = executor.submit([dropped]), executor.submit([Stage(step, shared, name="kept")])
    executor.advance(0)  # "own" takes the slot.
    executor.release(job)
    finish(executor, kept)
    assert calls == ["shared", "kept"]
    assert executor.compute([dropped]) == [3]


def test_a_job_that_is_given_up_ends_with_that_error(executor, monkeypatch):
    monkeypatch.setattr("search.execute.executor.WORKER_START_SECONDS", 0)
    job = executor.submit([Stage(step, name="slow")])
    executor.stop_overdue([job], limit=-1)
    executor.advance(1)
    with pytest.raises(StageError, match="Timeout"):
        executor.results(job)
    assert calls == []


def test_a_hung_stage_is_stopped_for_a_job_that_did_not_ask_for_it_first(monkeypatch):
    class Hanging(LocalBackend):
        def wait(self, tasks, timeout):
            return []

    monkeypatch.setattr("search.execute.executor.WORKER_START_SECONDS", 0)
    executor = Executor(Hanging())
    first, second = (executor.submit([Stage(dict)]) for _ in range(2))
    executor.release(first)
    executor.wait([second], limit=0.01)
    assert str(second.error).startswith("Timeout")


def test_a_constant_is_dropped_when_its_scope_ends():
    executor, rows = Executor(LocalBackend()), np.zeros(3)
    with executor.scope():
        assert executor.compute([Stage(len, executor.constant("rows", rows))]) == [3]
    rows = weakref.ref(rows)
    assert rows() is None


class Roomy(LocalBackend):
    """Four CPUs and 100 bytes. It notes what runs together, and ends the oldest task first."""

    def __init__(self):
        self.together = []

    def room(self):
        return Needs(100, 4)

    def grant(self, needs):
        return needs

    def wait(self, tasks, timeout):
        self.together.append(len(tasks))
        return tasks[:1]


@pytest.mark.parametrize(
    ("needs", "together"),
    [
        ([Needs()] * 5, [4, 4, 3, 2, 1]),
        ([Needs(40)] * 3, [2, 2, 1]),
        ([Needs(cpus=3), Needs(), Needs()], [2, 2, 1]),
        ([Needs(), Needs(500), Needs()], [1, 1, 1]),  # Too large, so alone and in its turn.
    ],
)
def test_stages_start_while_their_memory_and_cpus_fit(needs, together):
    stages = [Stage(dict, number=i).needing(each) for i, each in enumerate(needs)]
    Executor(backend := Roomy()).compute(stages)
    assert backend.together == together


def test_a_stage_whose_workers_keep_dying_fails_in_the_end():
    class Dying(LocalBackend):
        def collect(self, task):
            super().collect(task)
            raise LostError("The worker died.")

    calls.clear()
    with pytest.raises(StageError, match="The worker died"):
        Executor(Dying()).compute([Stage(step, name="fatal")])
    assert len(calls) == 1 + RETRIES


class Sharing(LocalBackend):
    """Two workers for which every stage is quick. A task runs up to ``most`` of its stages."""

    def __init__(self, most=100):
        self.most, self.sizes = most, []

    def slots(self):
        return 2

    def task_seconds(self):
        return 100

    def start(self, calls):
        self.sizes.append(len(calls))
        return tuple(LocalBackend.start(self, [call]) for call in calls[: self.most])

    def collect(self, task):
        return [LocalBackend.collect(self, each)[0] for each in task]


def folds(executor, stage, n=6):
    return [stage.on(executor.constant(f"fold {i}", [i])) for i in range(n)]


@pytest.mark.parametrize(("most", "sizes"), [(100, [3, 3]), (2, [3, 3, 1, 1])])
def test_quick_folds_share_tasks_and_those_left_out_run_later(most, sizes):
    executor = Executor(backend := Sharing(most))
    calls.clear()
    assert executor.compute(folds(executor, Stage(step, name="fit"))) == [1, 2, 3, 4, 5, 6]
    assert (backend.sizes, len(calls)) == (sizes, 6)


def test_stages_of_other_calls_share_no_task():
    Executor(backend := Sharing()).compute([Stage(dict, number=i) for i in range(6)])
    assert backend.sizes == [1] * 6


@pytest.mark.parametrize("kept", [0, 1])
def test_a_stage_outlasts_the_cancelling_of_those_in_its_task(kept):
    executor = Executor(Sharing())
    stages = folds(executor, Stage(step, name="fit"))
    dropped, wanted = executor.submit(stages), executor.submit([stages[kept]])
    executor.advance(0)
    executor.release(dropped)
    finish(executor, wanted)
    assert executor.results(wanted) == [1 + kept]


def test_a_task_that_is_lost_runs_all_its_stages_again():
    class DyingOnce(Sharing):
        def collect(self, task):
            if next(deaths, False):
                raise LostError("The worker died.")
            return super().collect(task)

    deaths, executor = iter([True]), Executor(DyingOnce())
    assert executor.compute(folds(executor, Stage(step, name="fit"))) == [1, 2, 3, 4, 5, 6]
