"""NumPy's archives."""

import zipfile

import numpy as np
from scipy import sparse

from mlhl.data._files.contents import Contents, as_file, check_archive
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, dense, made_up_names
from mlhl.errors import InputError
from mlhl.typing import Table

_MALFORMED = (ValueError, TypeError, AttributeError, MemoryError, OSError, zipfile.BadZipFile)


def read_npz(contents: Contents, source: str) -> Sheet:
    """Read the arrays ``X`` and ``Y``, or a sparse matrix, and any names."""
    try:
        check_archive(contents, source)
        with np.lib.npyio.NpzFile(as_file(contents), allow_pickle=False) as archive:
            arrays = dict(archive)
        X: Table = arrays.get("X")
        if X is None:
            X = sparse.load_npz(as_file(contents))
            X.check_format(full_check=True)
        Y = arrays.get("Y", arrays.get("y", np.empty((X.shape[0], 0))))
        if X.ndim != 2 or Y.ndim != 2 or X.shape[0] != len(Y) or X.dtype.kind not in "fiub":
            raise ValueError(f"X is {X.dtype} of shape {X.shape}, and Y has shape {Y.shape}")
        check_limit(source, "rows", X.shape[0])
        check_limit(source, "columns", X.shape[1])
        features = list(map(str, arrays.get("feature_names", made_up_names("x", X.shape[1]))))
        labels = list(map(str, arrays.get("label_names", made_up_names("y", Y.shape[1]))))
        if (len(features), len(labels)) != (X.shape[1], Y.shape[1]):
            raise ValueError("there must be one name for each column")
        Y = dense(Y).astype(np.float64)
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(
            f"Cannot use {source}: {error}. Save two matrices of numbers with "
            "numpy.savez(path, X=X, Y=Y)."
        ) from error
    matrix = sparse.hstack([X, Y], format="csr") if sparse.issparse(X) else np.hstack([X, Y])
    named = "feature_names" in arrays
    return Sheet(source, features + labels, len(Y), matrix, labels=labels, named=named)
