"""What each label depends on: the reasons for it in the training rows that have it."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl.base import label_probabilities
from mlhl.data import Schema, take_rows
from mlhl.export import Model
from mlhl.typing import Array, Estimator, Table

logger = logging.getLogger(__name__)

#: The commonest labels are looked at, in a sample of the label matrix.
_MOST_LABELS, _MOST_CELLS, _MOST_SAMPLED = 60, 10_000_000, 20_000
#: Each label gets so many rows in a turn, and at most so many in all.
_TURN, _MOST_ROWS = 6, 36
#: A label with fewer explained rows would show only chance.
_FEWEST_ROWS = 3
_REASONS_IN_ROW, _REASONS_SHOWN = 5, 4
#: Beside the label's strongest reason, one under this share of it is not shown.
_SMALLEST_SHARE = 0.1


class Reason(NamedTuple):
    """A column, or a value in it, and how far the label's probability falls without it."""

    column: str
    value: str | None
    effect: float


@dataclass(frozen=True)
class Dependence:
    """The strongest reasons for some labels.

    Attributes
    ----------
    labels : list of (str, int, list of Reason)
        Each label, the commonest first, with the number of its rows that were explained.
    n_labels, n_columns : int
        All that the model has.
    """

    labels: list[tuple[str, int, list[Reason]]]
    n_labels: int
    n_columns: int


def find_dependence(model: Model, X: Table, Y: Table, *, seconds: float = 2.0) -> Dependence:
    """Explain as many of the training rows ``X`` and ``Y`` as ``seconds`` allow."""
    deadline = time.monotonic() + seconds
    hurried = replace(model, estimator=_Hurried(model.estimator, _Pace(deadline)))
    rows, labels = _queue(Y, model.schema.label_names)
    found, done = [], 0
    try:
        for batch in _Pace(deadline).batches(len(rows)):
            part, wanted = take_rows(X, rows[batch]), labels.iloc[batch]
            found.append(hurried.explain(part, labels=wanted, n_reasons=_REASONS_IN_ROW))
            done = batch.stop
    except TimeoutError:
        pass
    except Exception as error:  # A user's estimator may refuse a changed row. The search goes on.
        logger.warning("The report leaves out what the labels depend on: %s", error)
    counts = labels.iloc[:done].sum()
    by_label = (
        dict(list(_keyed(pd.concat(found, ignore_index=True), model.schema).groupby("label")))
        if found
        else {}
    )
    shown = [
        (str(label), int(n), _strongest(by_label[label], n) if label in by_label else [])
        for label, n in counts[counts >= _FEWEST_ROWS].items()
    ]
    return Dependence(shown, len(model.schema.label_names), len(model.schema.feature_names))


def _queue(Y: Table, names: tuple[str, ...]) -> tuple[Array, pd.DataFrame]:
    """Return rows in the order in which to explain them, and which of the labels each has."""
    n_sampled = min(Y.shape[0], _MOST_SAMPLED, 1 + _MOST_CELLS // len(names))
    sample = np.random.default_rng(0).choice(Y.shape[0], n_sampled, replace=False)
    on = take_rows(Y, sample) == 1
    on = on.toarray() if sparse.issparse(on) else np.asarray(on)
    commonest = np.argsort(-on.sum(axis=0), kind="stable")[:_MOST_LABELS]
    own = [np.flatnonzero(on[:, label]) for label in commonest]
    turns = [rows[start : start + _TURN] for start in range(0, _MOST_ROWS, _TURN) for rows in own]
    order = pd.unique(np.concatenate(turns))
    return sample[order], pd.DataFrame(on[order][:, commonest], columns=np.take(names, commonest))


def _keyed(reasons: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Add the key that a reason shares with its like in other rows. All numbers share one."""
    kinds = reasons["column"].map(dict(zip(schema.feature_names, schema.kinds, strict=True)))
    values = reasons["value"].where(kinds.isin(["text", "list", "category"]))
    return reasons.assign(value=values, key=values.mask(kinds == "text", values.str.casefold()))


def _strongest(reasons: pd.DataFrame, n_rows: int) -> list[Reason]:
    alike = reasons.groupby(["column", "key"], dropna=False)
    table = alike.agg(value=("value", "first"), effect=("effect", "sum"), n=("effect", "size"))
    # A word of one row alone says nothing of the label, and may be a person's name.
    table = table[table["n"] > 1].nlargest(_REASONS_SHOWN, "effect").reset_index()
    table = table[table["effect"] >= _SMALLEST_SHARE * table["effect"].max()]
    return [
        Reason(column, None if pd.isna(value) else value, effect / n_rows)
        for column, value, effect in table[["column", "value", "effect"]].to_numpy().tolist()
    ]


@dataclass
class _Pace:
    """Cuts work into batches that end before a deadline, going by the speed of the last one."""

    deadline: float
    seconds_a_row: float = np.inf
    largest: int = 1

    def batches(self, n_rows: int) -> Iterator[slice]:
        """Yield slices of the rows, or raise TimeoutError once it is too late."""
        done = 0
        while done < n_rows:
            if (left := self.deadline - (start := time.monotonic())) <= 0:
                raise TimeoutError
            fitting = max(0.7 * left / self.seconds_a_row, 1)
            size = int(min(fitting, 8 * self.largest, n_rows - done))
            yield slice(done, done := done + size)
            self.seconds_a_row = max(time.monotonic() - start, 1e-6) / size
            self.largest = max(self.largest, size)


@dataclass
class _Hurried:
    """An estimator that keeps to a pace, since one row's explanation asks it about many rows."""

    estimator: Estimator
    pace: _Pace

    def predict_proba(self, X: Table) -> Array:
        parts = (take_rows(X, batch) for batch in self.pace.batches(X.shape[0]))
        return np.vstack([label_probabilities(self.estimator, part) for part in parts])
