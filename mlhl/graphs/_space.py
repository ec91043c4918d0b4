"""Training rows under a metric, searched a block of queries at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import check_array

from mlhl.errors import InputError, check_choice
from mlhl.graphs import _scan
from mlhl.graphs._options import DISTANCES
from mlhl.graphs._runtime import frozen
from mlhl.typing import Array, Table

_NO_INDICES = frozen(())
#: A block holds about as many products as the processor's cache, and never more than 128 MiB.
_BLOCK, _LARGEST_BLOCK = 2**17, 2**24
#: The cosine kernel multiplies two sums of squares, which must not overflow.
_LARGEST_SQUARE = 1e150


def check_rows(X: Table) -> Table:
    """Return ``X`` as a finite float64 array or CSR matrix."""
    return check_array(X, accept_sparse="csr", dtype=np.float64, order="C", input_name="X")


@dataclass(frozen=True)
class Space:
    """Rows that can be searched. Methods take queries as `conform` returns them."""

    X: Table
    metric: str
    norms: Array
    #: The transpose of a sparse ``X``, as CSR.
    columns: Table | None

    @classmethod
    def of(cls, X: Table, metric: str) -> Self:
        """Prepare rows that have passed `check_rows`."""
        check_choice("metric", metric, DISTANCES)
        if not sparse.issparse(X):
            return cls(X, metric, _norms(X, metric), None)
        X = _canonical(X)
        return cls(X, metric, _norms(X, metric), X.T.tocsr())

    def __len__(self) -> int:
        return len(self.norms)

    def is_valid(self) -> bool:
        """Tell whether the parts agree in their shapes, on which the kernels rely."""
        transposed = self.X.shape[::-1] if sparse.issparse(self.X) else None
        columns = getattr(self.columns, "shape", None)
        return self.norms.shape == self.X.shape[:1] and columns == transposed

    def conform(self, queries: Table) -> Table:
        """Return checked ``queries`` as dense if the rows are dense, and else as sparse."""
        if queries.shape[1] != self.X.shape[1]:
            raise InputError(
                f"The queries have {queries.shape[1]} features, but X has {self.X.shape[1]}."
            )
        if self.columns is not None:
            return _canonical(queries)
        return queries.toarray() if sparse.issparse(queries) else queries

    def select(
        self,
        queries: Table,
        sets: tuple[Array, Array],
        slots: Array,
        out: Array,
        *,
        own_row: int = -1,
        totals: Array | None = None,
    ) -> None:
        """Write each query's nearest members of each set to ``out``: see `_scan.select`."""
        wanted = frozen(sets[0], np.uint32), frozen(sets[1]), frozen(slots)
        totals = np.empty(0) if totals is None else totals
        for block in self._blocks(queries):
            _scan.select(*block, own_row, *wanted, out, totals)

    def distances(self, queries: Table, indices: Array) -> Array:
        """Return the distance from each query to each row in its line of ``indices``."""
        out = np.empty(indices.shape)
        _scan.pair_distances(self._pack(queries), self._pack(self.X), frozen(indices), out)
        return out

    def within(self, queries: Table, radius: float) -> Iterator[tuple[Array, Array]]:
        """Yield, in small batches, the numbers of the queries and rows within ``radius``."""
        for block in self._blocks(queries):
            near = np.empty(block[0].shape, dtype=bool)
            _scan.mark_within(*block, radius, near)
            pairs = np.flatnonzero(near)
            for start in range(0, len(pairs), _BLOCK):
                query, row = np.divmod(pairs[start : start + _BLOCK], len(self))
                yield query + block[3], row

    def _blocks(
        self, queries: Table
    ) -> Iterator[tuple[Array, _scan.Rows, Array, int, _scan.Rows, Array]]:
        """Yield the first six arguments of the scanning kernels, reusing one buffer."""
        n_queries, n_features = queries.shape
        # A dense product reads all of X once for each block, so wide rows need tall blocks.
        least = min(2 * n_features, 256) if self.columns is None else 16
        size = max(1, min(max(_BLOCK // len(self), least), _LARGEST_BLOCK // len(self), n_queries))
        buffer = np.empty((size, len(self)))
        packed, norms = self._pack(queries), frozen(_norms(queries, self.metric), np.float64)
        rows = self._pack(self.X), frozen(self.norms, np.float64)
        for first in range(0, n_queries, size):
            products = buffer[: n_queries - first]
            if self.columns is not None:
                _scan.sparse_products(packed, first, self._pack(self.columns), products)
            elif self.metric == "manhattan":
                cdist(queries[first : first + size], self.X, "cityblock", out=products)
            else:
                np.matmul(queries[first : first + size], self.X.T, out=products)
            yield products, packed, norms, first, *rows

    def _pack(self, X: Table) -> _scan.Rows:
        dense = self.columns is None
        data = frozen(X.ravel() if dense else X.data, np.float64)
        layout = (_NO_INDICES, _NO_INDICES) if dense else (frozen(X.indices), frozen(X.indptr))
        return _scan.Rows(data, *layout, X.shape[1], dense, DISTANCES.index(self.metric))


def sparse_manhattan(queries: Table, X: Table) -> Array:
    """Return the Manhattan distance from each query to each row of the sparse ``X``.

    Only rows that share a column are visited, where scikit-learn merges every pair of rows.
    """
    space = Space.of(X, "manhattan")
    distances = np.empty((queries.shape[0], len(space)))
    for overlap, _, norms, first, *_ in space._blocks(space.conform(queries)):
        span = slice(first, first + len(overlap))
        distances[span] = np.maximum(norms[span, None] + space.norms - 2 * overlap, 0)
    return distances


def _canonical(X: Table) -> Table:
    X = sparse.csr_matrix(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _norms(X: Table, metric: str) -> Array:
    """Return what turns a row's products into keys: a sum of squares or sizes, or 1 / length."""
    if sparse.issparse(X):
        squares: Array = X.power(2) @ np.ones(X.shape[1])
    else:
        squares = np.einsum("ij,ij->i", X, X)
    if (squares > _LARGEST_SQUARE).any():
        raise InputError("X has values too large to take distances on (about 1e75). Scale it.")
    if metric == "manhattan":
        return np.asarray(abs(X).sum(axis=1)).ravel()
    if metric == "cosine":
        return 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    return squares
