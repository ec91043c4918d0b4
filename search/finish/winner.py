"""Choose the winner among the trials and their blend. No test row is in reach here."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mlhl.blend import Mixture, blend_weights
from mlhl.params import Params, fit_params
from mlhl.scoring import Evaluation
from mlhl.stacking import can_stack
from mlhl.sweep import mix
from mlhl.typing import Array
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.record.history import Fit
from search.record.trial import Trial

__all__ = ["Blend", "Winner", "best_blend", "single"]

_PARTS = 10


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
    mixture : Mixture
        Combines those.
    lesson : ndarray of shape (n_scored_rows, n_labels)
        What ``mixture`` makes of the members' scores. For a blend that is not ``C``.
    """

    evaluation: Evaluation
    C: Array
    H: Array | None
    members: list[Trial]
    mixture: Mixture
    lesson: Array

    @property
    def params(self) -> Params:
        """The parameters, which `mlhl.recipes.Recipes.model` builds."""
        return self.evaluation.params

    def scores_to_teach(self) -> Array:
        """Return the hybrid's scores from which the final model learns its rule."""
        return self.lesson if self.H is None else mix(self.lesson, self.H, self.params["lam"])

    def ensemble(self) -> dict[str, Any] | None:
        """Return the ``ensemble`` entry of ``result.json``."""
        if self.params["low_level"] != "blend":
            return None
        members = [
            {"trial": trial.number, "weight": float(weight), "params": fit_params(trial.params)}
            for trial, weight in zip(self.members, self.mixture.weights, strict=True)
        ]
        return {"members": sorted(members, key=lambda member: -member["weight"])}


def single(bench: Workbench, trial: Trial) -> Winner:
    """Return a complete trial as a winner."""
    C, H = bench.stored_fit(trial.fit), bench.high_level(trial.params)
    evaluation = bench.scorer.evaluate(trial.params, C, H)
    return Winner(evaluation, C, H, [trial], Mixture([0], np.ones(1)), C)


class Blend:
    """A mixture of some trials' fits, and its scores on rows that it did not learn from.

    A rule is always taught on the scores of the mixture that it will follow. Taught on those of
    the other rows' mixtures, it would correct their errors, and so double this one's.

    Parameters
    ----------
    bench : Workbench
    pool : list of Trial
    learn : callable
        Makes a `Mixture` from some rows of each fit's probabilities, and from their labels.
    """

    def __init__(
        self, bench: Workbench, pool: list[Trial], learn: Callable[[list[Array], Array], Mixture]
    ) -> None:
        self._scorer, self._learn = bench.scorer.lenient(), learn
        self._probas = [bench.stored_fit(trial.fit) for trial in pool]
        self._mixture = learn(self._probas, self._scorer.Y)
        self.members = [pool[index] for index in self._mixture.used]

    def scored(self, params: Params, H: Array | None) -> Winner:
        """Return it as a winner, with these graphs and this rule."""
        C, lessons, lesson = self._scores
        evaluation = self._scorer.evaluate(params, C, H, lessons)
        return Winner(evaluation, C, H, self.members, self._mixture, lesson)

    @cached_property
    def _scores(self) -> tuple[Array, list[Array], Array]:
        """The scores of unseen rows, those of each part's seen rows, and those of the whole."""
        probas, Y = self._probas, self._scorer.Y

        def combined(mixture: Mixture, rows: Array | slice) -> Array:
            return mixture.combine([probas[index][rows] for index in mixture.used])

        C, lessons = np.empty(Y.shape), []
        for seen, rows in self._scorer.parts:
            mixture = self._learn([proba[seen] for proba in probas], Y[seen])
            C[rows] = combined(mixture, rows)
            lessons.append(combined(mixture, seen))
        return C, lessons, combined(self._mixture, slice(None))


def best_blend(bench: Workbench, ranked: list[Trial], pool: Iterable[Fit]) -> Winner | None:
    """Return the blend of ``pool``, if that beats choosing one of the trials ``ranked``."""
    sign, firsts = bench.task.metric.sign, [fit.first for fit in pool if fit.first]
    firsts = _quick_enough(bench, firsts)
    if not (blends := list(_blends(bench, firsts, ranked)) if firsts else []):
        return None
    best = max(blends, key=lambda each: sign * each.evaluation.score)
    if len(bench.task.splits) == 1:
        is_ahead = sign * best.evaluation.score > sign * (ranked[0].score or 0)
    else:
        alike = [each.evaluation for each in blends if each.mixture is best.mixture]
        is_ahead = _is_better_to_choose_from(bench, alike, ranked)
    # A blend of several fits has the benefit of the doubt, if it could choose the best model.
    models = {trial.params["low_level"] for trial in firsts}
    in_doubt = len(best.members) > 1 and ranked[0].params["low_level"] in models
    wins = is_ahead or (in_doubt and not _clearly_beats(bench, ranked[0], best.evaluation))
    return best if wins else None


def _is_better_to_choose_from(
    bench: Workbench, blends: list[Evaluation], trials: list[Trial]
) -> bool:
    ours = [each.fold_scores for each in blends]
    theirs = [trial.fold_scores for trial in sorted(trials, key=lambda trial: trial.number)]
    # A fold with no score counts as the worst that any candidate has there.
    values = pd.DataFrame(bench.task.metric.sign * np.array(ours + theirs))
    values = values.fillna(values.min()).fillna(0).to_numpy()
    # Repeats share their rows, so one of them cannot choose for another.
    values = values.reshape(len(values), bench.task.splits.n_repeats, -1)
    return _score_of_choosing(values[: len(ours)]) > _score_of_choosing(values[len(ours) :])


def _clearly_beats(bench: Workbench, trial: Trial, blend: Evaluation) -> bool:
    """Tell whether a trial's lead is more than the luck of the best of many.

    That is two standard errors, as the leads on some parts of the rows give them. A trial that
    scores the same on every part wins too, as the smaller model.
    """
    metric, Y = bench.scorer.lenient().metric, bench.scorer.Y
    lead = metric.sign * ((trial.score or 0) - blend.score)
    try:
        own = single(bench, trial).evaluation
    except StageError:
        return False
    gaps = pd.Series(
        metric.score(Y[rows], own.predicted[rows], own.proba[rows])
        - metric.score(Y[rows], blend.predicted[rows], blend.proba[rows])
        for rows in np.array_split(np.arange(len(Y)), min(_PARTS, len(Y)))
    )
    return not lead < 2 * gaps.sem()


def _quick_enough(bench: Workbench, pool: list[Trial]) -> list[Trial]:
    """Drop the members that take the most time for their weight, until the blend is in time."""
    pool, per_label = list(pool), bench.task.recipes.weighs_labels_alike
    while pool and bench.task.config.max_latency:
        probas = [bench.stored_fit(trial.fit) for trial in pool]
        weights = blend_weights(probas, bench.scorer.Y, per_label=per_label)
        used = np.flatnonzero(weights)
        if len(used) < 2 or _in_time(bench, [pool[i] for i in used], pool[0], graphs=False):
            break
        del pool[max(used, key=lambda i: pool[i].latency["low_level"] / weights[i])]
    return pool


def _in_time(bench: Workbench, members: list[Trial], other: Trial, *, graphs: bool) -> bool:
    """Tell whether a blend of ``members``, perhaps with the graphs of ``other``, is in time."""
    if (limit := bench.task.config.max_latency) is None:
        return True
    rest = other.latency["reading"] + graphs * other.latency["graphs"]
    return rest + sum(trial.latency["low_level"] for trial in members) <= limit


def _blends(bench: Workbench, pool: list[Trial], ranked: list[Trial]) -> Iterator[Winner]:
    """Yield the blend and the stack under each rule, with no graph and with the best graph."""
    space, per_label = bench.task.space, bench.task.recipes.weighs_labels_alike
    plain = {"low_level": "blend", "members": [fit_params(trial.params) for trial in pool]}
    best_of_kind = {trial.params["graph"] == "none": trial for trial in reversed(ranked)}
    graphs = []
    for _, trial in sorted(best_of_kind.items(), reverse=True):
        with suppress(StageError):
            graphs.append((trial, bench.high_level(trial.params)))
    for stack in (False, True) if can_stack(bench.scorer.Y) else (False,):
        blend = Blend(bench, pool, partial(Mixture.learn, per_label=per_label, stack=stack))
        if len(members := blend.members) < 2 and not stack:
            continue
        low_level = plain | {"stack": True} if stack else plain
        in_time = [(t.params, H) for t, H in graphs if _in_time(bench, members, t, graphs=True)]
        for (params, H), rule in product(in_time, space.cheap["rule"].values):
            setting = space.for_sweep(low_level | space.cheap_start(params | {"rule": rule}))
            if not math.isnan((winner := blend.scored(setting, H)).evaluation.score):
                yield winner


def _score_of_choosing(values: Array) -> float:
    """Score each fold by the candidate that the other folds prefer; more is better.

    The best mean of thousands of trials is partly luck, and would beat a better blend.
    """
    chosen = (values.sum(axis=-1, keepdims=True) - values).argmax(axis=0, keepdims=True)
    return float(np.take_along_axis(values, chosen, axis=0).mean())
