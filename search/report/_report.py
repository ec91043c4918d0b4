"""Turn the findings of a search into the values that its page shows."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlhl.metrics import METRICS, counted_as, greater_is_better, score_all
from mlhl.params import TRAIN_ROWS
from search.report._bootstrap import Resampled, all_intervals, central_interval, draw_weights
from search.report._contrasts import describe_causes, describe_gap, verdict
from search.report._figures import graph_drawing, latency_chart, progress_chart, surface_chart
from search.report._findings import Findings
from search.report._labels import confusion, label_tables
from search.report._words import describe_low_level, describe_winner, format_value, warn_of_no_gain
from search.report.page import render_page

_MAX_GRAPHS = 12
_BASELINES = {"low_level": "its low level alone", "trivial": "the trivial predictor"}


def write_report(path: str | Path, findings: Findings) -> None:
    """Write the report of a search as one self-contained HTML page.

    Parameters
    ----------
    path : str or Path
        The file to write.
    findings : Findings
        What the search found.
    """
    result, trials, surface = findings.result, findings.trials, findings.surface
    metric, params = result["metric"], result["best_params"]
    complete = trials[trials["state"] == "complete"]
    members = result["ensemble"]["members"] if result["ensemble"] else []
    page = render_page(
        "search.report",
        "report.html",
        script="labels.js",
        result=result,
        metric=metric,
        greater_is_better=greater_is_better,
        held_out=findings.held_out,
        n_train=findings.Y_train.shape[0],
        n_scored=len(findings.Y),
        notes=findings.notes,
        winner=describe_winner(result),
        params={name: format_value(value) for name, value in params.items() if name != "members"},
        members=[(member, describe_low_level(member["params"])) for member in members],
        no_gain=warn_of_no_gain(result),
        causes=describe_causes(params, metric, held_out=findings.held_out),
        n_unseen=len(findings.unseen_tags),
        confusion=confusion(findings) if result.get("task") == "single" else None,
        progress=progress_chart(complete, metric),
        has_samples=f"param_{TRAIN_ROWS}" in trials,
        surface=None if surface is None else surface_chart(surface, metric, params),
        promise=result.get("promise"),
        latency=latency_chart(trials, result) if result.get("latency") else None,
        importance=sorted(findings.importance.items(), key=lambda item: -item[1]),
        families=_families(complete, metric),
        failures=trials.loc[trials["state"] == "failed", "error"].value_counts().head(5),
        graphs=_graphs(findings),
        dependence=findings.dependence,
        **label_tables(findings),
        **_scores(findings),
    )
    Path(path).write_text(page, encoding="utf-8")


def restate_time(path: Path, seconds: float) -> None:
    """Put the total time into a report, which was written before the search had ended."""
    page = path.read_text(encoding="utf-8")
    draft = path.with_suffix(".part")
    draft.write_text(re.sub('(?<=<span id="seconds">)[^<]*', f"{seconds:,.0f}", page), "utf-8")
    draft.replace(path)


def _scores(findings: Findings) -> dict[str, Any]:
    """Add the other metrics and the low level to the verdict, on its resamples of the rows."""
    Y, predictions, result = findings.Y, findings.predictions, findings.result
    metric, weights = result["metric"], draw_weights(len(Y), findings.groups)
    headline = result["headline"] or result["out_of_fold"]
    records = {"winner": result, **result["baselines"]}
    is_own = counted_as(metric) not in METRICS
    scores = {model: record["test"] for model, record in records.items()}
    if not findings.held_out:
        for model, record in records.items():
            pooled = score_all(Y, *predictions[model])
            # Only the search can compute a user's own metric.
            searched = record["cv_score"] if is_own else pooled[counted_as(metric)]
            scores[model] = pooled | {metric: searched}
    intervals = all_intervals(Y, predictions["winner"], weights, scores["winner"], metric, headline)
    contrasts = {}
    if not is_own:
        gaps = {model: scores["winner"][metric] - scores[model][metric] for model in _BASELINES}
        low_level = Resampled(Y, *predictions["low_level"], weights).scores(metric)
        sign = 1 if greater_is_better(metric) else -1
        bounds = {
            "low_level": central_interval(findings.resampled - low_level, gaps["low_level"]),
            "trivial": sorted(sign * end for end in headline["lead_interval"]),
        }
        for model, (low, high) in bounds.items():
            if np.isfinite([gaps[model], low, high]).all():
                contrasts[model] = {
                    "verdict": f"{verdict(metric, low, high)} {_BASELINES[model]}",
                    "gap": describe_gap(metric, gaps[model], low, high),
                }
    elif result["headline"]:
        intervals[metric] = headline["interval"]
    return {
        "scores": scores,
        "intervals": intervals,
        "contrasts": contrasts,
        "own_metric": is_own,
        "n_resamples": weights.shape[1],
        "n_groups": headline["groups"],
    }


def _families(complete: pd.DataFrame, metric: str) -> list[dict[str, Any]]:
    """Return the count and best score of each low-level model's trials, best model first."""
    ranked = complete.sort_values("score", ascending=not greater_is_better(metric))
    table = ranked.groupby("param_low_level", sort=False)["score"].agg(trials="size", best="first")
    return list(table.reset_index(names="name").to_dict("records"))


def _graphs(findings: Findings) -> list[dict[str, Any]]:
    """Draw the graphs of the most frequent labels."""
    names = findings.result["data"]["label_names"]
    largest = sorted(enumerate(findings.graphs), key=lambda item: -item[1].vcount())
    return [
        {
            "name": names[label],
            "n_vertices": graph.vcount(),
            "n_train": int((findings.Y_train[:, label] == 1).sum()),
            "degree": 2 * graph.ecount() / graph.vcount(),
            "clustering": graph.transitivity_avglocal_undirected("zero"),
            "assortativity": graph.assortativity_degree(),
            **graph_drawing(graph),
        }
        for label, graph in largest[:_MAX_GRAPHS]
        if graph.vcount()
    ]
