"""The closing summary of a search."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlhl.data import is_named
from search.record.folder import Folder, read_json
from search.report._words import (
    counted,
    decimals,
    describe_winner,
    format_score,
    warn_of_no_gain,
    with_interval,
)

__all__ = ["shown_path", "summarise", "summarise_refit"]


def summarise(
    result: Mapping[str, Any], folder: Path, source: str | None, server: str | None
) -> str:
    """Return the scores and the next commands, as plain text. ``server`` is MLflow's address."""
    metric, counts = result["metric"], result["trials"]
    cut = [f"{count:,} {state}" for state, count in counts.items() if count and state != "complete"]
    unfinished = f" ({', '.join(cut)}: see trials.csv)" if cut else ""
    headline = result.get("headline")
    places = decimals(headline or result.get("out_of_fold"))
    lines = [
        *filter(None, [warn_of_no_gain(result)]),
        f"\n{counted(sum(counts.values()), 'trial')}{unfinished} in {result['seconds']:.0f} s.",
        *result.get("fallbacks", ()),
        describe_winner(result),
        "",
    ]
    if headline:
        n, groups = headline["rows"], headline["groups"]
        trivial = format_score(headline["trivial"], places)
        lines.append(
            f"{metric} on {n:,} test rows{f' in {groups:,} groups' if groups < n else ''}: "
            f"{with_interval(headline)}; trivial predictor {trivial}."
        )
    lines += [*result.get("cautions", ()), f"\n{metric:<34}{'cross-validation':>16}{'test':>9}"]
    rows = {
        "winner": result,
        "its low level, tuned threshold": result["baselines"]["low_level"],
        "trivial predictor": result["baselines"]["trivial"],
    }
    for name, row in rows.items():
        scores = row["cv_score"], (row["test"] or {}).get(metric)
        cv, test = (format_score(score, places) for score in scores)
        lines.append(f"  {name:<32}{cv:>16}{test:>9}")
    if result["test_evaluations"] > 1:
        lines.append(f"The test rows have now been scored {result['test_evaluations']} times.")
    if result.get("has_words") and not result["embedder"]:
        lines.append("Pretrained embeddings often raise a score on text. --embed downloads them.")
    out = shown_path(folder)
    rows_file = source if source and is_named(source) else "NEW_ROWS.csv"
    lines += [
        f"\nReport:  {out}/report.html",
        f"Predict: mlhl predict {out} {rows_file} --out predictions.csv",
        f"Export:  mlhl export {out} --to model",
    ]
    if result["run_id"] and (tracking := Folder(folder).tracking).exists():
        page = read_json(tracking).get("page", "")
        where = server or "mlhl ui, which opens http://127.0.0.1:5000"
        lines.append(f"Trials:  {where}/{page}")
    return "\n".join(lines)


def summarise_refit(result: Mapping[str, Any]) -> str:
    """Return what was fitted, its own score and the next commands, as plain text."""
    data, out = result["data"], shown_path(Path(result["refit"]["folder"]))
    figures = result["headline"] or result["out_of_fold"]
    other = "set-aside row" if result["promise"] else "out-of-fold row"
    rows = counted(figures["rows"], "test row" if result["headline"] else other)
    lines = [
        *filter(None, [warn_of_no_gain(result)]),
        f"\nFitted on {counted(data['rows'], 'row')} and "
        f"{counted(len(data['label_names']), 'label')} in {result['seconds']:.0f} s.",
        *result["fallbacks"],
        describe_winner(result),
        f"\n{result['metric']} on {rows}: {with_interval(figures)}; trivial predictor "
        f"{format_score(figures['trivial'], decimals(figures))}.",
        *result["cautions"],
        f"\nReport:   {out}/report.html",
        f"Evaluate: mlhl evaluate {out} LATER_ROWS.csv",
        f"Export:   mlhl export {out} --to model",
    ]
    return "\n".join(lines)


def shown_path(folder: Path) -> str:
    """Write a folder's path for a shell, relative to the working folder if it is inside that."""
    return shlex.quote(
        os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
    )
