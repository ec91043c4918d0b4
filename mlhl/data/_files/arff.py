"""Dense and sparse ARFF.

SciPy's reader has no sparse rows and liac-arff handles each cell in Python, so the rows are cut
and converted here, a block at a time, by Arrow's string kernels.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlhl.data._cells import Column, to_floats
from mlhl.data._files.arff_header import QUOTED, Header, declared_labels, read_header, unquote
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, dense
from mlhl.errors import InputError
from mlhl.typing import Array, Table

_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{QUOTED})|%.*")
_BLOCK_CHARACTERS = 2**22


def read_arff(lines: Iterator[str], path: Path) -> Sheet:
    """Read an ARFF file. Attributes of type ``{0,1}`` are numbers."""
    header = read_header(lines, path)
    parser = _Parser(header, path)
    blocks, rows = [], []
    n_rows = n_cells = 0
    for block, numbers in parser.blocks(lines):
        blocks.append(parser.parse(block, numbers))
        rows.append(numbers)
        n_rows, n_cells = n_rows + len(numbers), n_cells + blocks[-1].size
        check_limit(path, "rows", n_rows)
        check_limit(path, "cells", n_cells)
    if not blocks:
        raise InputError(f"{path} has no rows below @data.")
    if any(map(sparse.issparse, blocks)):
        matrix = sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    else:
        matrix = np.concatenate(blocks)

    worded = [*header.nominal, *header.strings]
    codes = np.nan_to_num(dense(matrix[:, worded]).T, nan=-1).astype(np.int32, order="C")
    texts = pa.array(list(parser.texts), pa.large_string())
    declared = {values: pa.array(values) for values in set(header.nominal.values())}
    columns = {}
    for j, column in zip(worded, codes, strict=True):
        indices = pa.array(column, mask=column < 0)
        if j in header.nominal:
            cells = pa.DictionaryArray.from_arrays(indices, declared[header.nominal[j]], safe=False)
        else:
            cells = texts.take(indices)
        columns[header.names[j]] = Column(cells)
    numbers = np.concatenate(rows)
    labels = declared_labels(header, path)
    sheet = Sheet(str(path), header.names, n_rows, matrix, columns, numbers.item, labels)
    columns |= sheet.each(header.dates, lambda name, cells: _dates(cells, header.dates[name]))
    return sheet


def _dates(column: Column, pattern: str) -> Column:
    """Read a date attribute by the pattern that it declares."""
    written = column.cells.to_pandas().replace("", None)
    dates = pd.to_datetime(written, format=pattern, errors="coerce", utc=True)
    column.refuse((dates.isna() & written.notna()).to_numpy(), "is not a date as declared.")
    return Column(pa.array(dates))


def _with_commas(lines: pa.Array) -> pa.Array:
    """Put one comma between values. To Weka, any run of commas and spaces separates two."""
    return pc.replace_substring_regex(pc.ascii_trim(lines, ", \t"), r"[,\s]+", ",")


class _Parser:
    """Turns rows into a matrix in which a word is its place among the attribute's values.

    A sparse row's omitted cell is then 0 whatever the type, as the format defines it.
    """

    def __init__(self, header: Header, path: Path) -> None:
        self.header, self.path = header, path
        self.quoted: list[str] = []
        self.texts = {"": 0}
        # Attributes with the same values share one look-up table. Type 0 is number, 1 string.
        tables = {values: i for i, values in enumerate(dict.fromkeys(header.nominal.values()), 2)}
        self.codes = {i: {v: code for code, v in enumerate(values)} for values, i in tables.items()}
        self.types = np.zeros(len(header.names), dtype=np.int64)
        self.types[header.strings] = 1
        self.types[list(header.nominal)] = [tables[values] for values in header.nominal.values()]

    def blocks(self, lines: Iterator[str]) -> Iterator[tuple[list[str], Array]]:
        """Yield rows without comments or quotes, and their line numbers."""
        block, numbers, size = [], [], 0
        for number, line in enumerate(lines, self.header.n_lines + 1):
            if "'" in line or '"' in line or "%" in line:
                line = _QUOTED_OR_COMMENT.sub(self._set_aside, line)
            if line := line.strip():
                block.append(line)
                numbers.append(number)
                size += len(line)
            if size > _BLOCK_CHARACTERS:
                yield block, np.array(numbers)
                block, numbers, size, self.quoted = [], [], 0, []
        if block:
            yield block, np.array(numbers)

    def _set_aside(self, match: re.Match[str]) -> str:
        """Replace a quoted value by a mark that holds no comma or space, and drop a comment."""
        if match[0].startswith("%"):
            return ""
        self.quoted.append(unquote(match[0]))
        return f"\0{len(self.quoted) - 1}\0"

    def _restore(self, cell: str) -> str:
        return (
            re.sub("\0(\\d+)\0", lambda m: self.quoted[int(m[1])], cell) if "\0" in cell else cell
        )

    def parse(self, block: list[str], numbers: Array) -> Table:
        """Return a block of rows as a matrix, which is sparse if any of them is."""
        is_sparse = np.array([line[0] == "{" for line in block])
        lines = pa.array(block, pa.large_string())
        if not is_sparse.any():
            return self._dense(lines, numbers)
        matrix = self._sparse(lines.filter(is_sparse), numbers[is_sparse])
        if is_sparse.all():
            return matrix
        others = sparse.csr_matrix(self._dense(lines.filter(~is_sparse), numbers[~is_sparse]))
        places = np.argsort(np.argsort(~is_sparse, kind="stable"))
        return sparse.vstack([matrix, others], format="csr")[places]

    def _refuse(self, wrong: Array, numbers: Array, problem: str) -> None:
        if wrong.any():
            raise InputError(f"{self.path}, row {numbers[wrong.argmax()]}: {problem}")

    def _dense(self, lines: pa.Array, numbers: Array) -> Array:
        width = len(self.types)
        cells = pc.split_pattern(lines, ",")
        if (uneven := np.diff(cells.offsets) != width).any():
            cells = pc.split_pattern(pc.if_else(uneven, _with_commas(lines), lines), ",")
        self._refuse(
            np.diff(cells.offsets) != width,
            numbers,
            f"expected {width} values separated by commas, one for each attribute.",
        )
        columns = np.tile(np.arange(width, dtype=np.int32), len(lines))
        values = self._values(cells.values, columns, numbers, np.asarray(cells.offsets))
        return values.reshape(len(lines), width)

    def _sparse(self, lines: pa.Array, numbers: Array) -> Table:
        width = len(self.types)
        form = "a sparse row is written {INDEX VALUE, INDEX VALUE, ...}."
        self._refuse(~np.asarray(pc.ends_with(lines, "}")), numbers, form)
        inner = pc.ascii_trim(lines, "{}, \t")
        inner = pc.if_else(pc.equal(inner, ""), None, inner)
        words = pc.ascii_split_whitespace(pc.replace_substring(inner, ",", " "))
        self._refuse(np.diff(words.offsets) % 2 != 0, numbers, form)
        starts = np.asarray(words.offsets) // 2
        entry_rows = np.repeat(numbers, np.diff(starts))
        indices = words.values[::2]
        self._refuse(~np.asarray(pc.ascii_is_decimal(indices)), entry_rows, form)
        positions = to_floats(indices)
        self._refuse(positions >= width, entry_rows, f"an index is past the last, {width - 1}.")
        columns = positions.astype(np.int32)
        values = self._values(words.values[1::2], columns, numbers, starts)
        matrix = sparse.csr_matrix((values, columns, starts.copy()), shape=(len(lines), width))
        matrix.sum_duplicates()
        self._refuse(np.diff(matrix.indptr) != np.diff(starts), numbers, "an index occurs twice.")
        matrix.eliminate_zeros()
        return matrix

    def _values(self, cells: pa.Array, columns: Array, numbers: Array, starts: Array) -> Array:
        """Return each cell's number or code, and NaN for ``?``."""
        cells = pc.ascii_trim_whitespace(cells)
        try:
            if not self.types.any():
                return np.array(to_floats(cells))
            values, by_word = np.empty(len(cells)), (self.types != 0).take(columns)
            values[~by_word] = to_floats(cells.filter(~by_word))
        except pa.ArrowInvalid:  # Some number is missing, quoted or wrong.
            values, by_word = np.empty(len(cells)), np.ones(len(cells), dtype=bool)

        # Each distinct pair of type and word is interpreted once.
        at = np.flatnonzero(by_word)
        encoded = (cells if by_word.all() else cells.take(at)).dictionary_encode()
        words = encoded.dictionary.to_pylist()
        types = self.types.take(columns[at])
        which, pairs = pd.factorize(types * len(words) + np.asarray(encoded.indices))
        meanings = np.empty(len(pairs))
        for i, pair in enumerate(pairs.tolist()):
            kind, word = divmod(pair, len(words))
            try:
                meanings[i] = self._meaning(kind, words[word])
            except KeyError, ValueError:
                cell = at[(which == i).argmax()]
                raise InputError(
                    f"{self.path}, row {numbers[np.searchsorted(starts, cell, 'right') - 1]}, "
                    f"column {self.header.names[columns[cell]]!r}: "
                    f"{self._restore(words[word])[:60]!r} is not "
                    f"{'among the declared values' if kind else 'a number'}. "
                    "Correct it, or write ? for a missing value."
                ) from None
        values[at] = meanings[which]
        return values

    def _meaning(self, kind: int, word: str) -> float:
        if word in ("?", ""):
            return np.nan
        word = self._restore(word)
        if kind == 0:
            return float(word)
        if kind == 1:
            return self.texts.setdefault(word, len(self.texts))
        return self.codes[kind][word]
