"""JSON and JSON Lines. Python's parser reads them, since Arrow's allows a key only one type."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mlhl.data._files.contents import Contents, decoding, line_blocks
from mlhl.data._files.tables import from_records
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError

_SPACE = re.compile(r"\s*")
#: Records take several times the memory of their text.
_BLOCK_BYTES = 2**22


def read_json(contents: Contents, source: str, features: frozenset[str], *, lines: bool) -> Sheet:
    """Read records: one after another, in an array, or in one of pandas' layouts.

    With ``lines``, a file of one object is one record, whatever that holds.
    """
    check_limit(source, "bytes when decompressed", len(contents))
    with decoding(contents, source):
        text = str(contents, "utf-8-sig")
    starts, records = [], []
    for start, value in _values(text, source):
        starts.append(start)
        records.append(value)
        check_limit(source, "rows", len(records))
    if not records:
        raise InputError(f"{source} is empty.")

    def locate(row: int) -> int:
        return 1 + (text.count("\n", 0, starts[row]) if len(starts) > 1 else row)

    if len(records) == 1 and not (lines and isinstance(records[0], dict)):
        records = _unwrapped(records[0], features)
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(
                f'{source}, row {locate(row)}: expected an object such as {{"text": "...", '
                f'"tags": [...]}}; got {json.dumps(record)[:60]}.'
            )
    try:
        return replace(from_records(records, source), locate=locate)
    except RecursionError as error:
        raise InputError(f"{source} has objects or lists that are nested too deeply.") from error


def stream_json_lines(contents: Contents, source: str) -> Iterator[Sheet] | None:
    """Return a long file's rows in parts, or None unless it has a record on each line."""
    if len(contents) <= _BLOCK_BYTES:
        return None
    # With these records in front, each part has the columns and types of the whole file.
    examples: list[dict[str, Any]] = []
    seen: set[tuple[object, ...]] = set()
    n_records = 0
    try:
        for _, records in _record_blocks(contents):
            n_records += len(records)
            for record in records:
                if not seen.issuperset(shape := _shape(record)):
                    seen.update(shape)
                    examples.append(record)
    except AttributeError, RecursionError, ValueError:
        return None

    def parts() -> Iterator[Sheet]:
        for numbers, records in _record_blocks(contents):
            sheet = from_records([*examples, *records], source).take(slice(len(examples), None))
            yield replace(sheet, locate=numbers.__getitem__)

    return parts() if n_records > 1 else None


def _record_blocks(contents: Contents) -> Iterator[tuple[list[int], list[Any]]]:
    """Yield the values on the filled lines, with the numbers of those lines, a block at a time."""
    start, done = len(codecs.BOM_UTF8) * (contents[:3] == codecs.BOM_UTF8), 0
    for block in line_blocks(contents, start, _BLOCK_BYTES):
        lines = block.decode().split("\n")
        filled = {number: line for number, line in enumerate(lines, done + 1) if line.strip()}
        yield list(filled), list(map(json.loads, filled.values()))
        done += len(lines) - 1


def _shape(record: dict[str, Any]) -> list[tuple[object, ...]]:
    """Return the path and the type of each value in a record."""
    shape: list[tuple[object, ...]] = list(zip(record, map(type, record.values()), strict=True))
    if dict in map(type, record.values()):
        shape += [
            (k, *x) for k, inner in record.items() if type(inner) is dict for x in _shape(inner)
        ]
    return shape


def _values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Yield the JSON values that follow each other in a text, each with where it starts."""
    decode, end = json.JSONDecoder().raw_decode, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source}, line {error.lineno}, character {error.colno} is not JSON: {error.msg}."
            ) from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{source} is not JSON that can be read: {error}.") from error
        yield start, value


def _unwrapped(value: Any, features: frozenset[str]) -> list[Any]:
    """Return the records of a file that is one JSON value."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    parts = list(value.values())
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:
        try:
            return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
        except TypeError, ValueError:
            return [value["data"]]
    is_record = not features.isdisjoint(value)
    tables = [p for p in parts if isinstance(p, list) and p and all(type(r) is dict for r in p)]
    if len(tables) == 1 and not is_record:
        return tables[0]
    if parts and all(isinstance(part, list) for part in parts) and len(set(map(len, parts))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if parts and all(isinstance(part, dict) for part in parts):
        if is_record or (not features and _is_by_column(value)):
            return [{name: cells.get(row) for name, cells in value.items()} for row in parts[0]]
        if not any(name.partition(".")[0] in value for name in features):
            return parts
    return [value]


def _is_by_column(value: dict[str, dict[str, Any]]) -> bool:
    """Tell ``{column: {row: cell}}`` from ``{row: {column: cell}}``."""
    inner = next(iter(value.values()))
    outer_counts, inner_counts = (all(map(str.isdigit, keys)) for keys in (value, inner))
    return inner_counts if outer_counts != inner_counts else len(inner) > len(value)
