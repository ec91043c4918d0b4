"""Attach a model folder to a run, fetch it back, and register it."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from mlhl.errors import InputError
from search.tracking._runs import log_values, texts
from search.tracking.store import client, mlflow_module, tracking_uri, unless

__all__ = ["Record", "download_model", "find_run", "log_model", "register_model"]

#: The name under which a run holds its model, as in ``runs:/ID/model``.
NAME = "model"
#: What a server says that has no logged models, which came with MLflow 3.
_NO_SUCH_API = ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED")
_VERSIONS = "mlflow.modelVersions"


class Record(NamedTuple):
    """A model's own parameters and scores, which stay with it when its search goes on."""

    params: Mapping[str, Any] = {}
    metrics: Mapping[str, Any] = {}

    @classmethod
    def of_result(cls, result: Mapping[str, Any]) -> Self:
        """Return those of a search's winner."""
        tests = {f"test_{name}": value for name, value in (result["test"] or {}).items()}
        return cls(result["best_params"], tests | {"cv_score": result["cv_score"]})


def log_model(
    run_id: str,
    path: Path,
    record: Record = Record(),  # noqa: B008  It cannot change.
    on_file: Callable[[int, int], None] = lambda done, total: None,
) -> str | None:
    """Attach the model folder ``path`` to a run, unless the run holds it already.

    An upload that was cut off goes on where it stopped. ``on_file`` is told before each file how
    many have arrived, and how many there are.

    Returns
    -------
    str or None
        The id of the logged model, if the server has those. Otherwise the model is among the
        run's files. ``runs:/RUN_ID/model`` names the run's latest either way.
    """
    mlflow, store, models = mlflow_module(), client(), _models(run_id)
    run = store.get_run(run_id).info
    if models is None:
        _upload(path, f"{run.artifact_uri}/{NAME}", on_file, resume=False)
        return None
    described = mlflow.models.Model.load(str(path))
    identity = {"mlhl.model_uuid": described.model_uuid}
    if models and identity.items() <= models[0].tags.items():
        logged = models[0]
    else:
        tags = identity | {"mlflow.note.content": (described.metadata or {}).get("holds", "")}
        logged = store.create_logged_model(
            run.experiment_id, NAME, run_id, tags=tags, params=texts(record.params)
        )
    if logged.status != "READY":
        log_values(run_id, metrics=record.metrics, model_id=logged.model_id)
        _upload(path, logged.artifact_location, on_file, resume=True)
        store.finalize_logged_model(logged.model_id, "READY")
    outputs = store.get_run(run_id).outputs
    if not outputs or logged.model_id not in {each.model_id for each in outputs.model_outputs}:
        store.log_outputs(run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, step=0)])
    return str(logged.model_id)


def _files_at(uri: str) -> Any:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, tracking_uri=tracking_uri())


def _upload(path: Path, uri: str, on_file: Callable[[int, int], None], *, resume: bool) -> None:
    target = _files_at(uri)
    files = sorted(x for x in path.rglob("*") if x.is_file() and "__pycache__" not in x.parts)
    sizes: dict[str | None, dict[str, int | None]] = {}
    for done, file in enumerate(files):
        on_file(done, len(files))
        folder = "/".join(file.relative_to(path).parent.parts) or None
        if folder not in sizes:
            there = target.list_artifacts(folder) if resume else ()
            sizes[folder] = {Path(each.path).name: each.file_size for each in there}
        if sizes[folder].get(file.name) != file.stat().st_size:
            target.log_artifact(str(file), folder)


def _models(run_id: str) -> list[Any] | None:
    """Return a run's logged models, the latest first, or None if the server has no such thing."""
    store = client()
    experiments = [store.get_run(run_id).info.experiment_id]
    with unless(*_NO_SUCH_API):
        return list(
            store.search_logged_models(
                experiments,
                filter_string=f"source_run_id = '{run_id}' AND name = '{NAME}'",
                order_by=[{"field_name": "creation_timestamp", "ascending": False}],
            )
        )
    return None


def download_model(run_id: str, scratch: Path) -> Path | None:
    """Return a copy of a run's model, made under ``scratch``, or None if the run has none."""
    store, models = client(), _models(run_id)
    # A model that is not ready is one whose upload was cut off.
    uris = [model.artifact_location for model in models or () if model.status == "READY"]
    if models is None:
        files = store.get_run(run_id).info.artifact_uri
        uris = [f"{files}/{NAME}"] if _files_at(files).list_artifacts(NAME) else []
    if not uris:
        return None
    download = mlflow_module().artifacts.download_artifacts
    return Path(download(uris[0], dst_path=scratch, tracking_uri=tracking_uri()))


def find_run(run_id: str) -> Any:
    """Return a run, or None if the tracking store has no such run or it was deleted."""
    with unless("RESOURCE_DOES_NOT_EXIST"):
        if (run := client().get_run(run_id)).info.lifecycle_stage == "active":
            return run
    return None


def register_model(
    run_id: str, path: Path, record: Record, name: str, alias: str | None = None
) -> str:
    """Attach a model folder to a run, make it the next version of ``name``, and return its URI."""
    store, mlflow = client(), mlflow_module()
    if _models(run_id) is None:  # A resume replaces the run's `model`, so this gets its own place.
        place = f"registered/{mlflow.models.Model.load(str(path)).model_uuid}"
        store.log_artifacts(run_id, str(path), place)
        model_id, source = None, f"{store.get_run(run_id).info.artifact_uri}/{place}"
    else:
        model_id = log_model(run_id, path, record)
        source = f"models:/{model_id}"
    try:
        with unless("RESOURCE_ALREADY_EXISTS"):
            store.create_registered_model(name)
        version = store.create_model_version(
            name, source, run_id, tags=texts(record.metrics), model_id=model_id
        ).version
        try:
            if alias is not None:
                store.set_registered_model_alias(name, alias, version)
        except mlflow.MlflowException:
            store.delete_model_version(name, version)  # A second try should not leave a twin.
            raise
    except mlflow.MlflowException as error:
        if error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"MLflow's registry refused: {error.message}") from error
        raise
    if model_id:  # The UI finds a model's versions by this tag.
        versions = json.loads(store.get_logged_model(model_id).tags.get(_VERSIONS, "[]"))
        versions.append({"name": name, "version": version})
        store.set_logged_model_tags(model_id, {_VERSIONS: json.dumps(versions)})
    return f"models:/{name}/{version}" if alias is None else f"models:/{name}@{alias}"
