"""Attach a model folder to a run, fetch it back, and register it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlhl.errors import InputError
from search.tracking import client, mlflow_module, tracking_uri

__all__ = ["download_model", "log_model", "register_model", "run_tags"]

#: The name under which a run holds its model, as in ``runs:/ID/model``.
NAME = "model"


def log_model(run_id: str, path: Path) -> str:
    """Attach the model folder ``path`` to a run, unless the run holds it already.

    Returns
    -------
    str
        The id of the logged model. ``runs:/RUN_ID/model`` names the run's latest.
    """
    mlflow, store = mlflow_module(), client()
    identity = {"mlhl.model_uuid": mlflow.models.Model.load(str(path)).model_uuid}
    latest = _latest_model(run_id)
    if latest is not None and identity.items() <= latest.tags.items():
        return str(latest.model_id)
    experiment_id = store.get_run(run_id).info.experiment_id
    logged = store.create_logged_model(experiment_id, NAME, source_run_id=run_id, tags=identity)
    store.log_model_artifacts(logged.model_id, str(path))
    store.finalize_logged_model(logged.model_id, "READY")
    store.log_outputs(run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, step=0)])
    return str(logged.model_id)


def _latest_model(run_id: str) -> Any:
    store = client()
    found = store.search_logged_models(
        [store.get_run(run_id).info.experiment_id],
        filter_string=f"source_run_id = '{run_id}' AND name = '{NAME}'",
        order_by=[{"field_name": "creation_timestamp", "ascending": False}],
    )
    # A model that is not ready is one whose upload was cut off.
    return next((model for model in found if model.status == "READY"), None)


def download_model(run_id: str, scratch: Path) -> Path | None:
    """Return a copy of a run's model, made under ``scratch``, or None if the run has none."""
    latest = _latest_model(run_id)
    if latest is None:
        return None
    download = mlflow_module().artifacts.download_artifacts
    return Path(download(latest.artifact_location, dst_path=scratch, tracking_uri=tracking_uri()))


def run_tags(run_id: str) -> dict[str, str] | None:
    """Return a run's tags, or None if the tracking store has no such run."""
    with _unless("RESOURCE_DOES_NOT_EXIST"):
        return dict(client().get_run(run_id).data.tags)
    return None


def register_model(run_id: str, path: Path, name: str, alias: str | None = None) -> str:
    """Attach a model folder to a run, make it the next version of ``name``, and return its URI."""
    store = client()
    model_id = log_model(run_id, path)
    try:
        with _unless("RESOURCE_ALREADY_EXISTS"):
            store.create_registered_model(name)
        source = f"models:/{model_id}"
        version = store.create_model_version(name, source, run_id, model_id=model_id).version
        if alias is None:
            return f"models:/{name}/{version}"
        try:
            store.set_registered_model_alias(name, alias, version)
        except mlflow_module().MlflowException:
            store.delete_model_version(name, version)  # A second try should not leave a twin.
            raise
    except mlflow_module().MlflowException as error:
        if error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"MLflow's registry refused: {error.message}") from error
        raise
    return f"models:/{name}@{alias}"


@contextmanager
def _unless(error_code: str) -> Iterator[None]:
    """Leave the block quietly when MLflow answers with this error."""
    try:
        yield
    except mlflow_module().MlflowException as error:
        if error.error_code != error_code:
            raise
