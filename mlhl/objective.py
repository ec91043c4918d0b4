"""The metric that a search optimises."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from mlhl import metrics
from mlhl.base import MultiLabelClassifier, dense_labels, label_sets, label_shares
from mlhl.promise import PrecisionThresholds
from mlhl.sweep import mix, on_at, on_at_best, sweep
from mlhl.typing import Array, Table

__all__ = ["Metric"]

#: The trivial predictor is chosen on a sample of this many label cells.
_MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class Metric:
    """The searched metric: a built-in one, or a user's own, for which higher is better."""

    name: str
    own: Callable[..., float] | None = None
    #: Whether an error in ``own`` gives NaN.
    lenient: bool = False
    #: Whether ``f1_macro`` counts only the labels that occur, as it does on a fold.
    occurring: bool = False
    #: The names of the labels, if each row has exactly one.
    classes: tuple[str, ...] | None = None
    #: The rule that sets every threshold, if a precision is promised.
    promise: PrecisionThresholds | None = None

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that more is better."""
        return 1 if metrics.greater_is_better(self.name) else -1

    def score(self, Y: Array, predicted: Array, proba: Array) -> float:
        """Return this metric."""
        if self.own is None:
            return metrics.score(self.name, Y, predicted, proba, occurring=self.occurring)
        classes = None
        if self.classes is not None:
            # As the user wrote them, since a scorer may ask for pos_label=1.
            are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.classes)
            classes = np.array(self.classes, dtype=int if are_whole else str)
            Y, predicted = classes[Y.argmax(axis=1)], classes[predicted.argmax(axis=1)]
        is_scorer = hasattr(self.own, "get_metadata_routing")  # What `make_scorer` returns.
        with suppress(*([Exception] if self.lenient else [])):
            arguments = (_Answers(predicted, proba, classes), Y, Y) if is_scorer else (Y, predicted)
            if math.isfinite(value := float(self.own(*arguments))):
                return value
        return math.nan

    def merit(self, scores: Any) -> Array:
        """Return scores such that greater is better, and NaN is worst."""
        return np.where(np.isnan(scores), -np.inf, self.sign * np.asarray(scores))

    def score_all(self, Y: Array, predicted: Array, proba: Array) -> dict[str, float]:
        """Return every built-in metric, and this one."""
        scores = metrics.score_all(Y, predicted, proba, occurring=self.occurring)
        return (
            scores if self.name in scores else scores | {self.name: self.score(Y, predicted, proba)}
        )

    def with_classes(self, more: Iterable[str]) -> Self:
        """Return the metric for labels that have further columns."""
        return self if self.classes is None else replace(self, classes=(*self.classes, *more))

    def sweep(self, C: Array, H: Array, Y: Array, lams: Array, taus: Array) -> Array:
        """Return this metric for each ``lam`` and ``tau``."""
        mixes = (mix(C, H, lam) for lam in lams)
        if self.classes is not None or self.promise:
            return np.array([[self.score(Y, self._decide(M, Y), M)] * len(taus) for M in mixes])
        if self.own is None:
            return sweep(self.name, C, H, Y, lams, taus, occurring=self.occurring)
        return np.array([[self.score(Y, on_at(M, tau), M) for tau in taus] for M in mixes])

    def _decide(self, M: Array, Y: Array) -> Array:
        """Return the labels, where ``tau`` has no say."""
        return clone(self.promise).fit(M, Y).predict(M) if self.promise else on_at_best(M)

    def best_constant(self, Y: Table) -> tuple[Array, Array]:
        """Return the one prediction that scores best on ``Y``, and its probabilities."""
        shares, Y = label_shares(Y), dense_labels(Y[:: 1 + math.prod(Y.shape) // _MOST_CELLS])
        proba = np.broadcast_to(shares, Y.shape)
        if self.classes is not None:
            return on_at_best(shares), shares
        if self.promise:
            return self._decide(proba, Y)[0], shares
        if self.name in metrics.RANKING:
            return on_at(shares, 0.5), shares
        taus = np.append(np.unique(shares[shares > 0]), 2.0)
        [scores] = self.sweep(proba, proba, Y, np.zeros(1), taus)
        sets, own = label_sets((Y == 1).astype(np.int8))
        candidates = (
            on_at(shares, taus[self.merit(scores).argmax()]),
            sets[np.bincount(own).argmax()],
        )
        own_scores = [self.score(Y, np.broadcast_to(each, Y.shape), proba) for each in candidates]
        return candidates[self.merit(own_scores).argmax()], shares


class _Answers(MultiLabelClassifier):
    """Stands in for the fitted estimator that a scikit-learn scorer expects."""

    def __init__(self, predicted: Array, proba: Array, classes: Array | None) -> None:
        self.predicted, self.proba, self.classes = predicted, proba, classes
        if classes is None:
            self._learn_labels(predicted, predicted)
        else:
            order = np.argsort(classes)
            self.classes_, self.proba = classes[order], proba[:, order]

    def predict(self, X: Any) -> Array:
        return self.predicted

    def predict_proba(self, X: Any) -> Array:
        return self.proba
