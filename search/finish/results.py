"""Score the winner on the test rows, beside its baselines, and write the results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.typing import Array
from search.evaluate.scoring import Evaluation
from search.evaluate.setup import Setup
from search.evaluate.workbench import Workbench
from search.finish.refit import export_model
from search.finish.winner import Winner
from search.record.folder import FORMAT_VERSION, save_array, write_json
from search.record.history import History
from search.record.tables import trial_table, write_csv
from search.record.trial import Trial

__all__ = ["Verdict", "judge", "publish"]


@dataclass(frozen=True, eq=False)
class Verdict:
    """``result.json`` but for its run, and the predictions of the winner and its baselines."""

    result: dict[str, Any]
    predictions: dict[str, tuple[Array, Array]]


def judge(
    setup: Setup, bench: Workbench, history: History, winner: Winner, model: Pipeline
) -> Verdict:
    """Score the winner, which ``model`` is when fitted on the training rows."""
    problem = setup.problem
    trivial = setup.metric.best_constant(problem.train[1])
    evaluations = {
        "winner": winner.evaluation,
        "low_level": bench.scorer.evaluate({"lam": 0.0, "rule": "tau"}, winner.C, None),
        "trivial": bench.scorer.judge({}, *_repeated(trivial, bench.scorer.Y)),
    }
    predictions = {name: (each.predicted, each.proba) for name, each in evaluations.items()}
    tests: dict[str, Any] = dict.fromkeys(evaluations)
    if problem.test is not None:
        X, Y = problem.test
        history.add("tested")
        hybrid, encoded = model["hybrid"], model["encode"].transform(X)
        if hybrid.lam:
            explained = hybrid.explain(encoded)
            C, M = explained.C, explained.M
        else:
            C = M = hybrid.predict_proba(encoded)
        predictions = {
            "winner": (hybrid.decide(M), M),
            "low_level": ((evaluations["low_level"].params["tau"] <= C).astype(np.int8), C),
            "trivial": _repeated(trivial, Y),
        }
        tests = {name: setup.metric.score_all(Y, *each) for name, each in predictions.items()}
    states = Counter(trial.state for trial in history.trials)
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
            name: _baseline(evaluations[name], tests[name]) for name in ("trivial", "low_level")
        },
        "trials": {name: states[name] for name in ("complete", "pruned", "failed", "running")},  # type: ignore[index]
        "n_folds": len(problem.splits),
        "seed": setup.config.seed,
        "data": problem.summary(),
        "run_id": None,
        "seconds": None,
    }
    return Verdict(result, predictions)


def publish(
    setup: Setup,
    bench: Workbench,
    winner: Winner,
    model: Pipeline,
    verdict: Verdict,
    trials: Sequence[Trial],
    importance: dict[str, float],
) -> None:
    """Write the model, the predictions, the table, the report and the result, all or none."""
    from search.report import Findings, write_report

    scorer = bench.scorer
    problem, table = setup.problem, trial_table(trials)
    high, surface = model["hybrid"].high_level_, None
    # Without a graph in the winner, the map shows what the best graph would have done to it.
    with_graph = [t for t in trials if t.score is not None and t.params["graph"] != "none"]
    H = winner.H
    if H is None and with_graph:
        H = bench.high_level(
            max(with_graph, key=lambda t: setup.metric.sign * (t.score or 0)).params
        )
    if H is not None:
        lams, taus = scorer.grid["lam"], scorer.grid["tau"]
        surface = lams, taus, scorer.surface(winner.C, H, lams, taus)
    findings = Findings(
        result=verdict.result,
        trials=table,
        Y_train=problem.train[1] if problem.test else scorer.Y,
        Y_test=problem.test[1] if problem.test else None,
        predictions=verdict.predictions,
        surface=surface,
        importance=importance,
        graphs=[] if high is None else high[-1].graphs_,
        notes=problem.data.notes,
    )
    with bench.folder.staging() as new:
        export_model(setup, model, new / "model")
        save_array(new / "predictions" / "out_of_fold.npy", winner.evaluation.proba)
        if problem.test is not None:
            save_array(new / "predictions" / "test.npy", verdict.predictions["winner"][1])
        write_csv(table, new / "trials.csv")
        write_report(new / "report.html", findings)
        write_json(new / "result.json", verdict.result)


def _repeated(constant: tuple[Array, Array], Y: Array) -> tuple[Array, Array]:
    return np.broadcast_to(constant[0], Y.shape), np.broadcast_to(constant[1], Y.shape)


def _baseline(evaluation: Evaluation, test: dict[str, float] | None) -> dict[str, Any]:
    return {"cv_score": evaluation.score, "test": test}
