"""The last step of a trial, which is arithmetic on out-of-fold scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from mlhl import metrics
from mlhl.base import MultiLabelClassifier, label_sets
from mlhl.errors import check_choice
from mlhl.params import Params, weights
from mlhl.recipes import Recipes
from mlhl.sweep import mix, sweep
from mlhl.typing import Array
from search.settings.plugins import resolve
from search.space import Domain, Range

__all__ = ["Evaluation", "Metric", "Scorer"]

_SWEPT_POINTS = {"lam": 11, "tau": 37}


@dataclass(frozen=True)
class Metric:
    """The searched metric: a built-in one, or a user's own, for which higher is better."""

    name: str
    own: Callable[..., float] | None = None

    @classmethod
    def of(cls, metric: str | Callable[..., float], modules: Path | None = None) -> Self:
        """Take a name, a ``function(Y, predicted)``, a scikit-learn scorer or an import path."""
        if isinstance(metric, str) and "." not in metric:
            check_choice("metric", metric, metrics.METRICS)
            return cls(metric)
        own = resolve(metric, modules)
        name = getattr(own, "__name__", "")
        return cls(
            name if name.isidentifier() and name not in metrics.METRICS else "own_score", own
        )

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that more is better."""
        return 1 if metrics.greater_is_better(self.name) else -1

    def score(self, Y: Array, predicted: Array, proba: Array) -> float:
        """Return this metric."""
        if self.own is None:
            return metrics.score(self.name, Y, predicted, proba)
        if hasattr(self.own, "get_metadata_routing"):  # What `make_scorer` returns.
            return float(self.own(_Answers(predicted, proba), Y, Y))
        return float(self.own(Y, predicted))

    def score_all(self, Y: Array, predicted: Array, proba: Array) -> dict[str, float]:
        """Return every built-in metric, and this one."""
        own = {self.name: self.score(Y, predicted, proba)} if self.own else {}
        return metrics.score_all(Y, predicted, proba) | own

    def sweep(self, C: Array, H: Array, Y: Array, lams: Array, taus: Array) -> Array:
        """Return this metric for each ``lam`` and ``tau``."""
        if self.own is None:
            return sweep(self.name, C, H, Y, lams, taus)
        mixes = (mix(C, H, lam) for lam in lams)
        return np.array([[self.score(Y, _on(M, tau), M) for tau in taus] for M in mixes])

    def best_constant(self, Y: Array) -> tuple[Array, Array]:
        """Return the one prediction that scores best on all of ``Y``, and its probabilities."""
        shares = Y.mean(axis=0)
        proba = np.broadcast_to(shares, Y.shape)
        if self.name in metrics.RANKING:
            return _on(shares, 0.5), shares
        taus = np.append(np.unique(shares[shares > 0]), 2.0)
        [scores] = self.sweep(proba, proba, Y, np.zeros(1), taus)
        sets, own = label_sets(Y)
        candidates = _on(shares, taus[scores.argmax()]), sets[np.bincount(own).argmax()]
        return max(
            candidates, key=lambda c: self.score(Y, np.broadcast_to(c, Y.shape), proba)
        ), shares


class _Answers(MultiLabelClassifier):
    """Stands in for the fitted estimator that a scikit-learn scorer expects."""

    def __init__(self, predicted: Array, proba: Array) -> None:
        self.predicted, self.proba = predicted, proba
        self._learn_labels(predicted, predicted)

    def predict(self, X: Any) -> Array:
        return self.predicted

    def predict_proba(self, X: Any) -> Array:
        return self.proba


class Evaluation(NamedTuple):
    """A full setting, its scores, and its out-of-fold labels and probabilities."""

    params: Params
    score: float
    fold_scores: list[float]
    scores: dict[str, float]
    predicted: Array
    proba: Array


class Scorer:
    """Scores settings on the rows that some fold holds out, kept in the order of the data.

    Parameters
    ----------
    Y : ndarray of shape (n_samples, n_labels)
    folds : ndarray of shape (n_samples,)
        Each row's fold; negative for a row that is only ever trained on.
    metric : Metric
    recipes : Recipes
    domains : dict
        Those of ``lam`` and ``tau``, within which a sweep stays.
    """

    def __init__(
        self,
        Y: Array,
        folds: Array,
        metric: Metric,
        recipes: Recipes,
        domains: Mapping[str, Domain],
    ) -> None:
        self.Y, self.metric, self._recipes = Y[folds >= 0], metric, recipes
        folds = folds[folds >= 0]
        self._folds = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        # A single validation split is cut up, so that what is learned on it is also scored fairly.
        parts = folds if len(self._folds) > 1 else np.arange(len(folds)) % 5
        self._parts = [parts == part for part in np.unique(parts)]
        coarse = 3 if metric.own else 1  # A user's metric is not compiled.
        self.grid = {n: _points(domains[n], count // coarse) for n, count in _SWEPT_POINTS.items()}

    def join(self, by_fold: Sequence[Array]) -> Array:
        """Put the folds' rows back in order."""
        joined = np.empty(self.Y.shape)
        for rows, values in zip(self._folds, by_fold, strict=True):
            joined[rows] = values
        return joined

    def split(self, joined: Array, n_folds: int) -> list[Array]:
        """Undo `join` for the first ``n_folds`` folds."""
        return [joined[rows] for rows in self._folds[:n_folds]]

    def first_folds(self, by_fold: Sequence[Array]) -> Array:
        """Score the first folds' probabilities with no graph, at the ``tau`` best for them."""
        pairs = zip(by_fold, self.split(self.Y, len(by_fold)), strict=True)
        scores = np.vstack(
            [self.metric.sweep(C, C, Y, np.zeros(1), self.grid["tau"]) for C, Y in pairs]
        )
        return np.asarray(scores[:, (self.metric.sign * scores.sum(axis=0)).argmax()])

    def high_level(self, params: Mapping[str, Any], evidence: Sequence[Any]) -> Array | None:
        """Return ``H`` from the folds' evidence, if there is any."""
        if not evidence:
            return None
        return self.join([each.score(weights(params), params["unlinked"]) for each in evidence])

    def nested(self, answer: Callable[[Array, Array], Array]) -> Array:
        """Join ``answer(rows to learn from, rows to answer for)``, over all parts of the rows."""
        joined = np.empty(self.Y.shape)
        for part in self._parts:
            joined[part] = answer(~part, part)
        return joined

    def surface(
        self, C: Array, H: Array, lams: Array, taus: Array, metric: Metric | None = None
    ) -> Array:
        """Return the cross-validation score of each ``lam`` and ``tau``."""
        metric = metric or self.metric
        return _mean(
            [metric.sweep(C[rows], H[rows], self.Y[rows], lams, taus) for rows in self._folds]
        )

    def evaluate(self, params: Mapping[str, Any], C: Array, H: Array | None) -> Evaluation:
        """Score a setting, after a sweep for whichever of ``lam`` and ``tau`` it lacks."""
        H = C if H is None else H
        params = {**params, **self._swept(params, C, H)}
        M = mix(C, H, params["lam"])
        if (rule := self._recipes.rule(params)) is None:
            return self.judge(params, _on(M, params["tau"]), M)
        predicted = self.nested(
            lambda learn, rows: clone(rule).fit(M[learn], self.Y[learn]).predict(M[rows])
        )
        return self.judge(params, predicted.astype(np.int8), M)

    def judge(self, params: Params, predicted: Array, proba: Array) -> Evaluation:
        """Score predictions on each fold. A fold on which a metric is undefined is left out."""
        folds = [self.metric.score_all(self.Y[i], predicted[i], proba[i]) for i in self._folds]
        means = _mean([np.array(list(fold.values())) for fold in folds])
        scores = dict(zip(folds[0], means.tolist(), strict=True))
        name = self.metric.name
        if not math.isfinite(scores[name]):
            raise ValueError(f"{name} is undefined on every fold.")
        return Evaluation(params, scores[name], [f[name] for f in folds], scores, predicted, proba)

    def _swept(self, params: Mapping[str, Any], C: Array, H: Array) -> Params:
        if "lam" in params and "tau" in params:
            return {}
        lams, taus = (
            np.array([params[n]]) if n in params else self.grid[n] for n in ("lam", "tau")
        )
        scores = self.metric.sign * self.surface(C, H, lams, taus)
        if self.metric.name in metrics.RANKING:
            # No threshold changes the metric, yet the model should predict sensible labels.
            lams = lams[[scores[:, 0].argmax()]]
            scores = self.surface(C, H, lams, taus, Metric("f1_weighted"))
        # Among equals take the least lam, then the tau in the middle of its plateau.
        row = scores.max(axis=1).argmax()
        best = np.flatnonzero(~(scores[row] < scores[row].max()))
        return {"lam": float(lams[row]), "tau": float(taus[best[len(best) // 2]])}


def _on(scores: Array, tau: float) -> Array:
    return (scores >= tau).astype(np.int8)


def _mean(by_fold: Sequence[Array]) -> Array:
    """Average over the folds that have a value."""
    count = (~np.isnan(by_fold)).sum(axis=0)
    return np.asarray(np.nansum(by_fold, axis=0) / np.where(count, count, np.nan))


def _points(domain: Domain, count: int) -> Array:
    if isinstance(domain, Range) and not domain.step:
        return np.unique([domain.nearest(x) for x in np.linspace(domain.low, domain.high, count)])
    return np.unique(domain.values)
