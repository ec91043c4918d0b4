"""Reading rows to predict on, a part at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import pandas as pd

from mlhl.data._cells import verbatim
from mlhl.data._columns.conform import Features
from mlhl.data._columns.matching import align, request_for
from mlhl.data._columns.options import Options
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.streamed_marks import StreamedMarks
from mlhl.data._files.formats import open_sheets, read_text
from mlhl.data._named import existing
from mlhl.data._rows import stack_rows
from mlhl.data._sheet import Columns, Sheet
from mlhl.typing import Table


def read_rows(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    keep: Columns = (),
    chunk_rows: int = 20_000,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Iterator[tuple[Table, pd.DataFrame]]:
    """Yield a file's rows for prediction, at most ``chunk_rows`` at a time.

    Labels are not needed. CSV, JSON Lines and Parquet files are streamed, and may be of any
    length. Where they are cut changes no row, but an error may come after the first rows. The
    options after ``chunk_rows`` are those of `load_dataset`.

    Yields
    ------
    X : ndarray, CSR matrix or DataFrame
        The features, in the schema's layout.
    kept : DataFrame
        The ``keep`` columns of the same rows, as the text that the file has.
    """
    request = replace(request_for(schema, encoding, header), streaming=True)
    reading = schema.overridden(Options(decimal=decimal, date_order=date_order))
    return _chunks(open_sheets(existing(path), request), reading, keep, chunk_rows)


def read_csv_text(text: str, schema: Schema) -> Table:
    """Return the features of delimited text with a header, read as `read_rows` reads a file."""
    request = replace(request_for(schema, None, header=True), streaming=True)
    sheets = partial(read_text, text.encode(), Path("request.csv"), request)
    return reduce(stack_rows, (X for X, _ in _chunks(sheets, schema, (), len(text) + 1)))


def _chunks(
    sheets: Callable[[], Iterable[Sheet]], schema: Schema, keep: Columns, chunk_rows: int
) -> Iterator[tuple[Table, pd.DataFrame]]:
    marks = StreamedMarks(lambda: (align(sheet, schema) for sheet in sheets()), schema)
    for sheet in sheets():
        kept_names = sheet.match(keep)
        for start in range(0, max(sheet.n_rows, 1), chunk_rows):
            part = (
                sheet.take(slice(start, start + chunk_rows)) if sheet.n_rows > chunk_rows else sheet
            )
            marks.check(aligned := align(part, schema))
            X = Features.read(aligned, marks.schema).arrange(schema)
            kept = {name: verbatim(part.column(name)).fill_null("") for name in kept_names}
            yield (
                X,
                pd.DataFrame(
                    {name: pd.array(cells, dtype="str") for name, cells in kept.items()},
                    index=range(part.n_rows),
                ),
            )
