"""Rows for trees that split on categories and on empty cells by themselves."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mlhl.data._columns.categories import Coded
from mlhl.data._preprocessing.encoder import Encoder
from mlhl.data._preprocessing.parts import Parts
from mlhl.typing import Array, Table


@dataclass(frozen=True, eq=False)
class TreeRows:
    """A matrix whose first columns are numbers, and whose next are codes of categories."""

    matrix: Table
    n_numbers: int
    n_categories: int

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix."""
        return self.matrix.shape[0], self.matrix.shape[1]

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, matrix=self.matrix[rows])


class TreeEncoder(Encoder):
    """An `Encoder` that gives `TreeRows`, in which an empty number or unseen category is NaN."""

    def _encode(self, parts: Parts) -> TreeRows:
        codes, others = [], self._text_blocks(parts)
        for name, kept in self.categories_.items():
            if isinstance(column := parts.categories[name], Coded):
                places = kept | {self.others_[name]: len(kept)} if name in self.others_ else kept
                known = np.array([places.get(value, np.nan) for value in column.values])
                codes.append(known[column.codes, None])
            else:
                others.append(column.flags(kept)[column.codes])
        blocks = [block for block in (parts.numbers, *codes, *others) if block.shape[1]]
        if any(map(sparse.issparse, blocks)):
            matrix = sparse.hstack([*map(sparse.csr_matrix, blocks)], format="csr", dtype=float)
        else:
            matrix = np.hstack(blocks or [np.zeros((parts.shape[0], 1))])
        return TreeRows(matrix, parts.numbers.shape[1], len(codes))
