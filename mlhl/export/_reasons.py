"""Find what pushed a label up, by asking the model again without each part of the row.

This is known as occlusion. It needs nothing but probabilities, so it explains any model as a whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from sklearn.utils import gen_batches

from mlhl.export._causes import Cause, Causes
from mlhl.typing import Array, Table

#: A row with more causes has them tried in groups, and then those inside the strongest groups.
_MOST_SINGLES, _GROUPS, _SUBGROUPS = 48, 24, 12
#: An effect is rounded to here, which is above the noise of 32-bit sums.
_DECIMALS = 6
#: Beside the label's strongest reason, one under this share of it is not worth reading.
_SMALLEST_SHARE = 0.02
#: The model gets so many rows at a time, or fewer if they or the answers would have more cells.
_BATCH_ROWS, _BATCH_CELLS = 5000, 4_000_000

Group = Sequence[Cause]


@dataclass
class _Inquiry:
    """One row's causes, on their way from untried groups to tried single ones."""

    row: int
    labels: Array
    untried: list[Group]
    singles: list[Cause] = field(default_factory=list)
    effects: list[Array] = field(default_factory=list)

    def learn(self, effects: Array, n_reasons: int) -> None:
        """Take the effects of the untried groups, and split those among some label's strongest."""
        groups, strengths = [], []
        for group, effect in zip(self.untried, effects.round(_DECIMALS), strict=True):
            if len(group) == 1:
                self.singles.append(group[0])
                self.effects.append(effect)
            else:
                groups.append(group)
                strengths.append(effect)
        strongest = np.unique(_ranked(np.array(strengths + self.effects))[:n_reasons])
        chosen = (groups[i] for i in strongest if i < len(groups))
        self.untried = [part for group in chosen for part in _split(group, _SUBGROUPS)]

    def reasons(self, n_reasons: int) -> Iterator[tuple[int, Cause, float]]:
        """Yield each label's strongest causes, with their effects."""
        effects = np.array(self.effects).reshape(-1, len(self.labels))
        for label, own, order in zip(self.labels, effects.T, _ranked(effects).T, strict=True):
            for i in order[:n_reasons]:
                if own[i] > 0 and own[i] >= _SMALLEST_SHARE * own[order[0]]:
                    yield int(label), self.singles[i], float(own[i])


def find_reasons(
    predict_proba: Callable[[Table], Array],
    causes: Causes,
    proba: Array,
    wanted: Array,
    n_reasons: int,
) -> Iterator[tuple[int, int, Cause, float]]:
    """Yield the row, label, cause and effect of each reason, by row and label, strongest first.

    Parameters
    ----------
    predict_proba : callable
    causes : Causes
    proba : ndarray of shape (n_samples, n_labels)
        What the model gives the rows as they are.
    wanted : ndarray of shape (n_samples, n_labels)
        True for the labels to explain.
    n_reasons : int
    """
    batch_rows = int(np.clip(_BATCH_CELLS // (causes.width + proba.shape[1]), 1, _BATCH_ROWS))
    inquiries = []
    for row in np.flatnonzero(wanted.any(axis=1)).tolist():
        own = causes.of(row)
        groups = _split(own, _MOST_SINGLES if len(own) <= _MOST_SINGLES else _GROUPS)
        inquiries.append(_Inquiry(row, np.flatnonzero(wanted[row]), groups))
    while unfinished := [each for each in inquiries if each.untried]:
        effects = [np.zeros((len(each.untried), len(each.labels))) for each in unfinished]
        questions = [
            (variant, weight, each.labels, effect)
            for each, table in zip(unfinished, effects, strict=True)
            for group, effect in zip(each.untried, table, strict=True)
            for variant, weight in causes.variants(each.row, group)
        ]
        for batch in gen_batches(len(questions), batch_rows):
            answers = predict_proba(causes.build([question[0] for question in questions[batch]]))
            for question, answer in zip(questions[batch], answers, strict=True):
                variant, weight, labels, effect = question
                effect += weight * (proba[variant.row, labels] - answer[labels])
        for each, table in zip(unfinished, effects, strict=True):
            each.learn(table, n_reasons)
    for each in inquiries:
        yield from ((each.row, *reason) for reason in each.reasons(n_reasons))


def _split(causes: Group, n_groups: int) -> list[Group]:
    bounds = np.linspace(0, len(causes), min(n_groups, len(causes)) + 1).round().astype(int)
    return [causes[start:end] for start, end in pairwise(bounds.tolist())]


def _ranked(effects: Array) -> Array:
    return np.argsort(-effects, axis=0, kind="stable")
