"""Choose the winner among the trials and their blend. No test row is in reach here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlhl.blend import blend, blend_weights
from mlhl.params import Params, fit_params
from mlhl.typing import Array
from search.evaluate.scoring import Evaluation, Scorer
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.record.history import Fit
from search.record.trial import Trial

__all__ = ["Winner", "best_blend", "nested_blend", "single"]


@dataclass(frozen=True, eq=False)
class Winner:
    """A setting with its out-of-fold scores.

    Attributes
    ----------
    evaluation : Evaluation
    C, H : ndarray of shape (n_scored_rows, n_labels)
        ``H`` is None without a graph.
    members : list of Trial
        A trial of each low-level fit that the model needs.
    weights : ndarray of shape (len(members),)
    """

    evaluation: Evaluation
    C: Array
    H: Array | None
    members: list[Trial]
    weights: Array

    @property
    def params(self) -> Params:
        """The parameters, which `mlhl.recipes.Recipes.model` builds."""
        return self.evaluation.params

    def ensemble(self) -> dict[str, Any] | None:
        """Return the ``ensemble`` entry of ``result.json``."""
        if self.params["low_level"] != "blend":
            return None
        members = [
            {"trial": trial.number, "weight": float(weight), "params": fit_params(trial.params)}
            for trial, weight in zip(self.members, self.weights, strict=True)
        ]
        return {"members": sorted(members, key=lambda member: -member["weight"])}


def single(bench: Workbench, trial: Trial) -> Winner:
    """Return a complete trial as a winner."""
    C, H = bench.stored_fit(trial.fit), bench.high_level(trial.params)
    return Winner(bench.scorer.evaluate(trial.params, C, H), C, H, [trial], np.ones(1))


def nested_blend(scorer: Scorer, probas: Sequence[Array]) -> Array:
    """Blend each fold's rows with weights that were learned on the other folds."""

    def answer(learn: Array, rows: Array) -> Array:
        weights = blend_weights([proba[learn] for proba in probas], scorer.Y[learn])
        return blend([proba[rows] for proba in probas], weights)

    return scorer.nested(answer)


def best_blend(bench: Workbench, ranked: list[Trial], pool: Iterable[Fit]) -> Winner | None:
    """Return the blend of ``pool``, if that beats choosing one of the trials ``ranked``."""
    sign, firsts = bench.task.metric.sign, [fit.first for fit in pool if fit.first]
    if not (blends := list(_blends(bench, firsts, ranked)) if firsts else []):
        return None
    ours = [each.evaluation.fold_scores for each in blends]
    theirs = [trial.fold_scores for trial in sorted(ranked, key=lambda trial: trial.number)]
    # A fold with no score counts as the worst that any candidate has there.
    values = pd.DataFrame(sign * np.array(ours + theirs))
    values = values.fillna(values.min()).fillna(0).to_numpy()
    if _score_of_choosing(values[: len(ours)]) > _score_of_choosing(values[len(ours) :]):
        return max(blends, key=lambda each: sign * each.evaluation.score)
    return None


def _blends(bench: Workbench, pool: list[Trial], ranked: list[Trial]) -> Iterator[Winner]:
    """Yield the blend under each rule, with no graph and with the best graph."""
    probas = [bench.stored_fit(trial.fit) for trial in pool]
    weights = blend_weights(probas, bench.scorer.Y)
    if len(used := np.flatnonzero(weights)) < 2:
        return
    C, space = nested_blend(bench.scorer, probas), bench.task.space
    low_level = {"low_level": "blend", "members": [fit_params(trial.params) for trial in pool]}
    best_of_kind = {trial.params["graph"] == "none": trial.params for trial in reversed(ranked)}
    for _, params in sorted(best_of_kind.items(), reverse=True):
        try:
            H = bench.high_level(params)
        except StageError:
            continue
        for rule in space.cheap["rule"].values:
            setting = space.for_sweep(low_level | space.cheap_start(params | {"rule": rule}))
            evaluation = bench.scorer.lenient().evaluate(setting, C, H)
            if not math.isnan(evaluation.score):
                yield Winner(evaluation, C, H, [pool[index] for index in used], weights[used])


def _score_of_choosing(values: Array) -> float:
    """Score each fold by the candidate that the other folds prefer; more is better.

    The best mean of thousands of trials is partly luck, and would beat a better blend.
    """
    if values.shape[1] == 1:
        return float(values.max())
    chosen = (values.sum(axis=1, keepdims=True) - values).argmax(axis=0)
    return float(values[chosen, np.arange(values.shape[1])].mean())
