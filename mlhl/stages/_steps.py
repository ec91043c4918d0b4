"""What workers do to a fold. A node's workers share one copy of each input.

Shared arrays are read-only, which some estimators and all cached kernels dislike, so they are
copied.
"""

import copy
import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse

from mlhl import graphs
from mlhl._out_of_fold import labels_for, with_constants
from mlhl.base import dense_labels, label_probabilities, label_shares, positives
from mlhl.data import Embedder, Parts, count_terms, take_rows
from mlhl.typing import Array, Estimator, Table

_MOST_DENSE_CELLS, _MOST_DOUBLE_CELLS = 5_000_000, 1_000_000

#: Rows, their `packed` labels, and the pairs of `mlhl.data.Splits`.
type Data = tuple[Parts, Table, Any]


class Split(NamedTuple):
    """Rows to fit on, their labels, which may be `packed`, and rows to predict."""

    X: Table
    Y: Table
    queries: Table


def packed(Y: Table) -> Table:
    """Return labels as a search holds them: sparse, if they are many and that is smaller."""
    if (n_cells := math.prod(Y.shape)) <= _MOST_DENSE_CELLS or Y.dtype.kind == "f":
        return dense_labels(Y)
    if sparse.issparse(Y) or np.count_nonzero(Y) > n_cells / 10:
        return Y
    return positives(Y).astype(np.int8)


def sampled(rows: Array, size: int, seed: int) -> Array:
    """Return so many of the rows, in their order. A larger sample includes a smaller one."""
    return np.asarray(rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:size])])


def _own(split: Split) -> Split:
    """Return a copy with dense labels."""
    X, Y, queries = copy.deepcopy(split)
    return Split(X, dense_labels(Y), queries)


def embed(*, texts: list[str], embedder: Embedder) -> Array:
    """Embed some of the distinct texts."""
    return embedder(texts)


def sample(data: Data, *, size: int, seed: int) -> Data:
    """Keep the rows that are scored, and so many of each fold's training rows."""
    X, Y, pairs = data
    pairs = [(sampled(train, size, seed), test) for train, test in pairs]
    kept = np.unique(np.concatenate([rows for pair in pairs for rows in pair]))
    return X[kept], Y[kept], [tuple(map(kept.searchsorted, pair)) for pair in pairs]


def count(data: Data, *, features: str) -> Data:
    """Count the n-grams of all rows, which no fold then does again."""
    data = copy.deepcopy(data)
    count_terms(data[0], features)
    return data


def encode(data: Data, *, fold: int, encoder: Estimator) -> Split:
    """Set one fold aside, and encode it by what its training rows teach."""
    X, Y, pairs = data
    train, test = pairs[fold]
    encoded = encoder.fit_transform(take_rows(X, train))
    return Split(encoded, Y[train], encoder.transform(take_rows(X, test)))


def transform(split: Split, *, step: Estimator) -> Split:
    """Apply one step of a pipeline, as the pipeline would."""
    X, Y, queries = _own(split)
    return Split(step.fit_transform(X, Y), split.Y, step.transform(queries))


def fit(split: Split, *, estimator: Estimator, threads: int = 1) -> Estimator:
    """Return the fitted estimator."""
    X, Y, _ = copy.deepcopy(split)
    with joblib.parallel_config("threading", n_jobs=threads) if threads > 1 else nullcontext():
        estimator.fit(X, labels_for(estimator, Y))
    return estimator


def predict(split: Split, *, estimator: Estimator) -> Array:
    """Fit the estimator, and return its probabilities for the queries."""
    X, Y, queries = copy.deepcopy(split)
    shape = (queries.shape[0], Y.shape[1])
    estimator.fit(X, labels_for(estimator, Y))
    proba = label_probabilities(estimator, queries, shape[1])
    if proba.shape != shape:
        raise ValueError(f"predict_proba must give the shape {shape}; got {proba.shape}.")
    proba = with_constants(proba, label_shares(Y))
    if not ((proba >= 0) & (proba <= 1 + 1e-9)).all():
        raise ValueError("predict_proba gave NaN, or values that are not from 0 to 1.")
    return proba.astype(np.float32) if proba.size > _MOST_DOUBLE_CELLS else proba


def find_neighbours(split: Split, **options: Any) -> graphs.Neighbourhood:
    """Do the distance work that all graphs of the fold share."""
    return graphs.find_neighbours(*_own(split), **options)


def measure(split: Split, neighbourhood: graphs.Neighbourhood, **options: Any) -> graphs.Evidence:
    """Build the label graphs, and measure what each query changes in them."""
    return graphs.measure(copy.deepcopy(neighbourhood), *_own(split), **options)
