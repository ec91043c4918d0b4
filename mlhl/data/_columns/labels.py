"""Reading labels from 0/1 columns, or from one column of tags or of 0/1 vectors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlhl.data._cells import MISSING, Column, few, levels, once, sample, strings, tally
from mlhl.data._columns import vectors
from mlhl.data._columns.lists import SEPARATORS, find_separator, written_list
from mlhl.data._columns.options import Options
from mlhl.data._columns.schema import Schema
from mlhl.data._columns.spellings import number_key, word_key
from mlhl.data._columns.tags import Tags
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, dense, made_up_names
from mlhl.errors import InputError, listing
from mlhl.typing import Array

_TRUTH = {"0": 0, "false": 0, "no": 0, "n": 0, "1": 1, "true": 1, "yes": 1, "y": 1}
_TRUTH |= {"0,0": 0, "0,00": 0, "1,0": 1, "1,00": 1}
_TRUTH |= dict.fromkeys("✓✔☑", 1)
#: A value on so many rows, or on this share, is a class and no mistyped 0 or 1.
_CLASS_ROWS, _CLASS_SHARE = 5, 0.1
#: Codes for the cells of 0/1 columns that are neither.
_WRONG, _BLANK, _CROSS = -1, -2, -3


class Labels(NamedTuple):
    """A sheet's labels, in which an unknown one is NaN."""

    Y: Array
    #: What its blank cells stood for, if it had any.
    blank: str | None = None
    #: The 0/1 column of each tag that the schema lacks.
    unseen: Mapping[str, Array] = {}


def truth_of(cell: str) -> int:
    """Return 1 for a cell that says yes, 0 for no, and -1 for anything else."""
    return _TRUTH.get(word_key(number_key(cell)), _WRONG)


def _level_truth(column: Column) -> Array:
    return np.array(list(map(truth_of, levels(column)[1])), dtype=np.int8)


def truth_values(column: Column) -> Array:
    """Return 1 for each cell that says yes, 0 for no, and -1 for anything else."""
    return np.asarray(_level_truth(column)[levels(column)[0]])


def decide_labels(sheet: Sheet, names: Sequence[str], options: Options) -> Schema:
    """Return a schema without features that says how these columns give the labels."""
    schema, told = Schema((), (), tuple(names)), options.tag_separator or options.task == "single"
    if len(names) == 1 and (told or sheet.tags or _holds_several(sheet.column(names[0]))):
        schema = sheet.one(
            names[0], lambda column: _decide_column(sheet, names[0], column, options)
        )
    return replace(schema, task=options.task or "multilabel", blank_labels=options.blank_labels)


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
    filled = np.array([cell not in MISSING for cell in cells])
    n_filled, n_other = counts[filled].sum(), counts[filled & ~is_truth].max(initial=0)
    if n_other >= _CLASS_ROWS or n_other > max(_CLASS_SHARE * n_filled, 1):
        return True
    others = [cell for cell, truth in zip(cells, is_truth, strict=True) if not truth]
    return bool(2 * counts[is_truth].sum() < n_filled or find_separator(others))


def _decide_column(sheet: Sheet, name: str, column: Column, options: Options) -> Schema:
    if sheet.tags:
        return Schema((), (), tuple(sheet.tags), tag_column=name)
    if length := _multi_hot_length(column):
        return Schema((), (), tuple(made_up_names("", length)), tag_column=name, multi_hot=True)
    tags = Tags.decide(column, options.tag_separator, whole=options.task == "single")
    if not tags.values:
        raise InputError(f"{sheet.source} has no tag in column {name!r}.")
    if sheet.advice and name in tags.values:
        raise InputError(
            f"{sheet.source}: {name!r} names the labels and is one of them. {sheet.advice} If it "
            "is not, pass --header."
        )
    is_plain = not (column.is_list or options.task or any(map(written_list, sample(column))))
    if tags.separator is None and is_plain and any(re.search(r"\W", tag) for tag in tags.values):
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


def read_labels(sheet: Sheet, schema: Schema) -> Labels:
    """Return a sheet's labels, read as the schema says."""
    names, source = schema.label_names, schema.tag_column
    check_limit(sheet.source, "labels", len(names))
    are_tags = source and not schema.multi_hot
    check_limit(sheet.source, "label cells" if are_tags else "cells", len(names) * sheet.n_rows)
    sheet.require([source] if source else names)
    if source is None:
        labels = _with_blanks(_read_columns(sheet, names), schema)
    elif schema.multi_hot:
        codes = sheet.one(source, lambda column: _read_multi_hot(column, len(names)))
        labels = _with_blanks(codes, schema)
    else:
        labels = sheet.one(source, lambda column: _read_tags(column, schema))
    if schema.task == "single":
        check_one_class(sheet, labels, source or names[0])
    return labels


def check_one_class(sheet: Sheet, labels: Labels, name: str) -> None:
    """Refuse a row with several labels or none, unless all of them are unknown."""
    counts = (labels.Y == 1).sum(axis=1) + sum(labels.unseen.values())
    unknown = np.isnan(labels.Y).all(axis=1)
    if (wrong := (counts != 1) & ~unknown).any():
        row = int(wrong.argmax())
        problem = (
            f"the row has {counts[row]} labels, and with one class a row it needs exactly one."
        )
        raise sheet.error(row, name, f"{problem} Correct it, or pass --task multilabel.")
    if labels.Y.dtype.kind == "f":  # Knowing a row's class tells its other cells.
        labels.Y[~unknown] = labels.Y[~unknown] == 1


def _with_blanks(codes: Array, schema: Schema) -> Labels:
    """A blank is unknown beside both 0 and 1, and 0 beside nothing but marks for "on"."""
    if codes.min() >= 0:
        return Labels(codes)
    only_marks = codes.max() == 1 and not (codes == 0).any()
    meaning = schema.blank_labels or ("zero" if only_marks else "unknown")
    if meaning == "zero":
        return Labels(codes.clip(0), meaning)
    return Labels(np.where(codes < 0, np.float32("nan"), codes), meaning)


def _read_columns(sheet: Sheet, names: Sequence[str]) -> Array:
    def read(_: str, column: Column) -> Array:
        codes, cells = levels(column)
        other = {**dict.fromkeys(MISSING, _BLANK), "x": _CROSS, "X": _CROSS}
        return np.take(np.array([other.get(x) or truth_of(x) for x in cells], np.int8), codes)

    Y = np.empty((len(names), sheet.n_rows), dtype=np.int8)
    stored = [j for j, name in enumerate(names) if name not in sheet.columns]
    block = sheet.block([names[j] for j in stored])
    is_nan = block != block
    Y[stored] = dense(2 * (block == 1).astype(np.int8) - (block != 0) - is_nan).T
    held = sheet.each(filter(sheet.columns.__contains__, names), read)
    for j, name in enumerate(names):
        if name in held:
            Y[j] = held[name]
    if Y.min() < 0:
        # Beside ticks or the like, a cross may mean no.
        Y[Y == _CROSS] = _WRONG if (Y >= 0).any() else 1
        if (Y == _WRONG).any():
            row, j = np.argwhere(Y.T == _WRONG)[0]
            hint = " If the column names each row's class, pass --task single." * (len(names) == 1)
            raise sheet.error(
                row,
                names[j],
                f"{sheet.column(names[j]).show(row)} is not a label value. A label has two "
                f"values: 0/1, true/false or yes/no.{hint}",
            )
    return np.ascontiguousarray(Y.T)


def _read_multi_hot(column: Column, length: int) -> Array:
    values = vectors.Vector(length).read(_bits(column) or column)
    wrong = ~(np.isin(values, (0, 1)) | np.isnan(values)).all(axis=1)
    column.refuse(wrong, "is not a list of 0 and 1, as the others are.")
    return np.array(np.nan_to_num(values, nan=_BLANK), dtype=np.int8)


def _read_tags(column: Column, schema: Schema) -> Labels:
    tags = Tags(schema.label_names, schema.tag_separator)
    listed = tags.read(column)
    used = compress(listed.lists, tally(listed.codes, len(listed.lists)))
    names = dict.fromkeys(chain(tags.values, chain.from_iterable(used)))
    flags = listed.flags({tag: j for j, tag in enumerate(names)})
    flags = flags[listed.codes]
    Y, new = flags[:, : len(tags.values)].toarray(), flags[:, len(tags.values) :].toarray()
    unseen = dict(zip(list(names)[len(tags.values) :], new.T, strict=True))
    unknown = np.array([not items for items in listed.lists])
    if schema.blank_labels != "unknown" and schema.task != "single":
        asked = not column.is_list and schema.blank_labels is None
        unknown &= [cell == "?" for cell in levels(column)[1]] if asked else False
    if not (rows := unknown[listed.codes]).any():
        return Labels(Y, None, unseen)
    return Labels(np.where(rows[:, None], np.float32("nan"), Y), "unknown", unseen)
