"""A model's two files: a JSON manifest, and the estimator in skops's format."""

import io
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
from sklearn.pipeline import Pipeline

from mlhl.data import Embedder, Reader, Schema
from mlhl.errors import InputError
from mlhl.export._indices import check_indices
from mlhl.export._migration import (
    add_new_parameters,
    archive_of_format_1,
    schema_of_format_1,
    upgrade_encoders,
)
from mlhl.export._model import Model
from mlhl.export._packing import pack, unpack
from mlhl.export._skops import skops_io
from mlhl.export._trust import foreign_types
from mlhl.export._typical import stand_ins
from mlhl.export._versions import describe_changes, running_versions
from mlhl.typing import Estimator

#: Raised when the files change so that an earlier release would misread them.
FORMAT_VERSION = 2
MANIFEST = "mlhl.json"
ESTIMATOR = "estimator.skops.zst"
#: The copy of a sentence encoder that came from a folder, and not from a model hub.
EMBEDDER = "embedder"
#: The packages whose types our own estimators hold.
_LIBRARIES = ("builtins.", "lightgbm.", "numpy.", "scipy.", "sklearn.", "skops.")


def save_model(model: Model, path: str | PathLike[str]) -> list[str]:
    """Write ``model`` into the folder ``path``, which must not hold a model yet.

    Returns
    -------
    list of str
        The types in the model that :func:`load_model` will have to be told to trust.
    """
    folder = Path(path)
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a model. Remove it or choose another folder.")
    archive = skops_io().dumps(pack(model.estimator))
    folder.mkdir(parents=True, exist_ok=True)
    # Zstandard, because the archive's own deflate would take most of the time of saving a forest.
    with pa.output_stream(folder / ESTIMATOR, compression="zstd") as stream:
        stream.write(archive)
    for embedder in _carried(model.estimator):
        shutil.copytree(embedder.source, folder / EMBEDDER, ignore=shutil.ignore_patterns(".*"))
    # The manifest comes last, so an interrupted save is not taken for a model.
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": running_versions(),
        "schema": model.schema.to_dict(),
        "typical": dict(model.typical),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return foreign_types(skops_io().get_untrusted_types(data=archive))


def _carried(estimator: Estimator) -> list[Embedder]:
    first = estimator[0] if isinstance(estimator, Pipeline) else None
    embedder = first.embedder if isinstance(first, Reader) else None
    return [embedder] if embedder and embedder.revision is None else []


def find_model(path: str | PathLike[str]) -> Path:
    """Return the model folder that ``path`` is, or that the result folder ``path`` holds."""
    for folder in (Path(path), Path(path) / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    raise InputError(
        f"There is no model in {path}. Give the folder of a finished search, or one that "
        "`mlhl export` wrote."
    )


def load_model(path: str | PathLike[str], *, trust: bool | Iterable[str] = ()) -> Model:
    """Read a stored model. No pickle is read, and no code in the folder is run.

    Parameters
    ----------
    path : path
        A model folder, or the result folder of a search.
    trust : list of str or bool, default=()
        The dotted names of further types that the model may hold, such as an estimator of your
        own, or True for any. Loading imports their modules and runs their code.

    Raises
    ------
    InputError
        If the model is missing, damaged, from a later release, holds a type that is not trusted,
        or does not work with the installed scikit-learn or skops.
    """
    folder = find_model(path)
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        schema = _schema_in(manifest, folder)
        with pa.input_stream(folder / ESTIMATOR, compression="zstd") as stream:
            archive = stream.read()
        if manifest["format_version"] == 1:
            archive = archive_of_format_1(archive)
    except (OSError, BadZipFile, json.JSONDecodeError, KeyError) as error:
        raise _damaged(folder, error) from error
    changes = describe_changes(manifest, folder)
    with _explained(folder, changes):
        types = skops_io().get_untrusted_types(file=io.BytesIO(archive))
    if trust is not True and (refused := sorted(set(foreign_types(types)) - set(trust or ()))):
        if changes and all(name.startswith(_LIBRARIES) for name in refused):
            raise _unusable(folder, f"unknown types: {', '.join(refused)}", changes)
        raise InputError(
            f"The model in {folder} holds types that are not part of mlhl: {', '.join(refused)}. "
            "Loading it runs their code. If you trust them, pass --trust "
            f"(in Python, trust={refused})."
        )
    with _explained(folder, changes):
        estimator = unpack(skops_io().loads(archive, trusted=types))
        upgrade_encoders(estimator)
        add_new_parameters(estimator)
        check_indices(estimator)
        for embedder in _carried(estimator):
            embedder.source = str((folder / EMBEDDER).resolve())
        model = Model(estimator, schema, manifest.get("typical", {}))
        if changes:  # An estimator of another version may load, and lack what it needs to predict.
            model.predict(stand_ins(model.typical, schema))
    return model


@contextmanager
def _explained(folder: Path, changes: str) -> Iterator[None]:
    """Turn a failure to load into a message with its likeliest cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        is_foreign = isinstance(error, ImportError) and not f"{error.name}.".startswith(_LIBRARIES)
        if changes and not is_foreign:
            raise _unusable(folder, f"{type(error).__name__}: {error}", changes) from error
        if isinstance(error, ImportError | AttributeError):
            raise InputError(
                f"The model in {folder} needs code that is not here ({error}). Install its "
                "package, or add the folder of its module to PYTHONPATH."
            ) from error
        if isinstance(error, OSError | BadZipFile | LookupError | TypeError | ValueError):
            raise _damaged(folder, error) from error
        raise


def _unusable(folder: Path, cause: str, changes: str) -> InputError:
    return InputError(f"The model in {folder} does not work here ({cause}). {changes}")


def reloaded(estimator: Estimator) -> Estimator:
    """Return an estimator as it is after saving and loading, or raise whatever those raise."""
    archive = skops_io().dumps(pack(estimator))
    return unpack(skops_io().loads(archive, trusted=skops_io().get_untrusted_types(data=archive)))


def _damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"The model in {folder} is damaged ({error}). Copy or export it again.")


def _schema_in(manifest: Mapping[str, Any], folder: Path) -> Schema:
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model in {folder} has format version {manifest['format_version']}, and this "
            f"release reads up to {FORMAT_VERSION}. Upgrade mlhl."
        )
    read = schema_of_format_1 if manifest["format_version"] == 1 else Schema.from_dict
    return read(manifest["schema"])
