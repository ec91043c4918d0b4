"""One search, from its settings to its result folder."""

import functools
import re
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from mlhl.data import Dataset
from mlhl.errors import InputError
from search.budget import Budget
from search.config import SearchConfig
from search.executor import Executor, open_executor
from search.folder import Folder, read_json, write_json
from search.optuna_backend import StoredStudy
from search.progress import Progress
from search.refit import refit
from search.results import judge, publish
from search.scheduler import Scheduler
from search.setup import Setup, stored_config
from search.tracking import mlflow_module
from search.tracking.uploader import Uploader
from search.trial import Proposal, Trial
from search.winner import blend_pool, choose
from search.workbench import Workbench

__all__ = ["Outcome", "conduct", "run_search"]

#: Seconds for loading MLflow and writing the model and the report, and more for each label cell.
_FINISH_SECONDS, _FINISH_SECONDS_PER_CELL = 5.0, 1e-5


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a search leaves. ``estimator`` is None if a resume found nothing left to do."""

    folder: Path
    result: dict[str, Any]
    trials: list[Trial]
    estimator: Pipeline | None


def run_search(
    config: SearchConfig, *, executor: Executor | None = None, resume: bool = False
) -> dict[str, Any]:
    """Run a search, and return the content of its ``result.json``."""
    return conduct(config, executor=executor, resume=resume).result


def conduct(
    config: SearchConfig,
    *,
    data: Dataset | None = None,
    executor: Executor | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    started: float | None = None,
    files: bool = True,
) -> Outcome:
    """Run a search.

    Parameters
    ----------
    config : SearchConfig
    data : Dataset, optional
        Takes the place of ``config.data``.
    executor : Executor, optional
        Shared with other searches. By default the search opens its own.
    resume : bool
        Continue what ``config.out`` holds, if anything. Settings not given stay as they were.
    progress : Progress, optional
    started : float, optional
        When the time budget began, by `time.monotonic`.
    files : bool
        Whether to write the model, the tables and the report.
    """
    started = time.monotonic() if started is None else started
    progress = progress or Progress()
    if resume and config.out is None:
        raise InputError("--resume needs --out, the folder of the search to continue.")
    if resume and config.out and Folder(config.out).settings.exists():
        config = stored_config(Folder(config.out), config.given())
    setup = Setup.new(config, data)
    folder = Folder(config.out or _new_folder(setup.problem.data.name))
    with ExitStack() as stack:
        stack.enter_context(folder.locked())
        setup = _claim(folder, setup, resume=resume)
        name, maximize = f"mlhl-{setup.id}", setup.metric.sign > 0
        study = StoredStudy(
            name, setup.space, maximize=maximize, file=folder.study, url=config.storage
        )
        setup.save(folder)
        budget = Budget(config, started, _spent(folder))
        stack.enter_context(budget.stopping_on_signals())
        stack.enter_context(progress.showing(setup, budget))
        uploader = stack.enter_context(Uploader(folder, enabled=config.tracking))
        trials, estimator = folder.trials(), None
        if _is_done(folder, trials, budget, config):
            result = read_json(folder.result)
        else:
            executor = executor or stack.enter_context(_executor(config))
            bench = Workbench(setup, folder, executor)
            scheduler = Scheduler(bench, budget)
            trials = scheduler.trials

            def on_progress() -> None:
                study.catch_up(trials)
                progress.update(len(trials), scheduler.planner.best)

            scheduler.run(_Reserve(bench, scheduler, uploader), on_progress)
            progress.status("Fitting the winner")
            result, estimator = _finish(bench, scheduler, study, budget, files=files)
        study.catch_up(trials)
        if study.problem:
            progress.note(
                f"The Optuna study is incomplete ({study.problem}). --resume completes it."
            )
        progress.status("Logging to MLflow")
        result["run_id"] = uploader.finish(len(trials), progress.note) or result["run_id"]
        if estimator is not None:
            result["seconds"] = budget.elapsed
        write_json(folder.result, result)
    return Outcome(folder.path, result, trials, estimator)


def _finish(
    bench: Workbench, scheduler: Scheduler, study: StoredStudy, budget: Budget, *, files: bool
) -> tuple[dict[str, Any], Pipeline]:
    problem, trials = bench.setup.problem, scheduler.trials
    winner = choose(bench, trials, scheduler.planner.fits.values())
    row_sets = [problem.train, *([(problem.data.X, problem.data.Y)] if problem.holds_out else [])]
    models = refit(bench, winner, row_sets, meanwhile=mlflow_module if files else lambda: None)
    verdict = judge(bench, winner, models[0], trials)
    verdict.result["seconds"] = budget.elapsed
    if files:
        publish(bench, winner, models[-1], verdict, trials, study.importance(trials))
    exhausted = len(trials) < budget.trials and not budget.timed and not budget.interrupted
    bench.folder.append(
        "finished",
        trials=len(trials),
        elapsed=budget.elapsed,
        time=None if budget.interrupted else bench.setup.config.seconds,
        exhausted=exhausted,
        ensemble=bench.setup.config.ensemble,
    )
    return verdict.result, models[-1]


class _Reserve:
    """Estimates the seconds that the finish will take, at most twice a second."""

    def __init__(self, bench: Workbench, scheduler: Scheduler, uploader: Uploader) -> None:
        self._bench, self._scheduler, self._uploader = bench, scheduler, uploader
        self._at = functools.lru_cache(maxsize=1)(self._estimate)

    def __call__(self) -> float:
        return self._at(int(2 * time.monotonic()))

    def _estimate(self, _: int) -> float:
        setup, trials = self._bench.setup, self._scheduler.trials
        pool = blend_pool(self._scheduler.planner.fits.values())
        # A fit on all rows takes longer than a fold's, and about half of a pool gets a weight.
        fits = [1.5 * (fit.cost or 0) / setup.problem.n_folds for fit in pool]
        fits = fits if setup.config.ensemble else fits[:1]
        graphs = max((t.seconds - t.fit_seconds for t in trials), default=0) / setup.problem.n_folds
        work = (0.6 * sum(fits) + graphs) * (2.4 if setup.problem.holds_out else 1)
        refit_seconds = max(work / max(self._bench.executor.backend.slots(), 1), *fits, 0)
        writing = _FINISH_SECONDS + _FINISH_SECONDS_PER_CELL * self._bench.scorer.Y.size + graphs
        return max(refit_seconds + writing, self._uploader.backlog_seconds(len(trials)))


def _claim(folder: Folder, setup: Setup, *, resume: bool) -> Setup:
    if folder.settings.exists():
        if resume:
            return setup.continuing(folder)
        raise InputError(
            f"{folder.path} already holds a search. Add --resume to continue it, or choose "
            "another --out."
        )
    if not folder.is_empty():
        raise InputError(f"{folder.path} is not empty. Choose a new folder for --out.")
    return setup


def _spent(folder: Folder) -> float:
    events = (event for event, _ in folder.events())
    return max(
        (
            e.elapsed if isinstance(e, Trial) else e.get("elapsed", 0)
            for e in events
            if not isinstance(e, Proposal)
        ),
        default=0.0,
    )


def _is_done(folder: Folder, trials: list[Trial], budget: Budget, config: SearchConfig) -> bool:
    """Whether the folder's result is already what this budget would give."""
    endings = [e for e, _ in folder.events() if isinstance(e, dict) and e["event"] == "finished"]
    if not (endings and folder.result.exists()):
        return False
    last = endings[-1]
    spent = (
        last["exhausted"] or len(trials) >= budget.trials or (last["time"] or 0) >= budget.seconds
    )
    return bool(spent and (last["trials"], last["ensemble"]) == (len(trials), config.ensemble))


def _executor(config: SearchConfig) -> Any:
    cache = config.cache_mb and config.cache_mb * 2**20
    return open_executor(
        config.workers, config.address, cpus_per_task=config.cpus_per_task, cache_bytes=cache
    )


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name)[:40]
    return Path("runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
