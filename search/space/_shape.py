"""The size of the data, and what a fit on it is expected to cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlhl.base import label_sets
from mlhl.data import Encoder, Schema, take_rows
from mlhl.lowlevel._inputs import MAX_CELLS, MAX_KERNEL_ROWS, MAX_SVM_SETS
from mlhl.typing import Array, Table

_SAMPLE = 2000


@dataclass(frozen=True)
class Shape:
    """The size of one fold's encoded training rows."""

    rows: int
    features: int
    #: Stored values in a row: ``features``, unless the rows are sparse.
    width: float
    labels: int
    label_sets: int
    sparse: bool
    #: The rows of the exported model's fit, and about how many label sets they may have.
    final_rows: int
    final_sets: int

    @classmethod
    def of(cls, X: Table, Y: Array, schema: Schema, *, rows: int, final_rows: int) -> Self:
        """Measure an evenly spaced sample of the training rows."""
        sample = np.arange(0, len(Y), 1 + len(Y) // _SAMPLE)
        encoder = Encoder(schema)
        encoded = encoder.fit_transform(take_rows(X, sample))
        # Of thousands of categories, a sample holds only some.
        unsampled = (
            max(schema.n_values - sum(map(len, encoder.categories_.values())), 0)
            if encoder.sparse_
            else 0
        )
        is_sparse = sparse.issparse(encoded)
        width = encoded.nnz / len(sample) if is_sparse else encoded.shape[1]
        sets = len(label_sets(Y)[0])
        final = final_rows, sets * final_rows // len(Y)
        return cls(rows, encoded.shape[1] + unsampled, width, Y.shape[1], sets, is_sparse, *final)

    def is_too_large(self, params: Mapping[str, Any]) -> bool:
        """Whether a model would refuse the final fit, even if it took the smaller folds."""
        name, n, sets = params["low_level"], self.final_rows, self.final_sets
        if name in ("br-svm", "cc-svm", "lp-svm"):
            too_many_rows = params.get("kernel") != "linear" and n > MAX_KERNEL_ROWS
            if too_many_rows or (name == "lp-svm" and sets > MAX_SVM_SETS):
                return True
        if name in ("lp-svm", "lp-kernel-ridge", "label-partition"):
            return n * sets > MAX_CELLS
        return name == "br-boosting" and self.sparse and n * self.features > MAX_CELLS

    def fit_seconds(self, params: Mapping[str, Any]) -> float:
        """Model the seconds of one fit on one core.

        Only the order of magnitude matters: under a time budget, measurements correct it.
        """
        n, d, labels = self.rows, self.features, self.labels
        name = params["low_level"]
        cells = n * self.width * (4 if self.sparse else 1)
        logistic = 0.002 + (6e-9 if self.sparse else 2e-8) * cells + 1e-6 * n
        tried = params.get("max_features")
        tried = tried * d if isinstance(tried, float) else math.sqrt(d)
        tree = (1.5e-9 if self.sparse else 5e-9) * n * math.log2(n + 1) * tried
        trees = params.get("n_estimators", 200)
        manhattan = params.get("kernel", params.get("knn_distance")) in ("laplacian", "manhattan")
        pairs = n * cells * (5e-10 if manhattan and not self.sparse else 5e-11)
        match name.rpartition("-")[2]:
            case "nb":
                seconds = 1e-8 * n * d * (labels if name == "cc-nb" else 1)
            case "mlknn":
                seconds = pairs + 4e-9 * n * n
            case "ridge":
                m = n if n <= MAX_KERNEL_ROWS else 2000
                sets = self.label_sets if name.startswith("lp") else labels
                solve = (3e-11 if m == n else 1.4e-10) * n * m * (m + sets)
                seconds = pairs * m / n + solve + 4e-7 * n * sets
            case "svm" if params.get("kernel") == "linear":
                seconds = 10 * logistic * (self.label_sets if name == "lp-svm" else labels)
            case "svm":
                problems = 3 + self.label_sets / 10 if name == "lp-svm" else labels
                seconds = pairs + 4e-8 * n * n * problems
            case "trees" | "forest":
                seconds = trees * (
                    0.001 + tree * (0.6 if name == "extra-trees" else 2) * (1 + labels / 6)
                )
            case "rf":
                seconds = labels * trees * (0.0007 + tree)
            case "boosting":
                seconds = labels * params.get("max_iter", 60) * (0.001 + (3e-9 * n + 3e-6) * d)
            case "spikey":
                seconds = labels * 5 * logistic + 1e-9 * n * d * min(n, d, 500)
            case "rakel" | "partition":
                seconds = labels * 10 * logistic
            case _:
                seconds = labels * logistic * (10 if name == "ecc-logistic" else 1)
        return 0.005 + seconds
