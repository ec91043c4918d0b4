"""Base class of models that are linear in their input and calibrate their own scores."""

from typing import Self

import numpy as np

from mlhl._calibration import (
    apply_sigmoids,
    apply_softmax,
    fit_sigmoids,
    fit_softmax,
    log_odds,
)
from mlhl.base import MultiLabelClassifier
from mlhl.lowlevel._inputs import already_checked, check_features
from mlhl.lowlevel._powerset import as_classes, marginals
from mlhl.typing import Array, Table


class CalibratedLinear(MultiLabelClassifier):
    """Score labels, or with ``powerset`` label sets, and map the scores to probabilities."""

    powerset: bool
    coef_: Array
    intercept_: Array

    def _fit_scores(self, X: Table, targets: Array) -> Array:
        """Set ``coef_`` and ``intercept_``; return each row's scores as if it were left out.

        A score is near 0 or 1 where the model is sure of that target.
        """
        raise NotImplementedError

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` and the 0/1 matrix ``y`` of shape (n_samples, n_labels)."""
        X = check_features(self, X, reset=True)
        targets = Y = self._learn_labels(X, y)
        self.label_sets_ = None
        if self.powerset and np.ptp(Y, axis=0).any():
            self.label_sets_, classes = as_classes(Y)
            self.set_sizes_ = np.bincount(classes)
            targets = np.eye(len(self.set_sizes_), dtype=np.int8)[classes]
        with already_checked():
            scores = self._fit_scores(X, targets)
        if self.label_sets_ is not None:
            self.softmax_, set_proba = fit_softmax(scores, classes)
            scores = log_odds(marginals(set_proba, self.label_sets_))
        self.sigmoids_ = fit_sigmoids(scores, Y)
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        scores = check_features(self, X, reset=False) @ self.coef_ + self.intercept_
        if self.label_sets_ is not None:
            set_proba = apply_softmax(scores, self.set_sizes_, self.softmax_)
            scores = log_odds(marginals(set_proba, self.label_sets_))
        return apply_sigmoids(scores, self.sigmoids_)
