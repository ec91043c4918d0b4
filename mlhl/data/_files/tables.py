"""Tables whose cells have types: Arrow's, data frames, arrays and lists of records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from mlhl.data._cells import Column, as_text, joined
from mlhl.data._files.objects import from_objects
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, made_up_names
from mlhl.errors import InputError
from mlhl.typing import Table


def in_memory(X: Table) -> Sheet:
    """Return an array, a sparse matrix, a data frame or a list of records as a sheet."""
    if isinstance(X, Sheet):
        return X
    if isinstance(X, pd.DataFrame):
        return _from_pandas(X)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        # Columns of one length are a table, and anything else is one record.
        lengths = {len(v) if isinstance(v, list) or np.ndim(v) else None for v in X.values()}
        is_table = len(lengths) == 1 and None not in lengths
        return _from_pandas(pd.DataFrame(X)) if is_table else from_records([X], "X")
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        return from_records(X, "X")
    if is_foreign_frame(X):
        if not hasattr(X, "__arrow_c_stream__"):
            raise InputError(
                f"A {type(X).__name__} has columns but no Arrow interface. Collect it, or convert "
                "it to a pandas data frame."
            )
        return from_arrow(pa.table(X), "X")
    if (
        isinstance(X, list)
        and X
        and isinstance(X[0], list | tuple)
        and not all(isinstance(cell, Real) for cell in X[0])
    ):
        return _from_pandas(pd.DataFrame(X, dtype=object))  # NumPy would give all cells one type.
    if not sparse.issparse(X):
        X = np.asarray(X)
    if X.ndim != 2:
        raise InputError(
            f"X must have shape (n_samples, n_features); got {X.shape}. "
            "Reshape your data: a single row is X.reshape(1, -1)."
        )
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers.")
    if X.dtype.kind not in "fiub":
        return _from_pandas(pd.DataFrame(X))
    matrix = sparse.csr_matrix(X, dtype=np.float64) if sparse.issparse(X) else X
    return Sheet("X", made_up_names("x", X.shape[1]), X.shape[0], matrix, named=False)


def is_foreign_frame(X: Table) -> bool:
    """Tell whether ``X`` is a table with named columns from another library than pandas."""
    return hasattr(type(X), "columns") and not isinstance(X, pd.DataFrame)


def _from_pandas(X: pd.DataFrame) -> Sheet:
    named = not X.columns.equals(pd.RangeIndex(X.shape[1]))
    names = (
        [str(n).strip() for n in X.columns.tolist()] if named else made_up_names("x", X.shape[1])
    )
    kinds = [dtype.kind for dtype in X.dtypes.tolist()]
    if set(kinds) <= set("fiu"):
        matrix = X.to_numpy(dtype=np.float64, na_value=np.nan)
        # Whole numbers past 2**53, such as long codes, are not exact as floats.
        if not (
            np.abs(matrix[:, [j for j, kind in enumerate(kinds) if kind != "f"]]) >= 2**53
        ).any():
            return Sheet("X", names, len(X), matrix, named=named)
    columns = (_pandas_cells(column) for _, column in X.items())
    return replace(_sheet(zip(names, columns, strict=True), len(X), "X"), named=named)


def _pandas_cells(column: pd.Series) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, dtype.categories
        if not isinstance(values.dtype, pd.StringDtype):
            values = pd.Index(map(as_text, values.tolist()), dtype="str")
        indices = pa.array(codes, pa.int32(), mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, joined(pa.array(values.array)))
    is_arrow = isinstance(dtype, pd.StringDtype | pd.ArrowDtype)
    if is_arrow or (dtype.kind in "fiubMm" and not isinstance(dtype, pd.SparseDtype)):
        return pa.array(column.array)
    return column.to_numpy(dtype=object)


def from_arrow(table: Any, source: str) -> Sheet:
    """Return an Arrow table or record batch as a sheet, without the index that pandas stores."""
    pairs = zip(map(str.strip, table.schema.names), table.columns, strict=True)
    kept = ((name, cells) for name, cells in pairs if not name.startswith("__index_"))
    return _sheet(kept, table.num_rows, source)


def from_records(records: Sequence[Mapping[Any, Any]], source: str) -> Sheet:
    """Return a column for each key. It is empty in the records that lack the key."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    check_limit(source, "cells", len(keys) * len(records))
    columns = ((str(key).strip(), [record.get(key) for record in records]) for key in keys)
    sheet = _sheet(columns, len(records), source)
    absent = (str(key).strip() for key in keys if not all(key in record for record in records))
    return replace(sheet, optional=sheet.optional.union(absent))


def _sheet(columns: Iterable[tuple[str, Any]], n_rows: int, source: str) -> Sheet:
    """Return Arrow arrays and sequences of objects as a sheet, with records taken apart."""
    names: list[str] = []
    flat: dict[str, Column] = {}
    nested: dict[str, Column] = {}
    fields: set[str] = set()
    for name, cells in columns:
        try:
            column, inner = _column(cells, n_rows, source)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{source}, column {name!r} holds half of a character ({error.object[:60]!a}). "
                "Correct the text."
            ) from error
        parts = {name: column}
        if inner is not None:
            parts = {f"{name}.{key}": part for key, part in inner.columns.items()}
            nested |= {name: column} | {f"{name}.{key}": part for key, part in inner.nested.items()}
            fields |= parts.keys()
        names += parts
        flat |= parts
    return Sheet(source, names, n_rows, columns=flat, optional=frozenset(fields), nested=nested)


def _column(cells: Any, n_rows: int, source: str) -> tuple[Column, Sheet | None]:
    """Return cells as a column and, if they are records, the sheet of their fields."""
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        objects = np.fromiter(cells, dtype=object, count=n_rows)
        if dict in map(type, cells) and all(type(c) is dict or pd.isna(c) is True for c in cells):
            records = [cell if type(cell) is dict else {} for cell in cells]
            return Column(pa.nulls(n_rows), objects=objects), from_records(records, source)
        column = Column(from_objects(objects))
        return replace(column, objects=objects) if column.is_list else column, None
    if isinstance(cells.type, pa.MapType | pa.BaseExtensionType):
        return Column(from_objects(cells.to_pylist())), None
    if pa.types.is_struct(cells.type):
        fields = zip((field.name for field in cells.type), cells.flatten(), strict=True)
        return Column(cells), _sheet(fields, n_rows, source)
    plain = _plain_type(cells.type)
    return Column(cells if plain == cells.type else cells.cast(plain)), None


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the type that holds the same values and that all of Arrow's kernels take."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        items = _plain_type(kind.value_type)
        return kind if items == kind.value_type else pa.large_list(items)
    return kind
