"""A fitted estimator together with the description of the table that it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn import config_context
from sklearn.pipeline import Pipeline

from mlhl.base import label_probabilities
from mlhl.data import Encoder, Reader, Schema, conform, take_rows
from mlhl.data._files.tables import in_memory
from mlhl.errors import InputError, check_keys
from mlhl.export._causes import Causes
from mlhl.export._reasons import find_reasons
from mlhl.export._typical import Typical
from mlhl.typing import Array, Estimator, Table

#: So many rows are explained at a time. Each makes some dozens of rows to predict.
_EXPLAINED_ROWS = 500
_REASON = {"label": "str", "proba": float, "column": "str", "value": "str", "effect": float}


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
    typical : dict, optional
        From `mlhl.export.typical_values`: what ``explain`` puts in place of a cell. Without it,
        the cell is emptied.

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
    >>> Model(estimator, schema).predict_top(X[:1], 1)
      label_1  proba_1
    0   flies      1.0
    """

    estimator: Estimator
    schema: Schema
    typical: Typical = field(default_factory=dict, repr=False)

    def predict(self, X: Table) -> pd.DataFrame:
        """Return 0 or 1 for each row and label, by the estimator's own decision rule."""
        return self._answer(self.estimator.predict, X, np.int8)

    def predict_proba(self, X: Table) -> pd.DataFrame:
        """Return the probability of each label for each row."""
        return self._answer(partial(label_probabilities, self.estimator), X, np.float64)

    def predict_tags(self, X: Table) -> pd.DataFrame:
        """Return one column, ``tags``, with each row's predicted labels joined by ``|``."""
        if barred := [name for name in self.schema.label_names if "|" in name]:
            raise InputError(
                f"Tags are joined by '|', which the label {barred[0]!r} holds. Ask for the top "
                "labels, or for a column for each label."
            )
        predicted = self.predict(X)
        rows, labels = predicted.to_numpy().nonzero()
        starts = np.searchsorted(rows, np.arange(len(predicted) + 1))
        lists = pa.LargeListArray.from_arrays(starts, self._names.take(labels))
        tags = pc.binary_join(lists, pa.scalar("|", pa.large_string()))
        return pd.DataFrame({"tags": pd.array(tags, dtype="str")}, index=predicted.index)

    def predict_top(self, X: Table, k: int) -> pd.DataFrame:
        """Return each row's ``k`` likeliest labels, as ``label_1``, ``proba_1``, and so on.

        They need not be predicted. Of equally likely labels, the model's earlier one comes first.
        """
        _check_count("The number of top labels", k, most=len(self.schema.label_names))
        proba = self.predict_proba(X)
        left, rows, columns = proba.to_numpy().copy(order="C"), np.arange(len(proba)), {}
        for rank in range(1, k + 1):
            best = left.argmax(axis=1)
            columns[f"label_{rank}"] = pd.array(self._names.take(best), dtype="str")
            columns[f"proba_{rank}"], left[rows, best] = left[rows, best], -np.inf
        return pd.DataFrame(columns, index=proba.index)

    def explain(self, X: Table, *, labels: Table | None = None, n_reasons: int = 3) -> pd.DataFrame:
        """Return the words and cells that raise each predicted label's probability the most.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        labels : data frame, optional
            1 for each row and label to explain, in columns named as labels. By default they are
            the predicted ones.
        n_reasons : int, default=3
            The most reasons for one label of one row.

        Returns
        -------
        DataFrame
            A line for each reason, the strongest of a label first, under the index of its row:
            ``label``, its ``proba``, the ``column``, the word or cell as ``value``, and as
            ``effect`` how far the probability falls without it.
        """
        _check_count("n_reasons", n_reasons)
        schema, rows, found = self.schema, conform(X, self.schema), []
        wanted = self._as_mask(self.predict(rows) if labels is None else labels, rows.shape[0])
        explained = np.flatnonzero(wanted.any(axis=1))
        for start in range(0, len(explained), _EXPLAINED_ROWS):
            places = explained[start : start + _EXPLAINED_ROWS]
            causes = Causes(part := take_rows(rows, places), schema, self.typical)
            proba = self._proba(part)
            for i, j, cause, effect in find_reasons(
                self._proba, causes, proba, wanted[places], n_reasons
            ):
                cell = schema.feature_names[cause.column], causes.value(i, cause)
                found.append((places[i], schema.label_names[j], proba[i, j], *cell, effect))
        table = pd.DataFrame([each[1:] for each in found], columns=list(_REASON)).astype(_REASON)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(wanted))
        return table.set_axis(index[[each[0] for each in found]])

    def _as_mask(self, labels: Table, n_rows: int) -> Array:
        if not isinstance(labels, pd.DataFrame) or len(labels) != n_rows:
            raise InputError(
                f"labels must be a data frame of 0 and 1 with a line for each of the {n_rows:,} "
                "rows, as predict returns."
            )
        check_keys(labels.columns, dict.fromkeys(self.schema.label_names), "labels")
        return np.asarray(labels.rename(columns=str).reindex(columns=self.schema.label_names) == 1)

    def _proba(self, X: Table) -> Array:
        return np.asarray(self.predict_proba(X))

    @cached_property
    def _names(self) -> pa.Array:
        return pa.array(self.schema.label_names, pa.large_string())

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


def _check_count(name: str, value: object, most: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        limit = "of at least 1" if most == np.inf else f"from 1 to {most:,}"
        raise InputError(f"{name} must be a whole number {limit}; got {value!r}.")
