"""Parquet files, and folders of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlhl.data._files.contents import Contents, as_file, release
from mlhl.data._files.request import Request
from mlhl.data._files.tables import from_arrow
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError

_BATCH_ROWS = 20_000


def read_parquet(file: Contents | Path, source: str, request: Request) -> Iterator[Sheet]:
    """Yield the rows of a file, or of a folder's files in the order of their names."""
    try:
        dataset = _open(file, source)
        check_limit(source, "columns", len(dataset.schema))
        if request.streaming and dataset.count_rows():
            parts: Iterable[Any] = _batches(file, dataset)
        else:
            groups = [group for part in dataset.get_fragments() for group in part.row_groups]
            n_rows = sum(group.num_rows for group in groups)
            check_limit(source, "rows", n_rows)
            check_limit(source, "cells", n_rows * len(dataset.schema))
            check_limit(source, "bytes when decompressed", sum(g.total_byte_size for g in groups))
            parts = [dataset.to_table()]
        first = 1
        for part in parts:
            yield replace(from_arrow(part, source), locate=first.__add__)
            first += len(part)
            release(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet table that can be read: {error}") from error


def _batches(file: Contents | Path, dataset: Any) -> Iterator[Any]:
    """Yield the rows in parts. A dataset's scanner would decode all its rows ahead of their use."""
    if isinstance(file, Path):
        for part in dataset.get_fragments():
            yield from part.to_batches(dataset.schema, batch_size=_BATCH_ROWS)
    else:
        from pyarrow.parquet import ParquetFile

        yield from ParquetFile(as_file(file), pre_buffer=False).iter_batches(_BATCH_ROWS)


def _open(file: Contents | Path, source: str) -> Any:
    import pyarrow.dataset as ds

    if not isinstance(file, Path):
        part = ds.ParquetFileFormat().make_fragment(as_file(file))
        return ds.FileSystemDataset([part], part.physical_schema, part.format)
    found = ds.dataset(file, format="parquet", partitioning="hive")
    if not found.files:
        raise InputError(f"{source} is a folder with no Parquet file in it.")
    # The first file alone may lack a column, or not know the type of one that it leaves empty.
    schemas = [found.schema, *(part.physical_schema for part in found.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return ds.dataset(file, schema, format="parquet", partitioning="hive")
