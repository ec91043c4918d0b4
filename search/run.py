"""One search, from its settings to its result folder."""

import math
import time
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn import config_context
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from mlhl.data import Dataset, Splits
from mlhl.precompile import compiling_ahead
from search.evaluate.manifest import claim, resumed_config, save_manifest
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.execute.executor import Executor, open_executor
from search.execute.private_ray import head_start
from search.finish.conclusion import Conclusion
from search.finish.saving import refuse_unsavable
from search.loop.budget import Budget
from search.loop.progress import Progress
from search.loop.recheck import recheck
from search.loop.reserve import Reserve
from search.loop.scheduler import Scheduler
from search.record.destination import new_folder
from search.record.folder import Folder, read_json, write_json
from search.record.history import History
from search.record.trial import Trial
from search.report import restate_time
from search.settings.config import SearchConfig
from search.settings.ray_job import lasting
from search.tracking.study import StoredStudy
from search.tracking.uploader import Uploader

__all__ = ["Outcome", "conduct", "executor_for", "run_search"]

#: A part of the final fit has more rows than a fold, and gets this many times a trial's time.
_FINAL_FIT_TRIALS = 4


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
    splits: Splits | None = None,
    executor: Executor | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: Progress | None = None,
    started: float | None = None,
    files: bool = True,
    abort_on_ctrl_c: bool = False,
) -> Outcome:
    """Run a search.

    Parameters
    ----------
    config : SearchConfig
    data : Dataset, optional
        Takes the place of ``config.data``.
    splits : Splits, optional
        Take the place of the folds and of the held-out rows.
    executor : Executor, optional
        Shared with other searches. By default the search opens its own.
    resume : bool
        Continue what ``config.out`` holds, if anything. Settings not given stay as they were.
    trust : bool
        Whether a resume may import code that only the folder's settings name.
    progress : Progress, optional
    started : float, optional
        When the time budget began, by `time.monotonic`.
    files : bool
        Whether to write the model, the tables and the report.
    abort_on_ctrl_c : bool
        Whether Ctrl-C is raised. By default it ends the trials, and the best so far is fitted.
    """
    started = time.monotonic() if started is None else started
    progress = progress or Progress()
    if config.out and (out := lasting(config.out)) != config.out:
        config = config.model_copy(update={"out": out})
    if resume:
        config = resumed_config(config, has_data=data is not None, trust=trust)
    with ExitStack() as stack:
        stack.enter_context(config_context(transform_output="default"))  # As on the workers.
        if config.seconds and config.workers != 0 and not config.space:
            stack.enter_context(compiling_ahead())
        if not (executor or resume):
            stack.enter_context(head_start(config.workers, config.address, config.cpus_per_task))
        earlier = Folder(config.out) if resume and config.out else None
        setup = Setup.new(config, data, splits, earlier)
        folder = Folder(config.out or lasting(new_folder(setup.problem.data.name)))
        stack.enter_context(folder.locked())
        setup = claim(folder, setup, resume=resume)
        name, maximize = f"mlhl-{setup.id}", setup.metric.sign > 0
        study = StoredStudy(
            name, setup.space, maximize=maximize, file=folder.study, url=config.storage
        )
        history, estimator = setup.history(folder), None
        done = _is_done(folder, history, config)
        save_manifest(folder, setup, history, fitting=not done)
        # A finished search has spent its time, but may still have to upload.
        budget = Budget(config, started, 0 if done else history.elapsed)
        stack.enter_context(budget.stopping_on_signals(abort=abort_on_ctrl_c))
        stack.enter_context(progress.showing(setup.metric.name, setup.problem.summary(), budget))
        for note in setup.problem.data.notes:
            progress.note(note)
        uploader = stack.enter_context(Uploader(folder, enabled=config.tracking))
        stack.callback(study.catch_up, history.trials)
        if not done:
            opened = nullcontext(executor) if executor else executor_for(config)
            with opened as workers, workers.scope():
                bench = _workbench(setup, folder, workers, progress)
                n_test = setup.problem.summary()["test_rows"]
                reserve = Reserve(
                    bench, history, budget, uploader.backlog_seconds, n_test, files=files
                )
                if files:
                    refuse_unsavable(bench)
                _run_trials(bench, history, budget, reserve, study, uploader, progress)
                if not _is_current(folder, history, config):
                    if folder.result.exists():
                        progress.note(f"Replacing the earlier result in {folder.path}.")
                    progress.status("Fitting the winner")
                    estimator = _finish(setup, bench, history, budget, reserve, study, files)
        if estimator is None:
            progress.note("The result stands: the budget or the space has no trial left.")
        study.catch_up(history.trials)
        if study.problem:
            progress.note(
                f"The Optuna study is incomplete ({study.problem}). --resume completes it."
            )
        progress.status("Logging to MLflow")
        result = read_json(folder.result)
        run_id = uploader.finish(len(history.trials), budget.is_over, progress.note)
        result["run_id"] = run_id or result["run_id"]
        if estimator is not None:
            result["seconds"] = budget.elapsed
            if files:
                restate_time(folder.path / "report.html", result["seconds"])
        write_json(folder.result, result)
    return Outcome(folder.path, result, history.trials, estimator, budget.interrupted)


def _workbench(setup: Setup, folder: Folder, workers: Executor, progress: Progress) -> Workbench:
    if setup.embedder:
        progress.note(f"Embedding the texts with {setup.embedder.source}.")
    bench = Workbench(setup.task, folder, workers)
    if setup.embedder:  # Now, so that the end of the search takes no time that it cannot foresee.
        for data in filter(None, (setup.problem.data, setup.problem.test_file)):
            bench.read(data.X)
    return bench


def _run_trials(
    bench: Workbench,
    history: History,
    budget: Budget,
    reserve: Reserve,
    study: StoredStudy,
    uploader: Uploader,
    progress: Progress,
) -> None:
    if any(fit.outdated for fit in history.fits.values()):
        progress.note("The code has changed since these trials ran, so their fits are repeated.")
        if stale := recheck(bench, history, budget):
            progress.note(f"The scores of {stale:,} trials no longer hold, so those run again.")

    def on_progress() -> None:
        study.catch_up(history.trials)
        uploader.warn_early(progress.note)
        progress.update(history.n_counted, history.best)

    # The workers have the cores, and BLAS threads that wait for one are very slow.
    with threadpool_limits(None if bench.task.config.workers == 0 else 1):
        Scheduler(bench, history, budget).run(reserve, on_progress)


def _finish(
    setup: Setup,
    bench: Workbench,
    history: History,
    budget: Budget,
    reserve: Reserve,
    study: StoredStudy,
    files: bool,
) -> Pipeline:
    """Write the result, note in the journal what it stands for, and return the model."""
    config, out_of_time = setup.config, not budget.interrupted and history.n_counted < budget.trials
    model = Conclusion(
        setup,
        bench,
        history,
        limit=_FINAL_FIT_TRIALS * budget.trial_limit(bench.executor.backend.slots()),
        clock=lambda: budget.elapsed,
        importance=study.importance(history.trials) if files else None,
        timing=reserve if budget.timed else None,
    ).run(reserve.affordable_pool())
    history.add(
        "finished",
        trials=len(history.trials),
        elapsed=budget.elapsed,
        time=config.seconds if out_of_time else None,
        ensemble=config.ensemble,
    )
    return model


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
    seconds, trials = max(history.endings[-1]["time"] or 0, history.elapsed), history.n_counted
    return trials >= (config.trials or math.inf) or seconds >= (config.seconds or math.inf)


def executor_for(config: SearchConfig) -> AbstractContextManager[Executor]:
    """Open the workers that a config asks for."""
    cache = config.cache_mb and config.cache_mb * 2**20
    return open_executor(
        config.workers, config.address, cpus_per_task=config.cpus_per_task, cache_bytes=cache
    )
