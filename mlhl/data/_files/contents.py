"""A file's bytes: decompressed, as UTF-8, and within the limits."""

import bz2
import gzip
import io
import mmap
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from mlhl.data._limits import LIMITS, check_limit
from mlhl.errors import InputError

#: A file is mapped into memory and not read into it, so it may be larger than the memory.
type Contents = bytes | mmap.mmap

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_BLOCK, _LINES_HELD = 2**20, 10_000
_LINE_END = re.compile(rb"\r\n?|\n")


def plain_name(path: Path) -> Path:
    """Return the path without its compression suffix."""
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


def read_contents(path: Path) -> Contents:
    """Return a file's bytes. A compressed one, or a pipe, is first copied to disk."""
    opener = _DECOMPRESSORS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as file:
            if opener is open and path.is_file():
                return _mapped(file)
            blocks = iter(partial(file.read, _BLOCK), b"")
            return spooled(blocks if opener is open else _limited(blocks, path))
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def _limited(blocks: Iterable[bytes], source: object) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        check_limit(source, "bytes when decompressed", size := size + len(block))
        yield block


def spooled(blocks: Iterable[bytes]) -> Contents:
    """Return blocks as the contents of a temporary file, which goes when they do."""
    with tempfile.TemporaryFile() as file:
        file.writelines(blocks)
        file.flush()
        return _mapped(file)


def _mapped(file: IO[bytes]) -> Contents:
    if not os.fstat(file.fileno()).st_size:
        return b""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def release(contents: object) -> None:
    """Let go of the pages of a mapped file that have been read, which count as used memory."""
    if isinstance(contents, mmap.mmap) and hasattr(contents, "madvise"):
        contents.madvise(mmap.MADV_DONTNEED)


def line_blocks(contents: Contents, start: int = 0, size: int = _BLOCK) -> Iterator[bytes]:
    """Yield the contents from ``start`` in blocks of whole lines, holding one at a time."""
    while start < len(contents):
        found = _LINE_END.search(contents, start + size)
        end = found.end() if found else len(contents)
        yield contents[start:end]
        release(contents)
        start = end


def as_file(contents: Contents, start: int = 0) -> Any:
    """Return a binary file that reads the contents from ``start``, without copying them."""
    return pa.BufferReader(pa.py_buffer(contents).slice(start))


def check_archive(contents: Contents, source: object) -> None:
    """Refuse a ZIP-based file that would unpack past the limit."""
    if contents[:2] == b"PK" and zipfile.is_zipfile(as_file(contents)):
        with zipfile.ZipFile(as_file(contents)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(source, "bytes when decompressed", size)


def as_utf8(contents: Contents, source: object, encoding: str | None) -> Contents:
    """Return text of another encoding as UTF-8, which is what the readers take."""
    if encoding is None:
        return contents
    with decoding(contents, source, encoding):
        text = io.TextIOWrapper(as_file(contents), encoding, newline="")

        def blocks() -> Iterator[bytes]:
            while block := text.read(_BLOCK):
                release(contents)
                yield block.encode()

        return spooled(blocks())


def text_lines(contents: Contents, source: object, start: int = 0) -> Iterator[str]:
    """Yield the lines of UTF-8 text with their own line ends, and with any byte order mark."""
    longest = LIMITS["characters in a line"]
    with decoding(contents, source):
        text = io.TextIOWrapper(as_file(contents, start), "utf-8", newline="")
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                check_limit(source, "characters in a line", len(line))
            if "\0" in line:
                raise _not_text(source, number, "UTF-8", ", since it holds a NUL character")
            if number % _LINES_HELD == 0:
                release(contents)
            yield line


@contextmanager
def decoding(contents: Contents, source: object, encoding: str = "UTF-8") -> Iterator[None]:
    """Turn an error in decoding the contents into a message that names the line."""
    try:
        yield
    except UnicodeError as error:
        raise _not_text(source, _first_bad_line(contents, encoding), encoding) from error


def _first_bad_line(contents: Contents, encoding: str) -> int:
    try:
        str(contents, encoding)
    except UnicodeDecodeError as error:
        before = str(contents[: error.start], encoding, "replace")
        return 1 + max(before.count("\n"), before.count("\r"))
    return 1


def _not_text(source: object, line: int, encoding: str, why: str = "") -> InputError:
    return InputError(
        f"{source}, line {line} is not {encoding} text{why}. Save it as UTF-8 (in Excel, as "
        '"CSV UTF-8"), or name its encoding, as in --encoding cp1252 or --encoding utf-16.'
    )
