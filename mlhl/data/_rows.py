"""Operations on rows that work alike for arrays, sparse matrices and data frames."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from mlhl.batching import batches
from mlhl.data._cells import joined, levels, to_floats
from mlhl.data._files.tables import in_memory, is_foreign_frame
from mlhl.data._preprocessing.parts import Parts
from mlhl.data._sheet import dense
from mlhl.errors import InputError
from mlhl.typing import Array, Table


def take_rows(X: Table, index: Array | slice) -> Table:
    """Return the rows at these positions, or where a mask is true."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[index].reset_index(drop=True)
    if isinstance(X, Parts):
        return X[index]
    if is_foreign_frame(X):
        sheet = in_memory(X)
        columns = sheet.take(np.arange(sheet.n_rows)[index]).columns
        return pa.table({name: column.cells for name, column in columns.items()})
    return X.tocsr()[index] if sparse.issparse(X) else np.asarray(X)[index]


def stack_rows(first: Table, second: Table) -> Table:
    """Return the rows of one table followed by those of another with the same columns."""
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    if not isinstance(first, pd.DataFrame):
        return np.vstack([first, second])
    columns = {}
    for name, column in first.items():
        top, bottom = column.array, second[name].array
        if isinstance(top, pd.Categorical) and isinstance(bottom, pd.Categorical):
            columns[name] = pd.api.types.union_categoricals([top, bottom], ignore_order=True)
        else:
            columns[name] = pd.concat([column, second[name]], ignore_index=True)
    return pd.DataFrame(columns)


def canonical(X: Table) -> tuple[Table, list[list[str]]]:
    """Return rows as floats that have equal bytes where the cells are equal.

    A word becomes its place in a list of the column's words, and those lists are returned too.
    """
    sheet = in_memory(X)
    if sparse.issparse(sheet.matrix):
        matrix = sheet.block(sheet.names).copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix, []
    words = []
    if sheet.matrix is not None:
        values = np.array(sheet.matrix, dtype="<f8", order="C")
    else:
        parts = [np.empty((sheet.n_rows, 0))]
        for column in sheet.columns.values():
            kind = column.cells.type
            if column.is_numeric:
                parts.append(to_floats(column.cells))
            elif pa.types.is_timestamp(kind):
                parts.append(to_floats(column.cells.cast(pa.int64())))
            elif pa.types.is_fixed_size_list(kind) and kind.value_type == pa.float64():
                parts.append(to_floats(joined(column.cells).flatten()).reshape(-1, kind.list_size))
            else:
                codes, cells = levels(column)
                places, used = pd.factorize(codes)
                parts.append(places)
                words.append([cells[code] for code in used])
        values = np.ascontiguousarray(np.column_stack(parts), dtype="<f8")
    values += 0.0  # -0.0 becomes 0.0
    values[np.isnan(values)] = np.nan
    return values, words


def _row_bytes(matrix: Table) -> Iterator[bytes]:
    if not sparse.issparse(matrix):
        return (row.tobytes() for row in matrix)
    spans = zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True)
    return (matrix.indices[a:b].tobytes() + matrix.data[a:b].tobytes() for a, b in spans)


def group_codes(groups: Array, n_rows: int) -> Array:
    """Number groups from 0, in order of appearance."""
    if np.shape(groups) != (n_rows,):
        raise InputError(
            f"groups must have one entry for each of the {n_rows} rows; got shape "
            f"{np.shape(groups)}."
        )
    return np.asarray(pd.factorize(np.asarray(groups), use_na_sentinel=False)[0])


def row_codes(matrix: Table) -> Array:
    """Number the rows of a `canonical` matrix from 0, with equal numbers for equal rows."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row, len(seen)) for row in _row_bytes(matrix)], dtype=np.intp)


def count_distinct(X: Table) -> int:
    """Return how many different rows there are."""
    return int(row_codes(canonical(X)[0]).max()) + 1


def fingerprint(X: Table, Y: Table) -> str:
    """Return a SHA-256 hash of the cells that does not depend on the process or on dtypes."""
    matrix, words = canonical(X)
    Y = Y if sparse.issparse(Y) else np.asarray(Y)
    digest = hashlib.sha256(json.dumps([matrix.shape, Y.shape, words]).encode())
    if sparse.issparse(matrix):
        digest.update(matrix.indptr.astype("<i8").tobytes())
        digest.update(matrix.indices.astype("<i8").tobytes())
        matrix = matrix.data.astype("<f8")
    digest.update(matrix.ravel().data)
    for rows in batches(*Y.shape):
        labels = dense(Y[rows])
        labels = np.nan_to_num(labels, nan=-1) if labels.dtype.kind == "f" else labels
        digest.update(np.ascontiguousarray(labels, dtype=np.int8).ravel().data)
    return digest.hexdigest()
