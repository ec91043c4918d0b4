"""A second level, which sees several models' scores for a label and the other labels' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from mlhl._calibration import fit_logistic, fit_logistics, log_odds
from mlhl.base import label_shares
from mlhl.typing import Array

__all__ = ["Stacker", "can_stack"]

_MOST_LABELS, _MOST_ROWS, _MOST_POOLED = 64, 20_000, 200_000
#: The precision of the priors on a member's weight, another label's weight and the intercept.
_PRECISIONS = 30.0, 2.0, 0.3
_MARGIN = 1e-4


def can_stack(Y: Array) -> bool:
    """Tell whether there are few enough labels, since the time grows with their cube."""
    return bool(Y.shape[1] <= _MOST_LABELS)


@dataclass(frozen=True, eq=False)
class Stacker:
    """A logistic regression for each label, drawn towards one that serves all labels.

    Attributes
    ----------
    coef : ndarray of shape (n_labels, n_models + n_labels + 1)
        The weights of each model's log odds, of each label's blended probability, and of one.
    shares : ndarray of shape (n_labels,)
    """

    coef: Array
    shares: Array

    @classmethod
    def learn(cls, probas: Sequence[Array], mean: Array, Y: Array) -> Self:
        """Learn from the models' out-of-fold probabilities, and their blend ``mean``."""
        rows = slice(None, None, 1 + len(Y) // _MOST_ROWS)
        odds, mean, shares, Y = _odds(probas)[rows], mean[rows], label_shares(Y), Y[rows]
        known, n = ~np.isnan(Y), len(probas)
        cells = np.random.default_rng(0).permutation(known.sum())[:_MOST_POOLED]
        inputs = np.column_stack([odds[known][cells], np.ones(len(cells))])
        pooled = fit_logistic(inputs, Y[known][cells], np.r_[np.full(n, 1 / n), 0])
        prior = np.r_[pooled[:-1], np.zeros(Y.shape[1]), pooled[-1]]
        precision = np.repeat(_PRECISIONS, [n, Y.shape[1], 1])
        coef = []
        for label, own in enumerate(known.T):
            if len(np.unique(Y[own, label])) < 2:  # These rows cannot tell when the label is on.
                coef.append(prior)
                continue
            Z = np.vstack([odds[own, label].T, (mean[own] - shares).T, np.ones(own.sum())])
            coef += [*fit_logistics(Z[None], Y[None, own, label], prior[None], precision)]
        return cls(np.array(coef), shares)

    def apply(self, probas: Sequence[Array], mean: Array) -> Array:
        """Return the stacked probabilities."""
        own, others = np.split(self.coef[:, :-1], [len(probas)], axis=1)
        odds = (_odds(probas) * own).sum(axis=2) + (mean - self.shares) @ others.T
        return np.asarray(expit(odds + self.coef[:, -1]))


def _odds(probas: Sequence[Array]) -> Array:
    return log_odds(np.stack(probas, axis=2), _MARGIN)
