"""The closing summary of a search."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlhl.data import is_named
from search.report import describe_winner

__all__ = ["summarise"]


def summarise(result: Mapping[str, Any], folder: Path, source: str | None) -> str:
    """Return the scores and the next commands, as plain text."""
    metric, counts = result["metric"], result["trials"]
    cut = [f"{counts[state]:,} {state}" for state in ("pruned", "failed") if counts[state]]
    unfinished = f" ({', '.join(cut)}: see trials.csv)" if cut else ""
    lines = [
        f"\n{sum(counts.values()):,} trials{unfinished} in {result['seconds']:.0f} s.",
        describe_winner(result),
        f"\n{metric:<34}{'cross-validation':>16}{'test':>9}",
    ]
    rows = {
        "winner": result,
        "its low level, tuned threshold": result["baselines"]["low_level"],
        "trivial predictor": result["baselines"]["trivial"],
    }
    for name, row in rows.items():
        test = (row["test"] or {}).get(metric)
        lines.append(
            f"  {name:<32}{row['cv_score']:>16.4f}{'-' if test is None else f'{test:.4f}':>9}"
        )
    if result["test_evaluations"] > 1:
        lines.append(f"The test rows have now been scored {result['test_evaluations']} times.")
    inside = folder.is_relative_to(Path.cwd())
    out = shlex.quote(os.path.relpath(folder) if inside else str(folder))
    rows_file = source if source and is_named(source) else "NEW_ROWS.csv"
    lines += [
        f"\nReport:  {out}/report.html",
        f"Predict: mlhl predict {out} {rows_file} --out predictions.csv",
        f"Export:  mlhl export {out} --to model",
        *(["Compare: mlhl ui"] if result["run_id"] else []),
    ]
    return "\n".join(lines)
