"""Choosing a reader for a file, and the formats that a library reads whole."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from mlhl._typing import Table
from mlhl.data._arff import read_arff
from mlhl.data._cells import Column, as_text
from mlhl.data._delimited import read_delimited, read_excel
from mlhl.data._files import check_archive, open_bytes, plain_name, text_lines
from mlhl.data._limits import LIMITS, check_limit
from mlhl.data._sheet import Sheet, dense, made_up_names
from mlhl.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LIBSVM_ROW = re.compile(r"[\d,.+-]*+(\s*+\d++:[\d.eE+-]++)++\s*+(#.*)?")


def read_sheet(path: Path, features: Sequence[str] = ()) -> Sheet:
    """Read a whole file."""
    sheets, n_rows = [], 0
    for sheet in read_sheets(path, LIMITS["rows"], features, whole=True):
        sheets.append(sheet)
        n_rows += len(sheet.rows)
        check_limit(path, "rows", n_rows)
        if sheet.matrix is None:
            check_limit(path, "cells", n_rows * len(sheet.names))
    if not n_rows:
        raise InputError(f"{path} has no rows below its header.")
    if len(sheets) == 1:
        return sheets[0]
    columns = {
        name: pd.concat([pd.Series(sheet.columns[name]) for sheet in sheets]).array
        for name in sheets[0].columns
    }
    return replace(sheets[0], columns=columns, rows=np.concatenate([s.rows for s in sheets]))


def read_sheets(
    path: Path, chunk_rows: int, features: Sequence[str], *, whole: bool = False
) -> Iterator[Sheet]:
    """Yield a file's rows: in chunks if it is a table of cells, else all at once.

    ``features`` are the columns that a LIBSVM file has even if it never mentions them. ``whole``
    says that the caller will keep every chunk, so the limits on size apply.
    """
    suffix = plain_name(path).suffix.lower()
    with open_bytes(path) as file:
        if whole:
            check_limit(path, "bytes when decompressed", path.stat().st_size)
        if suffix in (".parquet", ".pq"):
            yield from _read_parquet(file, path, chunk_rows, whole)
        elif suffix in _WORKBOOKS:
            yield from read_excel(file, path, chunk_rows)
        elif suffix == ".npz":
            yield _read_npz(file, path)
        else:
            lines = text_lines(file, path)
            head = list(islice(lines, 100))
            first = next((s for s in map(str.strip, head) if s and s[0] not in "%#"), "")
            if suffix == ".arff" or first.lower().startswith("@relation"):
                yield read_arff(chain(head, lines), path)
            elif suffix in (".svm", ".libsvm") or _LIBSVM_ROW.fullmatch(first):
                yield _read_libsvm(chain(head, lines), path, features)
            else:
                yield from read_delimited(chain(head, lines), path, chunk_rows)


def _read_parquet(file: BinaryIO, path: Path, chunk_rows: int, whole: bool) -> Iterator[Sheet]:
    try:
        parquet = pq.ParquetFile(file)
        meta = parquet.metadata
        check_limit(path, "columns", meta.num_columns)
        if whole:
            size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
            check_limit(path, "rows", meta.num_rows)
            check_limit(path, "cells", meta.num_rows * meta.num_columns)
            check_limit(path, "bytes when decompressed", size)
        stored = [name for name in parquet.schema_arrow.names if not name.startswith("__index_")]
        names, start = [name.strip() for name in stored], 1
        for batch in parquet.iter_batches(chunk_rows, columns=stored):
            columns = dict(zip(names, map(_from_arrow, batch.columns), strict=True))
            yield Sheet(str(path), names, np.arange(start, start + len(batch)), columns=columns)
            start += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a Parquet table that can be read: {error}") from error


def _from_arrow(column: pa.Array) -> Column:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
    elif pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    # A nullable type keeps long identifiers exact where some are missing.
    return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).array


def _read_libsvm(lines: Iterator[str], path: Path, features: Sequence[str]) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    file = io.BytesIO()
    file.writelines(line.encode() for line in lines)
    file.seek(0)
    try:
        # Columns are named by the index as written, so files may count from 0 or from 1.
        X, tags = load_svmlight_file(file, multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path} is not multi-label LIBSVM ({error}). Rows look like '0,4 1:0.5 7:1'."
        ) from error
    width = max([X.shape[1], *(int(name) + 1 for name in features if name.isdecimal())])
    check_limit(path, "columns", width)
    first = 0 if "0" in features or (X.indices == 0).any() else 1
    X.resize(X.shape[0], width + 1)
    names = [*made_up_names("", width)[first:], "labels"]
    labels = pd.array([f"[{','.join(map(as_text, row))}]" for row in tags], dtype="str")
    rows = np.arange(1, X.shape[0] + 1)
    matrix = sparse.csr_matrix(X[:, first:])
    return Sheet(str(path), names, rows, matrix, {"labels": labels}, labels=["labels"])


def _read_npz(file: BinaryIO, path: Path) -> Sheet:
    try:
        check_archive(file, path)
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        X: Table = arrays.get("X")
        if X is None:
            file.seek(0)
            X = sparse.load_npz(file)
            X.check_format(full_check=True)
        Y = arrays.get("Y", arrays.get("y", np.empty((X.shape[0], 0))))
        if X.ndim != 2 or Y.ndim != 2 or X.shape[0] != len(Y) or X.dtype.kind not in "fiub":
            raise ValueError(f"X is {X.dtype} of shape {X.shape}, and Y has shape {Y.shape}")
        check_limit(path, "rows", X.shape[0])
        check_limit(path, "columns", X.shape[1])
        features = list(map(str, arrays.get("feature_names", made_up_names("x", X.shape[1]))))
        labels = list(map(str, arrays.get("label_names", made_up_names("y", Y.shape[1]))))
        if (len(features), len(labels)) != (X.shape[1], Y.shape[1]):
            raise ValueError("there must be one name for each column")
        Y = dense(Y).astype(np.float64)
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Save two matrices of numbers with "
            "numpy.savez(path, X=X, Y=Y)."
        ) from error
    matrix = sparse.hstack([X, Y], format="csr") if sparse.issparse(X) else np.hstack([X, Y])
    rows = np.arange(len(Y))
    named = "feature_names" in arrays
    return Sheet(str(path), features + labels, rows, matrix, labels=labels, named=named)
