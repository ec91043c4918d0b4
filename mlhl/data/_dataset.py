"""Features and labels, with what is known about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mlhl.data._columns.schema import Schema
from mlhl.errors import InputError
from mlhl.typing import Array, Table


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their labels.

    Attributes
    ----------
    X : ndarray, CSR matrix or DataFrame of shape (n_samples, n_features)
        An array if all features are bare numbers, CSR if the file is sparse too, else a data frame.
    Y : ndarray of shape (n_samples, n_labels)
        int8 or, if some labels are unknown, float32 with NaN for those.
    schema : Schema
    name : str
    groups : int ndarray of shape (n_samples,), or None
        Rows with the same number belong in the same fold.
    notes : list of str
        What the user should know about how the data was read.
    written : dict
        By feature, the first cells as the file has them, unless they are declared or in a matrix.
    cautions : list of str
        What may make a score on these rows too high.
    group_names : list of str
        The cell of each group that has one, in a spelling that other files share.
    order : ndarray of shape (n_samples,), or None
        Each row's time, from ``order_by``.
    unseen : dict
        The 0/1 column of each tag that these rows have and the given schema lacks.
    """

    X: Table = field(repr=False)
    Y: Array = field(repr=False)
    schema: Schema
    name: str
    groups: Array | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)
    written: dict[str, list[str]] = field(default_factory=dict, repr=False)
    cautions: list[str] = field(default_factory=list)
    group_names: list[str] = field(default_factory=list, repr=False)
    order: Array | None = field(default=None, repr=False)
    unseen: Mapping[str, Array] = field(default_factory=dict, repr=False)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.Y.shape[0])

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of ``X``."""
        return list(self.schema.feature_names)

    @property
    def label_names(self) -> list[str]:
        """The name of each column of ``Y``."""
        return list(self.schema.label_names)


class LabelError(InputError):
    """A label cell cannot be read, though the features can. ``data`` has them, with no labels."""

    data: Dataset
