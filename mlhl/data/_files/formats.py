"""Choosing the reader for a file."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from mlhl.data._files.arff import read_arff
from mlhl.data._files.contents import Contents, as_utf8, plain_name, read_contents, text_lines
from mlhl.data._files.delimited import read_delimited
from mlhl.data._files.excel import read_excel
from mlhl.data._files.json import read_json, stream_json_lines
from mlhl.data._files.lines import is_fasttext, is_libsvm, read_fasttext, read_libsvm
from mlhl.data._files.npz import read_npz
from mlhl.data._files.parquet import read_parquet
from mlhl.data._files.request import Request
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson")
_TABS = (".tsv", ".tab")
_JSON_START = re.compile(r'\[?\s*\{\s*"(?:[^"\\]|\\.)*"\s*:')


def read_sheet(path: Path, request: Request | None = None) -> Sheet:
    """Read a whole file."""
    [sheet] = open_sheets(path, request or Request())()
    check_limit(path, "rows", sheet.n_rows)
    if sheet.matrix is None:
        check_limit(path, "cells", sheet.n_rows * len(sheet.names))
    if not sheet.n_rows:
        raise InputError(f"{path} has no rows below its header.")
    return sheet


def open_sheets(path: Path, request: Request) -> Callable[[], Iterator[Sheet]]:
    """Return a function that yields a file's rows from its start, even if the file is a pipe.

    They come in parts if that is asked for and the format allows, and else at once.
    """
    source, suffix = str(path), plain_name(path).suffix.lower()
    if path.is_dir():
        return partial(read_parquet, path, source, request)
    contents = read_contents(path)
    if not request.streaming:
        check_limit(path, "bytes when decompressed", len(contents))
    if suffix in (".parquet", ".pq") or contents[:4] == contents[-4:] == b"PAR1":
        return partial(read_parquet, contents, source, request)
    if suffix in _WORKBOOKS:
        return [read_excel(contents, source, request)].__iter__
    if suffix == ".npz":
        return [read_npz(contents, source)].__iter__
    return partial(read_text, as_utf8(contents, source, request.encoding), path, request)


def read_text(contents: Contents, path: Path, request: Request) -> Iterator[Sheet]:
    """Yield the rows of UTF-8 text, whose format is known by its name or its first lines."""
    source, suffix = str(path), plain_name(path).suffix.lower()
    lines = text_lines(contents, source)
    head = [line.removeprefix("\ufeff") for line in islice(lines, 100)]
    filled = [line for line in map(str.strip, head) if line and line[0] not in "%#"]
    is_table = suffix in (".csv", *_TABS)
    if suffix == ".arff" or "".join(filled[:1]).lower().startswith("@relation"):
        yield read_arff(chain(head, lines), path)
    elif suffix in (".json", *_JSON_LINES) or _JSON_START.match("".join(filled[:3])):
        if request.streaming and (parts := stream_json_lines(contents, source)):
            yield from parts
        else:
            features = frozenset(request.features)
            yield read_json(contents, source, features, lines=suffix in _JSON_LINES)
    elif is_fasttext(filled[:1] if is_table else filled) or (
        not is_table and _is_plain_lines(head, request)
    ):
        yield read_fasttext(chain(head, lines), source, request)
    elif suffix in (".svm", ".libsvm") or (not is_table and is_libsvm(filled)):
        yield read_libsvm(chain(head, lines), source, request)
    else:
        yield from read_delimited(contents, source, request, tabs_first=suffix in _TABS)


def _is_plain_lines(head: list[str], request: Request) -> bool:
    """Tell whether a file for a model of fastText's lines is such lines without their labels."""
    if request.form != "lines" or request.header:
        return False
    return request.header is False or "text" not in re.split(r'["\t,;|\r\n]', "".join(head[:1]))
