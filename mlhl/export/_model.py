"""A fitted estimator together with the description of the table that it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline

from mlhl.base import label_probabilities
from mlhl.data import Encoder, Reader, Schema, conform
from mlhl.data._files.tables import in_memory
from mlhl.typing import Array, Estimator, Table


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted multi-label estimator that takes raw rows and names its answers.

    The columns of any library's data frame are matched by name, in any order, and extra ones are
    ignored. An array or a sparse matrix must have the training features in their order.

    Parameters
    ----------
    estimator : estimator
        Fitted on rows of the form that ``schema`` describes, with its preprocessing.
    schema : Schema
        The names and kinds of the features, and the names of the labels.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlhl.data import Encoder, Schema
    >>> X = pd.DataFrame({"legs": [2, 4, 2, 4], "coat": ["down", "fur", "down", "fur"]})
    >>> Y = pd.DataFrame({"flies": [1, 0, 1, 0], "barks": [0, 1, 0, 1]})
    >>> schema = Schema.infer(X, Y)
    >>> estimator = make_pipeline(Encoder(schema), DecisionTreeClassifier()).fit(X, Y)
    >>> Model(estimator, schema).predict(pd.DataFrame({"coat": ["fur"], "legs": [4]}))
       flies  barks
    0      0      1
    """

    estimator: Estimator
    schema: Schema

    def predict(self, X: Table) -> pd.DataFrame:
        """Return 0 or 1 for each row and label, by the estimator's own decision rule."""
        return self._answer(self.estimator.predict, X, np.int8)

    def predict_proba(self, X: Table) -> pd.DataFrame:
        """Return the probability of each label for each row."""
        return self._answer(partial(label_probabilities, self.estimator), X, np.float64)

    @cached_property
    def _reads_by_itself(self) -> bool:
        """Whether the estimator starts by reading rows as the schema says, so they need not be."""
        first = self.estimator[0] if isinstance(self.estimator, Pipeline) else None
        if isinstance(first, Reader):
            return first.schema == self.schema
        return isinstance(first, Encoder) and first.schema_ == self.schema

    def _answer(self, method: Callable[[Table], Array], X: Table, dtype: type) -> pd.DataFrame:
        sheet, labels = in_memory(X), list(self.schema.label_names)
        rows = sheet if self._reads_by_itself and sheet.n_rows else conform(sheet, self.schema)
        # Estimators refuse an empty table, which is an ordinary input for a batch job.
        with config_context(transform_output="default"):  # A frame cannot hold sparse rows.
            values = method(rows) if sheet.n_rows else np.empty((0, len(labels)))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index=index, columns=labels, dtype=dtype)
