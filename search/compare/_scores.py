"""Check a long table of scores, and arrange one metric's as blocks × methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlhl.errors import InputError, suggest
from mlhl.metrics import METRICS, greater_is_better

MAX_METHODS = 50
#: Columns that number the repeats of one method in one block.
REPEATS = ("seed", "repeat", "fold")
#: Whether higher is better, for the project's metrics and the other usual ones.
_DIRECTIONS = (
    {name: greater_is_better(name) for name in METRICS}
    | dict.fromkeys(("accuracy", "auc", "f1", "precision", "recall"), True)
    | dict.fromkeys(("coverage_error", "hamming_loss", "one_error", "ranking_loss"), False)
)


@dataclass(frozen=True)
class Scores:
    """One metric's scores, with none missing."""

    metric: str
    greater_is_better: bool
    #: A row for each block and a column for each method, with repeats averaged.
    means: pd.DataFrame
    #: The same before averaging. The index holds the blocks, then what tells repeats apart.
    repeats: pd.DataFrame
    #: The standard error of the gap between two methods on one block's test rows, if it is known.
    gap_error: float | None = None

    @property
    def averaged(self) -> list[str]:
        """The columns that were averaged over."""
        index = self.repeats.index
        return [n for n in index.names[self.means.index.nlevels :] if len(index.unique(n)) > 1]

    @property
    def gains(self) -> pd.DataFrame:
        """The means, turned so that higher is better."""
        return self.means if self.greater_is_better else -self.means


def arrange(
    table: pd.DataFrame,
    methods: str,
    blocks: Sequence[str],
    metric: str | None,
    directions: Mapping[str, bool],
) -> list[Scores]:
    """Return the scores of each metric in a long table, or of ``metric`` alone."""
    if "metric" not in table and metric is not None:
        table = table.assign(metric=metric)
    _check_columns(table, methods, blocks)
    keys = ["metric", methods, *blocks, *(name for name in REPEATS if name in table)]
    table = table.reset_index(drop=True).assign(**{key: _names(table[key]) for key in keys})
    for block in blocks:
        _check_spelling(table[block])
    found = list(table["metric"].unique())
    for name in [*directions, *([] if metric is None else [metric])]:
        if name not in found:
            raise InputError(f"There are no scores for the metric {name!r}. {suggest(name, found)}")
    return [
        _arrange_metric(name, rows.drop(columns="metric"), methods, list(blocks), directions)
        for name, rows in table.groupby("metric", sort=False)
        if metric in (None, name)
    ]


def _check_columns(table: pd.DataFrame, methods: str, blocks: Sequence[str]) -> None:
    fixes = {
        methods: "Name the column of methods with --methods.",
        **dict.fromkeys(blocks, "Name the columns of blocks with --blocks."),
        "score": "The table needs one row for each score, with the number under 'score'.",
        "metric": "Add one, or name the metric with --metric.",
    }
    if not blocks or len(fixes) < len(blocks) + 3:
        raise InputError(
            "--methods and --blocks must name different columns, other than metric and score; "
            f"got {methods!r} and {', '.join(blocks)!r}."
        )
    for name, fix in fixes.items():
        if name not in table:
            columns = ", ".join(map(repr, table.columns[:25]))
            raise InputError(f"The scores have no column {name!r}, only {columns}. {fix}")
    if table.empty:
        raise InputError("The table has no scores. Add one row for each.")


def _names(column: pd.Series) -> list[str]:
    names = column.astype("string").fillna("").str.strip()
    if (blank := np.flatnonzero(names == "")).size:
        raise InputError(
            f"Row {blank[0] + 1} of the scores has no {column.name}. Fill that column in every row."
        )
    return list(names)


def _check_spelling(column: pd.Series) -> None:
    """Refuse "Yeast" beside "yeast", which would count one data set twice."""
    names = column.drop_duplicates()
    for _, alike in names.groupby(names.str.normalize("NFKC").str.casefold()):
        if len(alike) > 1:
            first, second, *_ = alike
            raise InputError(f"The {column.name} {first!r} is also written {second!r}. Choose one.")


def _arrange_metric(
    metric: str, rows: pd.DataFrame, methods: str, blocks: list[str], directions: Mapping[str, bool]
) -> Scores:
    greater = directions.get(metric, _DIRECTIONS.get(metric))
    if greater is None:
        raise InputError(
            f"Is a higher {metric!r} better or worse? Name it after --higher-is-better or "
            "--lower-is-better."
        )
    names = list(rows[methods].unique())
    if not 2 <= len(names) <= MAX_METHODS:
        raise InputError(
            f"A comparison takes 2 to {MAX_METHODS} methods, but {metric!r} has {len(names)} in "
            f"the column {methods!r}, starting with {names[0]!r}. Check --methods and --metric."
        )
    rows = rows.assign(score=_numbers(rows, [methods, *blocks]))
    index = [*blocks, *_repeat_columns(rows, methods, blocks)]
    if not (twice := rows[rows.duplicated([methods, *index])]).empty:
        raise InputError(
            f"There is more than one {metric!r} score for {_place(twice, [methods, *index])}. "
            "Remove the extra rows, or tell them apart in a column named seed or fold."
        )
    order = rows.set_index(index).index.unique()
    repeats = rows.pivot(index=index, columns=methods, values="score").reindex(order)[names]
    _check_complete(repeats, metric)
    # Rounding keeps sums of the same numbers in another order from breaking a tie.
    means = repeats.groupby(blocks, sort=False).mean().round(12)
    _check_units(means, metric)
    return Scores(metric, greater, means, repeats)


def _numbers(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    numbers = pd.to_numeric(rows["score"], errors="coerce").astype(float)
    if not (bad := rows[rows["score"].notna() & ~np.isfinite(numbers)]).empty:
        raise InputError(
            f"The score for {_place(bad, keys)} is {str(bad['score'].iloc[0])!r}. "
            "Write each score as a plain number."
        )
    return numbers


def _repeat_columns(rows: pd.DataFrame, methods: str, blocks: list[str]) -> list[str]:
    """Return the columns by which the methods' rows are paired inside a block.

    Besides `REPEATS`, these are the columns that vary for one method in one block and
    whose values the methods share. That leaves out the identifiers of runs.
    """
    keys = [methods, *blocks]
    columns = [name for name in REPEATS if name in rows and name not in keys]
    for name in rows.columns.difference([*keys, *columns, "score"], sort=False):
        varies = rows.groupby([*keys, *columns])[name].nunique(dropna=False).max() > 1
        if varies and rows.groupby(name)[methods].nunique().max() > 1:
            columns.append(name)
    return columns


def _check_complete(repeats: pd.DataFrame, metric: str) -> None:
    missing = repeats.isna().stack()
    if missing.any():
        cells = missing[missing].index.to_frame(index=False)
        raise InputError(
            f"The {metric!r} score is missing for {_place(cells, list(cells))} ({len(cells)} "
            f"missing of {repeats.size}). The tests need every method on the same blocks and "
            "splits: check the spelling, add the scores, or leave out that method or block."
        )


def _check_units(means: pd.DataFrame, metric: str) -> None:
    fractions, percentages = means.max() <= 1, means.min() > 1
    if metric in METRICS and greater_is_better(metric) and fractions.any() and percentages.any():
        raise InputError(
            f"The {metric!r} scores of {fractions.idxmax()!r} look like fractions and those of "
            f"{percentages.idxmax()!r} like percentages. Give all in one unit."
        )


def _place(rows: pd.DataFrame, keys: list[str]) -> str:
    """Name the first row by its keys."""
    return ", ".join(f"{key} {str(rows[key].iloc[0])!r}" for key in keys)
