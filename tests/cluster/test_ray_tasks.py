"""Stages as the tasks of a real Ray, with one worker."""

import os
import time
import uuid
from contextlib import suppress

import pytest

from mlhl.stages import Stage
from search.execute.executor import open_executor


@pytest.fixture(scope="module")
def executor():
    with open_executor(workers=1) as executor:
        yield executor


def test_a_task_runs_quick_stages_in_turn_and_none_after_a_slow_one(executor):
    def nap(seconds, name):
        time.sleep(seconds)
        return name

    backend, naps = executor.backend, {"a": 0, "b": 0, "slow": 0.5, "left": 0}
    calls = [(Stage(nap), [backend.put(naps[name]), backend.put(name)]) for name in naps]
    [task] = backend.wait([backend.start(calls)], 60)
    assert [backend.get(handle) for _, handle in backend.collect(task)] == ["a", "b", "slow"]


@pytest.mark.parametrize(
    ("module", "is_deaf", "survives"),
    [("own", False, True), ("own", True, False), ("numba.x", False, False)],
)
def test_a_cancelled_stage_costs_its_worker_only_if_it_must(
    module, is_deaf, survives, executor, tmp_path, monkeypatch
):
    def hangs(folder):
        (folder / "begun").touch()
        while True:
            with suppress(*[KeyboardInterrupt] * is_deaf):
                eval("sleep(0.05)", {"__name__": module, "sleep": time.sleep})

    def worker():
        return executor.compute([Stage(lambda turn: os.getpid(), turn=uuid.uuid4().hex)])

    if not is_deaf:  # A busy machine may be slow to pass the interruption on.
        monkeypatch.setattr("search.execute.ray_backend._tasks._SECONDS_TO_OBEY", 60)
    before, job = worker(), executor.submit([Stage(hangs, folder=tmp_path)])
    while not (tmp_path / "begun").exists():
        assert not job.ended
        executor.advance(0.1)
    executor.release(job)
    assert (worker() == before) == survives
