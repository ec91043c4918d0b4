"""Judge a stored model on later rows: its scores, what has changed, and the labels it doubts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from mlhl.data import Dataset, take_rows
from mlhl.data.later import Written
from mlhl.data.profile import Profile, unseen_values
from mlhl.errors import InputError, listing
from mlhl.export import Model
from mlhl.objective import Metric
from mlhl.typing import Array
from search.finish.answers import Scored, gathered, repeated
from search.finish.verdict import find_headline
from search.report import format_score
from search.report.evaluation import break_down

__all__ = ["changes", "judge_later", "predict_later", "suspects"]

#: The chance of calling any promise broken that holds.
_ALPHA = 0.05
_MOST_SUSPECTS, _MOST_VALUES = 1000, 20


def predict_later(model: Model, data: Dataset, groups: Array) -> Scored:
    """Return the labels and the model's answers, with a column for each tag that it lacks."""

    def answered(lines: slice) -> list[Array]:
        X = take_rows(data.X, lines)
        return [model.predict(X).to_numpy(), model.predict_proba(X).to_numpy()]

    Y = np.column_stack([data.Y, *data.unseen.values()])
    predicted, proba = gathered(Y.shape, answered)
    if data.Y.dtype.kind == "f":
        Y[np.isnan(data.Y).all(axis=1)] = np.nan
    return Scored(Y, groups, {"winner": (predicted, proba)})


def judge_later(
    data: Dataset, whole: Scored, repeats: Array, metric: Metric, promised: float | None
) -> dict[str, Any]:
    """Return the scores of ``result.json``, on the labelled rows that are not ``repeats``.

    ``promised`` is the precision that each label should have, if any.
    """
    if not (labelled := np.any(~np.isnan(whole.Y), axis=1)).any():
        raise InputError(f"No row of {data.name} has a label that is known.")
    classes = (*data.label_names, *data.unseen) if data.schema.task == "single" else None
    metric, fair = replace(metric, lenient=True, classes=classes), labelled & ~repeats
    n_left_out = int((labelled & repeats).sum())
    on_all = whole.take(labelled).scores(metric, "winner") if n_left_out else None
    scored = whole.take(fair if fair.any() else labelled)
    ours, trivial = scored.predictions["winner"], metric.best_constant(scored.Y)
    if promised:  # Or the trivial predictor would get all of the recall by breaking the promise.
        trivial = (trivial[1] >= promised).astype(np.int8), trivial[1]
    scored = replace(
        scored, predictions={"winner": ours, "trivial": repeated(trivial, scored.Y.shape)}
    )
    scores = {key: scored.scores(metric, key) for key in scored.predictions}
    headline, n_rows = find_headline(metric, scored)[0], int(labelled.sum())
    result: dict[str, Any] = {
        "task": data.schema.task,
        "metric": metric.name,
        "test": scores["winner"] if fair.any() else None,
        "headline": headline if fair.any() else None,
        "test_all": on_all,
        "test_rows_left_out": n_left_out,
        "baselines": {"trivial": {"test": scores["trivial"] if fair.any() else None}},
        "data": {"name": data.name, "test_rows": n_rows, "label_names": data.label_names},
    }
    result |= break_down(result, scored.Y, ours, scored.groups, list(data.unseen))
    result["promise"] = promised and {
        "precision": promised,
        "broken": _broken(result["labels"], promised) if fair.any() else [],
    }
    return result | {"cautions": list(_cautions(data, result))}


def _broken(labels: list[dict[str, Any]], promised: float) -> list[str]:
    """Name the labels whose precision is below the promise by more than chance."""
    given = [label for label in labels if label["predicted"]]
    return [
        label["name"]
        for label in given
        for hits in [round(label["precision"] * label["predicted"])]
        if binom.cdf(hits, label["predicted"], promised) < _ALPHA / len(given)
    ]


def _cautions(data: Dataset, result: Mapping[str, Any]) -> Iterator[str]:
    n_rows, n_left_out = result["data"]["test_rows"], result["test_rows_left_out"]
    if n_rows < len(data.Y):
        yield f"{len(data.Y) - n_rows:,} rows have no known label, and are left out."
    if n_left_out:
        score = format_score(result["test_all"][result["metric"]], 3)
        effect = "and are left out" if result["test"] else "so there is no test score"
        yield (
            f"{n_left_out:,} of the {n_rows:,} rows repeat a training row or group, {effect}. "
            f"With them, the score would be {score}."
        )
    if (promise := result["promise"]) and promise["broken"]:
        yield (
            f"The promised precision of {promise['precision']:g} does not hold on these rows for "
            f"{listing(promise['broken'])}. Refit on recent rows."
        )
    if data.unseen:
        yield f"Tags that the model lacks count as missed: {listing([*data.unseen])}."
    n_absent = sum(not label["true"] for label in result["labels"])
    if n_absent and result["metric"] == "f1_macro":
        yield f"{n_absent:,} labels are on no scored row. As in scikit-learn, they count as 0."


def changes(data: Dataset, profile: Profile | None) -> dict[str, Any]:
    """Return what is different from training. Without a profile, shares cannot be compared."""
    tags = {tag: int(column.sum()) for tag, column in data.unseen.items()}
    return {
        "labels": profile and [each._asdict() for each in profile.changed_labels(data)],
        "columns": profile and [each._asdict() for each in profile.changed_columns(data)],
        "unseen_categories": {
            name: {"count": len(counts), "commonest": dict(counts.most_common(_MOST_VALUES))}
            for name, counts in unseen_values(data).items()
        },
        "unseen_tags": dict(sorted(tags.items(), key=lambda item: -item[1])),
    }


def suspects(
    data: Dataset, whole: Scored, profile: Profile | None, written: Written
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the label cells that the model is surest are wrong, and the cells of their rows."""
    (predicted, proba), Y = whole.predictions["winner"], whole.Y
    names = np.array([*data.label_names, *data.unseen], dtype=object)
    # Of a label that was constant in training, or absent, the model is sure for no reason.
    learned = np.arange(len(names)) < len(data.label_names)
    if profile:
        learned[: len(profile.labels)] = [0 < on < known for on, known in profile.labels.values()]
    doubted = (1 - predicted == Y) & learned
    if data.schema.task == "single":  # The other class's cell would name the row again.
        doubted &= Y == 1
    rows, labels = np.nonzero(doubted)
    doubt = np.abs(Y[rows, labels] - proba[rows, labels])
    surest = np.argsort(-doubt, kind="stable")[: min((doubt > 0.5).sum(), _MOST_SUSPECTS)]
    rows, labels = rows[surest], labels[surest]
    cells = written(rows)
    found = {
        "row": cells.index,
        "label": names[labels],
        "given": Y[rows, labels].astype(int),
        "probability": proba[rows, labels],
        "given_labels": ["|".join(names[Y[row] == 1]) for row in rows],
        "predicted_labels": ["|".join(names[predicted[row] == 1]) for row in rows],
    }
    return pd.DataFrame(found), cells.reset_index(drop=True)
