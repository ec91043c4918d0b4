"""Score a stored model on labelled rows."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlhl.data import row_groups
from mlhl.data.later import Source, read_for_scoring
from mlhl.errors import check_keys
from mlhl.export import load_model
from mlhl.metrics import METRICS, counted_as
from mlhl.objective import Metric
from search.export import fetched_model
from search.finish.later import changes, judge_later, predict_later, suspects
from search.record.destination import filling, new_folder, refuse_filled
from search.record.folder import FORMAT_VERSION, read_json, write_json
from search.record.scratch import scratch_folder
from search.record.tables import write_csv
from search.record.training import Training
from search.report.evaluation import write_evaluation
from search.settings.config import FILE_OPTIONS
from search.settings.metric import DEFAULT_METRICS, find_metric
from search.tracking import StoreError, reaching_store
from search.tracking.service import log_evaluation

__all__ = ["evaluate_model"]

_NO_PROFILE = (
    "The model has no record of its training rows. So rows that repeat those are scored too, and "
    "changes in shares are not found. `mlhl refit` gives a model that has one."
)


def evaluate_model(
    model: str | Path,
    data: Source,
    *,
    out: str | Path | None = None,
    keep: str | list[str] | None = None,
    split: str | None = None,
    trust: bool = False,
    tracking: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Score a stored model on labelled rows, and say what has changed since its training.

    Parameters
    ----------
    model : str or path
        A result folder, a model folder, an MLflow run id, ``models:/NAME@ALIAS`` or
        ``models:/NAME/VERSION``.
    data : str, path or data frame
        A file, a named set or a table, with the features and the labels that the model knows.
    out : path, optional
        A new or empty folder for ``result.json``, ``report.html`` and ``suspects.csv``. The
        default is a new one under ``runs/``.
    keep : str or list of str, optional
        The columns that are shown beside a doubted label.
    split : {"train", "test"}, optional
        The part of a named set. The default is "test".
    trust : bool, default=False
        Whether the model may hold, or its metric import, code that is not part of ``mlhl``.
    tracking : bool, default=True
        Whether to log a run to MLflow.
    **options
        How the file is written, as for `load_dataset`: ``encoding``, ``header``, ``decimal``,
        ``date_order``, ``tag_separator`` and ``blank_labels``.

    Returns
    -------
    dict
        The content of ``result.json``, with the scores under ``test``.
    """
    check_keys(options, FILE_OPTIONS, "the arguments of evaluate_model")
    if out is not None:
        refuse_filled(Path(out), "--out")
    with fetched_model(model, trust=trust) as stored:
        loaded, training = load_model(stored.path, trust=trust), Training.read(stored.path)
        profile, groups, promised = (
            (training.profile, training.groups, training.precision) if training else (None,) * 3
        )
        rows, written = read_for_scoring(
            data, loaded.schema, split=split, keep=keep, groups=groups, **options
        )
        metric, cautions = _metric(training, stored.metric, rows.schema.task, trust=trust)
        repeats = np.zeros(len(rows.Y), dtype=bool)
        if training is None:
            cautions.append(_NO_PROFILE)
        elif not (isinstance(data, str) and data == training.named_set and split != "train"):
            repeats = training.profile.repeats(rows)  # A published split stays as others have it.
        answered = predict_later(loaded, rows, row_groups(rows.X, rows.groups))
        doubted, cells = suspects(rows, answered, profile, written)
        scores = judge_later(rows, answered, repeats, metric, promised)
        with filling(Path(out or new_folder(f"{rows.name[:29]}-evaluation"))) as folder:
            result = {
                "format_version": FORMAT_VERSION,
                "model": stored.name,
                "folder": str(folder.path),
                **scores,
                "search_score": stored.record.metrics.get(f"test_{metric.name}"),
                "changes": changes(rows, profile),
                "n_suspects": len(doubted),
                "cautions": scores["cautions"] + cautions,
                "notes": [note for note in rows.notes if not note.startswith("Tags that no")],
                "run_id": None,
            }
            write_csv(pd.concat([doubted, cells], axis=1), folder.path / "suspects.csv")
            write_evaluation(folder.path / "report.html", result, doubted, cells)
            write_json(folder.result, result)
        if tracking:
            try:
                with reaching_store(), scratch_folder() as files:
                    # The store may be shared, so its page names the rows and does not show them.
                    write_evaluation(files / "report.html", result, doubted, cells[[]])
                    shutil.copy(folder.result, files)
                    result["run_id"] = log_evaluation(result, stored.path, files)
            except StoreError as error:
                result["notes"].append(f"The evaluation is not in MLflow. {error}")
            write_json(folder.result, result)
    return read_json(folder.result)


def _metric(
    training: Training | None, searched: str | None, task: str, *, trust: bool
) -> tuple[Metric, list[str]]:
    """Return the search's metric or, with a caution, the default in place of the user's own."""
    default = DEFAULT_METRICS[task]
    name = training.metric if training else searched or default
    if counted_as(name) in METRICS or (trust and "." in name):
        return find_metric(name), []
    how = " To import and run it, pass --trust." * ("." in name)
    caution = f"The search was for your own metric, {name!r}. Here {default} takes its place.{how}"
    return find_metric(default), [caution]
