"""Finding a schema's columns in another table: by name, or else by position."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mlhl.data._cells import Column
from mlhl.data._columns.schema import Schema
from mlhl.data._files.request import Request
from mlhl.data._sheet import Sheet, name_key
from mlhl.errors import InputError


def request_for(schema: Schema | None, encoding: str | None, header: bool | None) -> Request:
    """Return what a reader needs to know to find a schema's columns in a file."""
    if schema is None:
        return Request(encoding, header)
    headerless = not schema.named and schema.form == "grid"
    return Request(
        encoding,
        header,
        features=schema.feature_names,
        has_numbers="number" in schema.kinds,
        headerless=headerless,
        form=schema.form,
        delimiter=schema.delimiter,
        widths=list(map(len, _layouts(schema))) if headerless else (),
    )


def align(sheet: Sheet, schema: Schema) -> Sheet:
    """Return the sheet with every feature under the schema's name for it, or raise."""
    wanted = schema.feature_names
    if sheet.named and not schema.named and all(name[1:] in sheet.positions for name in wanted):
        # pandas calls the columns of a file without a header 0, 1, ...
        return sheet.renamed({name[1:]: name for name in wanted})
    if not sheet.named or not (schema.named or sheet.positions.keys() >= set(wanted)):
        return _by_position(sheet, schema)
    if not sheet.names and not sheet.n_rows:  # No records, and so no keys.
        return replace(sheet, names=wanted, matrix=np.empty((0, len(wanted))))
    if not (absent := [name for name in wanted if name not in sheet.positions]):
        return sheet
    # A model of format 1 reads a column of records whole, as text or as a category.
    whole = {name: sheet.nested[name] for name in absent if name in sheet.nested}
    sheet = replace(sheet, names=[*sheet.names, *whole], columns=sheet.columns | whole)
    known = {*wanted, *schema.other_columns}
    spare = {name_key(name): name for name in sheet.names if name not in known}
    sheet = sheet.renamed({spare[key]: n for n in absent if (key := name_key(n)) in spare})
    if not sheet.positions.keys().isdisjoint(wanted) or set(sheet.names) <= set(schema.label_names):
        empty = {
            n: Column(pa.nulls(sheet.n_rows)) for n in schema.optional if n not in sheet.positions
        }
        sheet = replace(sheet, names=[*sheet.names, *empty], columns=sheet.columns | empty)
    sheet.require(wanted)
    return sheet


def _layouts(schema: Schema) -> list[list[str]]:
    """Return the columns that a file without a header may have.

    They are the features alone, those of the training file, or those without its labels.
    """
    whole = list(schema.feature_names)
    for name, place in sorted(schema.other_columns.items(), key=lambda pair: pair[1]):
        whole.insert(place, name)
    labels = {schema.tag_column} if schema.tag_column else set(schema.label_names)
    return [list(schema.feature_names), whole, [name for name in whole if name not in labels]]


def _by_position(sheet: Sheet, schema: Schema) -> Sheet:
    labels = set(sheet.labels)
    names = [name for name in sheet.names if name not in labels]
    # An array for a model of a file with names has the features alone, as has a file with others.
    is_like_training = sheet.form or not (schema.named and schema.form)
    if schema.other_columns and not labels and not sheet.named and is_like_training:
        choices = _layouts(schema)
        if not schema.named and len(names) > len(choices[1]):
            return sheet  # Its columns have the made-up names of the training file's, and more.
    else:
        choices = [list(schema.feature_names)]
    for choice in choices:
        if len(choice) == len(names):
            return (
                sheet if choice == names else sheet.renamed(dict(zip(names, choice, strict=True)))
            )
    raise InputError(
        f"{sheet.source} has {len(names)} features, but Encoder is expecting "
        f"{len(schema.feature_names)} features as input. Give the columns that the model was "
        "trained on."
    )
