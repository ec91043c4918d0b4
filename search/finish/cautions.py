"""What a reader must know before quoting the score."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mlhl.base import label_counts
from mlhl.errors import listing
from mlhl.typing import Array
from search.evaluate.rows import Problem
from search.finish.promise import never_predicted
from search.report import format_score, with_interval

__all__ = ["cautions"]


def cautions(problem: Problem, result: Mapping[str, Any], Y: Array) -> Iterator[str]:
    """Yield sentences about a result, whose headline was scored on the labels ``Y``."""
    yield from problem.data.cautions
    if promise := result.get("promise"):
        yield from never_predicted(promise)
    yield from _about_repeats(problem, result)
    if (dates := problem.data.schema.names_of("date")) and not problem.looks_ahead:
        yield (
            "Training and scored rows come from the same period. If the model is for later rows, "
            f"score it on those with --order-by {shlex.quote(dates[0])}."
        )
    if problem.test and (new := list(problem.test.unseen)):
        yield f"Tags that only the test rows have count as missed: {listing(new)}."
    yield from _about_the_metric(problem, result, Y)


def _about_repeats(problem: Problem, result: Mapping[str, Any]) -> Iterator[str]:
    if n_left_out := result["test_rows_left_out"]:
        n_all, on_all = result["data"]["test_rows"], result["test_all"][result["metric"]]
        said = f"{n_left_out:,} of the {n_all:,} test rows repeat a training row or group"
        effect = "and are left out" if result["test"] else "so there is no test score"
        yield f"{said}, {effect}. With them, the score would be {format_score(on_all, 3)}."
    if problem.key:
        name = problem.key[0]
        unseen = result["unseen"]
        score = (
            f" On values that it has not seen, the model scores {with_interval(unseen)}."
            if unseen
            else ""
        )
        yield (
            f"{name!r} has the same values in training and scored rows.{score} If new rows will "
            f"bring new values, search with --groups {shlex.quote(name)}."
        )


def _about_the_metric(problem: Problem, result: Mapping[str, Any], Y: Array) -> Iterator[str]:
    metric, names = result["metric"], problem.data.label_names
    if len(names) == 1 and metric in ("f1_weighted", "f1_micro", "f1_macro"):
        yield (
            f"With one label, {metric} is the F1 of the rows where {names[0]!r} is 1. To average "
            "over both classes, pass --task single."
        )
    elif metric == "f1_macro":
        labels = problem.train[1]
        if not all(label_counts(labels[rows]).all() for _, rows in problem.splits.pairs):
            yield "Not every fold has every label, so each is scored on the labels that it has."
        if result["test"] and (n_absent := np.count_nonzero(~(Y == 1).any(axis=0))):
            yield (
                f"{n_absent:,} of the {Y.shape[1]:,} labels are on no test row. As in scikit-learn "
                f"they count as 0, so a perfect model would score {1 - n_absent / Y.shape[1]:.2f}."
            )
