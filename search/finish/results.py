"""Score the winner on the test rows, beside its baselines, and write the results."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.sweep import on_at
from mlhl.typing import Array
from search.evaluate.rows import Problem
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.finish.winner import Winner
from search.record.folder import FORMAT_VERSION, save_array
from search.record.history import History
from search.record.tables import trial_table, write_csv
from search.report import Findings, write_report

__all__ = ["judge", "predict_test", "publish"]


class Verdict(NamedTuple):
    """``result.json``, and the labels and scores of the winner and of its baselines."""

    result: dict[str, Any]
    predictions: dict[str, tuple[Array, Array]]


class Answers(NamedTuple):
    """A model's labels, its scores ``M`` and its low level's ``C``."""

    predicted: Array
    M: Array
    C: Array


def predict_test(problem: Problem, model: Pipeline) -> Answers | None:
    """Return a model's answers for the test rows, if there are any."""
    if problem.test is None:
        return None
    hybrid, encoded = model["hybrid"], model["encode"].transform(problem.test[0])
    if hybrid.lam:
        explained = hybrid.explain(encoded)
        return Answers(explained.predicted, explained.M, explained.C)
    C = hybrid.predict_proba(encoded)
    return Answers(hybrid.decide(C), C, C)


def publish(
    folder: Path,
    problem: Problem,
    bench: Workbench,
    history: History,
    winner: Winner,
    verdict: Verdict,
    *,
    importance: dict[str, float],
    graphs: list[Any],
) -> None:
    """Write the predictions, the table of trials and the report."""
    result, predictions = verdict
    save_array(folder / "predictions" / "out_of_fold.npy", winner.evaluation.proba)
    if problem.test is not None:
        save_array(folder / "predictions" / "test.npy", predictions["winner"][1])
    write_csv(table := trial_table(history.trials), folder / "trials.csv")
    findings = Findings(
        result=result,
        trials=table,
        Y_train=problem.train[1] if problem.test else bench.scorer.Y,
        Y_test=problem.test[1] if problem.test else None,
        predictions=predictions,
        surface=_surface(bench, history, winner),
        importance=importance,
        graphs=graphs,
        notes=[*filter(None, [" ".join(result["fallbacks"])]), *problem.data.notes],
    )
    write_report(folder / "report.html", findings)


def judge(
    setup: Setup, bench: Workbench, history: History, winner: Winner, answers: Answers | None
) -> Verdict:
    """Score the winner and its baselines. ``answers`` are those for the test rows."""
    problem, scorer = setup.problem, bench.scorer.lenient()
    trivial = scorer.metric.best_constant(problem.train[1])
    evaluations = {
        "winner": winner.evaluation,
        "low_level": scorer.evaluate({"lam": 0.0, "rule": "tau"}, winner.C, None),
        "trivial": scorer.judge({}, *_repeated(trivial, scorer.Y)),
    }
    predictions = {name: (each.predicted, each.proba) for name, each in evaluations.items()}
    tests: dict[str, Any] = dict.fromkeys(evaluations)
    if problem.test and answers:
        history.add("tested")
        Y = problem.test[1]
        predictions = {
            "winner": (answers.predicted, answers.M),
            "low_level": (on_at(answers.C, evaluations["low_level"].params["tau"]), answers.C),
            "trivial": _repeated(trivial, Y),
        }
        tests = {name: scorer.metric.score_all(Y, *each) for name, each in predictions.items()}
    states = Counter(str(trial.state) for trial in history.trials)
    result = {
        "format_version": FORMAT_VERSION,
        "name": setup.name,
        "metric": setup.metric.name,
        "cv_score": winner.evaluation.score,
        "fold_scores": winner.evaluation.fold_scores,
        "test": tests["winner"],
        "test_evaluations": history.n_tested,
        "best_params": winner.params,
        "best_trial": None if winner.ensemble() else winner.members[0].number,
        "ensemble": winner.ensemble(),
        "baselines": {
            name: {"cv_score": evaluations[name].score, "test": tests[name]}
            for name in ("trivial", "low_level")
        },
        "trials": dict.fromkeys(("complete", "pruned", "failed", "running"), 0) | states,
        "n_folds": len(problem.splits),
        "seed": setup.config.seed,
        "data": problem.summary(),
    }
    return Verdict(result, predictions)


def _surface(bench: Workbench, history: History, winner: Winner) -> Any:
    """Map the score over ``lam`` and ``tau``, with the best graph if the winner has none."""
    H, scorer = winner.H, bench.scorer.lenient()
    with_graph = (trial for trial in history.ranked() if trial.params["graph"] != "none")
    if H is None and (trial := next(with_graph, None)):
        with suppress(StageError):
            H = bench.high_level(trial.params)
    lams, taus = scorer.grid["lam"], scorer.grid["tau"]
    return None if H is None else (lams, taus, scorer.surface(winner.C, H, lams, taus))


def _repeated(constant: tuple[Array, Array], Y: Array) -> tuple[Array, Array]:
    return np.broadcast_to(constant[0], Y.shape), np.broadcast_to(constant[1], Y.shape)
