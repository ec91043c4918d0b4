"""Set the experiment's scores beside the paper's printed ones."""

from pathlib import Path

import pandas as pd

from mlhl.errors import InputError
from search.paper._grid import CONTROL

_CELL = ["metric", "low_level", "graph"]
_TITLES = {
    "hamming_accuracy": "Table III: Hamming accuracy",
    "subset_accuracy": "Table IV: subset accuracy",
    "f1_weighted": "Table V: weighted F1",
}


def read_printed(path: Path) -> pd.DataFrame:
    """Read the printed percentages as fractions, one row for each cell."""
    try:
        cells = pd.read_csv(path, comment="#").melt(_CELL, var_name="dataset", value_name="printed")
        return cells.assign(printed=cells["printed"].astype(float) / 100)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"Cannot read the printed values in {path}: {error}. Set 'printed' to a CSV file "
            f"with the columns {', '.join(_CELL)} and one for each data set."
        ) from error


def distances(cells: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Return each metric's count of printed cells and mean absolute distance, in points."""
    gaps = 100 * (cells["score"] - cells["printed"]).abs()
    return {
        metric: {"cells": int(gap.count()), "mean_absolute_distance": float(gap.mean())}
        for metric, gap in gaps.groupby(cells["metric"], sort=False)
    }


def as_markdown(cells: pd.DataFrame) -> str:
    """Return Tables III to V, in percent."""
    lines = [
        "# Test scores, with the printed values in brackets",
        "",
        f"`{CONTROL}` is the low level alone (`lam = 0`) with a tuned `tau`.",
    ]
    datasets = list(cells["dataset"].unique())
    for metric, distance in distances(cells).items():
        lines += ["", f"## {_TITLES[metric]}", ""]
        lines.append(
            f"Mean absolute distance over {distance['cells']} cells: "
            f"{distance['mean_absolute_distance']:.2f} points."
        )
        lines += [
            "",
            _row("Low level", "Graph", *datasets),
            "|---|---" + "|--:" * len(datasets) + "|",
        ]
        for low_level, block in cells[cells["metric"] == metric].groupby("low_level", sort=False):
            for graph, row in block.groupby("graph", sort=False):
                lines.append(
                    _row(low_level, graph, *map(_cell, row["score"], row["printed"], strict=True))
                )
    return "\n".join(lines) + "\n"


def _cell(score: float, printed: float) -> str:
    return f"{100 * score:.1f}" + ("" if pd.isna(printed) else f" ({100 * printed:.1f})")


def _row(*texts: str) -> str:
    return f"| {' | '.join(texts)} |"
