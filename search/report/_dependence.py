"""What each label depends on: the reasons for it in the training rows that have it."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl.base import label_probabilities
from mlhl.data import Schema, conform, stack_rows, take_rows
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


def dependence_seconds(spent: float) -> float:
    """Return the time that `find_dependence` gets after a search of this length."""
    return min(spent / 20, 2.0) + min(spent / 100, 20.0)


def find_dependence(model: Model, X: Table, Y: Table, *, seconds: float = 2.0) -> Dependence:
    """Explain as many of the training rows ``X`` and ``Y`` as ``seconds`` allow."""
    deadline, schema, rng = time.monotonic() + seconds, model.schema, np.random.default_rng(0)
    hurried = replace(model, estimator=_Hurried(model.estimator, _Pace(deadline)))
    pairs, labels = _queue(Y, schema, rng)
    found, done = [], 0
    try:
        for batch in _Pace(deadline).batches(len(pairs)):
            rows, wanted = _mixed(X, pairs[batch], schema, rng), labels.iloc[batch]
            found.append(hurried.explain(rows, labels=wanted, n_reasons=_REASONS_IN_ROW))
            done = batch.stop
    except TimeoutError:
        pass
    except Exception as error:  # A user's estimator may refuse a changed row. The search goes on.
        logger.warning("The report leaves out what the labels depend on: %s", error)
    counts = labels.iloc[:done].sum()
    strongest = _strongest(pd.concat(found, ignore_index=True), counts, schema) if found else {}
    shown = [
        (str(label), int(n), strongest.get(str(label), []))
        for label, n in counts[counts >= _FEWEST_ROWS].items()
    ]
    return Dependence(shown, len(schema.label_names), len(schema.feature_names))


def _queue(Y: Table, schema: Schema, rng: np.random.Generator) -> tuple[Array, pd.DataFrame]:
    """Return rows in the order in which to explain them, each with a partner, and their labels."""
    n_sampled = min(Y.shape[0], _MOST_SAMPLED, 1 + _MOST_CELLS // Y.shape[1])
    sample = rng.choice(Y.shape[0], n_sampled, replace=False)
    on = take_rows(Y, sample) == 1
    on = on.toarray() if sparse.issparse(on) else np.asarray(on)
    commonest = np.argsort(-on.sum(axis=0), kind="stable")[:_MOST_LABELS]
    own = [np.flatnonzero(on[:, label]) for label in commonest]
    turns = [rows[start : start + _TURN] for start in range(0, _MOST_ROWS, _TURN) for rows in own]
    order = pd.unique(np.concatenate(turns))
    rows, on = sample[order], on[order][:, commonest]
    partners = np.arange(len(rows))
    if len(rows) and _mixable(schema).any():
        # A row's partner shares its labels, the rare ones above all. Chance settles ties.
        shared = (on / on.sum(axis=0).clip(1)) @ on.T * rng.uniform(0.999, 1, (len(on), len(on)))
        np.fill_diagonal(shared, 0)
        partners = shared.argmax(axis=1)
    labels = pd.DataFrame(on & on[partners], columns=np.take(schema.label_names, commonest))
    return np.column_stack([rows, rows[partners]]), labels


def _mixable(schema: Schema) -> Array:
    return np.asarray(~np.isin(schema.kinds, ["text", "list"]) & (schema.layout != "sparse"))


def _mixed(X: Table, pairs: Array, schema: Schema, rng: np.random.Generator) -> Table:
    """Return rows in which half of the cells are their partner's.

    A forest or a graph knows a training row by any few of its cells, so no one of them matters.
    """
    own, others = (conform(take_rows(X, rows), schema) for rows in pairs.T)
    if not (mixable := _mixable(schema)).any():
        return own
    swapped = (rng.random(own.shape) < 0.5) & mixable
    if schema.layout == "dense":
        return np.where(swapped, others, own)
    both, places = stack_rows(own, others), np.arange(len(own))[:, None] + len(own) * swapped
    return pd.DataFrame({n: x.array.take(places[:, j]) for j, (n, x) in enumerate(both.items())})


def _strongest(reasons: pd.DataFrame, counts: Any, schema: Schema) -> dict[str, list[Reason]]:
    """Average the reasons of each label's rows. A column's numbers or dates count as one."""
    kinds = reasons["column"].map(dict(zip(schema.feature_names, schema.kinds, strict=True)))
    values = reasons["value"].where(kinds.isin(["text", "list", "category"]))
    keyed = reasons.assign(value=values, key=values.mask(kinds == "text", values.str.casefold()))
    table = keyed.groupby(["label", "column", "key"], dropna=False, as_index=False).agg(
        value=("value", "first"), effect=("effect", "sum"), n=("effect", "size")
    )
    # A word of one row alone says nothing of the label, and may be a person's name.
    table = table[table["n"] > 1].sort_values("effect", ascending=False, kind="stable")
    table = table[
        table["effect"] >= _SMALLEST_SHARE * table.groupby("label").effect.transform("max")
    ]
    strongest = defaultdict(list)
    for label, column, _, value, effect, _ in (
        table.groupby("label").head(_REASONS_SHOWN).to_numpy()
    ):
        mean = float(effect / counts[label])
        strongest[label].append(Reason(column, None if pd.isna(value) else value, mean))
    return strongest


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
