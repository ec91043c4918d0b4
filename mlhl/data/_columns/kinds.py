"""Telling the kinds of column apart."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlhl.data._cells import MIXED, Column, distinct, few, mask, sample, strings, verbatim
from mlhl.data._columns import number_syntax, numbers, vectors
from mlhl.data._columns.dates import date_share, stand_for_dates
from mlhl.data._columns.identifiers import IDENTIFIER_NAME
from mlhl.data._columns.lists import find_separator, split, written_list
from mlhl.data._columns.texts import count_words, has_words
from mlhl.typing import Array

Kind = Literal["number", "category", "text", "date", "vector", "list"]
KINDS: tuple[Kind, ...] = get_args(Kind)

#: A hash, a UUID or an e-mail address.
_KEY = re.compile(r"\{?(?=.*\d)[0-9a-fA-F-]{8,}\}?|[\w.+-]+@[\w-]+(\.[\w-]+)+")
_STRING_NAME = re.compile(r"smiles|selfies|inchi$", re.IGNORECASE)
_HEAD_ROWS = 1000
#: With fewer rows or values than this, a column can be all distinct, or repeat, by chance.
_ENOUGH = 20
#: Where this share of a column's cells is of one kind, the others are mistakes in it.
_NEARLY_ALL = 0.8
_SHARES: dict[Kind, Callable[[Column], float]] = {
    "date": date_share,
    "number": numbers.numeric_share,
}


class Guess(NamedTuple):
    """A column's kind, and another kind that over half of its cells have."""

    kind: Kind
    rival: Kind | None = None


def infer_kind(name: str, column: Column) -> Guess:
    """Return what a column holds."""
    kind = column.cells.type
    if column.is_declared or pa.types.is_boolean(kind):
        return Guess("category")
    if pa.types.is_temporal(kind):
        return Guess("number" if pa.types.is_duration(kind) else "date")
    if column.is_list:
        is_numeric = Column(pa.nulls(0, kind.value_type)).is_numeric or kind.value_type == "bool"
        return Guess(_kind_of_lists(column) if is_numeric else "list")
    if column.is_numeric or pa.types.is_null(kind) or numbers.plain_floats(column) is not None:
        return Guess(_kind_of_digits(name, column))
    cells = few(column)
    if _are_written_lists(cells):
        numeric = _share(vectors.parse(cell.replace("...", "0")) is not None for cell in cells)
        return Guess(_kind_of_lists(column) if numeric >= _NEARLY_ALL else "list")

    rival: Kind | None = None
    for candidate, share_of in _SHARES.items():
        share = share_of(column)
        # A measurement with a mistyped cell is refused when read; it must not become a category.
        if share == 1 or (share >= _NEARLY_ALL and _has_many_values(column)):
            return Guess(_kind_of_digits(name, column) if candidate == "number" else "date")
        rival = candidate if share > 0.5 and _has_many_values(column) else rival
    if _are_vectors(cells) and vectors.usual_length(column)[1] >= _NEARLY_ALL:
        return Guess("vector")
    return Guess(_kind_of_words(name, column), rival)


def has_fractions(values: Array) -> Array:
    """Tell which numbers are not whole. An empty one counts as whole."""
    return np.asarray(values > np.floor(values))


def _share(flags: Iterable[bool]) -> float:
    return float(np.mean([*flags] or [False]))


def _n_distinct(column: Column) -> int:
    return len(distinct(column)[1])


def _is_varied(column: Column) -> bool:
    """Tell whether most filled cells are distinct."""
    return bool(2 * _n_distinct(column) > len(column) - strings(column).null_count)


def _has_many_values(column: Column) -> bool:
    return len(set(sample(column))) > _ENOUGH or _n_distinct(column) > _ENOUGH or _is_varied(column)


def _kind_of_digits(name: str, column: Column) -> Kind:
    """Tell measurements from days and from codes, which are written in digits too."""
    values = numbers.scan(column).values
    if stand_for_dates(name, values):
        return "date"
    if not (column.is_text or column.cells.type == MIXED):
        return "number"
    # A few values such as 2WD and 4WD are names, and a new row may bring another.
    has_units = numbers.scan(column).units is not None
    if has_units and all(map(str.isalnum, few(column))) and not _has_many_values(column):
        return "category"
    # A measurement has no zero in front, as the codes 01067 and 038.9 have.
    head = verbatim(Column(column.cells[:_HEAD_ROWS]))
    n_padded = np.count_nonzero(mask(pc.match_substring_regex(head, r"^0\d")))
    is_padded = n_padded >= max(0.05 * (len(head) - head.null_count), 1 + (len(head) > _ENOUGH))
    if not (is_padded or column.typed):
        return "number"
    is_whole = not has_fractions(values).any()
    if is_padded:
        is_measured = not is_whole and _n_distinct(column) > _ENOUGH and _is_varied(column)
        return "number" if is_measured else "category"
    # Whoever stores digits as strings, where numbers could be stored, mostly means codes.
    alike = is_whole and len(set(map(len, sample(column)))) == 1
    is_code = not _is_varied(column) and (alike or _n_distinct(column) <= _ENOUGH)
    return "category" if is_code and numbers.scan(column).mark == "." else "number"


def _are_written_lists(cells: Sequence[str]) -> bool:
    # R writes a list of one without its c().
    if any(cell.startswith('c("') for cell in cells):
        return True
    # An accountant's (1,200.50) is a negative number.
    amounts = [number_syntax.parse(cell) for cell in cells]
    if all(amount and amount.marks != number_syntax.COMMA for amount in amounts):
        return False
    return _share(written_list(cell) is not None for cell in cells) >= _NEARLY_ALL


def _kind_of_lists(column: Column) -> Kind:
    """Tell vectors from lists of numbered things, which are whole and differ in length."""
    found = vectors.scan(column)
    is_vector = vectors.usual_length(column)[1] >= _NEARLY_ALL or has_fractions(found.values).any()
    return "vector" if is_vector or (found.lengths < 0).all() else "list"


def _are_vectors(cells: Sequence[str]) -> bool:
    """Tell whether cells without brackets are runs of numbers, and not telephone numbers."""
    parsed = [vectors.parse(cell) or [] for cell in cells]
    is_padded = any(re.search(r"(?<![\d.,eE+-])0\d|^\+", cell) for cell in cells)
    return not is_padded and _share(len(values) > 1 for values in parsed) >= _NEARLY_ALL


def _kind_of_words(name: str, column: Column) -> Kind:
    cells = sample(column)
    if _are_names(list(dict.fromkeys(cells))):
        return "list"
    words = np.array(list(map(count_words, cells)))
    if words.mean() >= 4 and _has_many_values(column):
        return "text"
    if (words > 1).mean() > 0.5 or (len(cells) > _ENOUGH and has_words(cells)):
        return "text" if _is_varied(column) else "category"
    if IDENTIFIER_NAME.search(name) or not _has_many_values(column):
        return "category"
    is_formula = _STRING_NAME.search(name) or _share("=" in c or "(" in c for c in cells) > 0.5
    return "text" if is_formula or (_are_strings(cells) and _is_varied(column)) else "category"


def _are_names(cells: Sequence[str]) -> bool:
    """Tell whether distinct cells list short names, and are not clauses of prose."""
    if (separator := find_separator(cells)) in (None, "\n"):
        return False
    lists = [split(cell, separator) for cell in cells]
    items = Counter(item for each in lists for item in each if item)
    several = _share(len(each) > 1 for each in lists)
    if several < 0.1 or _share(count_words(item) <= 4 for item in items) < 0.9:
        return False
    recur, are_many = len(items) < 0.9 * items.total(), len(cells) > _ENOUGH
    # A sample of a long column of casts shows few repeats, but its names have capitals.
    if _share(item[0].isupper() and item.split()[-1][0].isupper() for item in items) > 0.9:
        return recur or are_many
    if separator != "," or not any(" " in item for item in items):
        return recur
    return recur and are_many and several > 0.5 and bool(np.mean(list(map(count_words, items))) < 3)


def _are_strings(cells: Sequence[str]) -> bool:
    """Tell strings that have a structure, such as SMILES and DNA, from keys and addresses."""
    lengths = np.array(list(map(len, cells)))
    # Keys such as TOX3021 differ only in their digits, and hashes have one length.
    shapes = {re.sub(r"\d+", "0", cell) for cell in cells}
    if len(shapes) <= 0.2 * len(set(cells)) or _share(bool(_KEY.fullmatch(c)) for c in cells) > 0.5:
        return False
    has_marks = _share(bool(re.search(r"[()=#\[\]/]", cell)) for cell in cells) > 0.3
    if np.ptp(np.quantile(lengths, [0.1, 0.9])) > 2:
        is_structured = has_marks or (len(cells) > _ENOUGH and len(set("".join(cells))) <= 10)
        return bool(lengths.mean() >= (5 if is_structured else 12))
    is_sequence = (
        len(set("".join(cells))) <= 6 or _share(c.isupper() and c.isalpha() for c in cells) > 0.9
    )
    return bool(lengths.mean() >= 8 and (has_marks or is_sequence))
