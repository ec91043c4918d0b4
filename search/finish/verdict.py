"""Score the winner beside its baselines, and say how far that score can be trusted."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from mlhl.data import Parts
from mlhl.metrics import METRICS, counted_as
from mlhl.objective import Metric
from mlhl.params import ONE_CLASS, PROMISE
from mlhl.promise import PrecisionThresholds
from mlhl.scoring import Evaluation
from mlhl.sweep import on_at
from mlhl.typing import Array
from search.evaluate.rows import TestRows
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.finish.promise import describe_promise
from search.finish.winner import Winner
from search.record.folder import FORMAT_VERSION
from search.record.history import History
from search.report import Resampled, central_interval, draw_weights, score_interval

__all__ = ["Answers", "Scored", "Verdict", "answer", "judge"]

#: A user's metric is not compiled, so it gets only this many resamples.
_OWN_RESAMPLES = 200
#: Blending and calibrating take many arrays of the size of the answers.
_CELLS_AT_ONCE = 5_000_000

#: Labels and probabilities.
type Prediction = tuple[Array, Array]


class Answers(NamedTuple):
    """A model's labels and probabilities, and its low level's ``C``."""

    predicted: Array
    proba: Array
    C: Array


@dataclass(frozen=True, eq=False)
class Scored:
    """True labels, their groups, and the predictions of the winner and of its baselines."""

    Y: Array
    groups: Array
    predictions: dict[str, Prediction]

    def scores(self, metric: Metric, name: str) -> dict[str, float]:
        """Return every score of one of the predictions."""
        return metric.score_all(self.Y, *self.predictions[name])

    def take(self, rows: Array | slice) -> Scored:
        """Return some of the rows."""
        taken = {name: (a[rows], b[rows]) for name, (a, b) in self.predictions.items()}
        return Scored(self.Y[rows], self.groups[rows], taken)


class Verdict(NamedTuple):
    """``result.json``, the rows of its headline, and the winner's score on their resamples."""

    result: dict[str, Any]
    scored: Scored
    resampled: Array


def answer(model: Pipeline, rows: Parts) -> Answers:
    """Return a model's answers for some rows that have been read."""
    hybrid = model["hybrid"]
    shape = rows.shape[0], hybrid.n_labels_
    answers = Answers(np.empty(shape, np.int8), np.empty(shape), np.empty(shape))
    for part in gen_batches(shape[0], 1 + _CELLS_AT_ONCE // shape[1]):
        if hybrid.lam:
            explained = hybrid.explain(rows[part])
            C, M = explained.C, explained.M
        else:
            C = M = hybrid.low_level_proba(rows[part])
        answers.predicted[part], answers.proba[part] = hybrid.decide(M), hybrid.calibrate(M)
        answers.C[part] = C
    return answers


def judge(
    setup: Setup,
    bench: Workbench,
    history: History,
    winner: Winner,
    tested: Answers | None,
    by_key: Answers | None,
    model: Pipeline,
) -> Verdict:
    """Judge the winner by its answers for the test rows and for those of `Problem.by_key`.

    ``model`` is the exported one.
    """
    problem, scorer, name = setup.problem, bench.scorer.lenient(), setup.metric.name
    metric = replace(setup.metric, lenient=True)
    trivial = metric.best_constant(problem.train[1])
    rule = winner.params["rule"]
    plain = {"lam": 0.0, "rule": rule if rule in (ONE_CLASS, PROMISE) else "tau"}
    evaluations = {
        "winner": winner.evaluation,
        "low_level": scorer.evaluate(plain, winner.C, None),
        "trivial": scorer.judge({}, *_repeated(trivial, scorer.Y)),
    }

    aside = problem.aside and (problem.aside, answer(model, bench.read(problem.aside.X)))

    def scored_on(rows: TestRows, answers: Answers, kept: Array | slice = slice(None)) -> Scored:
        def padded(prediction: Prediction) -> Prediction:
            """No model can predict a tag that it has never seen."""
            more = [(0, 0), (0, len(rows.unseen))]
            on, proba = (np.pad(x, more) if rows.unseen else x for x in prediction)
            return on, proba

        C, Y = answers.C[kept], np.column_stack([rows.Y, *rows.unseen.values()])[kept]
        predictions = {
            "winner": padded((answers.predicted[kept], answers.proba[kept])),
            "low_level": padded((_low_level_labels(bench, evaluations["low_level"], C, aside), C)),
            "trivial": _repeated(padded((trivial[0][None], trivial[1][None])), Y),
        }
        return Scored(Y, rows.groups[kept], predictions)

    out_of_fold = {key: (each.predicted, each.proba) for key, each in evaluations.items()}
    # The folds only forecast which labels a promise will allow.
    scored = scored_on(*aside) if aside else Scored(scorer.Y, problem.scored_groups, out_of_fold)
    scored = scored.take(problem.splits.first_cut)
    tests: dict[str, Any] = dict.fromkeys(evaluations)
    on_all = unseen = None
    if problem.by_key and problem.key and by_key:
        unseen = _headline(metric, scored_on(problem.by_key[1], by_key))[0]
        unseen["column"] = problem.key[0]
    if (test := problem.test) and tested:
        history.add("tested")
        metric = metric.with_classes(test.unseen)
        if not test.fair.all():
            on_all = scored_on(test, tested).scores(metric, "winner")
        if test.fair.any():
            scored = scored_on(test, tested, slice(None) if test.fair.all() else test.fair)
            tests = {key: scored.scores(metric, key) for key in scored.predictions}
    headline, resampled = _headline(metric, scored)
    promise = None
    if aside:
        promise = describe_promise(
            model["hybrid"].rule_,
            problem.data.label_names,
            aside[0],
            scored.Y,
            scored.predictions["winner"][0],
            held_out=bool(tests["winner"]),
        )
    states = Counter(str(trial.state) for trial in history.trials)
    result = {
        "format_version": FORMAT_VERSION,
        "name": setup.name,
        "task": problem.data.schema.task,
        "metric": name,
        "cv_score": winner.evaluation.score,
        "fold_scores": winner.evaluation.fold_scores,
        "test": tests["winner"],
        "headline": headline if tests["winner"] else None,
        "out_of_fold": None if tests["winner"] else headline,
        "test_all": on_all,
        "test_rows_left_out": int((~test.fair).sum()) if test else 0,
        "unseen": unseen,
        "test_evaluations": history.n_tested,
        "best_params": winner.params,
        "best_trial": None if winner.ensemble() else winner.members[0].number,
        "ensemble": winner.ensemble(),
        "baselines": {
            key: {"cv_score": evaluations[key].score, "test": tests[key]}
            for key in ("trivial", "low_level")
        },
        "trials": dict.fromkeys(("complete", "pruned", "failed", "running"), 0) | states,
        "promise": promise,
        "has_words": "pairs" in setup.space.shape.text_features,
        "embedder": setup.embedder and asdict(setup.embedder),
        "n_folds": len(problem.splits),
        "n_repeats": problem.splits.n_repeats,
        "seed": setup.config.seed,
        "data": problem.summary(),
    }
    return Verdict(result, scored, resampled)


def _low_level_labels(
    bench: Workbench, tuned: Evaluation, C: Array, aside: tuple[TestRows, Answers] | None
) -> Array:
    rule = bench.task.recipes.rule(tuned.params)
    if rule is None:
        return on_at(C, tuned.params["tau"])
    bench.scorer.teach(rule, tuned.proba, None)
    if aside and isinstance(rule, PrecisionThresholds):
        rows, answers = aside
        rule.certify(answers.C, rows.Y, groups=rows.groups)
    return rule.predict(C)


def _headline(metric: Metric, scored: Scored) -> tuple[dict[str, Any], Array]:
    """Return the winner's score and its lead over the trivial predictor, with their intervals."""
    Y, weights = scored.Y, draw_weights(len(scored.Y), scored.groups)

    def resampled(predicted: Array, proba: Array) -> Array:
        if counted_as(metric.name) in METRICS:
            return Resampled(Y, predicted, proba, weights).scores(metric.name)
        draws = (np.repeat(np.arange(len(Y)), w.astype(int)) for w in weights.T[:_OWN_RESAMPLES])
        return np.array([metric.score(Y[rows], predicted[rows], proba[rows]) for rows in draws])

    ours, theirs = scored.predictions["winner"], scored.predictions["trivial"]
    score, draws, n_groups = metric.score(Y, *ours), resampled(*ours), len(np.unique(scored.groups))
    trivial, sign = metric.score(Y, *theirs), metric.sign
    lead = central_interval(sign * (draws - resampled(*theirs)), sign * (score - trivial))
    headline = {
        "score": score,
        "interval": list(score_interval(metric.name, score, draws, n_groups)),
        "trivial": trivial,
        "lead_interval": list(lead),
        "rows": len(Y),
        "groups": n_groups,
    }
    return headline, draws


def _repeated(constant: Prediction, Y: Array) -> Prediction:
    return np.broadcast_to(constant[0], Y.shape), np.broadcast_to(constant[1], Y.shape)
