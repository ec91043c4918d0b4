"""From raw rows to a matrix of numbers."""

from collections import Counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from mlhl._typing import Array, Table
from mlhl.data._cells import Column, as_texts, categories
from mlhl.data._conform import align
from mlhl.data._numbers import read_numbers
from mlhl.data._schema import Schema, describe_sheet
from mlhl.data._sheet import Sheet, dense, in_memory
from mlhl.errors import InputError

_MAX_CATEGORIES = 100
_MAX_WORDS = 20_000


class Encoder(TransformerMixin, BaseEstimator):
    """Turn numbers, categories and text into a matrix of floats with no missing value.

    An empty number becomes the column's mean, or 0 in sparse input. Each of a column's 100 most
    common categories gets a 0/1 column; an empty cell is a category, an unseen one sets no column,
    and two categories need only one column. Text becomes TF-IDF weights, with unit length over
    all the text of a row.

    The output is CSR if the input is sparse or has text. Sparse data cannot be centred later, so
    beside text the numbers are standardised here, and they and the categories are scaled to about
    the length of the text.

    Parameters
    ----------
    schema : Schema, optional
        The columns to use and their kinds. By default it is inferred in ``fit``.

    Attributes
    ----------
    schema_ : Schema
    n_features_in_ : int
    means_, scales_ : ndarray of shape (n_numbers,)
        The value for an empty cell, and the divisor beside text.
    categories_ : dict
        For each category column that varies, the categories that get a column.
    vectorizers_ : dict
        For each text column that has words, its ``TfidfVectorizer``.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"size": [1, None, 3], "colour": ["red", "blue", "red"]})
    >>> Encoder().fit_transform(rows)
    array([[1., 0.],
           [2., 1.],
           [3., 0.]])
    """

    def __init__(self, schema: Schema | None = None) -> None:
        self.schema = schema

    def fit(self, X: Table, y: Table | None = None) -> Self:
        """Learn means, categories and words from raw rows."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: Table | None = None) -> Table:
        """Fit, and return the rows encoded."""
        sheet = in_memory(X)
        if not len(sheet.rows) or not sheet.names:
            raise InputError(
                f"X has {len(sheet.rows)} sample(s) and {len(sheet.names)} feature(s) "
                f"(shape={len(sheet.rows), len(sheet.names)}) while a minimum of 1 is required."
            )
        self.schema_ = self.schema or describe_sheet(sheet, sheet.names, ())
        self.n_features_in_ = len(self.schema_.feature_names)
        sheet = align(sheet, self.schema_)
        numbers = self._numbers(sheet)
        self.means_, self.scales_ = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        if not sparse.issparse(numbers):
            known = ~np.isnan(numbers)
            self.means_ = numbers.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        self.categories_ = {
            name: kept
            for name in self.schema_.names_of("category")
            if (kept := _common_categories(sheet.column(name)))
        }
        self.vectorizers_, words = {}, []
        for name in self.schema_.names_of("text"):
            if fitted := _fit_words(as_texts(sheet.column(name))):
                self.vectorizers_[name] = fitted[0]
                words.append(fitted[1])
        numbers = self._fill(numbers)
        if self.schema_.names_of("text"):
            spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
            self.scales_ = spread * np.sqrt(numbers.shape[1])
        return self._assemble(sheet, numbers, words)

    def transform(self, X: Table) -> Table:
        """Return raw rows encoded. A row's result does not depend on the other rows."""
        check_is_fitted(self, "schema_")
        sheet = align(in_memory(X), self.schema_)
        words = [
            vectorizer.transform(as_texts(sheet.column(name)))
            for name, vectorizer in self.vectorizers_.items()
        ]
        return self._assemble(sheet, self._fill(self._numbers(sheet)), words)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the name of each output column."""
        check_is_fitted(self, "schema_")
        names = self.schema_.names_of("number")
        names += [f"{name}={key}" for name, keys in self.categories_.items() for key in keys]
        for name, vectorizer in self.vectorizers_.items():
            names += [f"{name}:{word}" for word in vectorizer.get_feature_names_out()]
        return np.array(names or ["constant"], dtype=object)

    def _numbers(self, sheet: Sheet) -> Table:
        numbers = read_numbers(sheet, self.schema_.names_of("number"))
        return sparse.csr_matrix(numbers) if self.schema_.layout == "sparse" else dense(numbers)

    def _fill(self, numbers: Table) -> Table:
        if not sparse.issparse(numbers):
            empty = np.isnan(numbers)
            return np.where(empty, self.means_, numbers) if empty.any() else numbers
        if np.isnan(numbers.data).any():
            numbers = numbers.copy()
            numbers.data[np.isnan(numbers.data)] = 0
            numbers.eliminate_zeros()
        return numbers

    def _assemble(self, sheet: Sheet, numbers: Table, words: list[Table]) -> Table:
        if self.schema_.layout != "frame":
            return numbers
        flags = [_one_hot(sheet.column(name), keys) for name, keys in self.categories_.items()]
        if not (numbers.shape[1] or flags or words):
            # Estimators refuse a matrix without columns; this way they predict the base rates.
            numbers = np.zeros((len(sheet.rows), 1))
            return sparse.csr_matrix(numbers) if "text" in self.schema_.kinds else numbers
        if "text" not in self.schema_.kinds:
            return np.hstack([numbers, *flags])
        scaled = [(numbers - self.means_) / self.scales_, *(f / len(flags) ** 0.5 for f in flags)]
        parts = [sparse.csr_matrix(np.hstack(scaled))]
        if words:
            parts.append(normalize(sparse.hstack(words, format="csr"), copy=False))
        return sparse.hstack(parts, format="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags


def _common_categories(column: Column) -> list[str]:
    """Return the categories that get a column, the most common first."""
    codes, keys = categories(column)
    counts: Counter[str] = Counter()
    for code, count in enumerate(np.bincount(codes + np.intp(1)).tolist(), -1):
        counts[keys[code]] += count
    seen = sorted(+counts, key=lambda key: (-counts[key], key))
    if len(seen) <= 2:
        return seen[1:]
    if len(seen) <= _MAX_CATEGORIES:
        return seen
    return [key for key in seen[:_MAX_CATEGORIES] if counts[key] > 1]


def _one_hot(column: Column, kept: list[str]) -> Array:
    codes, keys = categories(column)
    position = {key: index for index, key in enumerate(kept)}
    places = np.array([position.get(key, -1) for key in keys])[codes]
    return np.asarray(places[:, None] == np.arange(len(kept)))


def _fit_words(texts: Array) -> tuple[TfidfVectorizer, Table] | None:
    """Return a fitted vectorizer and the texts' weights, or None if no word occurs twice."""
    vectorizer = TfidfVectorizer(min_df=2, max_features=_MAX_WORDS, sublinear_tf=True, norm=None)
    try:
        weights = vectorizer.fit_transform(texts)
    except ValueError:
        return None
    # A saved model would otherwise hold each NumPy integer as a file of its own.
    vectorizer.vocabulary_ = {word: int(j) for word, j in vectorizer.vocabulary_.items()}
    weights.sort_indices()
    return vectorizer, weights
