"""Count the n-grams of texts, and weight them.

An n-gram is known by a hash of its symbols. So counting learns nothing from the rows, and is done
once for all folds. Stored models hold these hashes, so they must never change.
"""

import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from mlhl.data._columns.texts import Text
from mlhl.typing import Array, Table

#: The longest n-gram of each unit.
_LONGEST = {"words": 1, "pairs": 2, "characters": 5, "cased": 5}
#: A text's characters count up to here. Beyond it, its words say the same for a fraction.
MAX_CHARACTERS = 2000
_HASH_BITS = 30
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SYMBOLS_AT_ONCE = 200_000


def count_ngrams(texts: Sequence[str], unit: str, reading: Text) -> sparse.csr_matrix:
    """Return each text's counts of n-grams, in a column for each hash.

    Parameters
    ----------
    texts : list of str
    unit : {"words", "pairs", "characters", "cased"}
        "pairs" counts single words too. Characters are all that a text has, punctuation and emoji
        included, and "cased" keeps their letter case.
    reading : Text
        Cuts a text into words.
    """
    ends = np.cumsum([len(text) + 1 for text in texts]) // _SYMBOLS_AT_ONCE
    bounds = [0, *np.flatnonzero(np.diff(ends)) + 1, len(texts)]
    batches = [
        _count(*_symbols(texts[start:end], unit, reading), _LONGEST[unit])
        for start, end in pairwise(bounds)
    ]
    return batches[0] if len(batches) == 1 else sparse.vstack(batches, format="csr")


def spell_words(texts: Sequence[str], reading: Text) -> dict[int, str]:
    """Return the word that each column of the counts of words stands for."""
    words = sorted(set(chain.from_iterable(_words(texts, reading))))
    hashes = _count(_numbered(words), [1] * len(words), longest=1).indices
    return dict(zip(hashes.tolist(), words, strict=True))


def _words(texts: Sequence[str], reading: Text) -> Iterator[list[str]]:
    return (reading(unicodedata.normalize("NFC", text)) for text in texts)


def _numbered(words: Iterable[str]) -> Array:
    return np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32)


def _symbols(texts: Sequence[str], unit: str, reading: Text) -> tuple[Array, list[int]]:
    """Return a number for each word or character of all texts, and how many each text has."""
    if unit in ("words", "pairs"):
        words = list(_words(texts, reading))
        return _numbered(chain.from_iterable(words)), list(map(len, words))
    spelled = list(_spelled(texts, unit))
    return np.frombuffer("".join(spelled).encode("utf-32-le"), "<u4"), list(map(len, spelled))


def _spelled(texts: Sequence[str], unit: str) -> Iterator[str]:
    for text in texts:
        text = " ".join(unicodedata.normalize("NFKC", text).split())[:MAX_CHARACTERS]
        # The spaces around it make the first and last word's edges like any other's.
        yield text and f" {text if unit == 'cased' else text.casefold()} "


def _count(symbols: Array, lengths: list[int], longest: int) -> sparse.csr_matrix:
    rows = np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)
    hashes, keys = np.ones(len(symbols), np.uint64), []
    for n in range(longest):
        last = symbols[n:]
        hashes = (hashes[: len(last)] + last) * _MULTIPLIER
        hashes ^= hashes >> 32
        inside = rows[n:] == rows[: len(last)]
        keys.append((rows[n:] << _HASH_BITS | hashes * _MULTIPLIER >> 64 - _HASH_BITS)[inside])
    cells, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(cells >> _HASH_BITS, np.arange(len(lengths) + 1, dtype=np.uint64))
    columns = (cells % 2**_HASH_BITS).astype(np.int32)
    return sparse.csr_matrix(
        (counts.astype(np.float32), columns, starts), shape=(len(lengths), 2**_HASH_BITS)
    )


@dataclass(frozen=True, eq=False)
class NgramWeights:
    """The hashes that training rows have often enough, ascending, and the weight of each."""

    hashes: Array
    weights: Array

    @classmethod
    def learn(cls, counts: Table, most: int) -> Self:
        """Keep the ``most`` commonest of the n-grams that two rows have, weighted by their IDF."""
        hashes, rows = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-rows, kind="stable")[: min(most, (rows > 1).sum())])
        return cls(hashes[kept], 1 + np.log((1 + counts.shape[0]) / (1 + rows[kept])))

    def tfidf(self, counts: Table, dtype: type) -> sparse.csr_matrix:
        """Return sublinear TF-IDF rows of length 1, with a column for each kept n-gram."""
        places = self._places(counts.indices).astype(np.int32)
        kept = np.flatnonzero(places >= 0)
        places, starts = places[kept], np.searchsorted(kept, counts.indptr)
        values = (1 + np.log(counts.data[kept], dtype=dtype)) * self.weights.astype(dtype)[places]
        rows = sparse.csr_matrix((values, places, starts), (counts.shape[0], len(self.hashes)))
        inplace_csr_row_normalize_l2(rows)
        return rows

    def _places(self, hashes: Array) -> Array:
        """Return each hash's column, or -1."""
        if len(hashes) > len(self.hashes):  # Then a hash table is worth building.
            return np.asarray(pd.Index(self.hashes).get_indexer(hashes))
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)
