"""Cutting a cell into items, however a person or a program wrote the list."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mlhl.data._cells import MISSING, Column, joined, levels, list_lengths
from mlhl.typing import Array

#: What stands between items. Where two occur, the earlier is the less likely to be in an item.
SEPARATORS = "|;\N{FULLWIDTH SEMICOLON}\n,\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}"

_QUOTED = r"""[bu]?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ITEM = re.compile(rf"\s*(?:({_QUOTED})(?=[\s,]|$)|([^,]*))\s*,?", re.DOTALL)
#: Python's, NumPy's, JSON's, PostgreSQL's, R's and Spark's ways to enclose a list.
_ENCLOSED = re.compile(
    r"""\[(?P<square>.*)\] | \{(?P<curly>.*)\} | \((?P<round>|\s*u?['"].*|[^(),]*+,[^()]*+)\)
    | (?:array|tensor|frozenset)\([\[{](?P<wrapped>.*)[\]}](?:,\s*dtype=.*)?\)
    | (?:c|list|set|List|WrappedArray|ArraySeq)\((?P<call>.*)\)
    | (?:character|integer|numeric|logical)\(0\)(?P<none>)""",
    re.VERBOSE | re.DOTALL,
)
_NUMPY_SCALAR = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")
_NULLS = frozenset({"None", "nan", "NaN", "null", "NULL", "<NA>", "NA_character_"})
_SPACED = re.compile(r"(?:\s*+(?:[-+.\deE]++|nan|True|False|None)(?!\S))++\s*+")


def written_list(cell: str) -> list[str] | None:
    """Return the items of a list that a program wrote, with ``""`` for a null, or else None.

    >>> written_list("['Food, Drink' 'Art']"), written_list('{a,"b c",NULL}'), written_list("a,b")
    (['Food, Drink', 'Art'], ['a', 'b c', ''], None)
    """
    if not cell.endswith((")", "]", "}", ">")):
        return None
    if re.fullmatch(r"(<[^<>]+>)+", cell) and cell not in MISSING:
        return cell[1:-1].split("><")
    if not (enclosed := _ENCLOSED.fullmatch(cell)):
        return None
    inner = _NUMPY_SCALAR.sub(r"\1", enclosed[enclosed.lastgroup or 0]).strip()
    unquoted = re.sub(_QUOTED, "", inner)
    if re.match(r"[^\[{]*[\]}]", unquoted):  # As in "[bug]|[ui]".
        return None
    if _SPACED.fullmatch(inner):
        return ["" if item in _NULLS else item for item in inner.split()]
    if unquoted == inner and "," not in inner:
        inner = re.sub("[|;]", ",", inner)
    if "," not in unquoted:  # NumPy has only spaces, also around a null.
        inner = re.sub(rf"({_QUOTED})\s+|(None|nan|\.\.\.)\s+(?=['\"N])", r"\1\2,", inner)
    return _items(inner, _NULLS | ({"NA"} if enclosed["call"] else set()))


def _items(text: str, nulls: frozenset[str] = frozenset()) -> list[str]:
    found = (match.groups() for match in _ITEM.finditer(text) if match[0].strip(", "))
    return [
        _unquoted(quoted) if quoted else "" if bare.strip() in nulls else bare.strip()
        for quoted, bare in found
    ]


def _unquoted(item: str) -> str:
    item = item.lstrip("bu")
    if "\\" not in item:
        return item[1:-1].strip()
    try:
        # Python's escapes differ from JSON's in how they write a character outside the first plane.
        text = json.loads(item, strict=False) if item[0] == '"' else ast.literal_eval(item)
    except ValueError, SyntaxError:
        text = re.sub(r"\\(.)", r"\1", item[1:-1])
    return unicodedata.normalize("NFC", text.strip())


def split(cell: str, separator: str | None) -> list[str]:
    """Return the items of a trimmed cell. A null inside a written list is ``""``."""
    if (items := written_list(cell)) is not None:
        if separator and separator not in SEPARATORS:
            return [part for item in items for part in split(item, separator)]
        return items
    if separator == "," and cell[:1] in "'\"":
        return _items(cell)
    pieces = cell.split(None if separator == " " else separator) if separator else [cell]
    return list(filter(None, map(str.strip, pieces)))


def find_separator(cells: Sequence[str]) -> str | None:
    """Return what stands between the items of distinct cells, or None if none has two."""
    bare = [cell for cell in cells if written_list(cell) is None]
    uses = Counter({mark: sum(mark in cell for cell in bare) for mark in SEPARATORS})
    commonest, most = uses.most_common(1)[0]
    # Beside lists that a program wrote, a bare cell is a list of one, as R writes it.
    if not most or any(cell.startswith("c(") for cell in cells):
        return None
    # "Food, Drink|Art" has as many commas as bars, but bars give fewer distinct items.
    rivals = [
        mark for mark in SEPARATORS[: SEPARATORS.index(commonest) + 1] if 20 * uses[mark] >= most
    ]
    if len(rivals) == 1:
        return commonest
    return min(rivals, key=lambda mark: len({i for cell in bare for i in split(cell, mark)}))


def item_lists(column: Column, separator: str | None) -> tuple[Array, list[list[str]]]:
    """Return each row's place among some lists, and those lists. The last is the empty cell's."""
    if not column.is_list:
        codes, cells = levels(column)
        return codes, [split(cell, separator) for cell in cells]
    cells = joined(column.cells)
    codes, items = levels(Column(cells.flatten()))
    flat = np.array(items, dtype=object)[codes].tolist()
    bounds = np.r_[0, list_lengths(cells).cumsum()].tolist()
    lists: dict[tuple[str, ...], int] = {}
    places = [lists.setdefault(tuple(flat[a:b]), len(lists)) for a, b in pairwise(bounds)]
    return np.array(places, dtype=np.intp), [*map(list, lists), []]
