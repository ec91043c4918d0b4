"""Score the winner beside its baselines, and say how far that score can be trusted."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.metrics import METRICS, counted_as
from mlhl.objective import Metric
from mlhl.params import ONE_CLASS, PROMISE
from mlhl.promise import PrecisionThresholds
from mlhl.scoring import Evaluation
from mlhl.sweep import on_at
from mlhl.typing import Array
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.finish.answers import Answers, Scored, answer, gathered, repeated
from search.finish.promise import describe_promise
from search.finish.winner import Winner
from search.record.folder import FORMAT_VERSION
from search.record.history import History
from search.report import Resampled, central_interval, draw_weights, score_interval

__all__ = ["Verdict", "find_headline", "judge"]

#: A user's metric is not compiled, so it gets only this many resamples.
_OWN_RESAMPLES = 200


class Verdict(NamedTuple):
    """``result.json``, the rows of its headline, and the winner's score on their resamples."""

    result: dict[str, Any]
    scored: Scored
    resampled: Array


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
        "trivial": scorer.judge({}, *repeated(trivial, scorer.Y.shape)),
    }
    aside = problem.aside and answer(bench, model, problem.aside)

    def with_baselines(answers: Answers) -> Scored:
        C, decide = answers.C, _low_level_rule(bench, evaluations["low_level"], aside)
        [on] = gathered(C.shape, lambda lines: [decide(C[lines, : scorer.Y.shape[1]])])
        return answers.scored(low_level=(on, C), trivial=repeated(trivial, C.shape))

    tests: dict[str, Any] = dict.fromkeys(evaluations)
    on_all = unseen = None
    if problem.key and by_key:
        rows = by_key.scored(trivial=repeated(trivial, by_key.C.shape))
        unseen = find_headline(metric, rows)[0] | {"column": problem.key[0]}
    n_fair = int(tested.rows.fair.sum()) if tested else 0
    if tested:
        history.add("tested")
        metric = metric.with_classes(tested.rows.unseen)
        if n_fair < len(tested.order):
            on_all = tested.scored().scores(metric, "winner")
    if tested and n_fair:
        scored = with_baselines(tested).take(slice(n_fair))
        tests = {key: scored.scores(metric, key) for key in scored.predictions}
    elif aside:  # The folds only forecast which labels a promise will allow.
        scored = with_baselines(aside)
    else:
        out_of_fold = {key: (each.predicted, each.proba) for key, each in evaluations.items()}
        scored = Scored(scorer.Y, problem.scored_groups, out_of_fold).take(problem.splits.first_cut)
    headline, resampled = find_headline(metric, scored)
    promise = None
    if aside:
        promise = describe_promise(
            model["hybrid"].rule_,
            problem.data.label_names,
            aside.rows,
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
        "test_rows_left_out": len(tested.order) - n_fair if tested else 0,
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


def _low_level_rule(
    bench: Workbench, tuned: Evaluation, aside: Answers | None
) -> Callable[[Array], Array]:
    """Return what turns the low level's probabilities alone into labels."""
    if (rule := bench.task.recipes.rule(tuned.params)) is None:
        return partial(on_at, tau=tuned.params["tau"])
    bench.scorer.teach(rule, tuned.proba, None)
    if aside and isinstance(rule, PrecisionThresholds):
        rule.certify(aside.C, aside.rows.Y, groups=aside.rows.groups)
    return rule.predict


def find_headline(metric: Metric, scored: Scored) -> tuple[dict[str, Any], Array]:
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
