"""One search, from its settings to its result folder."""

import math
import re
import time
import uuid
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from mlhl.data import Dataset
from mlhl.errors import InputError
from search.evaluate.setup import Setup, stored_config
from search.evaluate.workbench import Workbench
from search.execute.executor import Executor, open_executor
from search.finish.refit import refit
from search.finish.results import judge, publish
from search.finish.winner import Winner, choose
from search.loop.budget import Budget
from search.loop.progress import Progress
from search.loop.reserve import Reserve
from search.loop.scheduler import Scheduler
from search.record.folder import Folder, read_json, write_json
from search.record.history import History
from search.record.trial import Trial
from search.settings.config import SearchConfig
from search.tracking import mlflow_module
from search.tracking.study import StoredStudy
from search.tracking.uploader import Uploader

__all__ = ["Outcome", "conduct", "executor_for", "run_search"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a search leaves. ``estimator`` is None if a resume found nothing left to do."""

    folder: Path
    result: dict[str, Any]
    trials: list[Trial]
    estimator: Pipeline | None
    #: Whether a signal cut the trials short.
    interrupted: bool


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
    if resume:
        config = _resumed(config, has_data=data is not None)
    setup = Setup.new(config, data, Folder(config.out) if resume and config.out else None)
    folder = Folder(config.out or _new_folder(setup.problem.data.name))
    with ExitStack() as stack:
        stack.enter_context(folder.locked())
        setup = _claim(folder, setup, resume=resume)
        name, maximize = f"mlhl-{setup.id}", setup.metric.sign > 0
        study = StoredStudy(
            name, setup.space, maximize=maximize, file=folder.study, url=config.storage
        )
        setup.save(folder)
        history, estimator = setup.history(folder), None
        trials, done = history.trials, _is_done(folder, history, config)
        # A finished search has spent its time, but may still have to upload.
        budget = Budget(config, started, 0 if done else history.elapsed)
        stack.enter_context(budget.stopping_on_signals())
        stack.enter_context(progress.showing(setup.metric.name, setup.problem.summary(), budget))
        for note in setup.problem.data.notes:
            progress.note(note)
        uploader = stack.enter_context(Uploader(folder, enabled=config.tracking))
        if not done:
            with nullcontext(executor) if executor else executor_for(config) as workers:
                bench = Workbench(setup.task, folder, workers)

                def on_progress() -> None:
                    study.catch_up(trials)
                    progress.update(len(trials), history.best)

                reserve = Reserve(bench, history, budget, uploader.backlog_seconds)
                # The workers have the cores, and BLAS threads that wait for one are very slow.
                with threadpool_limits(None if config.workers == 0 else 1):
                    Scheduler(bench, history, budget).run(reserve, on_progress)
                if not _is_current(folder, history, config):
                    if folder.result.exists():
                        progress.note(f"Replacing the earlier result in {folder.path}.")
                    progress.status("Fitting the winner")
                    winner = choose(bench, history.ranked(), reserve.affordable_pool())
                    estimator = _finish(setup, bench, history, winner, study, budget, files=files)
        if estimator is None:
            progress.note("The result stands: the budget or the space has no trial left.")
        study.catch_up(trials)
        if study.problem:
            progress.note(
                f"The Optuna study is incomplete ({study.problem}). --resume completes it."
            )
        progress.status("Logging to MLflow")
        result = read_json(folder.result)
        run_id = uploader.finish(len(trials), budget.is_over, progress.note)
        result["run_id"] = run_id or result["run_id"]
        if estimator is not None:
            result["seconds"] = budget.elapsed
        write_json(folder.result, result)
    return Outcome(folder.path, result, trials, estimator, budget.interrupted)


def _finish(
    setup: Setup,
    bench: Workbench,
    history: History,
    winner: Winner,
    study: StoredStudy,
    budget: Budget,
    *,
    files: bool,
) -> Pipeline:
    """Fit and score the winner, write the result, and return the model to export."""
    problem, config, trials = setup.problem, setup.config, history.trials
    time_used_up = None if budget.interrupted else config.seconds
    row_sets = [problem.train, *([(problem.data.X, problem.data.Y)] if problem.holds_out else [])]
    models = refit(bench, winner, row_sets, meanwhile=mlflow_module if files else lambda: None)
    verdict = judge(setup, bench, history, winner, models[0])
    verdict.result["seconds"] = budget.elapsed
    if files:
        publish(setup, bench, winner, models[-1], verdict, trials, study.importance(trials))
    else:
        write_json(bench.folder.result, verdict.result)
    history.add(
        "finished",
        trials=len(trials),
        elapsed=budget.elapsed,
        time=time_used_up if len(trials) < budget.trials else None,
        ensemble=config.ensemble,
    )
    return models[-1]


def _resumed(config: SearchConfig, *, has_data: bool) -> SearchConfig:
    """Lay the settings over those stored. A search killed before it stored any starts anew."""
    if config.out is None:
        raise InputError("--resume needs --out, the folder of the search to continue.")
    folder = Folder(config.out)
    if not folder.settings.exists() and (has_data or config.data):
        return config
    return stored_config(folder, config.given())


def _claim(folder: Folder, setup: Setup, *, resume: bool) -> Setup:
    """Make the folder ready for this search, or refuse it and change nothing."""
    if folder.settings.exists():
        if not resume:
            raise InputError(
                f"{folder.path} already holds a search. Add --resume to continue it, or choose "
                "another --out."
            )
        setup = setup.continuing(folder)
        folder.repair()
    elif folder.is_empty():
        folder.study.unlink(missing_ok=True)  # That of a search that died as it began.
    else:
        raise InputError(f"{folder.path} is not empty. Choose a new folder for --out.")
    return setup


def _is_current(folder: Folder, history: History, config: SearchConfig) -> bool:
    """Whether the folder's result is the one that these trials give."""
    return folder.result.exists() and any(
        (ending["trials"], ending["ensemble"]) == (len(history.trials), config.ensemble)
        for ending in history.endings[-1:]
    )


def _is_done(folder: Folder, history: History, config: SearchConfig) -> bool:
    """Whether the result is current, and the budget is used up."""
    if not _is_current(folder, history, config):
        return False
    seconds = max(history.endings[-1]["time"] or 0, history.elapsed)
    trials = len(history.trials)
    return trials >= (config.trials or math.inf) or seconds >= (config.seconds or math.inf)


def executor_for(config: SearchConfig) -> AbstractContextManager[Executor]:
    """Open the workers that a config asks for."""
    cache = config.cache_mb and config.cache_mb * 2**20
    return open_executor(
        config.workers, config.address, cpus_per_task=config.cpus_per_task, cache_bytes=cache
    )


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name)[:40]
    return Path("runs", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
