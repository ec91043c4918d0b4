"""What a search hands to its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from mlhl.typing import Array, Table
from search.report._dependence import Dependence


@dataclass(frozen=True)
class Findings:
    """Everything that the report of a search shows.

    Attributes
    ----------
    result : dict
        The content of ``result.json``.
    trials : DataFrame
        The content of ``trials.csv``.
    Y_train : ndarray or CSR matrix of shape (n_samples, n_labels)
        The labels of the rows that the search saw.
    Y : ndarray of shape (n_scored_rows, n_labels)
        The labels of the rows that the winner is scored on.
    held_out : bool
        Whether those are held-out rows. If not, they are training rows, predicted out of fold.
    predictions : dict
        ``(predicted, proba)`` for those rows, under ``"winner"``, ``"low_level"`` and
        ``"trivial"``.
    resampled : ndarray of shape (n_resamples,)
        The winner's score on the resamples that gave the interval in ``result``.
    groups : ndarray or None
        Equal for those of these rows that belong together.
    unseen_tags : list of str
        The names of the last columns of ``Y``, which no training row has.
    surface : tuple of three arrays, or None
        ``lams``, ``taus`` and the winner's cross-validation score at each pair, with shape
        ``(len(lams), len(taus))``.
    importance : dict
        Each parameter's share of the variation in score.
    graphs : list of igraph.Graph
        The exported model's graph for each label, or none at all. That model may have been
        fitted on the held-out rows too.
    dependence : Dependence or None
        What the labels depend on.
    notes : list of str
        What a reader should know about the data or the run.
    """

    result: Mapping[str, Any]
    trials: pd.DataFrame
    Y_train: Table
    Y: Array
    held_out: bool
    predictions: Mapping[str, tuple[Array, Array]]
    resampled: Array
    groups: Array | None = None
    unseen_tags: Sequence[str] = ()
    surface: tuple[Array, Array, Array] | None = None
    importance: Mapping[str, float] = field(default_factory=dict)
    graphs: Sequence[Any] = ()
    dependence: Dependence | None = None
    notes: Sequence[str] = ()
