"""Reach the tracking store, and change nothing in it that is not ours."""

import functools
import itertools
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import platformdirs
from filelock import FileLock

from mlhl.errors import InputError
from mlhl.params import greater_is_better
from search.record.scratch import scratch_folder
from search.settings.credentials import redact
from search.settings.ray_job import lasting
from search.tracking import _database

#: Without these MLflow calls outside addresses. A value that the user has set stays.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_QUIET = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
RETRIES, TIMEOUT = "MLFLOW_HTTP_REQUEST_MAX_RETRIES", "MLFLOW_HTTP_REQUEST_TIMEOUT"
#: MLflow's own limits keep silent for minutes. These give up within 30 s.
_FIRST_CONTACT = {RETRIES: "1", TIMEOUT: "10"}
_LATER = {RETRIES: "4", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
_EXPERIMENT = "mlhl"
#: The variables that `limits` has set, and the user has not.
_ours: set[str] = set()


class StoreError(InputError):
    """The tracking store cannot be used. The message holds no credential."""


def tracking_uri() -> str:
    """Return ``MLFLOW_TRACKING_URI``, or else the SQLite store in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _database.sqlite_uri(lasting(Path("mlflow.db")))


def server_address() -> str | None:
    """Return the tracking server's address without its credentials, if there is a server."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    is_server = uri.startswith(("http://", "https://"))
    return redact(uri).replace("***@", "").partition("?")[0].rstrip("/") if is_server else None


def mlflow_module() -> Any:
    """Import MLflow with its telemetry off. Reach the store through `client`."""
    for name, value in (OFFLINE | _QUIET).items():
        os.environ.setdefault(name, value)
    import mlflow

    return mlflow


def client() -> Any:
    """Return an ``MlflowClient`` for `tracking_uri`."""
    return _client(tracking_uri())


@functools.cache
def _client(uri: str) -> Any:
    mlflow = mlflow_module()
    if file := _database.sqlite_file(uri):
        _make_store(file)
    # MLflow migrates an older database as it opens it.
    for each in filter(_database.is_database, (uri, os.environ.get("MLFLOW_REGISTRY_URI", ""))):
        if problem := _database.why_not_current(each):
            raise StoreError(redact(problem))
    if file:
        _database.follow_move(
            uri, file.parent, is_private=not os.environ.get("MLFLOW_TRACKING_URI")
        )
    return mlflow.MlflowClient(uri)


def _make_store(file: Path) -> None:
    """Make a new SQLite store whole, since a kill or a second process would break it halfway."""
    if file.exists():
        return
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with scratch_folder(file.parent) as scratch:
                new = Path(scratch, file.name)
                mlflow_module().MlflowClient(_database.sqlite_uri(new)).search_experiments()
                new.replace(file)


@contextmanager
def reaching_store() -> Iterator[None]:
    """Span a command's use of the store, and raise `StoreError` soon if that fails."""
    from requests import RequestException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        with limits(_FIRST_CONTACT):
            client().search_experiments(max_results=1)
        with limits(_LATER):
            yield
    except (mlflow_module().MlflowException, RequestException, SQLAlchemyError) as error:
        raise StoreError(describe_failure(error)) from None  # Its chain quotes the URL.


def describe_failure(error: BaseException) -> str:
    """Say in one line, with no credential, why the store failed."""
    if isinstance(error, StoreError):
        return str(error)
    chain = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    if any(isinstance(each, OSError) for each in chain):  # A connection's, under many wrappers.
        error = chain[-1]
    cause_line = redact(f"{type(error).__name__}: {error}").partition("\n")[0][:300]
    return f"MLflow's store at {redact(tracking_uri())} failed with {cause_line}"


@contextmanager
def unless(*error_codes: str) -> Iterator[None]:
    """Leave the block quietly when MLflow answers with one of these errors."""
    try:
        yield
    except mlflow_module().MlflowException as error:
        if error.error_code not in error_codes:
            raise


@contextmanager
def limits(values: Mapping[str, str]) -> Iterator[None]:
    """Set MLflow's variables for a block, but for those that the user has set."""
    before = {name: os.getenv(name) for name in values if name in _ours or name not in os.environ}
    os.environ.update({name: values[name] for name in before})
    _ours.update(before)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
                _ours.remove(name)
            else:
                os.environ[name] = value


def experiment_id(name: str | None = None) -> str:
    """Return an experiment's id, making it if it is new.

    By default it is the one that MLflow's variables name, or else ``mlhl``. A deleted experiment
    keeps its name, so the next of ``NAME-2``, ``NAME-3`` and so on takes its place.
    """
    store = client()
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and (given := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return given
    first = name or _EXPERIMENT
    names = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
    found = (store.get_experiment_by_name(each) or _new_experiment(each) for each in names)
    return str(next(each for each in found if each.lifecycle_stage == "active").experiment_id)


def _files_root() -> str | None:
    """Return where new experiments keep their files, unless a server decides that.

    MLflow would use the working folder, which may be a job's and not last.
    """
    if not _database.is_database(uri := tracking_uri()):
        return None
    if root := os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT"):
        return root.rstrip("/")
    file = _database.sqlite_file(uri)
    folder = file.parent if file else platformdirs.user_data_path("mlhl")
    return (folder / _database.ARTIFACTS).as_uri()


def _new_experiment(name: str) -> Any:
    root = _files_root()
    location = root and f"{root}/{uuid.uuid4().hex[:8]}"
    with unless("RESOURCE_ALREADY_EXISTS"):  # Another search was first.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        client().create_experiment(name, location, tags)
    return client().get_experiment_by_name(name)


def trials_page(experiment: str, run_id: str) -> str:
    """Return the UI's page of a search's trials, the best first, relative to the UI's address."""
    metric = client().get_run(run_id).data.params.get("metric", "")
    view = {
        "workflowType": "machine_learning",  # The default is for language models, and has no runs.
        "searchFilter": f"tags.`mlflow.parentRunId` = '{run_id}'",
        "orderByKey": "metrics.`cv_score`",
        "orderByAsc": str(not greater_is_better(metric)).lower(),
    }
    return f"#/experiments/{experiment}/runs?{urlencode(view, quote_via=quote)}"
