"""A column's cells, as typed or as stored, and the views of them that every kind needs."""

import functools
import unicodedata
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from typing import Any, Concatenate

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlhl.typing import Array

#: Spellings of an empty cell: those that ``pandas.read_csv`` knows, and ARFF's question mark.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "NULL", "null"}
    | {"nan", "-nan", "NaN", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
#: The type of a column whose cells differ in type. Each cell has its text, and a number has its
#: value too, so that it is never read back from that text.
MIXED = pa.struct({"text": pa.large_string(), "number": pa.float64()})
#: Ends the message for a cell that does not fit its column's kind.
OTHER_KIND = "A search can also read the column otherwise (--kind) or --ignore it."

_MISSING = pa.array(sorted(MISSING))
_LONGEST_MISSING = max(map(len, MISSING))
#: Of a longer list of declared values, a few rows look only at their own.
_FEW_VALUES = 1000
_SAMPLE_RUNS, _SAMPLE_RUN_ROWS = 8, 128
#: On shorter columns, threads would spend their time waiting for the interpreter.
_ROWS_FOR_THREADS = 50_000


@dataclass(eq=False, slots=True)
class Column:
    """One column of a sheet."""

    #: An Arrow array, which may be chunked.
    cells: Any
    #: False where the source writes everything as text, as CSV does. Only there can a word such
    #: as ``NA`` stand for an empty category.
    typed: bool = True
    #: The Python lists or dicts behind the cells, if any. Their text is what Python prints.
    objects: Array | None = None
    views: dict[object, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_text(self) -> bool:
        """Whether the cells are stored as strings."""
        return self.cells.type in (pa.string(), pa.large_string())

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are stored as numbers."""
        kind = self.cells.type
        return bool(
            pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
        )

    @property
    def is_list(self) -> bool:
        """Whether the cells are stored as lists."""
        return isinstance(self.cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)

    @property
    def is_declared(self) -> bool:
        """Whether the source lists the possible values, as for a nominal ARFF attribute."""
        return isinstance(self.cells.type, pa.DictionaryType)

    def take(self, rows: slice | Array) -> Column:
        """Return some of the rows."""
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows)
        return Column(cells, self.typed, None if self.objects is None else self.objects[rows])

    def refuse(self, wrong: Array | np.bool_, problem: str) -> None:
        """Raise for the first cell that is ``wrong``, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            raise CellError(row, f"{self.show(row)} {problem}")

    def show(self, row: int) -> str:
        """Return the start of a cell, in quotes."""
        return repr(levels(Column(self.cells[row : row + 1]))[1][0][:60])


class CellError(Exception):
    """A cell that cannot be read. Its sheet turns this into a message that says where it is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def once[**P, T](view: Callable[Concatenate[Column, P], T]) -> Callable[Concatenate[Column, P], T]:
    """Keep a function's result with its column, so that deciding and reading share the work."""

    @functools.wraps(view)
    def kept(column: Column, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (key := (view, *args, *kwargs.items())) not in column.views:
            column.views[key] = view(column, *args, **kwargs)
        result: T = column.views[key]
        return result

    return kept


def in_threads[T](function: Callable[..., T], items: Iterable[object], n_rows: int) -> list[T]:
    """Return ``function`` of each item, on as many threads as Arrow may use if rows are many."""
    if n_rows < _ROWS_FOR_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, items))


def joined(cells: Any) -> pa.Array:
    """Return an Arrow array that is not chunked."""
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def list_lengths(lists: Any) -> Array:
    """Return the length of each Arrow list, with 0 for null."""
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def mask(flags: Any) -> Array:
    """Return Arrow booleans as an array, with False for null."""
    return np.asarray(flags.fill_null(False) if flags.null_count else flags, dtype=bool)


def to_floats(cells: Any) -> Array:
    """Return numbers, stored or plainly written, as floats, or raise ``pyarrow.ArrowInvalid``."""
    return np.asarray(cells.cast(pa.float64(), safe=False))


def as_text(value: object) -> str:
    """Return a stored value as a person would have typed it."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    return "" if value is None or (isinstance(value, float) and np.isnan(value)) else str(value)


def _distinct(cells: Any) -> tuple[Array, pa.Array]:
    """Return each row's place among the distinct cells, or -1 if it is null, and those cells."""
    encoded = joined(
        cells if isinstance(cells.type, pa.DictionaryType) else cells.dictionary_encode()
    )
    if len(encoded.dictionary) > max(len(encoded), _FEW_VALUES):
        encoded = encoded.dictionary_decode().dictionary_encode()
    indices = encoded.indices
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), encoded.dictionary


def verbatim(column: Column) -> Any:
    """Return the cells as Arrow strings, with their spaces. An Arrow list is joined by ``|``."""
    cells = column.cells
    if column.is_text:
        return cells
    if column.objects is not None:
        printed = ("" if pd.isna(cell) is True else str(cell) for cell in column.objects)
        return pa.array(printed, pa.large_string())
    if cells.type == MIXED:
        return pc.struct_field(cells, "text")
    if column.is_list and not pa.types.is_nested(cells.type.value_type):
        with suppress(pa.ArrowInvalid):  # Bytes need not be text.
            items = cells.cast(pa.large_list(pa.large_string()))
            return pc.binary_join(items, pa.scalar("|", pa.large_string()))
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return pa.array(map(as_text, cells.to_pylist()), pa.large_string())
    codes, values = _distinct(cells)
    texts = pa.array([*map(as_text, values.to_pylist()), ""], pa.large_string())
    return texts.take(codes % len(texts))


def as_written(column: Column) -> list[str]:
    """Return the cells as the text that the file has."""
    return [cell or "" for cell in verbatim(column).to_pylist()]


@once
def strings(column: Column) -> Any:
    """Return the cells as trimmed Arrow strings, with null for every spelling of an empty one."""
    cells = verbatim(column)
    if isinstance(cells, pa.ChunkedArray) and cells.num_chunks > 1:
        return pa.chunked_array(in_threads(_filled, cells.chunks, len(cells)))
    return _filled(cells)


def _filled(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > _LONGEST_MISSING:
        return cells
    missing = pc.is_in(cells, _MISSING)
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


@once
def distinct(column: Column) -> tuple[Array, pa.Array]:
    """Return each row's place among the distinct cells, or -1 if it is null, and those cells."""
    nested = pa.types.is_nested(column.cells.type) or pa.types.is_null(column.cells.type)
    return _distinct(verbatim(column) if nested else column.cells)


@once
def levels(column: Column) -> tuple[Array, list[str]]:
    """Return :func:`distinct` with the cells as trimmed text, which may then repeat.

    The list ends with ``""``, so the place -1 gives an empty cell.
    """
    codes, values = distinct(column)
    cells = (unicodedata.normalize("NFC", as_text(value).strip()) for value in values.to_pylist())
    return codes, [*cells, ""]


def tally(codes: Array, n_values: int) -> Array:
    """Return how many rows have each place. The place -1 is the last."""
    counts = np.bincount(codes + np.intp(1), minlength=n_values + 1)
    counts[-1] += counts[0]
    return counts[1:]


@once
def sample(column: Column) -> list[str]:
    """Return up to about a thousand filled cells as text, from all parts of the column."""
    cells = column.cells.drop_null() if 2 * column.cells.null_count > len(column) else column.cells
    step = max(-(-len(cells) // _SAMPLE_RUNS), _SAMPLE_RUN_ROWS)
    runs = (Column(cells[start : start + _SAMPLE_RUN_ROWS]) for start in range(0, len(cells), step))
    texts = chain.from_iterable(verbatim(run).to_pylist() for run in runs)
    found = [cell for cell in map(str.strip, filter(None, texts)) if cell not in MISSING]
    if len(found) < _SAMPLE_RUN_ROWS and step > _SAMPLE_RUN_ROWS:  # Most cells say "NA".
        return sample(Column(strings(column).drop_null()))
    return found


def few(column: Column) -> list[str]:
    """Return up to 64 cells of the :func:`sample`, for a test that is slow for each."""
    return sample(column)[:: len(sample(column)) // 64 + 1]
