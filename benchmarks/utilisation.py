"""How busy does one driver keep its workers?

The planner, scheduler, result folder, Optuna study, MLflow mirror and Ray are the real
ones, over the default space. Only the stages are stand-ins: each sleeps in a Ray worker and hands
back a result that was computed beforehand, so a small machine can hold many workers. A stage that
scores a trial sleeps for as long as real scoring takes.

    python benchmarks/utilisation.py --workers 64 --stage-seconds 1 0.5 0.25
"""

import argparse
import contextlib
import functools
import pickle
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
from common import seconds as best_seconds
from sklearn.datasets import make_multilabel_classification

from mlhl.scoring import score_trial
from mlhl.stages import Receipt, Stage
from search.evaluate.manifest import save_manifest
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.execute.backend import LocalBackend
from search.execute.executor import Executor
from search.execute.ray_backend import RayBackend, connect, ray
from search.loop.budget import Budget
from search.loop.scheduler import Scheduler
from search.record.folder import Folder, read_json
from search.settings.config import SearchConfig
from search.tracking.study import StoredStudy
from search.tracking.uploader import Uploader


@ray.remote(num_cpus=1)
def sleep(seconds, params, *_):
    """Stand in for a task. Its results stay pickled, so the worker need not import mlhl."""
    yield None
    spans = []
    for result in params[0]:
        start = time.time()
        time.sleep(seconds)
        spans.append((start, time.time()))
        yield result
    yield spans


class SleepingBackend(RayBackend):
    """Runs `sleep` in place of every stage, and keeps when each began and ended."""

    work = sleep

    def __init__(self, workers, seconds, results):
        super().__init__(workers, cpus_per_task=1)
        self.spans = []
        self._seconds, self._results = seconds, results
        self._rng = np.random.default_rng(0)

    def put(self, value):
        return super().put(cloudpickle.dumps(value))

    def get(self, handle):
        value = pickle.loads(super().get(handle))
        if isinstance(value, np.ndarray):  # Fits must differ, or the planner has nothing to learn.
            return 0.7 * value + 0.3 * self._rng.random(value.shape)
        return value

    def start(self, calls):
        seconds, results = zip(*(self._stand_in(stage) for stage, _ in calls), strict=True)
        stage = calls[0][0]
        params = results, pickle.dumps(stage.params)
        stand_in = SimpleNamespace(function=seconds[0], params=params, needs=stage.needs)
        return super().start([(stand_in, inputs) for _, inputs in calls])

    def _stand_in(self, stage):
        if stage.function is not score_trial:
            return self._seconds, self._results.get(kind(stage))
        seconds, real = self._results[stage.params["params"]["rule"]]
        folds = np.add(real["fold_scores"], self._rng.normal(0, 0.01)).tolist()
        params = {"lam": 0.5, "tau": 0.5} | stage.params["params"]
        found = {"params": params, "score": float(np.mean(folds)), "fold_scores": folds}
        return seconds, pickle.dumps(real | found)

    def collect(self, task):
        outcomes = super().collect(task)
        self.spans += [span for span, _ in outcomes]
        return [(Receipt(end - start, 0, ""), value) for (start, end), value in outcomes]

    def cancel(self, task):
        self.collect(task)  # Its stages count, and the next measurement needs its worker.


def kind(stage: Stage):
    """Return a stage's function, measures and fold, which decide the shape of its result."""
    first = stage
    while "fold" not in first.params:
        first = first.inputs[0]
    return stage.function.__name__, tuple(stage.params.get("measures", ())), first.params["fold"]


def real_results(config):
    """Return the pickled results of one real fit and one real graph, by `kind`."""
    setup, executor = Setup.new(config), Executor(LocalBackend())
    bench = Workbench(setup.task, Folder("unused"), executor)
    params = setup.space.start("br-nb", {}) | setup.space.cheap_start({"graph": "knn"})
    stages = bench.paths.low_level(params) + bench.graph_stages(params)
    results = {kind(stage): pickle.dumps(value) for stage, value in executor.as_completed(stages)}
    C = setup.problem.splits.join(executor.compute(bench.paths.low_level(params)))
    evidence = executor.compute(bench.graph_stages(params))
    for rule in setup.space.cheap["rule"].values:
        swept = setup.space.for_sweep(params | {"rule": rule})
        score = functools.partial(score_trial, bench.scorer, *evidence, params=swept, C=C)
        results[rule] = best_seconds(score), score()
    return results


def ceiling(workers, seconds, window):
    """Return how busy Ray keeps the workers when the driver does nothing but refill them."""
    running, busy, end = {}, 0.0, time.time() + window
    while time.time() < end or running:
        while time.time() < end and len(running) < workers:
            steps = sleep.remote(seconds, [[None]])
            running[steps.completed()] = steps
        [ended], _ = ray.wait(list(running))
        [(start, stop)] = ray.get([*running.pop(ended)][-1])
        busy += max(min(stop, end) - start, 0)
    return busy / (window * workers)


def measure(config, backend, warm_up, window):
    """Search for a while, and return the table's cells for the time after ``warm_up``."""
    setup, folder = Setup.new(config), Folder(tempfile.mkdtemp(dir="."))
    history = setup.history(folder)
    save_manifest(folder, setup, history, fitting=True)
    study = StoredStudy(setup.id, setup.space, maximize=True, file=folder.study, url=config.storage)
    with Uploader(folder, enabled=True):
        while not folder.tracking.exists():
            time.sleep(0.1)
        budget = Budget(config, time.monotonic())
        scheduler = Scheduler(Workbench(setup.task, folder, Executor(backend)), history, budget)
        begin, cpu = time.time() + warm_up, time.thread_time()
        end = begin + window

        def on_progress():
            study.catch_up(history.trials)
            budget.interrupted = time.time() > end

        scheduler.run(lambda: 0.0, on_progress)
        load = (time.thread_time() - cpu) / (warm_up + window)
        behind = len(history.trials) - read_json(folder.tracking)["trials"]
    assert not (errors := {trial.error for trial in history.trials} - {None}), errors
    busy = np.diff(np.clip(backend.spans, begin, end)).sum() / (window * backend.slots())
    stages = sum(begin <= ended < end for _, ended in backend.spans)
    trials = sum(begin <= trial.timestamp < end for trial in history.trials)
    return f"{busy:.1%} | {stages / window:.0f} | {trials / window:.1f} | {load:.0%} | {behind}"


def write_data(path, rows, labels):
    X, Y = make_multilabel_classification(rows, 20, n_classes=labels, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    table.to_csv(path, index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--stage-seconds", type=float, nargs="+", default=[1.0])
    parser.add_argument("--budgets", nargs="+", choices=["time", "trials"], default=["time"])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--labels", type=int, default=10)
    parser.add_argument("--warm-up", type=float, default=5.0, help="seconds that are not counted")
    parser.add_argument("--window", type=float, default=20.0, help="seconds that are counted")
    args = parser.parse_args()
    budgets = {"time": {"time": "1h"}, "trials": {"trials": 10**6}}
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        connect(args.workers, None, cpus_per_task=1),
    ):
        write_data(Path("data.csv"), args.rows, args.labels)
        data = {"data": "data.csv", "labels": "y*"}
        configs = {budget: SearchConfig(**data, **budgets[budget]) for budget in args.budgets}
        results = {budget: real_results(config) for budget, config in configs.items()}
        while True:  # Until every worker has started, so that all of these overlap.
            spans = ray.get(
                [[*s][-1] for s in [sleep.remote(1, [[None]]) for _ in range(args.workers)]]
            )
            if max(start for [(start, _)] in spans) < min(end for [(_, end)] in spans):
                break
        print("| Workers | Stage | Budget | Busy | Stages/s | Trials/s | Driver CPU | MLflow lag |")
        print("|---|---|---|---|---|---|---|---|")
        for seconds in args.stage_seconds:
            most = ceiling(args.workers, seconds, args.window)
            print(
                f"| {args.workers} | {seconds:g} s | Ray alone | {most:.1%} | | | | |", flush=True
            )
            for budget, config in configs.items():
                backend = SleepingBackend(args.workers, seconds, results[budget])
                cells = measure(config, backend, args.warm_up, args.window)
                print(f"| {args.workers} | {seconds:g} s | {budget} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
