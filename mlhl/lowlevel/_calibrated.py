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
from mlhl.base import MultiLabelClassifier, known_cells, label_sets
from mlhl.lowlevel._inputs import already_checked, check_features
from mlhl.lowlevel._powerset import as_classes, marginals
from mlhl.typing import Array, Table


class CalibratedLinear(MultiLabelClassifier):
    """Score labels, or with ``powerset`` label sets, and map the scores to probabilities."""

    powerset: bool
    coef_: Array
    intercept_: Array

    @property
    def _takes_unknown(self) -> bool:  # type: ignore[override]
        return not self.powerset

    def _is_kernel(self, X: Table) -> bool:
        """Tell whether the columns of ``X`` stand for its rows."""
        raise NotImplementedError

    def _solve(self, X: Table, targets: Array, *, is_kernel: bool) -> tuple[Array, Array, Array]:
        """Return the coefficients, the intercepts and each row's scores as if it were left out.

        A score is near 0 or 1 where the model is sure of that target.
        """
        raise NotImplementedError

    def _fit_scores(self, X: Table, targets: Array) -> Array:
        """Solve once for each set of labels that are known on the same rows."""
        is_kernel = self._is_kernel(X)
        if (known := known_cells(targets)) is None:
            self.coef_, self.intercept_, scores = self._solve(X, targets, is_kernel=is_kernel)
            return scores
        self.coef_, self.intercept_ = np.zeros((X.shape[1], len(known.T))), np.zeros(len(known.T))
        scores, (patterns, own) = np.zeros(known.shape), label_sets(known.T)
        for place in np.flatnonzero(patterns.any(axis=1)):
            rows, labels = np.flatnonzero(patterns[place]), np.flatnonzero(own == place)
            columns = rows if is_kernel else np.arange(X.shape[1])
            cells = np.ix_(rows, labels)
            self.coef_[np.ix_(columns, labels)], self.intercept_[labels], scores[cells] = (
                self._solve(
                    X[np.ix_(rows, rows)] if is_kernel else X[rows],
                    targets[cells].astype(np.int8),
                    is_kernel=is_kernel,
                )
            )
        return np.where(known, scores, X @ self.coef_ + self.intercept_)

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
