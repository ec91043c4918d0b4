"""Reading labels from 0/1 columns or from one column of tags."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mlhl._typing import Array
from mlhl.data._cells import MISSING, Column, categories, category_key, levels
from mlhl.data._limits import check_limit
from mlhl.data._notes import listing
from mlhl.data._sheet import Sheet, dense
from mlhl.errors import InputError

_TRUTH = {"0": 0, "false": 0, "no": 0, "n": 0, "1": 1, "true": 1, "yes": 1, "y": 1}
_TRUTH |= {"0,0": 0, "0,00": 0, "1,0": 1, "1,00": 1}
_SEPARATORS = "|;,\n"


def truth_values(column: Column) -> Array:
    """Return 1 for each cell that says yes, 0 for no, and -1 for anything else."""
    codes, keys = categories(column)
    return np.array([_TRUTH.get(key.lower(), -1) for key in keys], dtype=np.int8).take(codes)


def read_label_columns(sheet: Sheet, names: Sequence[str]) -> Array:
    """Return one 0/1 column for each name. Any other value is refused."""
    check_limit(sheet.source, "labels", len(names))
    check_limit(sheet.source, "cells", len(names) * len(sheet.rows))
    sheet.require(names)
    Y = np.empty((len(sheet.rows), len(names)), dtype=np.int8)
    stored = [j for j, name in enumerate(names) if name not in sheet.columns]
    block = sheet.block([names[j] for j in stored])
    Y[:, stored] = dense(2 * (block == 1).astype(np.int8) - (block != 0))
    for j, name in enumerate(names):
        if name in sheet.columns:
            Y[:, j] = truth_values(sheet.columns[name])
    if (Y < 0).any():
        row, j = np.argwhere(Y < 0)[0]
        codes, cells = levels(sheet.column(names[j]))
        cell = cells[codes[row]]
        problem = (
            "the label is missing. Rows to train or test on need every label: fill it in or "
            "remove the row."
            if cell in MISSING
            else f"{cell[:60]!r} is not a label value. A label has two values: 0/1, true/false "
            "or yes/no."
        )
        raise sheet.error(row, names[j], problem)
    return Y


def holds_tags(column: Column) -> bool:
    """Tell a column of tags from a single yes/no label, even one with a mistyped cell."""
    truth = truth_values(column)
    if (truth >= 0).all():
        return False
    codes, keys = categories(column)
    filled = np.array([bool(key) for key in keys])[codes]
    return tag_separator(column) is not None or (truth >= 0).sum() < filled.sum() / 2


def tag_separator(column: Column) -> str | None:
    """Return the character between a row's tags, or None if no row has two."""
    cells = levels(column)[1]
    uses = {mark: sum(mark in cell for cell in cells) for mark in _SEPARATORS}
    return max(uses, key=uses.__getitem__) if any(uses.values()) else None


def _split(cell: str, separator: str | None) -> list[str]:
    is_list = cell.startswith("[") and cell.endswith("]")
    cell = cell[1:-1] if is_list else cell
    tags = (tag.strip() for tag in (cell.split(separator) if separator else [cell]))
    return [tag for tag in (tag.strip("'\"") if is_list else tag for tag in tags) if tag]


def _tag_key(tag: str) -> str:
    return (category_key(tag) or tag).casefold().removesuffix(".")


def _natural_order(tag: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", tag.lower())]


def read_tags(
    sheet: Sheet, name: str, separator: str | None, known: Sequence[str] | None = None
) -> tuple[Array, list[str]]:
    """Return the label matrix and label names of a column of tags, in any letter case.

    With ``known``, those are the labels, and other tags are left out with a note.
    """
    sheet.require([name])
    codes, cells = levels(sheet.column(name))
    if (unknown := np.array([cell == "?" for cell in cells])[codes]).any():
        problem = "the labels are missing. Fill them in, or empty the cell if there are none."
        raise sheet.error(int(unknown.argmax()), name, problem)
    separator = separator or tag_separator(sheet.column(name))
    lists = [[] if cell in MISSING else _split(cell, separator) for cell in cells]
    spellings: dict[str, str] = {}
    for tag, _ in Counter(tag for tags in lists for tag in tags).most_common():
        spellings.setdefault(_tag_key(tag), tag)
    names = sorted(spellings.values(), key=_natural_order) if known is None else list(known)
    if not names:
        raise InputError(f"{sheet.source} has no tag in column {name!r}.")
    check_limit(sheet.source, "labels", len(names))
    check_limit(sheet.source, "cells", len(names) * len(codes))

    position = {_tag_key(tag): j for j, tag in enumerate(names)}
    if new := [tag for key, tag in spellings.items() if key not in position]:
        sheet.notes.append(f"Tags that no training row has are not scored: {listing(new)}.")
    if odd := [tag for tag in spellings.values() if set(tag) & set(_SEPARATORS)]:
        sheet.notes.append(f"Tags are split at {separator!r}, so each is one tag: {listing(odd)}.")
    by_cell = sparse.lil_matrix((len(cells), len(names)), dtype=np.int8)
    for i, tags in enumerate(lists):
        for key in position.keys() & map(_tag_key, tags):
            by_cell[i, position[key]] = 1
    return by_cell.toarray()[codes], names
