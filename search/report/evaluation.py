"""The page and the closing summary of a stored model's evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlhl.errors import listing
from mlhl.metrics import greater_is_better
from mlhl.typing import Array
from search.report._bootstrap import all_intervals, draw_weights
from search.report._findings import Findings
from search.report._labels import confusion, label_tables
from search.report._words import counted, decimals, format_score, warn_of_no_gain, with_interval
from search.report.page import render_page
from search.report.summary import shown_path

__all__ = ["break_down", "summarise_evaluation", "write_evaluation"]

#: The page lists so many doubted labels of each kind, and the summary so many changes.
_SUSPECTS, _CHANGES = 10, 5
#: A label that the model has hardly learned would fill the list.
_SUSPECTS_PER_LABEL = 3
_LABEL_FIELDS = ("name", "f1", "precision", "recall", "true", "predicted")


def break_down(
    result: Mapping[str, Any],
    Y: Array,
    prediction: tuple[Array, Array],
    groups: Array,
    unseen_tags: Sequence[str],
) -> dict[str, Any]:
    """Return each metric's interval, each label's scores and the classes' confusion matrix."""
    intervals = {}
    if headline := result["headline"]:
        metric, weights = result["metric"], draw_weights(len(Y), groups)
        intervals = all_intervals(Y, prediction, weights, result["test"], metric, headline)
        intervals[metric] = headline["interval"]
    findings = Findings(
        result=result,
        trials=pd.DataFrame(),
        Y_train=np.empty((0, len(result["data"]["label_names"]))),
        Y=Y,
        held_out=True,
        predictions={"winner": prediction},
        resampled=np.empty(0),
        unseen_tags=unseen_tags,
    )
    labels = label_tables(findings)["labels"]
    return {
        "intervals": intervals,
        "labels": [{field: label[field] for field in _LABEL_FIELDS} for label in labels],
        "confusion": confusion(findings) if result["task"] == "single" else None,
    }


def write_evaluation(
    path: Path, result: Mapping[str, Any], suspects: pd.DataFrame, cells: pd.DataFrame
) -> None:
    """Write the page. ``cells`` has a row for each of the ``suspects``, and any columns."""
    varied = suspects.groupby(["given", "label"]).head(_SUSPECTS_PER_LABEL)
    shown = {
        given: [
            row | {"cells": [*cells.loc[index].items()]}
            for index, row in each.head(_SUSPECTS).to_dict("index").items()
        ]
        for given, each in varied.groupby("given")
    }
    page = render_page(
        "search.report",
        "evaluation.html",
        script="labels.js",
        result=result,
        greater_is_better=greater_is_better,
        no_gain=_warn_of_no_gain(result),
        suspects=shown,
    )
    path.write_text(page, encoding="utf-8")


def summarise_evaluation(result: Mapping[str, Any]) -> str:
    """Return the score, what has changed and where the files are, as plain text."""
    lines = [*result["notes"], *filter(None, [_warn_of_no_gain(result)])]
    if headline := result["headline"]:
        n, groups, places = headline["rows"], headline["groups"], decimals(headline)
        lines.append(
            f"{result['metric']} on {counted(n, 'row')}{f' in {groups:,} groups' * (groups < n)}: "
            f"{with_interval(headline)}; trivial predictor "
            f"{format_score(headline['trivial'], places)}."
        )
        if (before := result["search_score"]) is not None:
            lines.append(f"When it was made, its test score was {format_score(before, places)}.")
    out = shown_path(Path(result["folder"]))
    lines += [*result["cautions"], "", *_changes(result["changes"]), ""]
    lines.append(f"Report:   {out}/report.html")
    if n_suspects := result["n_suspects"]:
        lines.append(f"Suspects: {out}/suspects.csv ({counted(n_suspects, 'label')} to check)")
    return "\n".join(lines)


def _warn_of_no_gain(result: Mapping[str, Any]) -> str | None:
    warning = warn_of_no_gain(result)
    return warning and warning.replace("winner", "model")


def _changes(changes: Mapping[str, Any]) -> Iterator[str]:
    lines = []
    for kind in ("label", "column"):
        found = changes[f"{kind}s"] or []
        lines += [
            f"The {kind} {x['name']!r} {x['what']}{' in' * (kind == 'column')} {x['now']:.1%} of "
            f"the rows ({x['before']:.1%} in training)."
            for x in found[:_CHANGES]
        ]
        if len(found) > _CHANGES:
            lines.append(f"The report has {counted(len(found) - _CHANGES, f'more {kind}')}.")
    for name, values in list(changes["unseen_categories"].items())[:_CHANGES]:
        commonest = listing([*values["commonest"]][:_CHANGES]) + ", ..." * (
            values["count"] > _CHANGES
        )
        lines.append(f"{name!r} has {counted(values['count'], 'new value')}: {commonest}")
    if tags := changes["unseen_tags"]:
        lines.append(f"New tags: {listing([*tags])}. `mlhl refit` takes them up.")
    if lines:
        yield from ("Changed since training:", *(f"  {line}" for line in lines))
    elif changes["labels"] is not None:
        yield "No label's share and no column has moved beyond chance since training."
