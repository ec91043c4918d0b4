"""Converting what earlier formats stored into today's classes, as it is loaded.

Format 1 kept no decimal mark and no spellings of categories. Its schemas therefore leave the mark
to each input and match categories as that format did, which keeps a model's answers as they were.
"""

import inspect
import io
import json
import unicodedata
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize

from mlhl.data import Encoder, Scaler, Schema
from mlhl.data._cells import Column
from mlhl.data._columns import numbers
from mlhl.data._columns.decimals import UNDECIDED
from mlhl.data._columns.identifiers import identifies_by_number, identifies_by_word
from mlhl.data._columns.interpret import choose_columns
from mlhl.data._columns.options import Options
from mlhl.data._files.formats import read_sheet
from mlhl.data._files.tables import in_memory
from mlhl.data._preprocessing.parts import Parts, Texts
from mlhl.data._preprocessing.scaler import SparseRanks
from mlhl.export._indices import parts_of
from mlhl.export._packing import unpack
from mlhl.typing import Array, Estimator, Table


def schema_of_format_1(stored: Mapping[str, Any]) -> Schema:
    """Return the schema that format 1 stored as these fields."""
    others = {}
    labels = [stored["tag_column"]] if stored["tag_column"] else stored["label_names"]
    names = [*stored["feature_names"], *labels]
    # The columns of a file without a header were named by their places: x0, x1, ...
    if not stored["named"] and labels and all(n[:1] == "x" and n[1:].isdecimal() for n in names):
        every = {f"x{j}": j for j in range(1 + max(int(name[1:]) for name in names))}
        features = set(stored["feature_names"])
        others = {name: place for name, place in every.items() if name not in features}
    added = {"decimal": UNDECIDED, "other_columns": others, "form": "grid" if others else None}
    return Schema.from_dict({**stored, **added})


def describe_as_format_1(
    source: Path | Table, text_columns: Sequence[str], label_names: Sequence[str], **options: Any
) -> Schema:
    """Return the schema that format 1 gave a file or a table, so that its search can go on.

    That format stored a search's text columns and label names, but not the rest of its schema.
    ``options`` are the search's ``labels``, ``ignore``, ``text`` and ``groups``.
    """
    if isinstance(source, Path):
        sheet = read_sheet(source)
        labels, names, spared = choose_columns(sheet, Options(**options))
    else:
        sheet = in_memory(source)
        labels, names, spared = Schema((), ()), list(sheet.names), set(sheet.names)
    texts = {*text_columns, *sheet.match(options.get("text"))}
    kinds = {
        name: "text" if name in texts else _kind_in_format_1(sheet.columns.get(name))
        for name in names
    }
    is_sparse = sparse.issparse(sheet.matrix)
    checked = [
        n
        for n in names
        if sheet.named and n not in spared and (n in sheet.columns or not is_sparse)
    ]
    was_used = sheet.each(checked, lambda name, column: _was_used(name, kinds[name], column))
    kinds = {name: kind for name, kind in kinds.items() if was_used.get(name, True)} or kinds
    layout = "sparse" if is_sparse else "dense"
    stored = {
        "feature_names": list(kinds),
        "kinds": list(kinds.values()),
        "label_names": list(
            label_names if labels.tag_column else labels.label_names or label_names
        ),
        "layout": layout if set(kinds.values()) == {"number"} else "frame",
        "named": sheet.named,
        "tag_column": labels.tag_column,
        "tag_separator": labels.tag_separator,
    }
    return schema_of_format_1(stored)


def _kind_in_format_1(column: Column | None) -> str:
    """Return "number" if every cell is one, with a currency sign at most, or else "category"."""
    if column is None or column.is_numeric:
        return "number"
    if column.is_declared or column.cells.type == "bool" or numbers.numeric_share(column) < 1:
        return "category"
    found = numbers.Number.decide(column)
    return "category" if found.bounds or set(found.units) - {"", *"$€£¥"} else "number"


def _was_used(name: str, kind: str, column: Column) -> bool:
    """Tell whether a column was neither empty nor an identifier, which had to have no gaps."""
    if kind != "number":
        return kind == "text" or not identifies_by_word(name, column)
    values = numbers.scan(column).values
    empty = np.isnan(values)
    return not empty.all() and bool(empty.any() or not identifies_by_number(name, values))


@dataclass
class SchemaOfFormat1:
    """Stands for a stored schema, and becomes today's when it gets its state."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, Schema, vars(schema_of_format_1(unpack(state))))


@dataclass
class EncoderOfFormat1:
    """Stands for a stored encoder, and becomes today's when it gets its state."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: part for name, part in unpack(state).items() if name != "_sklearn_version"}
        if schema := state.get("schema_"):
            state["categories_"] = {
                name: {value: place for place, value in enumerate(values)}
                for name, values in state["categories_"].items()
            }
            # With no other named, an unseen value of a two-valued column is 0, as it was.
            state |= {"others_": {}, "number_names_": schema.floats}
            state["sparse_"] = "text" in schema.kinds
        _become(self, Encoder, state)


@dataclass(frozen=True, eq=False)
class StoredVocabulary:
    """The features of a text column, as scikit-learn's ``TfidfVectorizer`` gave them."""

    vectorizer: Estimator

    def names(self) -> Array:
        return np.asarray(self.vectorizer.get_feature_names_out())

    def encode(self, texts: Texts) -> list[Table]:
        cells = (unicodedata.normalize("NFC", text) for text in texts.cells.to_pylist())
        return [self.vectorizer.transform(cells)]


class VocabularyEncoder(Encoder):
    """A stored encoder in whose rows all the text together has length 1."""

    def _text_blocks(self, parts: Parts) -> list[Table]:
        blocks = super()._text_blocks(parts)
        return blocks and [normalize(sparse.hstack(blocks, format="csr"), copy=False)]


def upgrade_encoders(estimator: Estimator) -> None:
    """Give today's form to the encoders in ``estimator`` that predate the choice of features."""
    for part in list(parts_of(estimator, set())):
        state: dict[str, Any] = getattr(part, "__dict__", {})
        if type(part) is Encoder and "text_features" not in state:
            stored = state.pop("vectorizers_", {})
            added = {"texts_": {n: StoredVocabulary(x) for n, x in stored.items()}, "edges_": []}
            fitted = added if "schema_" in state else {}
            _become(
                part, VocabularyEncoder if stored else Encoder, vars(Encoder(part.schema)) | fitted
            )


def _become(stand_in: object, kind: type, state: Mapping[str, Any]) -> None:
    # In place, because it may lie anywhere in the model, even inside a user's own estimator.
    stand_in.__class__ = kind
    vars(stand_in).update(state)


#: The class to load in place of each that format 1 names.
_CLASSES_OF_FORMAT_1: dict[tuple[str, str], type] = {
    ("mlhl.data._schema", "Schema"): SchemaOfFormat1,
    ("mlhl.data._encoder", "Encoder"): EncoderOfFormat1,
    ("mlhl.data._scaler", "Scaler"): Scaler,
    ("mlhl.data._scaler", "SparseRanks"): SparseRanks,
}


def archive_of_format_1(archive: bytes) -> bytes:
    """Return a skops archive of format 1 with today's classes named in it."""

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        name = str(node.get("__module__")), str(node.get("__class__"))
        kind = _CLASSES_OF_FORMAT_1.get(name)
        return node | {"__module__": kind.__module__, "__class__": kind.__name__} if kind else node

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=renamed)).encode()
            new.writestr(name, content)
    return result.getvalue()


def add_new_parameters(estimator: Estimator) -> None:
    """Give scikit-learn's estimators the defaults of parameters that are newer than they are.

    Without them an estimator may predict, but cannot be printed or cloned.
    """
    for part in parts_of(estimator, set()):
        if isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn."):
            for name, parameter in inspect.signature(type(part)).parameters.items():
                if parameter.default is not parameter.empty and not hasattr(part, name):
                    setattr(part, name, parameter.default)
