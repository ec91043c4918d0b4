"""What workers do to a fold. A worker's inputs are its own copies, so these may fit in place."""

from typing import Any, NamedTuple

from mlhl import graphs
from mlhl._out_of_fold import with_constants
from mlhl.base import label_probabilities, label_shares
from mlhl.data import Embedder, Parts, count_terms, take_rows
from mlhl.typing import Array, Estimator, Table


class Split(NamedTuple):
    """Rows to fit on, their labels, and rows to predict."""

    X: Table
    Y: Array
    queries: Table


def embed(*, texts: list[str], embedder: Embedder) -> Array:
    """Embed some of the distinct texts."""
    return embedder(texts)


def count(data: tuple[Parts, Array, Any], *, features: str) -> tuple[Parts, Array, Any]:
    """Count the n-grams of all rows, which no fold then does again."""
    count_terms(data[0], features)
    return data


def encode(data: tuple[Table, Array, Any], *, fold: int, encoder: Estimator) -> Split:
    """Set one fold aside, and encode it by what its training rows teach."""
    X, Y, pairs = data
    train, test = pairs[fold]
    return transform(Split(take_rows(X, train), Y[train], take_rows(X, test)), step=encoder)


def transform(split: Split, *, step: Estimator) -> Split:
    """Apply one step of a pipeline, as the pipeline would."""
    return Split(step.fit_transform(split.X, split.Y), split.Y, step.transform(split.queries))


def fit(split: Split, *, estimator: Estimator) -> Estimator:
    """Return the fitted estimator."""
    estimator.fit(split.X, split.Y)
    return estimator


def predict(split: Split, *, estimator: Estimator) -> Array:
    """Fit the estimator, and return its probabilities for the queries."""
    shape = (split.queries.shape[0], split.Y.shape[1])
    proba = label_probabilities(fit(split, estimator=estimator), split.queries, shape[1])
    if proba.shape != shape:
        raise ValueError(f"predict_proba must give the shape {shape}; got {proba.shape}.")
    proba = with_constants(proba, label_shares(split.Y))
    if not ((proba >= 0) & (proba <= 1 + 1e-9)).all():
        raise ValueError("predict_proba gave NaN, or values that are not from 0 to 1.")
    return proba


def find_neighbours(split: Split, **options: Any) -> graphs.Neighbourhood:
    """Do the distance work that all graphs of the fold share."""
    return graphs.find_neighbours(*split, **options)


def measure(split: Split, neighbourhood: graphs.Neighbourhood, **options: Any) -> graphs.Evidence:
    """Build the label graphs, and measure what each query changes in them."""
    return graphs.measure(neighbourhood, *split, **options)
