"""Compare the result folders of finished searches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlhl.errors import InputError, suggest
from mlhl.metrics import greater_is_better
from search.compare._comparison import compare_scores
from search.record.folder import Folder, read_json

_CELL = ["metric", "dataset", "seed"]


def compare_results(
    folders: Sequence[Path],
    *,
    metric: str | None = None,
    out: Path,
    replace: bool = False,
    tracking: bool = True,
) -> dict[str, Any]:
    """Compare finished searches by their held-out scores, as `compare_scores` does a table.

    A search's method is its ``name``; where names do not tell the searches apart, it is the name
    of its folder. Each search counts under the metric that it was tuned for. If none was tuned
    for ``metric``, all are compared by their held-out value of it.

    Raises
    ------
    InputError
        If a folder holds no finished search, or the methods did not see the same splits.
    """
    searches = pd.DataFrame([_read(folder) for folder in folders])
    notes = []
    if metric in set(searches["metric"]):
        searches = searches[searches["metric"] == metric]
    elif metric is not None:
        tuned = ", ".join(searches["metric"].unique())
        notes.append(f"The searches were tuned for {tuned}, not for {metric}.")
        searches = searches.assign(metric=metric, tuned=False)
    searches = _name_methods(searches.assign(dataset=_name_datasets(searches)))
    _check_splits(searches)

    errors = {}
    if searches["tuned"].all() and searches["test"].isna().all():
        scores = _fold_scores(searches)
        notes.append(
            "These are the winners' cross-validation scores, which flatter a method the more "
            "settings it tried."
        )
    else:
        scores = _test_scores(searches)
        if searches["tuned"].all() and searches["dataset"].nunique() == 1:
            errors = _gap_errors(searches)

    tracked = searches.dropna(subset="run_id").itertuples()
    return compare_scores(
        scores,
        out=out,
        greater_is_better={name: greater_is_better(name) for name in searches["metric"]},
        notes=notes,
        runs={s.run_id: f"{s.method}, {s.dataset}, {s.metric}, seed {s.seed}" for s in tracked},
        replace=replace,
        gap_errors=errors,
        tracking=tracking,
    )


def _read(path: Path) -> dict[str, Any]:
    folder = Folder(path)
    folder.read_settings()
    if not folder.result.is_file():
        raise InputError(f"The search in {path} has not finished. Go on with it by --resume.")
    result = read_json(folder.result)
    folds = result["fold_scores"]
    return {
        **{key: result[key] for key in ("metric", "seed", "test", "run_id")},
        # Searches share their first cut into folds, whatever their budgets.
        "fold_scores": folds[: len(folds) // result.get("n_repeats", 1)],
        "folder": path,
        "method": result["name"],
        "dataset": result["data"]["name"],
        "data": result["data"]["hash"],
        "split": (result["data"]["split_hash"], result["data"]["folds_hash"]),
        "tuned": True,
    }


def _name_datasets(searches: pd.DataFrame) -> pd.Series:
    """A data set is its content: copies share one name, and namesakes get one each."""
    names = searches.groupby("data")["dataset"].transform("first")
    shared = searches.groupby(names)["data"].transform("nunique") > 1
    return names.mask(shared, names + " " + searches["data"].str[:6])


def _name_methods(searches: pd.DataFrame) -> pd.DataFrame:
    if searches.duplicated(["method", *_CELL]).any():
        searches = searches.assign(method=[path.resolve().name for path in searches["folder"]])
        if not (twice := searches[searches.duplicated(["method", *_CELL])]).empty:
            raise InputError(
                f"{twice['folder'].iloc[0]} has the name, data, metric and seed of another of the "
                "searches. Leave one out, or rename its folder."
            )
    return searches


def _check_splits(searches: pd.DataFrame) -> None:
    for (metric, dataset), block in searches.groupby(["metric", "dataset"]):
        splits = {
            method: set(zip(own["seed"], own["split"], strict=True))
            for method, own in block.groupby("method")
        }
        example = block.iloc[0]
        for method in searches.loc[searches["metric"] == metric, "method"]:
            if method not in splits:
                raise InputError(
                    f"The method {method!r} has no search for {metric} on the data of "
                    f"{example['folder']}. Every method needs every data set, with the same rows, "
                    "and its searches need one `name`."
                )
            if splits[method] != splits[example["method"]]:
                raise InputError(
                    f"The methods {example['method']!r} and {method!r} were scored on different "
                    f"splits of {dataset}. Search with the same seeds, folds and test rows."
                )
    for metric, methods in searches.groupby("metric")["method"].unique().items():
        if len(methods) == 1:
            raise InputError(
                f"Only the method {methods[0]!r} was tuned for {metric}. Add the searches of "
                "another, with a `name` of their own."
            )


def _test_scores(searches: pd.DataFrame) -> pd.DataFrame:
    for search in searches.itertuples():
        if not search.test:
            raise InputError(f"{search.folder} has no held-out scores. Search with some test rows.")
        if search.metric not in search.test:
            hint = suggest(search.metric, search.test)
            raise InputError(f"{search.folder} has no score for {search.metric!r}. {hint}")
    scores = [search.test[search.metric] for search in searches.itertuples()]
    return searches[["method", *_CELL]].assign(score=scores)


def _fold_scores(searches: pd.DataFrame) -> pd.DataFrame:
    folds = searches.explode("fold_scores").rename(columns={"fold_scores": "score"})
    folds["fold"] = folds.groupby(level=0).cumcount()
    # Where a fold's labels leave the metric undefined, they do so for every method.
    return folds[["method", *_CELL, "fold", "score"]].dropna()


def _gap_errors(searches: pd.DataFrame) -> dict[str, float]:
    """Return, by metric, the standard error of the gap between two methods on their test rows.

    Searches of one split store their scores on the same resamples. Seeds share rows, so their
    errors are averaged and do not shrink.
    """
    errors = {}
    for metric, rows in searches.groupby("metric"):
        files = rows.assign(file=[Folder(path).resamples for path in rows["folder"]])
        if rows["method"].nunique() == 2 and all(file.exists() for file in files["file"]):
            gaps = (np.subtract(*map(np.load, pair)) for _, pair in files.groupby("seed")["file"])
            errors[metric] = float(np.mean([np.nanstd(gap) for gap in gaps]))
    return errors
