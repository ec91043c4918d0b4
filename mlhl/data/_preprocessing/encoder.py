"""From raw rows to a matrix of numbers."""

from collections import Counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mlhl.data._cells import tally
from mlhl.data._columns.categories import MANY_VALUES, Coded
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.tags import Listed
from mlhl.data._preprocessing.parts import Parts
from mlhl.data._preprocessing.scaler import LARGEST
from mlhl.data._preprocessing.text_features import LONG_FEATURES, TEXT_FEATURES, learn_columns
from mlhl.data._sheet import dense
from mlhl.errors import check_choice
from mlhl.typing import Array, Table

#: Beside n-grams, up to so many numbers also get a flag for each of their ranges.
_MOST_BINNED, _BINS = 30, 12
#: With more flags than this, beyond two for each column, dense rows would be mostly zeros.
_MANY_FLAGS = 200


class Encoder(TransformerMixin, BaseEstimator):
    """Turn raw rows into a matrix of floats with no missing value.

    An empty number becomes the column's mean, or 0 in sparse input. Each category, and each name
    in a list, gets a 0/1 column; an empty cell is a category, and an unseen one sets no column.
    Two categories need only one column, in which an unseen one is 0.5. A date becomes a trend and
    its calendar parts. A row's features from its main column of text have length 1, and those
    from a column of shorter texts somewhat less.

    The output is CSR if the input is sparse, has words or n-grams, or has many categories or names:
    over 100 in a column, or over 200 in all, not counting two of each column. Sparse data cannot be
    centred later, so beside such columns the numbers are standardised here, and they and the
    categories are scaled to about the length of a text.

    Parameters
    ----------
    schema : Schema, optional
        The columns to use and how to read them. By default it is inferred in ``fit``.
    text_features : {"words", "pairs", "ngrams", "cased", "embedding", "both"}, default="words"
        TF-IDF weights of words; of words and their pairs; or of those and of runs of up to five
        characters, in lower case or "cased". "embedding" needs rows from a `Reader` that embeds,
        and "both" adds that to "ngrams". With pairs or more, numbers also get flags for ranges.
    table_weight : float, default=1.0
        The length of the numbers, and that of the categories, beside a column of text.

    Attributes
    ----------
    schema_ : Schema
    n_features_in_ : int
    sparse_ : bool
        Whether a data frame's rows come out sparse.
    number_names_ : list of str
    means_, scales_ : ndarray of shape (n_numbers,)
        The value for an empty cell, and the divisor in sparse output.
    edges_ : list of ndarray
        Where each number's ranges meet, if the numbers have ranges.
    categories_ : dict
        For each column of categories that varies, the place of each one that gets a column.
    others_ : dict
        For each column of two categories, the one that is 0.
    texts_ : dict
        What each text column's features are.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"size": [1, None, 3], "colour": ["red", "blue", "red"]})
    >>> Encoder().fit_transform(rows)
    array([[1., 0.],
           [2., 1.],
           [3., 0.]])
    """

    def __init__(
        self,
        schema: Schema | None = None,
        *,
        text_features: str = "words",
        table_weight: float = 1.0,
    ) -> None:
        self.schema = schema
        self.text_features = text_features
        self.table_weight = table_weight

    def fit(self, X: Table, y: Table | None = None) -> Self:
        """Learn means, categories and terms from raw rows."""
        check_choice("text_features", self.text_features, TEXT_FEATURES)
        parts = Parts.of(X, self.schema)
        self.schema_ = schema = parts.schema
        self.n_features_in_ = len(schema.feature_names)
        self.texts_ = learn_columns(parts, self.text_features)
        # The schema settles this, and not the rows, so that it is the same in every fold.
        sizes = [len(schema.values_of(name) or ()) for name in parts.categories]
        is_wide = max(sizes, default=0) > MANY_VALUES or sum(sizes) - 2 * len(sizes) > _MANY_FLAGS
        has_terms = any(column.terms for column in self.texts_.values())
        self.sparse_ = has_terms or is_wide
        self._fit_numbers(parts)
        self._fit_categories(parts)
        return self

    def fit_transform(self, X: Table, y: Table | None = None) -> Table:
        """Fit, and return the rows encoded."""
        parts = Parts.of(X, self.schema)
        return self.fit(parts)._encode(parts)

    def transform(self, X: Table) -> Table:
        """Return raw rows encoded. A row's result does not depend on the other rows."""
        check_is_fitted(self, "schema_")
        return self._encode(Parts.of(X, self.schema_))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the name of each output column. An n-gram is known only by its hash."""
        check_is_fitted(self, "schema_")
        names = list(self.number_names_)
        names += [f"{name}={value}" for name, kept in self.categories_.items() for value in kept]
        for name, edges in zip(self.number_names_, self.edges_, strict=False):
            names += [f"{name} (up to {edge:g})" for edge in (*edges, np.inf)]
        names += [f"{name}:{x}" for name, column in self.texts_.items() for x in column.names()]
        return np.array(names or ["constant"], dtype=object)

    def _fit_numbers(self, parts: Parts) -> None:
        numbers, self.number_names_ = parts.numbers, parts.number_names
        self.means_, self.scales_ = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        if not sparse.issparse(numbers):
            known = ~np.isnan(numbers)
            self.means_ = numbers.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        self.edges_: list[Array] = []
        if self.texts_ and self.text_features in LONG_FEATURES and numbers.shape[1] <= _MOST_BINNED:
            self.edges_ = [_edges(column[~np.isnan(column)]) for column in numbers.T]
        if self.sparse_ or self.texts_:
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

    def _encode(self, parts: Parts) -> Table:
        numbers = self._fill(parts.numbers)
        if self.schema_.layout != "frame":
            return numbers
        texts = self._text_blocks(parts)
        rows, columns, values, width = self._flags(parts)
        if not (numbers.shape[1] or width or texts):
            width = 1  # Estimators refuse a matrix without columns. This way they give base rates.
        shape = len(numbers), width
        if not (self.sparse_ or self.texts_):
            flags = np.zeros(shape)
            flags[rows, columns] = values
            return np.hstack([numbers, flags])
        table = [
            sparse.csr_matrix(((numbers - self.means_) / self.scales_).clip(-LARGEST, LARGEST)),
            sparse.csr_matrix(
                (values / max(len(self.categories_), 1) ** 0.5, (rows, columns)), shape
            ),
            *map(self._ranges, parts.numbers.T, self.edges_, strict=False),
        ]
        blocks = [*(self.table_weight * block for block in table), *texts]
        if not self.sparse_:
            return np.hstack([*map(dense, blocks)])
        dtype = np.result_type(np.float32, *(block.dtype for block in texts))
        return sparse.hstack([sparse.csr_matrix(x, dtype=dtype) for x in blocks], format="csr")

    def _text_blocks(self, parts: Parts) -> list[Table]:
        return [x for name, own in self.texts_.items() for x in own.encode(parts.texts[name])]

    def _ranges(self, numbers: Array, edges: Array) -> Table:
        rows = np.flatnonzero(~np.isnan(numbers))
        values = np.full(len(rows), len(self.edges_) ** -0.5)
        places = rows, np.searchsorted(edges, numbers[rows])
        return sparse.csr_matrix((values, places), (len(numbers), len(edges) + 1))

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


def _edges(known: Array) -> Array:
    shares = np.arange(1, _BINS) / _BINS
    return np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
