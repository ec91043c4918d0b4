"""The size of a data set, from which models judge their cost."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from mlhl.base import known_cells, label_sets
from mlhl.data import Encoder, Schema, take_rows
from mlhl.typing import Array, Table

__all__ = ["Shape"]

_SAMPLE = 2000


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

    @classmethod
    def of(cls, X: Table, Y: Array, schema: Schema, *, rows: int, final_rows: int) -> Self:
        """Measure an evenly spaced sample of the training rows."""
        sample = np.arange(0, len(Y), 1 + len(Y) // _SAMPLE)
        encoder = Encoder(schema)
        encoded = encoder.fit_transform(take_rows(X, sample))
        # Of thousands of categories, a sample holds only some.
        unsampled = (
            max(schema.n_values - sum(map(len, encoder.categories_.values())), 0)
            if encoder.sparse_
            else 0
        )
        is_sparse = sparse.issparse(encoded)
        width = encoded.nnz / len(sample) if is_sparse else encoded.shape[1]
        sets = len(label_sets(Y == 1)[0])
        final = final_rows, sets * final_rows // len(Y)
        sizes = rows, encoded.shape[1] + unsampled, width, Y.shape[1], sets, is_sparse, *final
        if (known := known_cells(Y)) is None:
            return cls(*sizes, schema.task == "single")
        patterns = np.square(label_sets(known.T)[0].mean(axis=1) / known.mean()).sum()
        return cls(*sizes, schema.task == "single", known.mean(), patterns)

    @property
    def linear_seconds(self) -> float:
        """The rough time of one binary logistic regression."""
        return 0.002 + (6e-9 if self.sparse else 2e-8) * self._cells + 1e-6 * self.rows

    def distance_seconds(self, *, manhattan: bool = False) -> float:
        """Return the rough time of the distances between all pairs of rows."""
        return self.rows * self._cells * (5e-10 if manhattan and not self.sparse else 5e-11)

    def neighbour_seconds(self, *, manhattan: bool = False) -> float:
        """Return the rough time of finding every row's nearest rows."""
        return self.distance_seconds(manhattan=manhattan) + 4e-9 * self.rows**2

    @property
    def _cells(self) -> float:
        return self.rows * self.width * (4 if self.sparse else 1)  # An index makes a value dearer.
