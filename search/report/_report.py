"""Turn the findings of a search into the values that its page shows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from mlhl.metrics import METRICS, greater_is_better, score_all
from search.report._bootstrap import central_interval, draw_weights, resampled_scores
from search.report._figures import graph_drawing, progress_chart, surface_chart
from search.report._findings import Findings
from search.report._words import describe_low_level, describe_winner, format_value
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
        result=result,
        metric=metric,
        greater_is_better=greater_is_better,
        held_out=findings.Y_test is not None,
        n_train=len(findings.Y_train),
        n_scored=len(findings.Y),
        notes=findings.notes,
        winner=describe_winner(result),
        params={name: format_value(value) for name, value in params.items() if name != "members"},
        members=[(member, describe_low_level(member["params"])) for member in members],
        labels=_labels(findings),
        progress=progress_chart(complete, metric),
        surface=None if surface is None else surface_chart(surface, metric, params),
        importance=sorted(findings.importance.items(), key=lambda item: -item[1]),
        families=_families(complete, metric),
        failures=trials.loc[trials["state"] == "failed", "error"].value_counts().head(5),
        graphs=_graphs(findings),
        **_scores(findings),
    )
    Path(path).write_text(page, encoding="utf-8")


def _scores(findings: Findings) -> dict[str, Any]:
    """Score the winner and the baselines, all on the same resamples of the rows."""
    Y, predictions, result = findings.Y, findings.predictions, findings.result
    metric, weights = result["metric"], draw_weights(len(Y))
    scores = {model: score_all(Y, *prediction) for model, prediction in predictions.items()}
    winner = {name: resampled_scores(name, Y, *predictions["winner"], weights) for name in METRICS}
    contrasts = {}
    if metric in METRICS:
        for model in _BASELINES:
            gap = winner[metric] - resampled_scores(metric, Y, *predictions[model], weights)
            contrasts[model] = {
                "difference": scores["winner"][metric] - scores[model][metric],
                "interval": central_interval(gap),
                "verdict": f"{_verdict(metric, *central_interval(gap))} {_BASELINES[model]}",
            }
    else:
        # Only the search can compute a user's own metric, so it has no interval.
        for model, record in {"winner": result, **result["baselines"]}.items():
            scores[model][metric] = record["test"][metric] if record["test"] else record["cv_score"]
    return {
        "scores": scores,
        "intervals": {name: central_interval(values) for name, values in winner.items()},
        "contrasts": contrasts,
        "n_resamples": weights.shape[1],
    }


def _verdict(metric: str, low: float, high: float) -> str:
    """Put the interval of the winner's score minus a baseline's into words."""
    if low > 0 or high < 0:
        return "better than" if (low > 0) == greater_is_better(metric) else "worse than"
    return "level with" if low == high else "not clearly different from"


def _labels(findings: Findings) -> list[dict[str, Any]]:
    Y, predicted = findings.Y, findings.predictions["winner"][0]
    # scikit-learn takes a single column for two classes, so add an empty one and leave it out.
    precision, recall, f1, _ = precision_recall_fscore_support(
        *(np.pad(a.astype(np.int8), [(0, 0), (0, 1)]) for a in (Y, predicted)),
        labels=np.arange(Y.shape[1]),
        zero_division=np.nan,
    )
    table = pd.DataFrame(
        {
            "name": findings.result["data"]["label_names"],
            "train": findings.Y_train.sum(axis=0, dtype=int),
            "true": Y.sum(axis=0, dtype=int),
            "predicted": predicted.sum(axis=0, dtype=int),
            "precision": precision,
            "recall": recall,
            "f1": f1,
        }
    )
    return list(table.to_dict("records"))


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
            "degree": 2 * graph.ecount() / graph.vcount(),
            "clustering": graph.transitivity_avglocal_undirected("zero"),
            "assortativity": graph.assortativity_degree(),
            **graph_drawing(graph),
        }
        for label, graph in largest[:_MAX_GRAPHS]
        if graph.vcount()
    ]
