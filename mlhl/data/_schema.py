"""What a model expects of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from mlhl._typing import Table
from mlhl.data._kinds import Kind, infer_kind
from mlhl.data._sheet import Sheet, in_memory, made_up_names


@dataclass(frozen=True, repr=False)
class Schema:
    """The features and labels of a data set.

    Attributes
    ----------
    feature_names : tuple of str
    kinds : tuple of {"number", "category", "text"}
        One for each feature.
    label_names : tuple of str
    layout : {"dense", "sparse", "frame"}
        Whether rows are held as an array, a CSR matrix or a data frame.
    named : bool
        False if the features had no names, and are matched by position.
    tag_column : str or None
        The column that lists each row's labels, or None if each label has a column.
    tag_separator : str or None
        What stands between the tags of a row, if any row has several.
    """

    feature_names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    label_names: tuple[str, ...] = ()
    layout: Literal["dense", "sparse", "frame"] = "dense"
    named: bool = True
    tag_column: str | None = None
    tag_separator: str | None = None

    @classmethod
    def infer(cls, X: Table, Y: Table | None = None) -> "Schema":
        """Return the schema of in-memory data, in which every column of ``X`` is a feature."""
        if isinstance(Y, pd.DataFrame):
            label_names = [str(name) for name in Y.columns]
        else:
            label_names = [] if Y is None else made_up_names("y", np.shape(Y)[-1])
        sheet = in_memory(X)
        return describe_sheet(sheet, sheet.names, label_names)

    def names_of(self, kind: Kind) -> list[str]:
        """Return the features of one kind."""
        return [n for n, k in zip(self.feature_names, self.kinds, strict=True) if k == kind]

    def to_dict(self) -> dict[str, Any]:
        """Return the schema in a form that JSON can hold."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Return the schema that :meth:`to_dict` wrote."""
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()
        }
        return cls(**values)

    def __repr__(self) -> str:
        return f"<Schema of {len(self.feature_names)} features and {len(self.label_names)} labels>"

    def __deepcopy__(self, memo: object) -> Self:
        # It cannot change, and scikit-learn's clone would copy every name for every fold.
        return self


def describe_sheet(
    sheet: Sheet, features: Sequence[str], label_names: Sequence[str], text: Sequence[str] = ()
) -> Schema:
    """Return the schema of some of a sheet's columns; those in ``text`` are taken as text."""
    kinds: dict[str, Kind] = dict.fromkeys(features, "number")
    kinds |= {name: infer_kind(column) for name, column in sheet.columns.items() if name in kinds}
    kinds |= {name: "text" for name in text if name in kinds}
    return schema_of(sheet, kinds, label_names)


def schema_of(sheet: Sheet, kinds: Mapping[str, Kind], label_names: Sequence[str]) -> Schema:
    """Return the schema with these features, in the layout that suits them."""
    layout: Literal["dense", "sparse", "frame"] = "frame"
    if set(kinds.values()) <= {"number"}:
        layout = "sparse" if sparse.issparse(sheet.matrix) else "dense"
    return Schema(tuple(kinds), tuple(kinds.values()), tuple(label_names), layout, sheet.named)
