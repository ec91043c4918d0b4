"""The size of a data set, from which models judge their cost."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mlhl.base import known_cells, label_sets
from mlhl.data import MAX_CHARACTERS, Encoder, Parts, Schema, count_distinct, take_rows
from mlhl.typing import Table

__all__ = ["MANY_ROWS", "Shape"]

#: From about here, boosting and the network tend to beat kernels, which also grow slow.
MANY_ROWS = 2500
_SAMPLE = 2000
#: The n-grams of more characters than this, in all rows, take too much memory.
_MOST_CHARACTERS = 15_000_000
#: A guess at the length of an embedding.
_EMBEDDING = 384


@dataclass(frozen=True)
class Shape:
    """The size of one fold's encoded training rows.

    Attributes
    ----------
    rows, features, labels, label_sets : int
    width : float
        Stored values in a row: ``features``, unless the rows are sparse.
    sparse : bool
    final_rows, final_sets : int
        The rows of the exported model's fit, and about how many label sets they have.
    single : bool
        Whether each row has exactly one label, its class.
    known_share : float
        The share of the label cells that are known.
    patterns : float
        How many different sets of rows the labels are known on. Each counts by the square of its
        size over the labels' mean size.
    numbers : int
        The columns of numbers among the features.
    text_features : tuple of str
        Those of `mlhl.data.Encoder` that suit the data, which is none without text. The other
        sizes are for "words".
    characters : float
        The length of a row's text.
    mixed : bool
        Whether there are other columns beside the text.
    cardinality : float
        The mean number of labels in a row.
    """

    rows: int
    features: int
    width: float
    labels: int
    label_sets: int
    sparse: bool
    final_rows: int
    final_sets: int
    single: bool = False
    known_share: float = 1.0
    patterns: float = 1.0
    numbers: int = 0
    text_features: tuple[str, ...] = ()
    characters: float = 0.0
    mixed: bool = False
    cardinality: float = 1.0

    @classmethod
    def of(
        cls, X: Table, Y: Table, schema: Schema, *, rows: int, final_rows: int, embed: bool = False
    ) -> Self:
        """Measure an evenly spaced sample of the training rows."""
        n_rows = Y.shape[0]
        sample = np.arange(0, n_rows, 1 + n_rows // _SAMPLE)
        encoder, parts = Encoder(), Parts.of(take_rows(X, sample), schema)
        encoded = encoder.fit_transform(parts)
        # Of thousands of categories, a sample holds only some.
        unsampled = (
            max(schema.n_values - sum(map(len, encoder.categories_.values())), 0)
            if encoder.sparse_
            else 0
        )
        is_sparse = sparse.issparse(encoded)
        width = encoded.nnz / len(sample) if is_sparse else encoded.shape[1]
        sets = count_distinct(Y) if sparse.issparse(Y) else len(label_sets(Y == 1)[0])
        final = final_rows, sets * final_rows // n_rows
        sizes = rows, encoded.shape[1] + unsampled, width, Y.shape[1], sets, is_sparse, *final
        lengths = (texts.lengths() for texts in parts.texts.values())
        characters = float(sum(each.clip(max=MAX_CHARACTERS).mean() for each in lengths))
        shape = cls(
            *sizes,
            single=schema.task == "single",
            numbers=parts.numbers.shape[1],
            text_features=_text_features(parts, characters * final_rows, embed=embed),
            characters=characters,
            mixed=0 < len(parts.texts) < len(schema.feature_names),
            cardinality=float((Y[sample] == 1).sum() / len(sample)),
        )
        if (known := known_cells(Y)) is None:
            return shape
        patterns = np.square(label_sets(known.T)[0].mean(axis=1) / known.mean()).sum()
        return replace(shape, known_share=known.mean(), patterns=patterns)

    def encoded_as(self, text_features: str | None) -> Self:
        """Return the rough size with other features for the text."""
        if text_features in (None, "words"):
            return self
        if text_features == "embedding":
            return replace(self, features=_EMBEDDING, width=_EMBEDDING, sparse=False)
        width = 2 * self.width + 3 * self.characters * (text_features != "pairs")
        return replace(
            self, features=5 * self.features, width=width + _EMBEDDING * (text_features == "both")
        )

    @property
    def is_table(self) -> bool:
        """Whether the rows are numbers and categories, even if the categories make them sparse."""
        return not self.text_features and self.numbers <= self.width

    @property
    def linear_seconds(self) -> float:
        """The rough time of one binary logistic regression."""
        per_cell, per_row = (6e-9, 4e-6) if self.sparse else (2e-8, 1e-6)
        return 0.002 + per_cell * self._cells + per_row * self.rows

    def distance_seconds(self, *, manhattan: bool = False) -> float:
        """Return the rough time of the distances between all pairs of rows."""
        return self.rows * self._cells * (5e-10 if manhattan and not self.sparse else 5e-11)

    def neighbour_seconds(self, *, manhattan: bool = False) -> float:
        """Return the rough time of finding every row's nearest rows."""
        return self.distance_seconds(manhattan=manhattan) + 4e-9 * self.rows**2

    @property
    def graph_seconds(self) -> float:
        """The rough time of finding every row's nearest rows in each label."""
        return self.neighbour_seconds() + 2e-9 * self.cardinality * self.rows**2

    @property
    def _cells(self) -> float:
        return self.rows * self.width * (4 if self.sparse else 1)  # An index makes a value dearer.


def _text_features(parts: Parts, characters: float, *, embed: bool) -> tuple[str, ...]:
    has_words = any(texts.reading.terms == "words" for texts in parts.texts.values())
    is_short = characters <= _MOST_CHARACTERS
    suits = {
        "words": bool(parts.texts),
        "pairs": has_words,
        "ngrams": has_words and is_short,
        "cased": bool(parts.texts) and is_short,
        "embedding": has_words and embed,
        "both": has_words and embed and is_short,
    }
    return tuple(name for name in suits if suits[name])
