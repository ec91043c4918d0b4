"""What MLflow's ``python_function`` flavour calls. It needs no import of MLflow."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlhl._typing import Table
from mlhl.errors import InputError
from mlhl.export._model import Model
from mlhl.export._storage import load_model


@dataclass(frozen=True)
class ServedModel:
    """A model behind MLflow's single ``predict`` method."""

    model: Model

    def predict(self, data: Table, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return labels, or probabilities when the parameter ``proba`` is true."""
        proba = params is not None and params.get("proba")
        try:
            return self.model.predict_proba(data) if proba else self.model.predict(data)
        except InputError as error:
            # MLflow's server tells its client the message of no other kind of error. MLflow is our
            # caller, so it is loaded already.
            refusal = sys.modules["mlflow"].MlflowException.invalid_parameter_value(str(error))
            raise refusal from error

    def get_raw_model(self) -> Model:
        """Return what ``mlflow.pyfunc.PyFuncModel.get_raw_model`` hands to its caller."""
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    # MLflow is already running the code in the model's folder, so nothing is left to withhold.
    return ServedModel(load_model(path, trust=True))
