"""The last step of a trial, which is arithmetic on out-of-fold scores."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mlhl import metrics
from mlhl.base import dense_labels
from mlhl.data import Splits
from mlhl.objective import Metric
from mlhl.params import Params, weights
from mlhl.promise import PrecisionThresholds
from mlhl.recipes import Recipes
from mlhl.rules import Rule
from mlhl.sweep import mix, on_at
from mlhl.typing import Array, Table

__all__ = ["Evaluation", "Scorer", "score_trial"]

#: With more scored cells than this, halves of a single split teach each other, and not fifths.
_MANY_CELLS = 300_000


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
    Y : ndarray or CSR matrix of shape (n_samples, n_labels)
    splits : Splits
    metric : Metric
    recipes : Recipes
    grid : dict
        The values of ``lam`` and of ``tau`` that a sweep tries.
    groups : ndarray of shape (n_scored_rows,), optional
        Equal for the rows that belong together, which a promise of precision must allow for.

    Attributes
    ----------
    parts : list of tuple
        Rows to learn from, each with the rows that this may fairly answer for.
    """

    def __init__(
        self,
        Y: Table,
        splits: Splits,
        metric: Metric,
        recipes: Recipes,
        grid: Mapping[str, Array],
        groups: Array | None = None,
    ) -> None:
        self.Y, self._recipes, self._groups = dense_labels(Y[splits.scored]), recipes, groups
        self.metric = replace(metric, occurring=True)
        self._splits, self._folds = splits, splits.places
        self.parts = list(splits.nested(2 if self.Y.size > _MANY_CELLS else 5))
        self._floors = [_floor(metric, self.Y[rows]) for rows in self._folds] if metric.own else []
        self.grid = grid

    def lenient(self) -> Scorer:
        """Return a scorer for which an error in the user's metric is NaN."""
        other = copy.copy(self)
        other.metric = replace(self.metric, lenient=True)
        return other

    def losing_scores(self, by_fold: Sequence[Array], other: Array) -> list[float]:
        """Return the scores of a fit's first folds if a whole other fit is ahead on each."""
        own = self._first_folds(by_fold)
        bar = self._first_folds([other[rows] for rows in self._folds[: len(by_fold)]])
        return own.tolist() if np.all(self.metric.sign * (own - bar) < 0) else []

    def _first_folds(self, by_fold: Sequence[Array]) -> Array:
        """Score the first folds' probabilities with no graph, at the ``tau`` best for them."""
        pairs = zip(by_fold, (self.Y[rows] for rows in self._folds), strict=False)
        scores = np.vstack(
            [self.metric.sweep(C, C, Y, np.zeros(1), self.grid["tau"]) for C, Y in pairs]
        )
        return np.asarray(scores[:, self.metric.merit(_mean_if_defined(scores)).argmax()])

    def high_level(self, params: Mapping[str, Any], evidence: Sequence[Any]) -> Array | None:
        """Return ``H`` from the folds' evidence, if there is any."""
        if not evidence:
            return None
        return self._splits.join(
            [each.score(weights(params), params["unlinked"]) for each in evidence]
        )

    def surface(
        self, C: Array, H: Array, lams: Array, taus: Array, metric: Metric | None = None
    ) -> Array:
        """Return the cross-validation score of each ``lam`` and ``tau``."""
        metric = metric or self.metric
        return _mean_if_defined(
            [metric.sweep(C[rows], H[rows], self.Y[rows], lams, taus) for rows in self._folds]
        )

    def evaluate(
        self, params: Mapping[str, Any], C: Array, H: Array | None, lessons: Sequence[Array] = ()
    ) -> Evaluation:
        """Score a setting, after a sweep for whichever of ``lam`` and ``tau`` it lacks.

        If each of the `parts` of ``C`` comes from a learner of its own, ``lessons`` holds what
        that gives the rows which it learned from. The part's rule is taught on those.
        """
        H = C if H is None else H
        params = {**params, **self._swept(params, C, H)}
        lam, tau = params["lam"], params["tau"]
        M = mix(C, H, lam)
        if (rule := self._recipes.rule(params)) is None:
            return self.judge(params, on_at(M, tau), M)
        predicted = np.empty(M.shape, np.int8)
        for part, (learn, rows) in enumerate(self.parts):
            scores = mix(lessons[part], H[learn], lam) if lessons else M[learn]
            predicted[rows] = self.teach(clone(rule), scores, tau, learn).predict(M[rows])
        return self.judge(params, predicted, M)

    def teach(
        self, rule: Rule, scores: Array, tau: float | None, rows: Array | slice = slice(None)
    ) -> Rule:
        """Fit a rule on the scores of some of the scored rows."""
        if isinstance(rule, PrecisionThresholds) and self._groups is not None:
            return rule.fit(scores, self.Y[rows], groups=self._groups[rows])
        return rule.fit(scores, self.Y[rows], tau=tau)

    def judge(self, params: Params, predicted: Array, proba: Array) -> Evaluation:
        """Score predictions on each fold, but for those whose labels leave a metric undefined."""
        folds = [self.metric.score_all(self.Y[i], predicted[i], proba[i]) for i in self._folds]
        name = self.metric.name
        if not (np.isnan(self._floors).all() or all(math.isnan(fold[name]) for fold in folds)):
            # All settings are compared on the same folds, so none gains by having no value.
            for fold, floor in zip(folds, self._floors, strict=True):
                fold[name] = floor if math.isnan(floor + fold[name]) else fold[name]
        means = _mean([np.array(list(fold.values())) for fold in folds])
        scores = dict(zip(folds[0], means.tolist(), strict=True))
        return Evaluation(params, scores[name], [f[name] for f in folds], scores, predicted, proba)

    def _swept(self, params: Mapping[str, Any], C: Array, H: Array) -> Params:
        if "lam" in params and "tau" in params:
            return {}
        lams, taus = (
            np.array([params[n]]) if n in params else self.grid[n] for n in ("lam", "tau")
        )
        scores = self.metric.merit(self.surface(C, H, lams, taus))
        if self.metric.name in metrics.RANKING:
            # No threshold changes the metric, yet the model should predict sensible labels.
            lams = lams[[scores[:, 0].argmax()]]
            scores = self.surface(C, H, lams, taus, Metric("f1_weighted"))
        # Among equals take the least lam, then the tau in the middle of its plateau.
        row = scores.max(axis=1).argmax()
        best = np.flatnonzero(scores[row] == scores[row].max())
        return {"lam": float(lams[row]), "tau": float(taus[best[len(best) // 2]])}


def score_trial(scorer: Scorer, *evidence: Any, params: Params, C: Array) -> dict[str, Any]:
    """Return a trial's full parameters and scores, from its graphs' evidence on each fold."""
    found = scorer.evaluate(params, C, scorer.high_level(params, evidence))
    if math.isnan(found.score):
        raise ValueError(f"{scorer.metric.name} is undefined on every fold.")
    return {name: getattr(found, name) for name in ("params", "score", "fold_scores", "scores")}


def _floor(metric: Metric, Y: Array) -> float:
    """Return a user's metric at its worst among some useless predictions; NaN if none has one."""
    chance = np.random.default_rng(0).random(Y.shape)
    useless = np.array([Y != 1, np.zeros(Y.shape), np.ones(Y.shape), chance < 0.5], dtype=np.int8)
    scores = [replace(metric, lenient=True).score(Y, on, on.astype(float)) for on in useless]
    return float(np.fmin.reduce(scores))


def _mean(by_fold: Sequence[Array]) -> Array:
    """Average over the folds that have a value."""
    count = (~np.isnan(by_fold)).sum(axis=0)
    return np.asarray(np.nansum(by_fold, axis=0) / np.where(count, count, np.nan))


def _mean_if_defined(by_fold: Any) -> Array:
    """Average a sweep, with NaN for a setting that has a value on fewer folds than another."""
    count = (~np.isnan(by_fold)).sum(axis=0)
    return np.where(count == count.max(), _mean(by_fold), np.nan)
