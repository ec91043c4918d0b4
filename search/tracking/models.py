"""Write a model in MLflow's format."""

import shutil
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from packaging.requirements import Requirement
from packaging.version import Version
from scipy import sparse

import mlhl
from mlhl.data import Schema
from mlhl.export import Model, describe_contents, save_model
from mlhl.typing import Table
from search.record.scratch import scratch_folder
from search.record.training import Training
from search.tracking import mlflow_module

__all__ = ["write_mlflow_model"]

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
        "sqlalchemy",
    }
)
#: MLflow checks a signature's columns one by one on every request. A wider model lists no input
#: columns, and checks its input by itself.
MAX_SIGNATURE_COLUMNS = 2_000


def write_mlflow_model(
    model: Model,
    path: Path,
    *,
    code_paths: Sequence[Path | str] = (),
    packages: Sequence[str] = (),
    training: Training | None = None,
) -> None:
    """Write ``model`` as an MLflow model into the new or empty folder ``path``.

    Parameters
    ----------
    model : Model
    path : Path
    code_paths : list of paths, default=()
        The files or packages that define the user's own classes. They are copied into the folder,
        as ``mlhl`` always is.
    packages : list of str, default=()
        Installed packages to pin, besides those of ``mlhl`` and of the types in the model.
    training : Training, optional
        Lets ``mlhl evaluate`` compare later rows with the training rows.
    """
    mlflow = mlflow_module()
    with scratch_folder() as staging:
        foreign = save_model(model, staging)
        holds = describe_contents(model, has_foreign_types=bool(foreign))
        if training:
            training.write(staging)
            holds += " It also has counts of the data's values, and a hash of each row."
        mlflow.pyfunc.save_model(
            str(path),
            loader_module="mlhl.export",
            code_paths=[*mlhl.__path__, *map(str, code_paths)],
            pip_requirements=_requirements(foreign, packages),
            signature=_signature(model.schema),
            input_example=_input_example(model.schema),
            metadata={"holds": holds, "mlhl_version": metadata.version("mlhl")},
            # Or MLflow would copy in the lock file of whatever uv project the working folder holds.
            uv_project_path=str(staging),
        )
        for file in sorted(staging.iterdir()):
            shutil.move(file, path)


def _requirements(foreign_types: Iterable[str], needed: Iterable[str]) -> list[str]:
    """Pin what ``mlhl`` imports, and the installed packages that the other types come from."""
    declared = map(Requirement, metadata.requires("mlhl") or ())
    names = {each.name for each in declared if each.marker is None} - SEARCH_ONLY | set(needed)
    if packages := {name.partition(".")[0] for name in foreign_types}:
        providers = metadata.packages_distributions()
        names.update(name for package in packages for name in providers.get(package, ()))
    # No index has a local build, such as PyTorch's 2.13.0+cpu, under that version.
    versions = {name: Version(metadata.version(name)).public for name in sorted(names - {"mlhl"})}
    return [f"{name}=={version}" for name, version in versions.items()]


def _lists_columns(schema: Schema) -> bool:
    """Say whether the signature names the inputs.

    MLflow then refuses arrays and matrices, and drops the nested records that it does not name.
    """
    return (
        schema.named and not schema.optional and len(schema.feature_names) <= MAX_SIGNATURE_COLUMNS
    )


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
        # A signature has one set of outputs, so these are the answers with no parameter.
        outputs=types.Schema([types.ColSpec("integer", name) for name in schema.label_names]),
        params=types.ParamSchema(
            [
                types.ParamSpec("proba", "boolean", False),
                types.ParamSpec("tags", "boolean", False),
                types.ParamSpec("top", "long", 0),
            ]
        ),
    )


def _input_example(schema: Schema) -> Table:
    """Make up a row, since the example is shown to everyone who can open the run."""
    if schema.layout != "frame" and not _lists_columns(schema):
        ones = np.eye(1, len(schema.feature_names))
        return sparse.csr_matrix(ones) if schema.layout == "sparse" else ones
    cells = {
        "number": 1.0,
        "category": "example",
        "text": "an example text",
        "date": "2000-01-31T12:00:00",
        "list": ["example"],
    }
    row = {
        name: cells.get(kind) or [0.0] * getattr(schema.rich[name], "length")  # noqa: B009
        for name, kind in zip(schema.feature_names, schema.kinds, strict=True)
    }
    return pd.DataFrame([row])
