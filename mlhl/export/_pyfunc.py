"""What MLflow's ``python_function`` flavour calls. It needs no import of MLflow."""

import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl.data import read_csv_text
from mlhl.data._sheet import dense
from mlhl.errors import InputError
from mlhl.export._model import Model
from mlhl.export._storage import MANIFEST, load_model
from mlhl.typing import Table

#: What a model names as its ``loader_module``.
_LOADER = "mlhl.export"
#: The kind of each parameter's value, as NumPy and as a person would say it.
_PARAMETERS = {
    "proba": ("b", "true or false"),
    "tags": ("b", "true or false"),
    "top": ("i", "a whole number"),
}


@dataclass(frozen=True)
class ServedModel:
    """A model behind MLflow's single ``predict`` method."""

    model: Model

    def predict(self, data: Table, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return labels, or what one of the parameters ``proba``, ``tags`` and ``top`` asks for."""
        data = list(map(_plain, data)) if isinstance(data, list) else _plain(data)
        with _as_refusal():
            match _asked_for(params):
                case {"proba": _}:
                    return self.model.predict_proba(data)
                case {"tags": _}:
                    return self.model.predict_tags(data)
                case {"top": k}:
                    return self.model.predict_top(data, k)
            return self.model.predict(data)

    def parse_csv(self, csv_input: Any, schema: object = None) -> Table:
        """Read a request's CSV as ``mlhl predict`` reads a file, in place of MLflow's parser."""
        with _as_refusal():
            rows = read_csv_text(csv_input.read(), self.model.schema)
        if isinstance(rows, pd.DataFrame) or schema is None:
            return rows
        return pd.DataFrame(dense(rows), columns=list(self.model.schema.feature_names))

    def get_raw_model(self) -> Model:
        """Return what ``mlflow.pyfunc.PyFuncModel.get_raw_model`` hands to its caller."""
        return self.model


def _asked_for(params: object) -> dict[str, Any]:
    """Return the parameter that is not at its default, if there is one."""
    if not isinstance(params := {} if params is None else params, Mapping):
        raise InputError(f'params must map names to values, as {{"top": 3}} does; got {params!r}.')
    if unknown := [name for name in params if name not in _PARAMETERS]:
        raise InputError(
            f"The model's parameters are 'proba', 'tags' and 'top'; got {unknown}. For a threshold "
            "of your own, ask for probabilities and apply it to those."
        )
    for name, value in params.items():
        kind, words = _PARAMETERS[name]
        if np.asarray(value, dtype=None if np.isscalar(value) else object).dtype.kind != kind:
            raise InputError(f"The parameter {name!r} must be {words}; got {value!r}.")
    if len(asked := {name: value for name, value in params.items() if value}) > 1:
        raise InputError(f"The parameters {list(asked)} each choose the answer's form. Give one.")
    return asked


def _plain(record: Any) -> Any:
    """Undo what MLflow's server does to a record under ``inputs``: each cell becomes an array."""
    if not isinstance(record, Mapping) or sparse.issparse(record):
        return record
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in record.items()}


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # MLflow's server tells its client the message of no other kind of error. MLflow is our
        # caller, so it is loaded already.
        raise sys.modules["mlflow"].MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> ServedModel:
    _refuse_other_code(Path(path))
    # MLflow is already running the code in the model's folder, so nothing is left to withhold.
    served = ServedModel(load_model(path, trust=True))
    _check_requests_ourselves()
    # MLflow's server lets pandas guess the types of each CSV request, which turns 2.300 into 2.3
    # and the code 038.9 into 38.9 before the model sees them. No signature prevents that without
    # refusing numbers, so a process that exists to serve this one model gets another parser.
    server = sys.modules.get("mlflow.pyfunc.scoring_server")
    folder = os.environ.get(getattr(server, "_SERVER_MODEL_PATH", ""), "").removeprefix("file://")
    if folder and Path(unquote(folder)).resolve() == Path(path).resolve():
        vars(server)["parse_csv_input"] = served.parse_csv
    return served


@functools.cache
def _check_requests_ourselves() -> None:
    """Replace MLflow's check of a request, for the models of mlhl alone.

    It drops unknown parameters before a model sees them, and refuses columns that the model would
    match, such as ``" Age"`` for ``"age"``. No signature turns off either.
    """
    pyfunc = vars(sys.modules["mlflow.pyfunc"])
    theirs = pyfunc["_validate_prediction_input"]

    def check(
        data: Any, params: Any, input_schema: Any, params_schema: Any, flavor: str | None = None
    ) -> Any:
        if flavor != _LOADER:
            return theirs(data, params, input_schema, params_schema, flavor)
        return theirs(data, None, None, None, flavor)[0], params

    pyfunc["_validate_prediction_input"] = check


def _refuse_other_code(model: Path) -> None:
    """Raise if a module that is imported already would run in place of the model's own copy.

    A later release of mlhl may, since it predicts with earlier models as they did.
    """
    for own in sorted(model.glob("code/*")):
        name = own.name.removesuffix(".py")
        if not (file := getattr(sys.modules.get(name), "__file__", None)):
            continue
        place = Path(file).parent if Path(file).stem == "__init__" else Path(file)
        is_later = name == "mlhl" and _running_release(place) > _release_of(model)
        if not is_later and _running_source(place) != _source(own):
            raise InputError(
                f"This process has imported another version of {name}, from {place}, than the one "
                f"that the model holds, so its answers could differ. Load it in a process that has "
                f"not imported {name}, or use mlhl.load_model to run it with the imported code."
            )


def _source(place: Path) -> dict[Path, list[bytes]]:
    """Return the lines of a module, or of each module in a package."""
    files = [place] if place.is_file() else place.rglob("*.py")
    return {file.relative_to(place): file.read_bytes().splitlines() for file in files}


#: Read once, since a resumed search replaces the folder that its earlier model was loaded from.
_running_source = functools.cache(_source)


@functools.cache
def _running_release(package: Path) -> list[int]:
    """Return the release of the imported mlhl, which may be the copy in another model."""
    if (package.parents[1] / MANIFEST).is_file():
        return _release_of(package.parents[1])
    installed = next(iter(metadata.distributions(name="mlhl")), None)
    return _numbers(installed.version if installed else "")


def _release_of(model: Path) -> list[int]:
    """Return the release that wrote a model. Those before 0.3.0 did not say."""
    described = sys.modules["mlflow.models"].Model.load(str(model))
    return _numbers((described.metadata or {}).get("mlhl_version", ""))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
