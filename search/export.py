"""Take the model of a search or of one of its trials to a folder, or to MLflow's registry."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from mlhl.errors import InputError
from mlhl.export import find_model, load_model
from search.record.destination import refuse_filled
from search.record.folder import Folder, read_json
from search.record.scratch import remove_abandoned, scratch_folder
from search.tracking import log_run, reaching_store
from search.tracking.registry import (
    OnFile,
    Record,
    download_model,
    download_version,
    find_run,
    register_model,
)

__all__ = ["Stored", "export_model", "fetched_model"]

RUN_ID = re.compile(r"[0-9a-f]{32}")


def export_model(
    source: str | Path,
    *,
    to: Path | None = None,
    register: str | None = None,
    alias: str | None = None,
    folder: Path | None = None,
    trust: bool = False,
    on_file: OnFile = lambda done, total: None,
) -> str | None:
    """Export the model of a result folder, a search's run or a trial's run.

    Parameters
    ----------
    source : str or Path
        A result folder, a model folder or an MLflow run id. A trial is refitted.
    to : Path, optional
        A new or empty folder for the model.
    register : str, optional
        The registered model to which it is added as a new version.
    alias : str, optional
        An alias to point at that version.
    folder : Path, optional
        Where the run's result folder is now, if it has been moved.
    trust : bool, default=False
        Whether the model may hold, or a refit may import, code that is not part of ``mlhl``.
    on_file : callable, optional
        Is told before each file of an upload how many have arrived, and how many there are.

    Returns
    -------
    str or None
        The URI of the registered version.
    """
    if alias is not None and register is None:
        raise InputError("An alias names a registered version. Add --register NAME.")
    if to is not None:
        remove_abandoned(to)
        refuse_filled(to, "--to")
    is_folder = Path(source).is_dir()
    needs_store = register is not None or (not is_folder and RUN_ID.fullmatch(str(source)))
    with scratch_folder() as scratch, reaching_store() if needs_store else nullcontext():
        if is_folder:
            run, model, record = None, find_model(source), _record_of(Folder(source))
        else:
            run = _given_run(str(source))
            model, record = _model_of_run(run, folder, scratch / "model", trust=trust)
        load_model(model, trust=trust)  # What does not open is not passed on.
        uri = None
        if register is not None:
            # A folder may come from a search that was tracked somewhere else.
            run = run or _run_of(Folder(source)) or find_run(log_run(f"export {register}"))
            uri = register_model(run, model, record, register, alias, on_file)
        if to is not None:
            _copy_whole(model, to)
    return uri


class Stored(NamedTuple):
    """A model on this machine: what it is called, its folder, its scores and what they aimed at."""

    name: str
    path: Path
    record: Record
    metric: str | None = None


@contextmanager
def fetched_model(source: str | Path, *, trust: bool) -> Iterator[Stored]:
    """Give, for the block, the model of a folder, of a run or of a ``models:/`` URI."""
    name = str(source)
    if Path(source).is_dir() or not (name.startswith("models:") or RUN_ID.fullmatch(name)):
        folder = Folder(source)
        metric = read_json(folder.result).get("metric") if folder.result.is_file() else None
        yield Stored(name, find_model(source), _record_of(folder), metric)
        return
    with scratch_folder() as scratch:
        with reaching_store():
            if RUN_ID.fullmatch(name):
                found = _model_of_run(_given_run(name), None, scratch / "model", trust=trust)
                stored = Stored(name, *found)
            else:
                stored = Stored(*download_version(name, scratch))
        yield stored


def _record_of(folder: Folder) -> Record:
    return Record.of_search(folder) if folder.result.is_file() else Record()


def _run_of(folder: Folder) -> Any:
    """Return the run that a result folder was logged as, if the store has it."""
    run_id = read_json(folder.result)["run_id"] if folder.result.is_file() else None
    return run_id and find_run(run_id)


def _given_run(run_id: str) -> Any:
    if (run := find_run(run_id) if RUN_ID.fullmatch(run_id) else None) is None:
        raise InputError(
            f"{run_id} is neither a folder nor the id of a run. For a run, work in the folder "
            "that holds mlflow.db, or set MLFLOW_TRACKING_URI."
        )
    return run


def _model_of_run(
    run: Any, folder: Path | None, scratch: Path, *, trust: bool
) -> tuple[Path, Record]:
    """Return the run's model, which is fetched or refitted into ``scratch``, and its record."""
    run_id, tags, scores = run.info.run_id, run.data.tags, run.data.metrics
    record = Record(
        run.data.params, {k: v for k, v in scores.items() if k.startswith(("cv_", "test_"))}
    )
    if logged := download_model(run, scratch):
        return logged, record
    if "mlhl.folder" not in tags:
        raise InputError(f"Run {run_id} has no model. Give the run of a search or of a trial.")
    stored = Folder(folder or tags["mlhl.folder"])
    search = find_run(tags["mlflow.parentRunId"]) if "mlflow.parentRunId" in tags else run
    settings = stored.read_settings() if stored.settings.is_file() else None
    if not (settings and search and settings["id"] == search.data.tags.get("mlhl.search")):
        raise InputError(
            f"{stored.path} does not hold the search of run {run_id}. If its result folder has "
            "moved, give the new place with --from DIR."
        )
    if "mlhl.trial" not in tags:
        return find_model(stored.path), _record_of(stored)
    _refit_trial(stored, int(tags["mlhl.trial"]), scratch, trust=trust)
    return scratch, record


def _refit_trial(folder: Folder, number: int, to: Path, *, trust: bool) -> None:
    """Fit one trial of a stored search on every row, and write it as an MLflow model."""
    # Slow to import, and needed for trials alone.
    from search.evaluate.manifest import continued, stored_config
    from search.evaluate.setup import Setup
    from search.evaluate.workbench import Workbench
    from search.execute.executor import open_executor
    from search.finish.refit import RefitError, refit
    from search.finish.saving import write_model
    from search.finish.winner import single

    setup = continued(Setup.new(stored_config(folder, {}, trust=trust), folder=folder), folder)
    trials, data = setup.history(folder).trials, setup.problem.data
    if not 0 <= number < len(trials) or trials[number].score is None:
        raise InputError(f"{folder.path} has no complete trial {number}. See its trials.csv.")
    with open_executor(workers=0) as executor:
        bench = Workbench(setup.task, folder, executor)
        winner = single(bench, trials[number])
        try:
            [model] = refit(bench, winner, [setup.problem.final], aside=setup.problem.aside)
        except RefitError as error:
            raise InputError(f"Trial {number} cannot be fitted on all rows: {error}") from error
    write_model(setup.task, data, winner, model, to)


def _copy_whole(model: Path, to: Path) -> None:
    """Copy a model so that a kill leaves no half of it at ``to``."""
    to = to.resolve()
    to.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(to if to.exists() else to.parent) as draft:
        shutil.copytree(
            model, draft, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
        )
        if not to.exists():
            draft.rename(to)
            return
        for entry in list(draft.iterdir()):
            entry.rename(to / entry.name)
