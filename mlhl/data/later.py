"""Reading labelled rows that come after a model was trained: to score it, or to fit it again."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlhl.base import check_labels
from mlhl.data._cells import Column, as_written
from mlhl.data._columns.categories import Category
from mlhl.data._columns.conform import Features
from mlhl.data._columns.dates import Date
from mlhl.data._columns.labels import read_labels
from mlhl.data._columns.matching import align, request_for
from mlhl.data._columns.options import Options
from mlhl.data._columns.schema import Reading, Schema
from mlhl.data._columns.spellings import distinct_spellings
from mlhl.data._columns.tags import Tags
from mlhl.data._dataset import Dataset
from mlhl.data._files.contents import plain_name
from mlhl.data._files.formats import read_sheet
from mlhl.data._files.tables import in_memory
from mlhl.data._limits import check_limit
from mlhl.data._named import existing, is_named, read_named
from mlhl.data._reading import constant_labels, guarded, like_training, read_order, with_groups
from mlhl.data._rows import stack_rows
from mlhl.data._sheet import Columns, Sheet
from mlhl.errors import InputError, listing
from mlhl.typing import Array, Table

__all__ = ["Source", "Written", "read_for_refit", "read_for_scoring"]

#: A file, a named set, or a table in memory that has the label columns too.
type Source = str | os.PathLike[str] | Table
#: Gives some rows' cells as their file has them, indexed by the numbers that errors give rows.
type Written = Callable[[Array], pd.DataFrame]

#: Unless told otherwise, a row is shown by so many columns, of which so many are no features.
_SHOWN, _SHOWN_OTHERS = 5, 2


def read_for_scoring(
    source: Source,
    schema: Schema,
    *,
    split: str | None = None,
    keep: Columns = None,
    encoding: str | None = None,
    header: bool | None = None,
    **options: Any,
) -> tuple[Dataset, Written]:
    """Read rows as a model's schema says, with the options of `load_dataset`.

    ``keep`` names the columns to show a row by. A named set gives its test part by default.
    """
    told = Options(**options)
    if split and not _is_named(source):
        raise InputError("--split is for named sets. Leave it out.")
    name, sheet = _open(source, schema, split or "test", encoding, header)
    data = like_training(sheet, name, schema, told)
    check_limit(name, "label cells to score", data.Y.size)
    if told.groups in sheet.positions:
        data = with_groups(data, [sheet], str(told.groups))
    elif told.groups:
        data.notes.append(f"{name} has no column {told.groups!r}, so its groups are taken as new.")
    shown = sheet.match(keep) if keep else _telling_columns(sheet, schema)

    def written(rows: Array) -> pd.DataFrame:
        part = sheet.take(rows)
        cells = {name: as_written(part.column(name)) for name in shown}
        return pd.DataFrame(cells, index=[sheet.locate(int(row)) for row in rows])

    return data, written


def read_for_refit(
    sources: Sequence[Source],
    schema: Schema,
    *,
    encoding: str | None = None,
    header: bool | None = None,
    **options: Any,
) -> Dataset:
    """Join the rows of several sources, with the options of `load_dataset`.

    The features are those of ``schema``, and are read as it says. The data set's own schema has
    the new labels, after the old ones, and the new categories. A named set gives its training part.
    """
    told = Options(**options)
    names, sheets = zip(
        *(_open(x, schema, "train", encoding, header) for x in sources), strict=True
    )
    new = (_new_tags if schema.tag_column else _new_label_columns)(sheets, schema, told)
    grown = replace(schema, label_names=(*schema.label_names, *new))
    parts = [_with_all_labels(*each, grown, new, told) for each in zip(sheets, names, strict=True)]
    Y = np.vstack([part.Y for part in parts])
    if np.isnan(Y).all():
        raise InputError(f"No row of {listing(names, str)} has a label that is known.")
    table = in_memory(reduce(stack_rows, (part.X for part in parts)))
    table = replace(table, names=schema.feature_names)  # A matrix has none.
    readings = {name: _grown(each, table.column(name)) for name, each in schema.readings.items()}
    grown = replace(grown, readings=readings)
    data = guarded(
        table,
        " + ".join(names),
        Features.read(table, grown),
        check_labels(Y, unknown=True),
        grown,
        Options(),
        in_file=False,
        drops_copies=False,
    )
    notes = [note for part in parts for note in part.notes] + constant_labels(Y, grown.label_names)
    notes += _about_growth(sheets, grown, new, told)
    data = replace(data, notes=list(dict.fromkeys(notes)))
    if told.groups:
        for sheet in sheets:
            sheet.require([told.groups])
        data = with_groups(data, list(sheets), told.groups)
    if told.order_by:
        if isinstance(known := schema.readings.get(told.order_by), Date):
            order = told.date_order or known.order
            told = replace(told, kind={told.order_by: "date"}, date_order=order)
        data = replace(data, order=np.concatenate([read_order(each, told) for each in sheets]))
    return data


def _is_named(source: Source) -> bool:
    return isinstance(source, str) and is_named(source)


def _open(
    source: Source, schema: Schema, split: str, encoding: str | None, header: bool | None
) -> tuple[str, Sheet]:
    """Return a source's name, and its cells under the schema's names."""
    if _is_named(source):
        name, sheet = str(source), read_named(str(source), split)
    elif isinstance(source, str | os.PathLike):
        name = plain_name(Path(source)).stem
        sheet = read_sheet(existing(source), request_for(schema, encoding, header))
    else:
        name, sheet = "data", in_memory(source)
        if not sheet.n_rows:
            raise InputError("The table has no rows.")
    return name, align(sheet, schema)


def _label_columns(schema: Schema) -> set[str]:
    return {schema.tag_column} if schema.tag_column else set(schema.label_names)


def _telling_columns(sheet: Sheet, schema: Schema) -> list[str]:
    """Return what a row is best known by: identifiers, then texts, then the other features."""
    used = {*schema.feature_names, *_label_columns(schema)}
    others = [name for name in sheet.names if name not in used][:_SHOWN_OTHERS]
    features = (
        [] if schema.layout == "sparse" else [*schema.names_of("text"), *schema.feature_names]
    )
    vectors = schema.names_of("vector")
    return [name for name in dict.fromkeys(others + features) if name not in vectors][:_SHOWN]


def _new_tags(sheets: Sequence[Sheet], schema: Schema, told: Options) -> list[str]:
    counts: Counter[str] = Counter()
    for sheet in sheets:
        unseen = read_labels(sheet, schema.overridden(told)).unseen
        counts.update({tag: int(column.sum()) for tag, column in unseen.items()})
    return sorted(distinct_spellings(counts, lambda common, rare: False))


def _new_label_columns(sheets: Sequence[Sheet], schema: Schema, told: Options) -> list[str]:
    """Return the further columns that ``labels`` picks in any sheet, or else that one declares."""
    found = [] if told.labels else [name for sheet in sheets for name in sheet.labels]
    for pattern in sheets[-1].patterns(told.labels):
        if not pattern.endswith(".xml"):
            found += _matches(sheets, pattern) or sheets[-1].match([pattern])  # This raises.
    taken = {*schema.label_names, *schema.feature_names, *_ignored(sheets, told), told.groups}
    return [name for name in dict.fromkeys(found) if name not in taken]


def _matches(sheets: Sequence[Sheet], pattern: str) -> list[str]:
    found = []
    for sheet in sheets:
        with suppress(InputError):
            found += sheet.match([pattern])
    return found


def _ignored(sheets: Sequence[Sheet], told: Options) -> list[str]:
    return [name for each in sheets[-1].patterns(told.ignore) for name in _matches(sheets, each)]


def _with_all_labels(
    sheet: Sheet, name: str, schema: Schema, new: list[str], told: Options
) -> Dataset:
    """Read one sheet. It says nothing about a new label whose column it lacks."""
    absent = [] if schema.tag_column else [label for label in new if label not in sheet.positions]
    present = [label not in absent for label in schema.label_names]
    own = replace(schema, label_names=tuple(compress(schema.label_names, present)))
    data = like_training(sheet, name, own, told)
    if not absent:
        return data
    is_zero = schema.task == "single" or told.blank_labels == "zero"
    Y = np.full((sheet.n_rows, len(present)), 0 if is_zero else np.nan, np.float32)
    Y[:, present] = data.Y
    Y[np.isnan(data.Y).all(axis=1)] = np.nan
    meaning = "0" if is_zero else "unknown there. If it means no, pass --blank-labels zero"
    data.notes.append(f"{name} has no column {listing(absent)}, so that is {meaning}.")
    return replace(data, Y=Y)


def _grown(reading: Reading, column: Column) -> Reading:
    """Return a reading that also knows the values, or spans the dates, of these cells."""
    match reading:
        case Category(values=tuple(known)):
            found = Category.decide(Column(column.cells.cast(pa.large_string()))).values or ()
            return replace(reading, values=tuple(dict.fromkeys([*known, *found])))
        case Tags(values=known):
            found = Tags.decide(column).values
            return replace(reading, values=tuple(dict.fromkeys([*known, *found])))
        case Date(has_day=True):
            return replace(reading, span=Date.decide(column, reading.order).span)
    return reading


def _about_growth(
    sheets: Sequence[Sheet], schema: Schema, new: list[str], told: Options
) -> list[str]:
    notes = []
    if new:
        lack = " A row that lacks such a tag counts as a no." if schema.tag_column else ""
        notes.append(f"New labels: {listing(new)}.{lack}")
    known = {*schema.feature_names, *schema.other_columns, *_label_columns(schema)}
    known |= {*_ignored(sheets, told), str(told.groups)}
    extra = [name for sheet in sheets for name in sheet.names if name not in known]
    if extra:
        hint = "" if schema.tag_column else " Name any that are labels with --labels."
        notes.append(
            f"Left out, as the model has no use for them: {listing([*dict.fromkeys(extra)])}.{hint}"
        )
    return notes
