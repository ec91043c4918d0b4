"""Reading data sets, turning their rows into numbers, and cutting them into folds.

Four subjects are kept apart: ``_files`` gets cells out of a file, ``_columns`` decides what they
mean and reads them so, ``_preprocessing`` encodes them for a model, and ``_folds`` and
``_splits`` cut the rows.
"""

from mlhl.data._columns.conform import conform
from mlhl.data._columns.identifiers import repeated_keys
from mlhl.data._columns.schema import Schema
from mlhl.data._copies import copy_codes, row_groups
from mlhl.data._dataset import Dataset, LabelError
from mlhl.data._folds import assign_folds, hold_out, periods
from mlhl.data._limits import check_limit
from mlhl.data._loading import as_dataset, load_dataset
from mlhl.data._named import NAMED_SETS, is_named
from mlhl.data._new_rows import read_csv_text, read_rows
from mlhl.data._preprocessing.embedder import DEFAULT_EMBEDDER, Embedder
from mlhl.data._preprocessing.encoder import Encoder
from mlhl.data._preprocessing.ngrams import MAX_CHARACTERS
from mlhl.data._preprocessing.parts import Parts
from mlhl.data._preprocessing.reader import Reader
from mlhl.data._preprocessing.scaler import SCALINGS, Scaler
from mlhl.data._preprocessing.text_features import LONG_FEATURES, TEXT_FEATURES, count_terms
from mlhl.data._preprocessing.tree_encoder import TreeEncoder, TreeRows
from mlhl.data._rows import count_distinct, fingerprint, stack_rows, take_rows
from mlhl.data._splits import Splits
from mlhl.data._table import read_table

__all__ = [
    "DEFAULT_EMBEDDER",
    "LONG_FEATURES",
    "MAX_CHARACTERS",
    "NAMED_SETS",
    "SCALINGS",
    "TEXT_FEATURES",
    "Dataset",
    "Embedder",
    "Encoder",
    "LabelError",
    "Parts",
    "Reader",
    "Scaler",
    "Schema",
    "Splits",
    "TreeEncoder",
    "TreeRows",
    "as_dataset",
    "assign_folds",
    "check_limit",
    "conform",
    "copy_codes",
    "count_distinct",
    "count_terms",
    "fingerprint",
    "hold_out",
    "is_named",
    "load_dataset",
    "periods",
    "read_csv_text",
    "read_rows",
    "read_table",
    "repeated_keys",
    "row_groups",
    "stack_rows",
    "take_rows",
]
