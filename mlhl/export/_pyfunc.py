"""What MLflow's ``python_function`` flavour calls. It needs no import of MLflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlhl._typing import Table
from mlhl.export._model import Model
from mlhl.export._storage import load_model


@dataclass(frozen=True)
class ServedModel:
    """A model behind MLflow's single ``predict`` method."""

    model: Model

    def predict(self, data: Table, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return labels, or probabilities when the parameter ``proba`` is true."""
        if params and params.get("proba"):
            return self.model.predict_proba(data)
        return self.model.predict(data)

    def get_raw_model(self) -> Model:
        """Return what ``mlflow.pyfunc.PyFuncModel.get_raw_model`` hands to its caller."""
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    # MLflow is already running the code in the model's folder, so nothing is left to withhold.
    return ServedModel(load_model(path, trust=True))
