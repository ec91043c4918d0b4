"""What MLflow's ``python_function`` flavour calls. It needs no import of MLflow."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from mlhl.data import read_csv_text
from mlhl.data._sheet import dense
from mlhl.errors import InputError
from mlhl.export._model import Model
from mlhl.export._storage import load_model
from mlhl.typing import Table


@dataclass(frozen=True)
class ServedModel:
    """A model behind MLflow's single ``predict`` method."""

    model: Model

    def predict(self, data: Table, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return labels, or probabilities when the parameter ``proba`` is true."""
        proba = params is not None and params.get("proba")
        with _as_refusal():
            return self.model.predict_proba(data) if proba else self.model.predict(data)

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


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # MLflow's server tells its client the message of no other kind of error. MLflow is our
        # caller, so it is loaded already.
        raise sys.modules["mlflow"].MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> ServedModel:
    # MLflow is already running the code in the model's folder, so nothing is left to withhold.
    served = ServedModel(load_model(path, trust=True))
    # MLflow's server lets pandas guess the types of each CSV request, which turns 2.300 into 2.3
    # and the code 038.9 into 38.9 before the model sees them. No signature prevents that without
    # refusing numbers, so a process that exists to serve this one model gets another parser.
    server = sys.modules.get("mlflow.pyfunc.scoring_server")
    folder = os.environ.get(getattr(server, "_SERVER_MODEL_PATH", ""), "").removeprefix("file://")
    if folder and Path(unquote(folder)).resolve() == Path(path).resolve():
        vars(server)["parse_csv_input"] = served.parse_csv
    return served
