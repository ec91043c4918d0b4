"""Attach a model folder to a run, fetch it back, and register it."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from mlhl.errors import InputError
from search.record.folder import Folder, read_json
from search.tracking._runs import log_values, texts
from search.tracking.store import TIMEOUT, client, limits, mlflow_module, tracking_uri, unless

__all__ = [
    "OnFile",
    "Record",
    "download_model",
    "download_version",
    "find_logged",
    "find_run",
    "log_model",
    "register_model",
]

#: The name under which a run holds its model, as in ``runs:/ID/model``.
NAME = "model"
#: What a server says that has no logged models, which came with MLflow 3.
_NO_SUCH_API = ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED")
_VERSIONS, _UUID = "mlflow.modelVersions", "mlhl.model_uuid"
_VERSION_URI = re.compile(r"models:/(?P<name>[^/]+)(?:@(?P<alias>[\w-]+)|/(?P<version>\d+))")
#: A server answers an upload only once it has stored the file, perhaps over a slow link of its
#: own. So a request may take as much longer as the file would at this rate.
_SLOWEST_BYTES_PER_SECOND = 20_000

#: Is told before each file of an upload how many have arrived, and how many there are.
type OnFile = Callable[[int, int], None]


class Record(NamedTuple):
    """A model's own parameters, scores and report, which stay with it when its search goes on."""

    params: Mapping[str, Any] = {}
    metrics: Mapping[str, Any] = {}
    report: Path | None = None

    @classmethod
    def of_search(cls, folder: Folder) -> Self:
        """Return those of a search's winner."""
        result, report = read_json(folder.result), folder.path / "report.html"
        tests = {f"test_{name}": value for name, value in (result["test"] or {}).items()}
        metrics = tests | {"cv_score": result["cv_score"]}
        return cls(result["best_params"], metrics, report if report.is_file() else None)


def log_model(
    run: Any,
    path: Path,
    record: Record = Record(),  # noqa: B008  It cannot change.
    on_file: OnFile = lambda done, total: None,
) -> str | None:
    """Attach the model folder ``path`` to a run from `find_run`, unless that holds it already.

    An upload that was cut off goes on where it stopped.

    Returns
    -------
    str or None
        The id of the logged model, if the server has those. Otherwise the model is among the
        run's files. ``runs:/RUN_ID/model`` names the run's latest either way.
    """
    if (models := _models(run)) is None:
        _upload(path, record, f"{run.info.artifact_uri}/{NAME}", on_file, resume=False)
        return None
    return str(_logged(run, models, path, record, on_file).model_id)


def _logged(run: Any, models: list[Any], path: Path, record: Record, on_file: OnFile) -> Any:
    """Return the run's latest logged model, after making sure that it is the one in ``path``."""
    mlflow, store, run_id = mlflow_module(), client(), run.info.run_id
    described = mlflow.models.Model.load(str(path))
    identity = {_UUID: described.model_uuid}
    if models and identity.items() <= models[0].tags.items():
        logged = models[0]
    else:
        tags = identity | {"mlflow.note.content": (described.metadata or {}).get("holds", "")}
        logged = store.create_logged_model(
            run.info.experiment_id, NAME, run_id, tags=tags, params=texts(record.params)
        )
    if logged.status != "READY":
        log_values(run_id, metrics=record.metrics, model_id=logged.model_id)
        _upload(path, record, logged.artifact_location, on_file, resume=True)
        store.finalize_logged_model(logged.model_id, "READY")
    if not run.outputs or logged.model_id not in {x.model_id for x in run.outputs.model_outputs}:
        store.log_outputs(run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, step=0)])
    return logged


def _files_at(uri: str) -> Any:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, tracking_uri=tracking_uri())


def _upload(path: Path, record: Record, uri: str, on_file: OnFile, *, resume: bool) -> None:
    target = _files_at(uri)
    seconds = mlflow_module().environment_variables.MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    files = {
        file: "/".join(file.relative_to(path).parent.parts) or None
        for file in sorted(path.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    if record.report:
        files[record.report] = None
    sizes: dict[str | None, dict[str, int | None]] = {}
    for done, (file, folder) in enumerate(files.items()):
        on_file(done, len(files))
        if folder not in sizes:
            there = target.list_artifacts(folder) if resume else ()
            sizes[folder] = {Path(each.path).name: each.file_size for each in there}
        if sizes[folder].get(file.name) != (size := file.stat().st_size):
            with limits({TIMEOUT: str(seconds + size // _SLOWEST_BYTES_PER_SECOND)}):
                target.log_artifact(str(file), folder)


def _models(run: Any) -> list[Any] | None:
    """Return a run's logged models, the latest first, or None if the server has no such thing."""
    with unless(*_NO_SUCH_API):
        return list(
            client().search_logged_models(
                [run.info.experiment_id],
                filter_string=f"source_run_id = '{run.info.run_id}' AND name = '{NAME}'",
                order_by=[{"field_name": "creation_timestamp", "ascending": False}],
            )
        )
    return None


def download_model(run: Any, scratch: Path) -> Path | None:
    """Return a copy of a run's model, made under ``scratch``, or None if the run has none."""
    models = _models(run)
    # A model that is not ready is one whose upload was cut off.
    uris = [model.artifact_location for model in models or () if model.status == "READY"]
    if models is None:
        files = run.info.artifact_uri
        uris = [f"{files}/{NAME}"] if _files_at(files).list_artifacts(NAME) else []
    if not uris:
        return None
    return _download(uris[0], scratch)


def download_version(uri: str, scratch: Path) -> tuple[str, Path, Record]:
    """Return the numbered URI of a registered version, a copy under ``scratch``, and its scores."""
    if not (parts := _VERSION_URI.fullmatch(uri)):
        raise InputError(
            f"Write a registered model as models:/NAME@ALIAS or models:/NAME/1; got {uri}."
        )
    store, name, found = client(), parts["name"], None
    with unless("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
        if parts["alias"]:
            found = store.get_model_version_by_alias(name, parts["alias"])
        else:
            found = store.get_model_version(name, parts["version"])
    if found is None:
        raise InputError(
            f"The registry has no {uri}. Work in the folder that holds mlflow.db, or set "
            "MLFLOW_TRACKING_URI."
        )
    scores = {}
    for key, text in found.tags.items():
        with suppress(ValueError):  # Anyone may add tags.
            scores[key] = float(text)
    path = _download(store.get_model_version_download_uri(name, found.version), scratch)
    return f"models:/{name}/{found.version}", path, Record(metrics=scores)


def _download(uri: str, scratch: Path) -> Path:
    download = mlflow_module().artifacts.download_artifacts
    return Path(download(uri, dst_path=scratch, tracking_uri=tracking_uri()))


def find_logged(path: Path) -> Any:
    """Return the logged model of which the folder ``path`` is a copy, or None."""
    if not (path / "MLmodel").is_file():
        return None
    store, identity = client(), str(mlflow_module().models.Model.load(str(path)).model_uuid)
    experiments = [each.experiment_id for each in store.search_experiments()]
    if experiments and identity.isalnum():
        with unless(*_NO_SUCH_API):
            found = store.search_logged_models(experiments, f"tags.`{_UUID}` = '{identity}'")
            return next(iter(found), None)
    return None


def find_run(run_id: str) -> Any:
    """Return a run, or None if the tracking store has no such run or it was deleted."""
    with unless("RESOURCE_DOES_NOT_EXIST"):
        if (run := client().get_run(run_id)).info.lifecycle_stage == "active":
            return run
    return None


def register_model(
    run: Any, path: Path, record: Record, name: str, alias: str | None, on_file: OnFile
) -> str:
    """Attach a model folder to a run, make it the next version of ``name``, and return its URI."""
    store, mlflow = client(), mlflow_module()
    if (models := _models(run)) is None:
        # A resume replaces the run's `model`, so this gets its own place.
        identity = mlflow.models.Model.load(str(path)).model_uuid
        logged, source = None, f"{run.info.artifact_uri}/registered/{identity}"
        _upload(path, record, source, on_file, resume=True)
    else:
        logged = _logged(run, models, path, record, on_file)
        source = f"models:/{logged.model_id}"
    try:
        with unless("RESOURCE_ALREADY_EXISTS"):
            store.create_registered_model(name)
        version = store.create_model_version(
            name,
            source,
            run.info.run_id,
            tags=texts(record.metrics),
            model_id=logged and logged.model_id,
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
    if logged:  # The UI finds a model's versions by this tag.
        versions = json.loads(logged.tags.get(_VERSIONS, "[]"))
        versions.append({"name": name, "version": version})
        store.set_logged_model_tags(logged.model_id, {_VERSIONS: json.dumps(versions)})
    return f"models:/{name}/{version}" if alias is None else f"models:/{name}@{alias}"
