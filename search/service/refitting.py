"""Fit the winner of a search on other rows, with no search."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn import config_context
from threadpoolctl import threadpool_limits

from mlhl.data import Dataset, Embedder
from mlhl.data.later import Source, read_for_refit
from mlhl.errors import InputError, check_keys
from mlhl.export import load_model
from search.evaluate.manifest import save_manifest, stored_config
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.finish.again import Choice, Reconclusion
from search.loop.budget import Budget
from search.loop.progress import Progress
from search.loop.scheduler import Scheduler
from search.record.destination import filling, new_folder, refuse_filled
from search.record.folder import Folder, read_json, write_json
from search.record.training import Training
from search.record.trial import Proposal
from search.report import describe_low_level, restate_time
from search.run import executor_for
from search.settings.config import FILE_OPTIONS, SearchConfig
from search.tracking import StoreError, reaching_store
from search.tracking.service import log_refit

__all__ = ["refit_model"]

#: The settings that a refit may be given in place of the search's.
SETTINGS = ("test", "labels", "workers", "address", "tracking", *FILE_OPTIONS)
#: A refit has its own rows, and chooses nothing that it would need held-out rows to judge.
_ANEW = dict.fromkeys(("data", "test", "validation", "trial_time")) | {"holdout": 0}


def refit_model(
    result: str | Path,
    data: Source | Sequence[Source],
    *,
    out: str | Path | None = None,
    trust: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Fit the winning settings of a search, with its ensemble, on new or more rows.

    Thresholds and calibration are learned again, by cross-validation. New labels are taken up.

    Parameters
    ----------
    result : str or path
        The result folder of a search, or of a refit.
    data : str, path, data frame, or a list of those
        All the rows to fit on, with their labels. To keep the search's rows, name its file too.
    out : path, optional
        A new or empty folder for the result. The default is a new one under ``runs/``.
    trust : bool, default=False
        Whether the code that the search's settings name may be imported.
    progress : Progress, optional
        Is told the notes, which by default go to the ``mlhl`` logger.
    **settings
        In place of the search's: ``test``, ``labels``, ``workers``, ``address``, ``tracking``,
        ``encoding``, ``header``, ``decimal``, ``date_order``, ``tag_separator``, ``blank_labels``.

    Returns
    -------
    dict
        The content of the new ``result.json``. ``refit`` has both folders' paths.
    """
    started, progress, earlier = time.monotonic(), progress or Progress(), Folder(result)
    check_keys(settings, SETTINGS, "the arguments of refit_model")
    if out is not None:
        refuse_filled(Path(out), "--out")
    stored = earlier.read_settings()
    if not earlier.result.is_file():
        raise InputError(f"The search in {result} has not finished. Go on with it by --resume.")
    choice = Choice.of(read_json(earlier.result))
    config = stored_config(earlier, _ANEW | settings | {"trials": len(choice.members)}, trust=trust)
    rows = _read(data, earlier, config, trust=trust)
    out = Path(out or new_folder(f"{stored['name'][:34]}-refit"))
    config = config.model_copy(update={"out": out, "space": _narrowed(config.space, choice)})
    with config_context(transform_output="default"):
        setup = Setup.new(config, rows)
        if pinned := stored["identity"].get("embed"):  # The hub may have a later revision.
            setup = replace(setup, embedder=Embedder(**pinned))
        for note in setup.problem.data.notes:
            progress.note(note)
        with filling(out) as folder:
            budget = Budget(config, started)
            with budget.stopping_on_signals(abort=True):
                _fit(setup, folder, choice, budget)
            outcome = read_json(folder.result) | {"seconds": budget.elapsed}
            outcome["refit"] = {"of": str(earlier.path), "folder": str(folder.path)}
            restate_time(folder.path / "report.html", outcome["seconds"])
            write_json(folder.result, outcome)
    if config.tracking:
        try:
            with reaching_store():
                outcome["run_id"] = log_refit(folder, earlier.model)
            write_json(folder.result, outcome)
        except StoreError as error:
            progress.note(f"The refit is not in MLflow. {error}")
    return outcome


def _read(data: Any, earlier: Folder, config: SearchConfig, *, trust: bool) -> Dataset:
    """Read the rows as the earlier model does, and say how they stand to those that it had."""
    is_several = isinstance(data, list | tuple) and not any(isinstance(x, Mapping) for x in data)
    if not (sources := data if is_several else [data]):
        raise InputError("There is no data. Name a file, a named set or a data frame.")
    schema = load_model(earlier.model, trust=trust).schema
    options = config.pick("labels", "ignore", "groups", "order_by", *FILE_OPTIONS)
    rows = read_for_refit(sources, schema, **options)
    rows.cautions.append(
        f"This is a refit of {earlier.path.name}, with no search. Its scores are its own, but may "
        "be too high on rows that chose its settings."
    )
    if training := Training.read(earlier.model):
        as_before = replace(rows, schema=schema, groups=None)
        if len(training.profile.rows) and not training.profile.repeats(as_before).any():
            rows.notes.append(
                f"None of the earlier model's {training.profile.n_rows:,} training rows is among "
                "these. To keep them, name their file too."
            )
    return rows


def _narrowed(space: Mapping[str, Any], choice: Choice) -> dict[str, Any]:
    """Keep the winner's models and its number of neighbours, whatever suits the new rows."""
    listed = space.get("low_level")
    names = [member["low_level"] for member in choice.members]
    models = {name: listed.get(name) if isinstance(listed, Mapping) else None for name in names}
    return {**space, "low_level": models, **({"k": [k]} if (k := choice.params.get("k")) else {})}


def _fit(setup: Setup, folder: Folder, choice: Choice, budget: Budget) -> None:
    """Cross-validate each member as a trial, and end as a search does."""
    history = setup.history(folder)
    save_manifest(folder, setup, history, fitting=True)
    for serial, params in enumerate(choice.trials()):
        history.add(Proposal(serial, params))  # The scheduler runs open proposals first.
    with executor_for(setup.config) as workers, workers.scope():
        bench = Workbench(setup.task, folder, workers)
        try:
            with threadpool_limits(None if setup.config.workers == 0 else 1):
                Scheduler(bench, history, budget).run(lambda: 0.0, lambda: None)
        except InputError:
            if not any(trial.error for trial in history.trials):
                raise
        for trial in history.trials:
            if trial.error:
                raise InputError(
                    f"{describe_low_level(trial.params)} cannot be fitted on these rows: "
                    f"{trial.error}\nSearch again on them."
                )
        Reconclusion(
            choice,
            setup,
            bench,
            history,
            limit=budget.trial_limit(workers.backend.slots()),
            clock=lambda: budget.elapsed,
            importance={},
        ).run(list(history.fits.values()))
