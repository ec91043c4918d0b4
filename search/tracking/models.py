"""Write a model in MLflow's format, attach it to a run, and register it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from packaging.requirements import Requirement
from scipy import sparse

import mlhl
from mlhl._typing import Table
from mlhl.data import Schema, conform, take_rows
from mlhl.errors import InputError
from mlhl.export import Model, save_model
from search.tracking import client, mlflow_module, tracking_uri

__all__ = ["download_model", "log_model", "register_model", "run_tags", "write_mlflow_model"]

#: The name under which a run holds its model, as in ``runs:/ID/model``.
NAME = "model"
#: Dependencies of the project that a model has no use for.
SEARCH_ONLY = frozenset(
    {
        "cloudpickle",
        "jinja2",
        "matplotlib",
        "optuna",
        "packaging",
        "psutil",
        "pydantic",
        "ray",
        "rich",
        "scikit-posthocs",
    }
)
#: MLflow checks a signature's columns one by one on every request. A wider model lists no input
#: columns, and checks its input by itself.
MAX_SIGNATURE_COLUMNS = 2_000
EXAMPLE_ROWS = 3


def write_mlflow_model(
    model: Model, path: Path, *, example: Table, code_paths: Sequence[Path | str] = ()
) -> None:
    """Write ``model`` as an MLflow model into the new or empty folder ``path``.

    Parameters
    ----------
    model : Model
    path : Path
    example : table
        Raw rows as the model takes them. The first few are stored as the input example.
    code_paths : list of paths, default=()
        The files or packages that define the user's own classes. They are copied into the folder,
        as ``mlhl`` always is.
    """
    mlflow = mlflow_module()
    with tempfile.TemporaryDirectory() as staging:
        foreign = save_model(model, staging)
        mlflow.pyfunc.save_model(
            str(path),
            loader_module="mlhl.export",
            code_paths=[*mlhl.__path__, *map(str, code_paths)],
            pip_requirements=_requirements(foreign),
            signature=_signature(model.schema),
            input_example=_input_example(example, model.schema),
            # Or MLflow would copy in the lock file of whatever uv project the working folder holds.
            uv_project_path=staging,
        )
        for file in sorted(Path(staging).iterdir()):
            shutil.move(file, path)


def _requirements(foreign_types: Iterable[str]) -> list[str]:
    """Pin what ``mlhl`` imports, and the installed packages that the other types come from."""
    declared = map(Requirement, metadata.requires("mlhl") or ())
    names = {each.name for each in declared if each.marker is None} - SEARCH_ONLY
    if packages := {name.partition(".")[0] for name in foreign_types}:
        providers = metadata.packages_distributions()
        names.update(name for package in packages for name in providers.get(package, ()))
    return [f"{name}=={metadata.version(name)}" for name in sorted(names - {"mlhl"})]


def _lists_columns(schema: Schema) -> bool:
    """Say whether the signature names the inputs, which makes MLflow refuse arrays and matrices."""
    return schema.named and len(schema.feature_names) <= MAX_SIGNATURE_COLUMNS


def _signature(schema: Schema) -> Any:
    mlflow = mlflow_module()
    types = mlflow.types.schema
    # The columns are untyped because MLflow's types refuse ordinary frames: `double` a column of
    # integers, `string` one that is categorical or empty. The model checks every cell anyway.
    inputs = None
    if _lists_columns(schema):
        inputs = types.Schema([types.ColSpec(types.AnyType(), n) for n in schema.feature_names])
    return mlflow.models.ModelSignature(
        inputs=inputs,
        outputs=types.Schema([types.ColSpec("double", name) for name in schema.label_names]),
        params=types.ParamSchema([types.ParamSpec("proba", "boolean", False)]),
    )


def _input_example(X: Table, schema: Schema) -> Table:
    rows = conform(take_rows(X, slice(EXAMPLE_ROWS)), schema)
    if isinstance(rows, pd.DataFrame) or not _lists_columns(schema):
        return rows
    dense = rows.toarray() if sparse.issparse(rows) else rows
    return pd.DataFrame(dense, columns=list(schema.feature_names))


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
