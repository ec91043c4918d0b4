"""The features that a column of text can have."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import normalize

from mlhl.data._preprocessing.ngrams import NgramWeights
from mlhl.data._preprocessing.parts import Parts, Texts
from mlhl.errors import InputError
from mlhl.typing import Array, Table

#: The units of n-grams in each choice of features, and whether it has the embedding.
TEXT_FEATURES = {
    "words": (("words",), False),
    "pairs": (("pairs",), False),
    "ngrams": (("pairs", "characters"), False),
    "cased": (("pairs", "cased"), False),
    "embedding": ((), True),
    "both": (("pairs", "characters"), True),
}
#: These have so many columns that only some models can use them.
LONG_FEATURES = ("ngrams", "pairs", "cased", "both")
_MOST_TERMS = {"words": 20_000, "pairs": 100_000, "characters": 50_000, "cased": 50_000}


@dataclass(frozen=True, eq=False)
class TextColumn:
    """The features of one column. Its units of n-grams and its embedding weigh the same.

    Attributes
    ----------
    terms : dict of str to NgramWeights
    words : list of str
        The kept terms, if those are single words.
    centre : ndarray
        The mean embedding, or empty without one. Some models put all texts close together.
    length : float
        That of a row's features.
    """

    terms: dict[str, NgramWeights]
    words: list[str]
    centre: Array
    length: float

    @classmethod
    def learn(cls, texts: Texts, features: str, length: float) -> Self:
        """Choose and weight the terms, by the training rows ``texts``."""
        units, embedded = _plan(texts, features)
        terms = {unit: NgramWeights.learn(texts.counts(unit), _MOST_TERMS[unit]) for unit in units}
        hashes = terms["words"].hashes.tolist() if "words" in units else []
        centre = _embeddings(texts).mean(axis=0) if embedded else np.empty(0)
        return cls(terms, [texts.words()[each] for each in hashes], centre, length)

    def encode(self, texts: Texts) -> list[Table]:
        """Return blocks of columns."""
        dtype = np.float64 if self.words else np.float32
        blocks = [
            weights.tfidf(texts.counts(unit), dtype)
            for unit, weights in self.terms.items()
            if len(weights.hashes)
        ]
        blocks += [normalize(_embeddings(texts) - self.centre)] if len(self.centre) else []
        return [block * (self.length * len(blocks) ** -0.5) for block in blocks]

    def names(self) -> list[str]:
        """Return a name for each column."""
        hashed = (f"{unit}#{x}" for unit, weights in self.terms.items() for x in weights.hashes)
        return [*(self.words or hashed), *(f"embedding#{j}" for j in range(len(self.centre)))]


def learn_columns(parts: Parts, features: str) -> dict[str, TextColumn]:
    """Return the features of each column of text. Those of the longest texts have length 1.

    If every word counted alike, a description would drown a title, and if every column did, the
    title's few words would drown the description. The fourth root lies midway.
    """
    sizes = {name: 1 + texts.lengths().mean() for name, texts in parts.texts.items()}
    return {
        name: TextColumn.learn(
            parts.texts[name], features, float(size / max(sizes.values())) ** 0.25
        )
        for name, size in sizes.items()
    }


def count_terms(parts: Parts, features: str) -> None:
    """Make the counts that these features need now, so that all subsets of the rows share them."""
    for texts in parts.texts.values():
        for unit in _plan(texts, features)[0]:
            texts.counts(unit)
            if unit == "words":
                texts.words()


def _plan(texts: Texts, features: str) -> tuple[tuple[str, ...], bool]:
    if texts.reading.terms == "words":
        return TEXT_FEATURES[features]
    # A string such as SMILES has neither pairs of words nor a meaning to embed.
    return ("cased",) if features in LONG_FEATURES else ("words",), False


def _embeddings(texts: Texts) -> Table:
    if texts.embeddings is None:
        raise InputError("These features need embeddings. Pass --embed, or rows from a Reader.")
    return texts.embeddings
