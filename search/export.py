"""Take the model of a search or of one of its trials to a folder, or to MLflow's registry."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlhl.errors import InputError
from mlhl.export import find_model, load_model
from search.record.folder import Folder, read_json
from search.tracking import log_run
from search.tracking.registry import download_model, register_model, run_tags

__all__ = ["export_model"]

RUN_ID = re.compile(r"[0-9a-f]{32}")


def export_model(
    source: str | Path,
    *,
    to: Path | None = None,
    register: str | None = None,
    alias: str | None = None,
    folder: Path | None = None,
    trust: bool = False,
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

    Returns
    -------
    str or None
        The URI of the registered version.
    """
    if alias is not None and register is None:
        raise InputError("An alias names a registered version. Add --register NAME.")
    if to is not None and to.exists() and (to.is_file() or any(to.iterdir())):
        raise InputError(f"{to} exists already. Remove it, or choose another folder with --to.")
    with tempfile.TemporaryDirectory() as scratch:
        if Path(source).is_dir():
            model, run_id = find_model(source), _run_of(Path(source))
        else:
            run_id = str(source)
            model = _model_of_run(run_id, folder, Path(scratch) / "model", trust=trust)
        load_model(model, trust=trust)  # What does not open is not passed on.
        uri = None
        if register is not None:
            # A folder may come from a search that was tracked somewhere else.
            if run_id is None or run_tags(run_id) is None:
                run_id = log_run(f"export {register}")
            uri = register_model(run_id, model, register, alias)
        if to is not None:
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(model, to, ignore=ignore, dirs_exist_ok=True)
    return uri


def _run_of(folder: Path) -> str | None:
    """Return the id of the run that a result folder was logged as."""
    result = Folder(folder).result
    return read_json(result)["run_id"] if result.is_file() else None


def _model_of_run(run_id: str, folder: Path | None, scratch: Path, *, trust: bool) -> Path:
    """Return a folder with the run's model, which is fetched or refitted into ``scratch``."""
    tags = run_tags(run_id) if RUN_ID.fullmatch(run_id) else None
    if tags is None:
        raise InputError(
            f"{run_id} is neither a folder nor the id of a run. For a run, work in the folder "
            "that holds mlflow.db, or set MLFLOW_TRACKING_URI."
        )
    if logged := download_model(run_id, scratch):
        return logged
    if "mlhl.folder" not in tags:
        raise InputError(f"Run {run_id} has no model. Give the run of a search or of a trial.")
    stored = Folder(folder or tags["mlhl.folder"])
    search = run_tags(tags.get("mlflow.parentRunId", run_id)) or {}
    settings = stored.read_settings() if stored.settings.is_file() else None
    if settings is None or settings["id"] != search.get("mlhl.search"):
        raise InputError(
            f"{stored.path} does not hold the search of run {run_id}. If its result folder has "
            "moved, give the new place with --from DIR."
        )
    if "mlhl.trial" not in tags:
        return find_model(stored.path)
    if not trust and (names := _import_paths(settings["config"])):
        raise InputError(
            f"Refitting this trial imports and runs {', '.join(names)}. If you trust that code, "
            "pass --trust."
        )
    _refit_trial(stored, int(tags["mlhl.trial"]), scratch)
    return scratch


def _refit_trial(folder: Folder, number: int, to: Path) -> None:
    """Fit one trial of a stored search on every row, and write it as an MLflow model."""
    # Slow to import, and needed for trials alone.
    from search.evaluate.setup import Setup, stored_config
    from search.evaluate.workbench import Workbench
    from search.execute.executor import open_executor
    from search.finish import refit, winner

    trials = folder.trials()
    if not 0 <= number < len(trials) or trials[number].score is None:
        raise InputError(f"{folder.path} has no complete trial {number}. See its trials.csv.")
    setup = Setup.new(stored_config(folder, {}), folder=folder).continuing(folder)
    with open_executor(workers=0) as executor:
        bench, data = Workbench(setup.task, folder, executor), setup.problem.data
        [estimator] = refit.refit(bench, winner.single(bench, trials[number]), [(data.X, data.Y)])
    refit.export_model(setup, estimator, to)


def _import_paths(config: Mapping[str, Any]) -> list[str]:
    """Return the estimators and the metric that a search's settings name by import path."""
    models = config.get("space", {}).get("low_level")
    given = models.values() if isinstance(models, dict) else ()
    names = [each["estimator"] for each in given if each and "estimator" in each]
    metric = config.get("metric", "")
    return [*names, metric] if "." in metric else names
