"""Dual coordinate ascent for the linear models of several labels in one pass over the rows.

A feature's weights for the labels lie side by side, so one vector instruction serves many labels.
"""

import numpy as np
from scipy import sparse

from mlhl._compiled import compiled
from mlhl.typing import Array, Table

#: The labels that share a pass. With more, the weights no longer fit in the processor's cache.
BLOCK = 32


class DualProblem:
    """The linear models of up to `BLOCK` labels, whose solution carries over from one C to another.

    Parameters
    ----------
    X : CSR matrix of float32
    Y : ndarray of shape (n_samples, n_labels)
    hinge, balance, focus
        As for `LinearClassifier`.

    Attributes
    ----------
    coef : ndarray of shape (n_features, n_labels)
    intercept : ndarray of shape (n_labels,)
    """

    def __init__(self, X: Table, Y: Array, *, hinge: bool, balance: float, focus: float) -> None:
        # Unsigned indices spare the kernels a test for negative ones.
        self._rows = X.data, X.indices.astype(np.uint32), X.indptr.astype(np.uint64)
        self._hinge, self._n_labels = hinge, Y.shape[1]
        # Whole blocks keep the kernels' loops in vector instructions. The filling is unknown.
        signs = np.zeros((len(Y), BLOCK), np.float32)
        signs[:, : Y.shape[1]] = 1.0 * (Y == 1) - (Y == 0)
        shares = ((signs > 0).sum(axis=0) + 0.5) / (np.abs(signs).sum(axis=0) + 1)
        odds = (shares / (1 - shares)).astype(np.float32)
        self._costs = np.where(signs > 0, odds**-balance, 1) * signs
        self._freedom = _freedom(X, signs > 0, shares, focus)
        lengths = _squared_lengths(*self._rows, self._freedom)
        # On average a row then has length 1, so that one range of C suits all data.
        scale = lengths.mean(axis=0).clip(1e-12)
        self._freedom /= scale
        self._lengths = 1 + lengths / scale
        self._dual, self._coef = np.zeros_like(signs), np.zeros_like(self._freedom)
        # The intercept's penalty is centred on the best constant, not on 0.
        self._intercept = ((2 * shares - 1) if hinge else np.log(odds)).astype(np.float32)
        self.coef, self.intercept = self._coef[:, : Y.shape[1]], self._intercept[: Y.shape[1]]

    def solve(self, C: float, tol: float, max_passes: int, rng: np.random.Generator) -> None:
        """Go on until a pass changes the dual variables by less than the share ``tol``."""
        costs = self._costs * np.float32(C)
        state = self._lengths, self._freedom, self._dual, self._coef, self._intercept
        for _ in range(max_passes):
            moved = _one_pass(*self._rows, rng.permutation(len(costs)), costs, *state, self._hinge)
            if moved <= tol * self._dual.sum():
                break

    def scores(self, X: Table) -> Array:
        """Return the margins of some rows."""
        return np.asarray((X @ self._coef + self._intercept)[:, : self._n_labels])


def _freedom(X: Table, positive: Array, shares: Array, focus: float) -> Array:
    """Return the inverse of each weight's penalty.

    It grows with how much more often the feature comes with the label than chance has it, as in
    the NBSVM of Wang and Manning (2012).
    """
    freedom = np.ones((X.shape[1], BLOCK), np.float32)
    if focus:
        present = sparse.csr_matrix((np.ones_like(X.data), X.indices, X.indptr), X.shape)
        hits = (sparse.csr_matrix(positive.T, dtype=np.float32) @ present).tocoo()
        rows, share = np.bincount(X.indices)[hits.col], shares[hits.row]
        lift = np.log((hits.data + 1) / (rows * share + 1))
        lift -= np.log((rows - hits.data + 1) / (rows * (1 - share) + 1))
        freedom[hits.col, hits.row] += focus * lift.clip(0) ** 2
    return freedom


@compiled(fastmath=True, nogil=True)
def _squared_lengths(data: Array, columns: Array, starts: Array, freedom: Array) -> Array:
    lengths = np.zeros((len(starts) - 1, freedom.shape[1]), np.float32)
    for row in range(len(lengths)):
        for k in range(starts[row], starts[row + 1]):
            square, column = data[k] * data[k], columns[k]
            for label in range(freedom.shape[1]):
                lengths[row, label] += square * freedom[column, label]
    return lengths


@compiled(fastmath=True, error_model="numpy", nogil=True)
def _one_pass(
    data: Array,
    columns: Array,
    starts: Array,
    order: Array,
    costs: Array,
    lengths: Array,
    freedom: Array,
    dual: Array,
    coef: Array,
    intercept: Array,
    hinge: bool,
) -> float:
    """Update ``dual``, ``coef`` and ``intercept`` in place. A cost has the sign of its class."""
    width, moved = coef.shape[1], 0.0
    scores, steps = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in order:
        for label in range(width):
            scores[label] = intercept[label]
        for k in range(starts[row], starts[row + 1]):
            value, column = data[k], columns[k]
            for label in range(width):
                scores[label] += value * coef[column, label]
        change = 0.0
        for label in range(width):
            C, sign, own = abs(costs[row, label]), np.sign(costs[row, label]), dual[row, label]
            margin, stiffness = sign * scores[label], C * lengths[row, label]
            if hinge or C == 0:
                step = max(-own, (2 * C * (1 - margin) - own) / (1 + 2 * stiffness))
            else:
                # The sigmoid's steepest slope between here and the goal: a step never overshoots.
                goal, here = 1 / (1 + np.exp(min(margin, 30.0))), own / C
                steepest = min(max(0.5, min(goal, here)), max(goal, here))
                step = (C * goal - own) / (1 + stiffness * steepest * (1 - steepest))
            dual[row, label] += step
            steps[label] = sign * step
            intercept[label] += steps[label]
            change += abs(step)
        moved += change
        if change:
            for k in range(starts[row], starts[row + 1]):
                value, column = data[k], columns[k]
                for label in range(width):
                    coef[column, label] += value * steps[label] * freedom[column, label]
    return moved
