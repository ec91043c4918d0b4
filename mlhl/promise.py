"""Thresholds that keep a promise of precision for each label."""

import functools
import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, betainc
from scipy.stats import binom
from sklearn.utils.validation import check_is_fitted

from mlhl.base import check_labels
from mlhl.rules import Rule
from mlhl.typing import Array

__all__ = ["SET_ASIDE", "PrecisionThresholds"]

#: The share of the training rows that tests the thresholds, and that no model is fitted on.
SET_ASIDE = 1 / 3
#: A start is judged by the precision of this many times its rows, to keep it clear of a cliff.
_LOOK_AHEAD = 1.15
#: Of starts whose chances to pass differ by less, the highest is taken.
_LIKE_CHANCE = 0.01


class _Cuts(NamedTuple):
    """One label's thresholds in descending order, and the rows that reach each."""

    thresholds: Array
    counts: Array
    hits: Array
    #: How many independent rows those are worth.
    sizes: Array

    @property
    def precisions(self) -> Array:
        return np.asarray(self.hits / self.counts)


class PrecisionThresholds(Rule):
    """A threshold for each label, such that at least ``precision`` of its predictions are right.

    `fit` makes a plan from out-of-fold scores, and promises nothing. `certify` then tests
    thresholds on rows that had no part in the model or the plan. It goes from the planned start
    downwards, and stops at the first binomial test that fails. A fixed sequence needs no
    correction for the number of tests. The start is a number of rows, not a score, since the final
    model's scores may have another scale. That assumes that a lower threshold is no more precise.

    Parameters
    ----------
    precision : float between 0 and 1, default=0.9
    confidence : float between 0 and 1, default=0.95
        The chance, for each label, that its true precision is at least ``precision``.
    n_rows : int, default=None
        The number of rows that `certify` will get. None means as many as `fit` gets.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_labels,)
        Infinite for a label that is never predicted. Until `certify`, they are a forecast.
    starts_ : ndarray of shape (n_labels,)
        The share of the rows that reach the first threshold to test.

    References
    ----------
    Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test: Calibrating Predictive
    Algorithms to Achieve Risk Control".

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> scores = rng.random((4000, 2))
    >>> Y = rng.random((4000, 2)) < scores * [1, 0.5]
    >>> rule = PrecisionThresholds(0.8).fit(scores[:2000], Y[:2000])
    >>> rule.certify(scores[2000:], Y[2000:]).predict([[0.9, 0.9], [0.5, 0.5]]).tolist()
    [[1, 0], [0, 0]]
    """

    decides_constants = True

    def __init__(
        self, precision: float = 0.9, *, confidence: float = 0.95, n_rows: int | None = None
    ) -> None:
        self.precision = precision
        self.confidence = confidence
        self.n_rows = n_rows

    @property
    def fewest_rows(self) -> int:
        """How many predictions it takes to keep the promise, if none of them is wrong."""
        return math.ceil(math.log(1 - self.confidence, self.precision))

    def fit(
        self, scores: Array, y: Array, *, tau: float | None = None, groups: Array | None = None
    ) -> Self:
        """Make the plan. ``groups`` is as for `certify`, and ``tau`` is ignored."""
        self._learn(*self._check_fit(scores, y), groups)
        return self

    def certify(self, scores: Array, y: Array, *, groups: Array | None = None) -> Self:
        """Set the thresholds by the final model's scores for rows that are new to it.

        Rows with equal ``groups``, such as copies, count as if they were right or wrong together.
        """
        check_is_fitted(self)
        scores, Y = np.asarray(scores, dtype=np.float64), check_labels(y, unknown=True)
        if not scores.shape == Y.shape == (len(Y), len(self.starts_)):
            raise ValueError(
                f"scores and y must both have the shape (n_samples, {len(self.starts_)}); "
                f"got {scores.shape} and {Y.shape}."
            )
        self.thresholds_ = np.array(
            [
                self._last_to_pass(_cuts(column, truth, groups), round(start * len(Y)))
                for column, truth, start in zip(scores.T, Y.T, self.starts_, strict=True)
            ]
        )
        return self

    def _last_to_pass(self, cuts: _Cuts, first: int) -> float:
        # Too few rows fail whatever their labels are, so they are not put to the test.
        tested = (cuts.counts >= first) & (cuts.sizes >= self.fewest_rows)
        cuts = _Cuts(*(each[tested] for each in cuts))
        passed = np.logical_and.accumulate(self._passes(cuts.precisions, cuts.sizes))
        return _with_most_hits(cuts, passed)

    def _learn(self, scores: Array, Y: Array, groups: Array | None = None) -> None:
        for name, value in (("precision", self.precision), ("confidence", self.confidence)):
            if not 0 < value < 1:
                raise ValueError(f"{name} must be a number between 0 and 1; got {value!r}.")
        n_rows = self.n_rows or len(Y)
        self.starts_, self.thresholds_ = np.zeros(Y.shape[1]), np.full(Y.shape[1], np.inf)
        scale = n_rows / len(Y)
        for label in np.flatnonzero((Y == 1).sum(axis=0) * scale >= self.fewest_rows):
            cuts = _cuts(scores[:, label], Y[:, label], groups)
            self.starts_[label] = self._likeliest_start(cuts, n_rows, scale) / n_rows
            passes = self._passes(cuts.precisions, cuts.sizes * scale)
            self.thresholds_[label] = _with_most_hits(cuts, passes)

    def _likeliest_start(self, cuts: _Cuts, n_rows: int, scale: float) -> float:
        """Return the number of best rows that is likeliest to pass. A failure loses the label."""
        sizes = _sizes_by_errors(self.precision, self.confidence, n_rows)
        sizes = sizes[sizes <= cuts.hits[-1] * scale / self.precision]
        reached = np.maximum.accumulate(cuts.sizes)
        at = reached.searchsorted(_LOOK_AHEAD * sizes / scale).clip(max=len(reached) - 1)
        error_rates = (cuts.counts[at] - cuts.hits[at] + 1) / (cuts.counts[at] + 2)
        chances = bdtr(np.arange(len(sizes)), sizes, error_rates)
        counts = sizes * (cuts.counts[at] / cuts.sizes[at])
        return float(counts[np.argmax(chances >= chances.max() - _LIKE_CHANCE)])

    def _passes(self, precisions: Array, sizes: Array) -> Array:
        """Tell where the one-sided Clopper-Pearson bound reaches the promise."""
        passes = precisions > self.precision
        hits, sizes = (precisions * sizes)[passes], sizes[passes]
        passes[passes] = betainc(hits, sizes - hits + 1, self.precision) <= 1 - self.confidence
        return passes

    def _decide(self, scores: Array) -> Array:
        return np.asarray(scores >= self.thresholds_)


def _cuts(scores: Array, truth: Array, groups: Array | None) -> _Cuts:
    """Cut midway between each two distinct scores of the rows whose label is known."""
    known = np.flatnonzero(~np.isnan(truth))
    order = known[np.argsort(-scores[known])]
    scores, counts = scores[order], np.arange(1, len(order) + 1)
    hits, sizes = np.cumsum(truth[order] == 1), counts.astype(np.float64)
    if groups is not None:
        # Kish's effective size: the count squared, over the sum of each group's count squared.
        members = pd.Series(np.asarray(groups)[order])
        sizes = sizes**2 / np.cumsum(2 * members.groupby(members).cumcount().to_numpy() + 1)
    below = np.append(scores[1:], -np.inf)[: len(scores)]
    middles = (scores + below) / 2
    # No number lies between two neighbouring floats, and no score below the last.
    thresholds = np.where(middles > below, middles, scores)
    return _Cuts(*(each[scores > below] for each in (thresholds, counts, hits, sizes)))


@functools.lru_cache(maxsize=8)
def _sizes_by_errors(precision: float, confidence: float, most: int) -> Array:
    """Return the fewest predictions that pass with no error, with one, and so on."""
    allowed = binom.ppf(1 - confidence, np.arange(1, most + 1), 1 - precision) - 1
    return np.flatnonzero(np.diff(allowed, prepend=-1)) + 1


def _with_most_hits(cuts: _Cuts, allowed: Array) -> float:
    """Return the highest of the ``allowed`` thresholds that have the most recall."""
    if not allowed.any():
        return math.inf
    return float(cuts.thresholds[allowed][cuts.hits[allowed].argmax()])
