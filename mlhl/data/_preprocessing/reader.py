"""The first step of a model, which learns nothing from the rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mlhl.data._columns.schema import Schema
from mlhl.data._preprocessing.embedder import Embedder
from mlhl.data._preprocessing.parts import Parts
from mlhl.typing import Array, Table


class Reader(BaseEstimator):
    """Read raw rows once, for all the parts of a model that encode them in their own ways.

    Parameters
    ----------
    schema : Schema, optional
        The columns to use and how to read them. By default it is inferred in ``fit``.
    embedder : Embedder, optional
        Gives each text of words an embedding.
    """

    def __init__(self, schema: Schema | None = None, embedder: Embedder | None = None) -> None:
        self.schema = schema
        self.embedder = embedder

    def fit(self, X: Table, y: Table | None = None) -> Self:
        """Settle the schema."""
        self.schema_ = self.schema or Parts.of(X).schema
        self.n_features_in_ = len(self.schema_.feature_names)
        return self

    def transform(self, X: Table, embed: Callable[[list[str]], Array] | None = None) -> Parts:
        """Return the rows as an `Encoder` takes them. ``embed`` may do the embedder's work."""
        parts = Parts.of(X, self.schema or self.schema_)
        for texts in parts.texts.values():
            if self.embedder and texts.embeddings is None and texts.reading.terms == "words":
                codes, distinct = pd.factorize(np.array(texts.cells.to_pylist(), dtype=object))
                texts.embeddings = (embed or self.embedder)(distinct.tolist())[codes]
        return parts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.schema is None
        return tags
