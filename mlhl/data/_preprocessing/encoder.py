"""From raw rows to a matrix of numbers."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from mlhl.data._cells import tally
from mlhl.data._columns.categories import MANY_VALUES, Coded
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.tags import Listed
from mlhl.data._files.tables import in_memory
from mlhl.data._preprocessing.parts import Parts
from mlhl.errors import InputError
from mlhl.typing import Array, Table

_MAX_TERMS = 20_000


class Encoder(TransformerMixin, BaseEstimator):
    """Turn raw rows into a matrix of floats with no missing value.

    An empty number becomes the column's mean, or 0 in sparse input. Each category, and each name
    in a list, gets a 0/1 column; an empty cell is a category, and an unseen one sets no column.
    Two categories need only one column, in which an unseen one is 0.5. A date becomes a trend and
    its calendar parts. Text becomes TF-IDF weights, with unit length over all the text of a row.

    The output is CSR if the input is sparse, has text, or has a column of over 100 categories or
    names. Sparse data cannot be centred later, so beside such columns the numbers are
    standardised here, and they and the categories are scaled to about the length of a text.

    Parameters
    ----------
    schema : Schema, optional
        The columns to use and how to read them. By default it is inferred in ``fit``.

    Attributes
    ----------
    schema_ : Schema
    n_features_in_ : int
    sparse_ : bool
        Whether a data frame's rows come out sparse.
    number_names_ : list of str
    means_, scales_ : ndarray of shape (n_numbers,)
        The value for an empty cell, and the divisor in sparse output.
    categories_ : dict
        For each column of categories that varies, the place of each one that gets a column.
    others_ : dict
        For each column of two categories, the one that is 0.
    vectorizers_ : dict
        For each text column that has terms, its ``TfidfVectorizer``.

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
        """Learn means, categories and terms from raw rows."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: Table | None = None) -> Table:
        """Fit, and return the rows encoded."""
        sheet = in_memory(X)
        if not sheet.n_rows or not sheet.names:
            raise InputError(
                f"X has {sheet.n_rows} sample(s) and {len(sheet.names)} feature(s) "
                f"(shape={sheet.n_rows, len(sheet.names)}) while a minimum of 1 is required."
            )
        self.schema_ = schema = self.schema or Schema.infer(sheet)
        self.n_features_in_ = len(schema.feature_names)
        parts = Parts.of(sheet, schema)
        # The schema settles this, and not the rows, so that it is the same in every fold.
        sizes = (len(schema.values_of(name) or ()) for name in parts.categories)
        self.sparse_ = bool(parts.texts) or max(sizes, default=0) > MANY_VALUES
        self._fit_numbers(parts)
        self._fit_categories(parts)
        self.vectorizers_, terms = {}, []
        for name, texts in parts.texts.items():
            if fitted := _fit_terms(schema.rich[name], texts):
                self.vectorizers_[name] = fitted[0]
                terms.append(fitted[1])
        return self._assemble(parts, terms)

    def transform(self, X: Table) -> Table:
        """Return raw rows encoded. A row's result does not depend on the other rows."""
        check_is_fitted(self, "schema_")
        parts = Parts.of(in_memory(X), self.schema_)
        terms = [
            vectorizer.transform(_documents(parts.texts[name]))
            for name, vectorizer in self.vectorizers_.items()
        ]
        return self._assemble(parts, terms)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the name of each output column."""
        check_is_fitted(self, "schema_")
        names = list(self.number_names_)
        names += [f"{name}={value}" for name, kept in self.categories_.items() for value in kept]
        for name, vectorizer in self.vectorizers_.items():
            names += [f"{name}:{term}" for term in vectorizer.get_feature_names_out()]
        return np.array(names or ["constant"], dtype=object)

    def _fit_numbers(self, parts: Parts) -> None:
        numbers, self.number_names_ = parts.numbers, parts.number_names
        self.means_, self.scales_ = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        if not sparse.issparse(numbers):
            known = ~np.isnan(numbers)
            self.means_ = numbers.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        if self.sparse_:
            numbers = self._fill(numbers)
            # A mean is rounded, so a constant column with gaps is not quite constant once filled.
            varies = np.ptp(numbers, axis=0) > 1e-12 * np.abs(self.means_)
            self.scales_ = np.where(varies, numbers.std(axis=0), 1) * np.sqrt(numbers.shape[1])

    def _fit_categories(self, parts: Parts) -> None:
        self.categories_: dict[str, dict[str, int]] = {}
        self.others_: dict[str, str] = {}
        for name, column in parts.categories.items():
            seen = _by_frequency(column, self.schema_.values_of(name))
            if isinstance(column, Coded) and len(seen) <= 2:
                self.others_ |= {name: seen[0]} if len(seen) == 2 else {}
                seen = seen[1:]
            if seen:
                self.categories_[name] = {value: place for place, value in enumerate(seen)}

    def _fill(self, numbers: Table) -> Table:
        if not sparse.issparse(numbers):
            empty = np.isnan(numbers)
            return np.where(empty, self.means_, numbers) if empty.any() else numbers
        if np.isnan(numbers.data).any():
            numbers = numbers.copy()
            numbers.data[np.isnan(numbers.data)] = 0
            numbers.eliminate_zeros()
        return numbers

    def _assemble(self, parts: Parts, terms: list[Table]) -> Table:
        numbers = self._fill(parts.numbers)
        if self.schema_.layout != "frame":
            return numbers
        rows, columns, values, width = self._flags(parts)
        if not (numbers.shape[1] or width or terms):
            width = 1  # Estimators refuse a matrix without columns. This way they give base rates.
        shape = len(numbers), width
        if not self.sparse_:
            flags = np.zeros(shape)
            flags[rows, columns] = values
            return np.hstack([numbers, flags])
        blocks = [
            sparse.csr_matrix((numbers - self.means_) / self.scales_),
            sparse.csr_matrix(
                (values / max(len(self.categories_), 1) ** 0.5, (rows, columns)), shape
            ),
        ]
        if terms:
            blocks.append(normalize(sparse.hstack(terms, format="csr"), copy=False))
        return sparse.hstack(blocks, format="csr")

    def _flags(self, parts: Parts) -> tuple[Array, Array, Array, int]:
        """Return the row, column and value of each flag that is set, and the number of columns."""
        found, width = [(np.empty(0, int), np.empty(0, int), np.empty(0))], 0
        for name, kept in self.categories_.items():
            column = parts.categories[name]
            if isinstance(column, Listed):
                rows, places = column.flags(kept)[column.codes].nonzero()
                values = np.bincount(rows)[rows] ** -0.5 if self.sparse_ else np.ones(len(rows))
            else:
                other = self.others_.get(name)
                weights = np.array(
                    [1 if v in kept else 0.5 * (other not in (None, v)) for v in column.values]
                )
                rows = np.flatnonzero(weights[column.codes])
                places = np.array([kept.get(v, 0) for v in column.values])[column.codes[rows]]
                values = weights[column.codes[rows]]
            found.append((rows, places + width, values))
            width += len(kept)
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values, width

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags


def _by_frequency(column: Coded | Listed, known: tuple[str, ...] | None) -> list[str]:
    """Return the values that occur, the commonest first, but no single one outside ``known``."""
    lists = column.lists if isinstance(column, Listed) else [[value] for value in column.values]
    counts: Counter[str] = Counter()
    for values, count in zip(lists, tally(column.codes, len(lists)).tolist(), strict=True):
        for value in values:
            counts[value] += count
    listed = counts.keys() if known is None else {"", *known}
    seen = [value for value, count in counts.items() if count > (value not in listed)]
    return sorted(seen, key=lambda value: (-counts[value], value))


def _documents(texts: Any) -> Iterator[str]:
    return (unicodedata.normalize("NFC", text) for text in texts.to_pylist())


def _fit_terms(reading: Any, texts: Any) -> tuple[TfidfVectorizer, Table] | None:
    """Return a fitted vectorizer and the texts' weights, or None if no term occurs twice."""
    vectorizer = TfidfVectorizer(
        analyzer=reading, min_df=2, max_features=_MAX_TERMS, sublinear_tf=True, norm=None
    )
    try:
        weights = vectorizer.fit_transform(_documents(texts))
    except ValueError:
        return None
    # A saved model would otherwise hold each NumPy integer as a file of its own.
    vectorizer.vocabulary_ = {term: int(j) for term, j in vectorizer.vocabulary_.items()}
    weights.sort_indices()
    return vectorizer, weights
