"""Opening files, compressed or not, within the limits."""

import bz2
import gzip
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from mlhl.data._limits import LIMITS, check_limit
from mlhl.errors import InputError

_DECOMPRESSORS = {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File}


def plain_name(path: Path) -> Path:
    """Return the path without its compression suffix."""
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file. A compressed one is unpacked to disk, so its size is known before it is read."""
    try:
        if (decompressor := _DECOMPRESSORS.get(path.suffix.lower())) is None:
            with path.open("rb") as file:
                yield file
            return
        with decompressor(path) as packed, tempfile.TemporaryFile() as unpacked:
            while block := packed.read(2**20):
                unpacked.write(block)
                check_limit(path, "bytes when decompressed", unpacked.tell())
            unpacked.seek(0)
            yield cast(BinaryIO, unpacked)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def check_archive(file: BinaryIO, path: Path) -> None:
    """Refuse a ZIP-based file that would unpack past the limit."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(path, "bytes when decompressed", size)
    file.seek(0)


def text_lines(file: BinaryIO, path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file."""
    not_utf8 = f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as "CSV UTF-8").'
    longest = LIMITS["characters in a line"]
    with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        try:
            while line := text.readline(longest + 1):
                if len(line) > longest:
                    check_limit(path, "characters in a line", len(line))
                if "\0" in line:
                    raise InputError(not_utf8)
                yield line
        except UnicodeDecodeError as error:
            raise InputError(not_utf8) from error
