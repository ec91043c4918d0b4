"""Reading data sets, turning their rows into numbers, and cutting them into folds."""

from mlhl.data._cells import levels
from mlhl.data._conform import conform
from mlhl.data._dataset import Dataset, load_dataset, read_rows
from mlhl.data._encoder import Encoder
from mlhl.data._folds import assign_folds, hold_out
from mlhl.data._named import NAMED_SETS, is_named
from mlhl.data._notes import constant_labels, listing
from mlhl.data._numbers import read_numbers
from mlhl.data._readers import read_sheet
from mlhl.data._rows import fingerprint, row_groups, stack_rows, take_rows
from mlhl.data._scaler import SCALINGS, Scaler
from mlhl.data._schema import Schema

__all__ = [
    "NAMED_SETS",
    "SCALINGS",
    "Dataset",
    "Encoder",
    "Scaler",
    "Schema",
    "assign_folds",
    "conform",
    "constant_labels",
    "fingerprint",
    "hold_out",
    "is_named",
    "levels",
    "listing",
    "load_dataset",
    "read_numbers",
    "read_rows",
    "read_sheet",
    "row_groups",
    "stack_rows",
    "take_rows",
]
