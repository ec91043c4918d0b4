"""How a delimited file uses quotation marks. Arrow must be told, and does not check them."""

import codecs
import re
from enum import Enum

import numpy as np

from mlhl.data._files.contents import Contents, line_blocks, release
from mlhl.typing import Array

_BLOCK = 2**19
_TOP = np.uint64(63)
#: A quotation mark at the start of a cell of a TSV, where the cell does not end with its partner.
_OPEN_QUOTE = re.compile(rb'"(?<![^\t\r\n]")(?!(?:[^"\t\r\n]++|"")*+" *(?![^\t\r\n]))')


class Quotes(Enum):
    """What a file's quotation marks enclose."""

    NONE = "there are none"
    CELLS = "cells of one line"
    LINES = "cells, some of which hold a line break"
    LOOSE = "some mark neither opens a cell, nor closes one, nor is doubled inside one"


def find_quotes(contents: Contents, start: int, delimiter: str) -> Quotes:
    """Return what the quotation marks from ``start`` on enclose.

    The text is looked at as one bit for each byte, which is several times faster than parsing it.
    """
    if not any(b'"' in block for block in line_blocks(contents, start)):
        return Quotes.NONE
    text = np.frombuffer(contents, np.uint8, offset=start)
    found, is_open = Quotes.CELLS, np.uint64(0)
    for first in range(0, len(text), _BLOCK):
        # With a byte of margin on each side. Outside the text, that is a line break.
        block = text[max(first - 1, 0) : first + _BLOCK + 1]
        if any(margins := (int(first == 0), int(first + _BLOCK >= len(text)))):
            block = np.pad(block, margins, constant_values=ord("\n"))
        is_quote, is_break = block == ord('"'), (block == ord("\n")) | (block == ord("\r"))
        is_edge = is_quote | is_break | (block == ord(delimiter))
        # Marks open and close by turns. A doubled one counts as closing and opening again.
        quotes = _bits(is_quote[1:-1])
        inside = _running_parity(quotes) ^ is_open
        is_open = np.uint64(0) if inside[-1] >> _TOP == 0 else ~np.uint64(0)
        if (quotes & ((inside & ~_bits(is_edge[:-2])) | ~(inside | _bits(is_edge[2:])))).any():
            return Quotes.LOOSE
        if (inside & _bits(is_break[1:-1])).any():
            found = Quotes.LINES
        release(contents)
    return Quotes.LOOSE if is_open else found


def _bits(flags: Array) -> Array:
    """Return flags as the bits of 64-bit words, the first flag lowest."""
    packed = np.packbits(flags, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")


def _running_parity(words: Array) -> Array:
    """Return bits that are set where an odd number of bits is set up to and including there."""
    for shift in (1, 2, 4, 8, 16, 32):
        words = words ^ (words << np.uint64(shift))
    odd_before = np.bitwise_xor.accumulate(words >> _TOP) ^ (words >> _TOP)
    return np.where(odd_before, ~words, words)


def has_literal_quotes(contents: Contents, start: int, width: int) -> bool:
    """Tell whether quotation marks are text in a file that is cut at tabs.

    Many programs write such files with no quoting at all. This is one of them if every line is
    a whole row, and some cell opens a quotation that does not end with it.
    """
    start += len(codecs.BOM_UTF8) * (contents[start : start + 3] == codecs.BOM_UTF8)
    if not any(b'"' in text and _OPEN_QUOTE.search(text) for text in line_blocks(contents, start)):
        return False
    row = rf"(?:[^\t\r\n]*+\t){{{width - 1}}}[^\t\r\n]*+"
    rows = re.compile(rf"(?:(?:{row}| *+)(?:[\r\n]++|\Z))*+".encode())
    return all(map(rows.fullmatch, line_blocks(contents, start)))
