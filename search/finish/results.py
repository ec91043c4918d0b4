"""Write the predictions, the table of trials and the report."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mlhl.export import Model, typical_values
from mlhl.params import ONE_CLASS, PROMISE
from search.evaluate.rows import Problem
from search.evaluate.workbench import Workbench
from search.execute.backend import StageError
from search.finish.answers import Answers
from search.finish.verdict import Verdict
from search.finish.winner import Winner
from search.record.folder import save_array
from search.record.history import History
from search.record.tables import trial_table, write_csv
from search.report import Findings, dependence_seconds, find_dependence, write_report

__all__ = ["publish"]


def publish(
    folder: Path,
    problem: Problem,
    bench: Workbench,
    history: History,
    winner: Winner,
    verdict: Verdict,
    *,
    model: Pipeline,
    tested: Answers | None,
    importance: dict[str, float],
) -> None:
    """Write into ``folder`` what goes with the exported ``model``."""
    result, scored, resampled = verdict
    hybrid, predictions = model["hybrid"], folder / "predictions"
    out_of_fold = winner.evaluation.proba[problem.splits.first_cut]
    save_array(predictions / "out_of_fold.npy", hybrid.calibrate(out_of_fold))
    if tested:
        proba = tested.proba[:, : hybrid.n_labels_]
        save_array(predictions / "test.npy", proba, order=np.argsort(tested.order))
    if result["test"]:
        save_array(predictions / "test_resamples.npy", resampled)
    write_csv(table := trial_table(history.trials), folder / "trials.csv")
    has_tau = winner.params["rule"] not in (ONE_CLASS, PROMISE)
    schema, seconds = problem.data.schema, dependence_seconds(result["seconds"])
    explained = Model(model, schema, typical_values(problem.train[0], schema))
    findings = Findings(
        result=result,
        trials=table,
        Y_train=problem.train[1],
        Y=scored.Y,
        held_out=bool(result["test"]),
        predictions=scored.predictions,
        resampled=resampled,
        groups=scored.groups,
        unseen_tags=list(problem.test.unseen) if problem.test and result["test"] else [],
        surface=_surface(bench, history, winner) if has_tau else None,
        importance=importance,
        graphs=hybrid.high_level_[-1].graphs_ if hybrid.high_level_ else [],
        dependence=find_dependence(explained, *problem.train, seconds=seconds),
        notes=[
            *filter(None, [" ".join(result["fallbacks"])]),
            *result["cautions"],
            *problem.data.notes,
        ],
    )
    write_report(folder / "report.html", findings)


def _surface(bench: Workbench, history: History, winner: Winner) -> Any:
    """Map the score over ``lam`` and ``tau``, with the best graph if the winner has none."""
    H, scorer = winner.H, bench.scorer.lenient()
    with_graph = (trial for trial in history.ranked() if trial.params["graph"] != "none")
    if H is None and (trial := next(with_graph, None)):
        with suppress(StageError):
            H = bench.high_level(trial.params)
    lams, taus = scorer.grid["lam"], scorer.grid["tau"]
    return None if H is None else (lams, taus, scorer.surface(winner.C, H, lams, taus))
