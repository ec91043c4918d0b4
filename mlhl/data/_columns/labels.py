"""Reading labels from 0/1 columns, or from one column of tags or of 0/1 vectors."""

import re
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from mlhl.data._cells import MISSING, CellError, Column, few, levels, once, sample, strings, tally
from mlhl.data._columns import vectors
from mlhl.data._columns.lists import SEPARATORS, find_separator, written_list
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.spellings import number_key, word_key
from mlhl.data._columns.tags import Tags
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, dense, made_up_names
from mlhl.errors import InputError, listing
from mlhl.typing import Array

_TRUTH = {"0": 0, "false": 0, "no": 0, "n": 0, "1": 1, "true": 1, "yes": 1, "y": 1}
_TRUTH |= {"0,0": 0, "0,00": 0, "1,0": 1, "1,00": 1}
_MISSING_LABEL = (
    "the label is missing. Rows to train or test on need every label: fill it in or remove the row."
)


def _level_truth(column: Column) -> Array:
    cells = levels(column)[1]
    return np.array([_TRUTH.get(word_key(number_key(cell)), -1) for cell in cells], dtype=np.int8)


def truth_values(column: Column) -> Array:
    """Return 1 for each cell that says yes, 0 for no, and -1 for anything else."""
    return np.asarray(_level_truth(column)[levels(column)[0]])


def decide_labels(sheet: Sheet, names: Sequence[str], separator: str | None) -> Schema:
    """Return a schema without features that says how these columns give the labels."""
    if len(names) > 1 or not (separator or sheet.tags or _holds_several(sheet.column(names[0]))):
        return Schema((), (), tuple(names))
    return sheet.one(names[0], lambda column: _decide_column(sheet, names[0], column, separator))


def _holds_several(column: Column) -> bool:
    """Tell a column of all labels from a single yes/no label, even one with a mistyped cell."""
    if column.is_list or _bits(column) is not None:
        return True
    codes, cells = levels(column)
    counts, is_truth = tally(codes, len(cells)), _level_truth(column) >= 0
    if not counts[~is_truth].any():
        return False
    if column.is_declared:
        return True
    n_filled = counts[[cell not in MISSING for cell in cells]].sum()
    others = [cell for cell, truth in zip(cells, is_truth, strict=True) if not truth]
    return bool(2 * counts[is_truth].sum() < n_filled or find_separator(others))


def _decide_column(sheet: Sheet, name: str, column: Column, separator: str | None) -> Schema:
    if sheet.tags:
        return Schema((), (), tuple(sheet.tags), tag_column=name)
    if length := _multi_hot_length(column):
        return Schema((), (), tuple(made_up_names("", length)), tag_column=name, multi_hot=True)
    tags = Tags.decide(column, separator)
    if not tags.values:
        raise InputError(f"{sheet.source} has no tag in column {name!r}.")
    if sheet.advice and name in tags.values:
        raise InputError(
            f"{sheet.source}: {name!r} names the labels and is one of them. {sheet.advice} If it "
            "is not, pass --header."
        )
    if tags.separator is None and not column.is_list and not any(map(written_list, sample(column))):
        sheet.notes.append(
            f"No row of {name!r} has two tags. If they are separated by something other than "
            "',', ';' or '|', name it, as in --tag-separator ' '."
        )
    elif tags.separator and (odd := [tag for tag in tags.values if set(tag) & set(SEPARATORS)]):
        sheet.notes.append(
            f"Tags are split at {tags.separator!r}, so each is one tag: {listing(odd)}."
        )
    return Schema((), (), tags.values, tag_column=name, tag_separator=tags.separator)


@once
def _bits(column: Column) -> Column | None:
    """Return a column of cells such as 01001 with spaces between the digits, or else None."""
    cells = sample(column) if column.is_text else []
    if len(set(map(len, cells))) != 1 or not all(re.fullmatch("[01]{3,}", cell) for cell in cells):
        return None
    if all(cell.startswith("1") for cell in cells):  # These are classes such as 100 and 101.
        return None
    return Column(pa.array([cell and " ".join(cell) for cell in strings(column).to_pylist()]))


def _multi_hot_length(column: Column) -> int:
    """Return the length of a column's 0/1 vectors, or 0 if it holds tags."""
    column = _bits(column) or column
    if column.is_declared or not all(vectors.parse(cell) is not None for cell in few(column)):
        return 0
    values = vectors.scan(column).values
    length, share = vectors.usual_length(column)
    # The tags 0 and 1 make lists of one or two, and never name a tag twice.
    is_vector = length > 2 or (length == 2 and share == 1 and len(set(sample(column))) > 1)
    return length if is_vector and np.isin(values[~np.isnan(values)], (0, 1)).mean() > 0.9 else 0


def read_labels(sheet: Sheet, schema: Schema) -> Array:
    """Return the 0/1 matrix of a sheet's labels, read as the schema says."""
    names, source = schema.label_names, schema.tag_column
    check_limit(sheet.source, "labels", len(names))
    check_limit(sheet.source, "cells", len(names) * sheet.n_rows)
    sheet.require([source] if source else names)
    if source is None:
        return _read_columns(sheet, names)
    if schema.multi_hot:
        return sheet.one(source, lambda column: _read_multi_hot(column, len(names)))
    tags = Tags(names, schema.tag_separator)
    return sheet.one(source, lambda column: _read_tags(column, tags, sheet.notes))


def _read_columns(sheet: Sheet, names: Sequence[str]) -> Array:
    Y = np.empty((len(names), sheet.n_rows), dtype=np.int8)
    stored = [j for j, name in enumerate(names) if name not in sheet.columns]
    block = sheet.block([names[j] for j in stored])
    Y[stored] = dense(2 * (block == 1).astype(np.int8) - (block != 0)).T
    held = sheet.each(filter(sheet.columns.__contains__, names), lambda _, c: truth_values(c))
    for j, name in enumerate(names):
        if name in held:
            Y[j] = held[name]
    if (Y < 0).any():
        row, j = np.argwhere(Y.T < 0)[0]
        codes, cells = levels(sheet.column(names[j]))
        cell = cells[codes[row]]
        wrong = (
            f"{cell[:60]!r} is not a label value. A label has two values: 0/1, true/false "
            "or yes/no."
        )
        raise sheet.error(row, names[j], _MISSING_LABEL if cell in MISSING else wrong)
    return np.ascontiguousarray(Y.T)


def _read_multi_hot(column: Column, length: int) -> Array:
    values = vectors.Vector(length).read(_bits(column) or column)
    if (empty := np.isnan(values).any(axis=1)).any():
        raise CellError(int(empty.argmax()), _MISSING_LABEL)
    column.refuse(
        ~np.isin(values, (0, 1)).all(axis=1), "is not a list of 0 and 1, as the others are."
    )
    return values.astype(np.int8)


def _read_tags(column: Column, tags: Tags, notes: list[str]) -> Array:
    if not column.is_list and "?" not in tags.values and "?" in levels(column)[1]:
        codes, cells = levels(column)
        problem = "the labels are missing. Fill them in, or empty the cell if there are none."
        raise CellError(int((np.array(cells)[codes] == "?").argmax()), problem)
    listed = tags.read(column)
    places = {tag: j for j, tag in enumerate(tags.values)}
    used = compress(listed.lists, tally(listed.codes, len(listed.lists)))
    if new := [tag for tag in dict.fromkeys(chain.from_iterable(used)) if tag not in places]:
        notes.append(f"Tags that no training row has are not scored: {listing(new)}.")
    return np.asarray(listed.flags(places).toarray().take(listed.codes, axis=0))
