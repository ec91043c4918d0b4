"""Compare a table of scores: write the outputs, and log them as a run."""

import dataclasses
import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mlhl.errors import InputError
from search.compare._outputs import SUMMARY, file_stem, write_outputs
from search.compare._scores import arrange
from search.compare._tables import escape_markdown
from search.record.scratch import scratch_folder
from search.tracking import StoreError, log_run, reaching_store

logger = logging.getLogger(__name__)

#: A run's description holds 5,000 characters. Its tags name every compared run.
_MAX_LINKS = 30


def compare_scores(
    scores: pd.DataFrame,
    *,
    methods: str = "method",
    blocks: Sequence[str] = ("dataset",),
    metric: str | None = None,
    out: str | Path,
    greater_is_better: Mapping[str, bool] = {},
    notes: Sequence[str] = (),
    runs: Mapping[str, str] = {},
    replace: bool = False,
    tracking: bool = True,
    gap_errors: Mapping[str, float] = {},
) -> dict[str, Any]:
    """Test whether methods differ, write tables and diagrams, and log them to MLflow.

    Parameters
    ----------
    scores : DataFrame
        One row for each score, with the columns ``metric``, ``score``, ``methods`` and ``blocks``.
        The rows of one method in one block, such as its seeds and folds, are averaged.
    methods : str, default="method"
        The column that names the methods.
    blocks : sequence of str, default=("dataset",)
        The columns that name a block, inside which the methods are ranked.
    metric : str, optional
        The one metric to compare. By default each is compared in turn.
    out : str or Path
        The folder to write to.
    greater_is_better : dict, optional
        The direction of each metric that is not a well-known one.
    notes : sequence of str, optional
        What a reader should know about these scores.
    runs : dict, optional
        The title of each MLflow run that the scores come from, under its id.
    replace : bool, default=False
        Whether to replace a finished comparison in ``out``.
    tracking : bool, default=True
        Whether to log to MLflow.
    gap_errors : dict, optional
        For two methods on one data set: by metric, the standard error of the gap between them.

    Returns
    -------
    dict
        The content of ``comparison.json``.

    Raises
    ------
    InputError
        If a score is missing, repeated or not a number, or ``out`` holds a finished comparison.
    """
    out = Path(out)
    if not replace:
        refuse_finished(out)
    metrics = arrange(scores, methods, blocks, metric, greater_is_better)
    metrics = [dataclasses.replace(x, gap_error=gap_errors.get(x.metric)) for x in metrics]
    # The folder may hold searches too, which are not artifacts of this run.
    with scratch_folder() as staged:
        summary = write_outputs(staged, metrics, notes)
        _publish(staged, out)
        params = {"methods": ", ".join(metrics[0].means), "blocks": ", ".join(blocks)}
        if tracking:
            _log(f"comparison {out.resolve().name}", summary, params, runs, staged)
    return summary


def refuse_finished(out: Path) -> None:
    """Raise InputError if the folder holds a finished comparison."""
    if (out / SUMMARY).exists():
        raise InputError(f"{out} already holds a finished comparison. Choose another --out.")


def _publish(staged: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if (out / SUMMARY).exists():
        for metric in json.loads((out / SUMMARY).read_bytes()):
            for path in out.glob(f"{file_stem(metric)}.*"):
                path.unlink()
    # The summary marks the comparison as finished, so it goes last.
    for path in sorted(staged.iterdir(), key=lambda path: path.name == SUMMARY):
        shutil.copyfile(path, out / path.name)


def _log(
    name: str, summary: dict[str, Any], params: dict[str, str], runs: Mapping[str, str], files: Path
) -> None:
    metrics = {
        f"{metric}/{key}": entry[key]
        for metric, entry in summary.items()
        for key in ("statistic", "p_value", "critical_difference")
        if entry[key] is not None
    }
    lines = [
        escape_markdown(" ".join([f"{metric}: {entry['conclusion']}", *entry["notes"]]))
        for metric, entry in summary.items()
    ]
    links = [f"[{escape_markdown(title)}](#/runs/{run_id})" for run_id, title in runs.items()]
    tags = {
        "kind": "comparison",
        "mlflow.note.content": "\n\n".join([*lines, " · ".join(links[:_MAX_LINKS])]),
        **{f"compared/{place}": run_id for place, run_id in enumerate(runs)},
    }
    try:
        with reaching_store():
            log_run(name, params=params, metrics=metrics, tags=tags, artifacts=files)
    except StoreError as error:
        logger.warning("The comparison is on disk, but not in MLflow: %s", error)
