"""A linear model for each of many labels, on sparse rows."""

from typing import Self

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from scipy.special import expit
from sklearn.utils import gen_batches

from mlhl._calibration import fit_logistic
from mlhl._out_of_fold import with_constants
from mlhl.base import MultiLabelClassifier, dense_labels, label_shares
from mlhl.errors import check_choice
from mlhl.lowlevel._dual import BLOCK, DualProblem
from mlhl.lowlevel._inputs import BATCH_ROWS, check_positive, sparse_rows
from mlhl.metrics import score
from mlhl.typing import Array, Table

LOSSES = ("squared_hinge", "logistic")
#: The values of C that are tried in turn, for the squared hinge. The logistic loss is flatter.
_PATH, _LOGISTIC_FACTOR = 0.04 * 3.0 ** np.arange(7), 8
_HELD_SHARE, _MOST_PROBED = 0.2, 15_000
#: A fall in average precision that does not yet end the path.
_PLATEAU = 0.002
#: How quickly a label's frequency stops counting as its margin rises from that of a plain no.
_SHARPNESS = 8


class LinearClassifier(MultiLabelClassifier):
    """Penalised linear models for all labels at once, with calibrated probabilities.

    A first fit, of up to 32 labels and 15,000 rows, chooses ``C`` and gives held-out margins to
    calibrate on. One sigmoid of the margin and of the label's frequency serves all labels, so that
    rare labels rank rightly against common ones.

    Parameters
    ----------
    C : float, default=None
        The inverse of the penalty, for rows that are scaled to a mean squared length of 1. None
        tries rising values, each from the solution of the last, while the average precision
        rises.
    loss : {"squared_hinge", "logistic"}, default="squared_hinge"
    balance : float, default=0.0
        A label's positive rows weigh the odds against it to this power. 1 balances the classes.
    focus : float, default=0.0
        How much less a weight is penalised where its feature mostly comes with its label. This
        suits labels that a few words decide.
    prune : float, default=0.005
        Weights below this share of a label's largest are dropped.
    tol : float, default=0.05
        A fit ends when a pass changes the dual variables by less than this share.
    max_passes : int, default=30
        The most passes over the rows.
    random_state : int or None, default=0

    Attributes
    ----------
    coef_ : CSR matrix of shape (n_features, n_labels)
    intercept_ : ndarray of shape (n_labels,)
    C_ : float
    sigmoid_ : ndarray of shape (3,)
        The weights of the margin, of the label's frequency and of one.

    Examples
    --------
    >>> X, Y = [[1, 0], [0, 1]] * 10, [[1, 0], [0, 1]] * 10
    >>> LinearClassifier().fit(X, Y).predict([[0, 1]]).tolist()
    [[0, 1]]
    """

    _takes_unknown = _takes_sparse_labels = True

    def __init__(
        self,
        C: float | None = None,
        *,
        loss: str = "squared_hinge",
        balance: float = 0.0,
        focus: float = 0.0,
        prune: float = 0.005,
        tol: float = 0.05,
        max_passes: int = 30,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.loss = loss
        self.balance = balance
        self.focus = focus
        self.prune = prune
        self.tol = tol
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` and the 0/1 matrix ``y``, in which NaN is unknown."""
        check_choice("loss", self.loss, LOSSES)
        check_positive("C", 1 if self.C is None else self.C)
        X = sparse_rows(self, X, reset=True)
        Y, rng = self._learn_labels(X, y), np.random.default_rng(self.random_state)
        self.shares_ = label_shares(Y)
        self.C_, self.sigmoid_ = self._probe(X, Y, rng)
        batches = list(gen_batches(Y.shape[1], BLOCK))
        solved = Parallel(require="sharedmem")(
            delayed(self._solve)(X, Y[:, labels], own)
            for labels, own in zip(batches, rng.spawn(len(batches)), strict=True)
        )
        blocks, intercepts = zip(*solved, strict=True)
        self.coef_ = sparse.hstack(blocks, format="csr")
        self.intercept_ = np.concatenate(intercepts)
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        X = sparse_rows(self, X, reset=False)
        margins = [(X[rows] @ self.coef_).toarray() for rows in gen_batches(X.shape[0], BATCH_ROWS)]
        inputs = self._sigmoid_inputs(np.vstack(margins) + self.intercept_, self.shares_)
        odds = sum(weight * x for weight, x in zip(self.sigmoid_, inputs, strict=True))
        return with_constants(expit(odds), self.shares_)

    def _solve(self, X: Table, Y: Table, rng: np.random.Generator) -> tuple[Table, Array]:
        problem = self._problem(X, Y)
        problem.solve(self.C_, self.tol, self.max_passes, rng)
        sizes = np.abs(problem.coef)
        coef = problem.coef * (sizes >= self.prune * sizes.max(axis=0))
        return sparse.csr_matrix(coef), problem.intercept

    def _problem(self, X: Table, Y: Table) -> DualProblem:
        hinge = self.loss == "squared_hinge"
        return DualProblem(X, dense_labels(Y), hinge=hinge, balance=self.balance, focus=self.focus)

    def _probe(self, X: Table, Y: Table, rng: np.random.Generator) -> tuple[float, Array]:
        """Return ``C`` and the calibration, both judged on rows that are held out."""
        hinge = self.loss == "squared_hinge"
        path = [self.C] if self.C else (_PATH * (1 if hinge else _LOGISTIC_FACTOR)).tolist()
        prior = np.array([3.0 if hinge else 1.0, 0.0, 0.0])
        held, rows = np.split(rng.permutation(X.shape[0]), [int(_HELD_SHARE * X.shape[0])])
        held, rows = held[:_MOST_PROBED], rows[:_MOST_PROBED]
        labels = _spread_by_frequency(self.shares_)
        if not (len(held) and len(labels)):
            return path[len(path) // 2], prior
        probed = Y[:, labels]
        problem, queries = self._problem(X[rows], probed[rows]), X[held]
        known = ~np.isnan(truth := dense_labels(probed[held]))
        best = -np.inf, path[0], np.empty(0)
        for C in path:
            problem.solve(C, self.tol, self.max_passes, rng)
            margins = problem.scores(queries)
            merit = np.nan_to_num(score("average_precision_macro", truth, truth, margins))
            if merit < best[0] - _PLATEAU:
                break
            if merit > best[0]:
                best = merit, C, margins
        inputs = np.stack(self._sigmoid_inputs(best[2], self.shares_[labels]), axis=-1)
        return best[1], fit_logistic(inputs[known], truth[known], prior)

    def _sigmoid_inputs(self, margins: Array, shares: Array) -> tuple[Array, ...]:
        """A label's frequency counts only where the margin says no more than a plain no."""
        doubt = (-margins / (1 if self.loss == "squared_hinge" else 5)).clip(0, 1) ** _SHARPNESS
        return margins, doubt * np.log(shares.clip(1e-6)), np.broadcast_to(1.0, margins.shape)


def _spread_by_frequency(shares: Array) -> Array:
    """Return up to `BLOCK` labels that vary, at even steps through all labels' positive rows."""
    labels = np.flatnonzero((shares > 0) & (shares < 1))
    if len(labels) <= BLOCK:
        return labels
    labels = labels[np.argsort(shares[labels], kind="stable")]
    mass = np.cumsum(np.sqrt(shares[labels]))
    return np.unique(labels[np.searchsorted(mass, mass[-1] * (np.arange(BLOCK) + 0.5) / BLOCK)])
