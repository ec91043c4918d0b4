"""Log an evaluation or a refit as a run that is linked to the model that it came from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from search.record.folder import Folder, read_json
from search.tracking._runs import log_run, log_values
from search.tracking.registry import Record, find_logged, find_run, log_model
from search.tracking.store import client, mlflow_module

__all__ = ["log_evaluation", "log_refit"]


def log_evaluation(result: Mapping[str, Any], model: Path, files: Path) -> str:
    """Log the scores and ``files`` of an evaluation of the model in the folder ``model``."""
    name, logged = result["data"]["name"], find_logged(model)
    run_id = _log_linked(
        f"evaluate {result['model']} on {name}",
        logged,
        None,
        params={"model": result["model"], "data": name, "metric": result["metric"]},
        tags={"mlhl.kind": "evaluation"},
        artifacts=files,
    )
    # Not `test_`, which names the scores that the model came with.
    scores = {f"eval_{key}": value for key, value in (result["test"] or {}).items()}
    scores["eval_rows"] = result["data"]["test_rows"] - result["test_rows_left_out"]
    log_values(run_id, metrics=scores, model_id=logged and logged.model_id)
    return run_id


def log_refit(folder: Folder, earlier: Path) -> str:
    """Log the result and the model of a refit of the model in the folder ``earlier``."""
    settings, result, record = (
        folder.read_settings(),
        read_json(folder.result),
        Record.of_search(folder),
    )
    run_id = _log_linked(
        f"refit {settings['name']} on {result['data']['name']}",
        find_logged(earlier),
        settings["experiment"],
        params={"metric": result["metric"], "data": result["data"]["name"]},
        metrics=record.metrics,
        tags={"mlhl.kind": "refit", "mlhl.folder": folder.path}
        | {f"best.{name}": value for name, value in result["best_params"].items()},
    )
    client().log_dict(run_id, result | {"run_id": run_id}, "result.json")
    for file in (folder.settings, record.report):
        client().log_artifact(run_id, str(file))
    log_model(find_run(run_id), folder.model, record)
    return run_id


def _log_linked(name: str, logged: Any, experiment: str | None, **values: Any) -> str:
    """Log a run that has a logged model, if there is one, as its input and in its experiment."""
    if logged is None:
        return log_run(name, experiment=experiment, **values)
    store, entities = client(), mlflow_module().entities
    values["tags"] |= {"mlhl.model": logged.model_id, "mlhl.model_run": logged.source_run_id}
    run_id = log_run(name, experiment=store.get_experiment(logged.experiment_id).name, **values)
    store.log_inputs(run_id, models=[entities.LoggedModelInput(logged.model_id)])
    return run_id
