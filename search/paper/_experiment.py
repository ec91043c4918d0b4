"""Run the experiment, write its folder and log it."""

import logging
import time
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import track

from mlhl.errors import InputError
from search.compare import compare_scores
from search.execute.executor import Executor, open_executor
from search.paper._config import PaperConfig
from search.paper._grid import CONTROL, PLAIN, Grid
from search.paper._tables import as_markdown, distances, read_printed
from search.record.folder import Folder, write_json
from search.record.tables import write_csv
from search.settings.config import read_yaml, validate
from search.tracking import StoreError, log_run, reaching_store

logger = logging.getLogger(__name__)

_SUMMARY = "summary.json"
_ANALYSES = {"by-block": ["dataset", "low_level"], "by-dataset": ["dataset"]}


def run_experiment(
    path: Path | str,
    *,
    out: Path | str,
    workers: int | None = None,
    address: str | None = None,
    resume: bool = False,
) -> dict[str, Any]:
    """Run the experiment that the YAML file at ``path`` describes, and return ``summary.json``.

    With ``resume``, stages that ``out`` already holds are not run again. They are stored under a
    hash of their data and settings, so a changed config reuses only what it leaves unchanged.
    """
    start = time.monotonic()
    config = validate(PaperConfig, read_yaml(path))
    printed = read_printed(Path(path).parent / config.printed)
    folder = Folder(out)
    _check_folder(folder, resume)
    grids = [Grid(name, config, folder) for name in config.datasets]
    with folder.locked():
        with open_executor(workers, address) as executor:
            n_run = _fit(grids, executor, folder)
            tables = [grid.cross_validate(executor) for grid in _progress(grids, "Scoring grids")]
        cells = pd.concat(map(Grid.winners, grids, tables, strict=True)).merge(printed, how="left")
        table = pd.concat(tables).drop(columns=["low", "high"])
        table.to_parquet(folder.path / "grid.parquet", index=False)
        write_csv(cells, folder.path / "cells.csv")
        (folder.path / "tables.md").write_text(as_markdown(cells), encoding="utf-8")
        summary = {
            "config": config.model_dump(),
            "settings": int((~tables[0]["graph"].isin([PLAIN, CONTROL])).sum()),
            "stages_run": n_run,
            "distances": distances(cells),
            "comparisons": _compare(cells, folder.path),
            "seconds": time.monotonic() - start,
        }
        write_json(folder.path / _SUMMARY, summary)
    try:
        with reaching_store():
            _log(Path(path).stem, config, cells, summary)
    except StoreError as error:
        logger.warning("The experiment is on disk, but not in MLflow: %s", error)
    return summary


def _check_folder(folder: Folder, resume: bool) -> None:
    if (folder.path / _SUMMARY).exists():
        raise InputError(
            f"{folder.path} already holds a finished experiment. Choose another --out."
        )
    if not (folder.is_empty() or (resume and (folder.path / "fits").is_dir())):
        raise InputError(
            f"{folder.path} is not empty. Choose another --out, or pass --resume if it holds an "
            "interrupted experiment."
        )


def _fit(grids: list[Grid], executor: Executor, folder: Folder) -> int:
    """Run and store the missing stages, longest first so that no worker ends up alone."""
    plan = sorted((each for grid in grids for each in grid.plan(executor)), key=lambda x: -x[0])
    missing = [stage for _, stage in plan if not folder.has_fit(stage.key)]
    for stage, proba in _progress(executor.as_completed(missing), "Fitting", len(missing)):
        folder.save_fit(stage.key, proba)
    return len(missing)


def _progress(items: Any, description: str, total: int | None = None) -> Any:
    return track(items, description, total, console=Console(stderr=True), transient=True)


def _compare(cells: pd.DataFrame, out: Path) -> dict[str, Any]:
    """Run the paper's test, and the one whose blocks are independent."""
    scores = cells.loc[
        cells["graph"] != CONTROL, ["metric", "dataset", "low_level", "graph", "score"]
    ]
    by_dataset = scores.groupby(["metric", "dataset", "graph"], sort=False, as_index=False)
    tables = scores, by_dataset["score"].mean()
    return {
        name: compare_scores(table, methods="graph", blocks=blocks, out=out / name, replace=True)
        for (name, blocks), table in zip(_ANALYSES.items(), tables, strict=True)
    }


def _log(name: str, config: PaperConfig, cells: pd.DataFrame, summary: dict[str, Any]) -> None:
    shared = {"folds": config.folds, "seed": config.seed, **config.habits.model_dump()}
    gaps = {f"distance/{m}": d["mean_absolute_distance"] for m, d in summary["distances"].items()}
    parent = log_run(name, params=shared, metrics=gaps, tags={"kind": "paper"})
    for _, cell in cells.iterrows():
        params = cell.dropna().to_dict()
        scores = {key: params.pop(key) for key in ("cv_score", "score", "printed") if key in params}
        title = " ".join(cell[["metric", "dataset", "low_level", "graph"]])
        log_run(title, params=params | shared, metrics=scores, tags={"kind": "cell"}, parent=parent)
