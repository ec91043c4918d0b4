"""A neural network with one hidden layer, and one output for each label."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl._calibration import fit_logistic
from mlhl._compiled import compiled
from mlhl._out_of_fold import with_constants
from mlhl.base import MultiLabelClassifier, dense_labels, label_shares
from mlhl.lowlevel._inputs import BATCH_ROWS, check_positive, common_columns, sparse_rows
from mlhl.typing import Array, Table

_HELD_SHARE, _MOST_HELD = 0.1, 4000
#: Early stopping looks once in an epoch, but not more often than after this many rows.
_ROWS_PER_LOOK = 2000
_PATIENCE = 2
#: On many rows the loss goes on falling by very little, so so many are enough, or so many epochs.
_ENOUGH_ROWS, _FEWEST_EPOCHS = 2_500_000, 4
#: Each column has a weight for every hidden unit, so rarer ones cost more than they tell.
_MOST_COLUMNS = 30_000
_FIRST_RATE, _SECOND_RATE = 0.2, 0.0007


def most_epochs(n_rows: int) -> int:
    """Return the most epochs that so many rows get, whatever ``max_epochs`` is."""
    return max(_ENOUGH_ROWS // n_rows, _FEWEST_EPOCHS)


@dataclass
class Layers:
    """The weights. Each layer's last row is its bias."""

    first: Array
    second: Array

    def odds(self, X: Table) -> Array:
        """Return the log odds of each label."""
        hidden = np.maximum(X @ self.first[:-1] + self.first[-1], 0)
        return np.asarray(hidden @ self.second[:-1] + self.second[-1])


class NetworkClassifier(MultiLabelClassifier):
    """One hidden layer of rectified units with dropout, and a sigmoid for each label.

    A row costs only as much as it has values that are not 0, so dense and sparse rows both suit.
    The first layer learns by Adagrad with one rate for each feature, and the second by Adam.
    Training stops when the log loss on a tenth of the rows stops falling. The best weights then
    get a last epoch on all rows, at a rate that falls to 0. An unknown label has no error.

    Parameters
    ----------
    hidden : int, default=256
    learning_rate : float, default=1.0
        Multiplies the rates of both layers.
    dropout : float, default=0.3
        The share of the hidden units that each training row does without.
    max_epochs : int, default=40
        Training also ends after 2.5 million rows in all, but not before the fourth epoch.
    random_state : int or None, default=0

    Attributes
    ----------
    columns_ : ndarray
        The columns that are used: up to 30,000 that are least often 0.
    layers_ : Layers
    n_epochs_ : int
        The epochs until the best held-out loss. With few rows, an epoch has several passes.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25
    >>> model = NetworkClassifier(32).fit(X, [[a != b] for a, b in X])
    >>> model.predict(X[:4]).ravel().tolist()
    [0, 1, 1, 0]
    """

    _takes_unknown = _takes_sparse_labels = True

    def __init__(
        self,
        hidden: int = 256,
        *,
        learning_rate: float = 1.0,
        dropout: float = 0.3,
        max_epochs: int = 40,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.max_epochs = max_epochs
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` and the 0/1 matrix ``y``, in which NaN is unknown."""
        check_positive("hidden", self.hidden, integer=True)
        check_positive("learning_rate", self.learning_rate)
        check_positive("1 - dropout", 1 - self.dropout)
        X = sparse_rows(self, X, reset=True)
        Y, rng = self._learn_labels(X, y), np.random.default_rng(self.random_state)
        self.shares_ = label_shares(Y)
        self.columns_ = common_columns(X, _MOST_COLUMNS)
        X = X[:, self.columns_]
        trainer = _Trainer(X, Y, self.hidden, self.dropout, rng)
        n_rows = X.shape[0]
        n_held = min(int(np.ceil(_HELD_SHARE * (n_rows - 1))), _MOST_HELD)
        held, rows = np.split(rng.permutation(n_rows), [n_held])
        queries, truth = X[held], dense_labels(Y[held])
        best, self.n_epochs_ = (np.inf, trainer.layers), 0
        for epoch in range(1, min(self.max_epochs, most_epochs(n_rows)) + 1):
            trainer.run(rows, self.learning_rate, self.learning_rate)
            odds = trainer.layers.odds(queries)
            loss = np.nansum(np.log1p(np.exp(-np.abs(odds))) + odds.clip(0) - truth * odds)
            if loss < best[0]:
                best, self.n_epochs_ = (loss, copy.deepcopy(trainer.layers)), epoch
            elif epoch - self.n_epochs_ >= _PATIENCE + epoch // 8:
                break
        self.layers_ = trainer.layers = best[1]
        known = ~np.isnan(truth)
        inputs = np.column_stack([self.layers_.odds(queries)[known], np.ones(known.sum())])
        slope, shift = fit_logistic(inputs, truth[known], np.array([1.0, 0.0]), precision=30)
        trainer.run(np.r_[held, held, rows], self.learning_rate, 0)
        # Without its dropout, the network is too sure that a rare label is absent.
        self.layers_.second *= slope
        self.layers_.second[-1] += shift
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float32)
        batches = (X[rows][:, self.columns_] for rows in gen_batches(X.shape[0], BATCH_ROWS))
        odds = [*map(self.layers_.odds, batches)]
        return with_constants(expit(np.vstack(odds), dtype=np.float64), self.shares_)


class _Trainer:
    """The weights in training, with the state of their optimisers."""

    def __init__(
        self, X: Table, Y: Table, hidden: int, dropout: float, rng: np.random.Generator
    ) -> None:
        self._rows = X.data, X.indices.astype(np.uint32), X.indptr.astype(np.uint64)
        self._Y, self._rng, self._steps = Y, rng, 0
        self._batch = int(np.clip(X.shape[0] // 50, 16, 128))
        length = float(np.sqrt(row_norms(X, squared=True).mean())) or 1.0
        first = (rng.random((X.shape[1] + 1, hidden), np.float32) - 0.5) * (0.2 / length)
        second = (rng.random((hidden + 1, Y.shape[1]), np.float32) - 0.5) * hidden**-0.5
        first[-1], second[-1] = 0, logit(label_shares(Y).clip(1e-5, 1 - 1e-5))
        self.layers = Layers(first, second)
        self._first_rate = _FIRST_RATE / length
        self._squares = np.zeros(len(first), np.float32)
        self._moments = np.zeros((2, *second.shape), np.float32)
        # Drawing a mask for each row would take longer than the rest of its step.
        self._masks = (rng.random((1024, hidden), np.float32) >= dropout) / np.float32(1 - dropout)

    def run(self, rows: Array, first_rate: float, last_rate: float) -> None:
        """Pass over some rows in a random order, at a rate that goes from one value to another."""
        passes = 1 + _ROWS_PER_LOOK // max(len(rows), 200) // 2
        order = np.concatenate([self._rng.permutation(rows) for _ in range(passes)])
        batches = np.array_split(order, max(len(order) // self._batch, 1))
        for batch, rate in zip(
            batches, np.linspace(first_rate, last_rate, len(batches)), strict=True
        ):
            self._step(batch, rate)

    def _step(self, batch: Array, rate: float) -> None:
        first, second = self.layers.first, self.layers.second
        masks = self._masks[self._rng.integers(len(self._masks), size=len(batch))]
        hidden = _forward(*self._rows, batch, first, masks)
        # NumPy's tanh is vectorised, and SciPy's sigmoid is not.
        errors = np.tanh(0.5 * (hidden @ second))
        errors = 0.5 * errors + (np.float32(0.5) - dense_labels(self._Y[batch]))
        if self._Y.dtype.kind == "f":
            errors[np.isnan(errors)] = 0
        gradient = (errors @ second[:-1].T) * masks
        _adagrad(*self._rows, batch, gradient, first, self._squares, rate * self._first_rate)
        self._steps += 1
        unbiased = (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        _adam(hidden.T @ errors, second, *self._moments, np.float32(_SECOND_RATE * rate * unbiased))


@compiled(fastmath=True)
def _forward(
    data: Array, columns: Array, starts: Array, batch: Array, first: Array, masks: Array
) -> Array:
    """Return the hidden units and a one for each row, and zero ``masks`` where a unit is off."""
    width = first.shape[1]
    hidden, sums = np.ones((len(batch), width + 1), np.float32), np.empty(width, np.float32)
    for place, row in enumerate(batch):
        for unit in range(width):
            sums[unit] = first[len(first) - 1, unit]
        for k in range(starts[row], starts[row + 1]):
            value, column = data[k], columns[k]
            for unit in range(width):
                sums[unit] += value * first[column, unit]
        for unit in range(width):
            masks[place, unit] *= sums[unit] > 0
            hidden[place, unit] = sums[unit] * masks[place, unit]
    return hidden


@compiled(fastmath=True, error_model="numpy")
def _adagrad(
    data: Array,
    columns: Array,
    starts: Array,
    batch: Array,
    gradient: Array,
    first: Array,
    squares: Array,
    rate: float,
) -> None:
    """Update ``first`` and ``squares`` in place, from each row's gradient by the hidden units."""
    width, bias = first.shape[1], np.uint32(len(first) - 1)
    for place, row in enumerate(batch):
        size = np.float32(0)
        for unit in range(width):
            size += gradient[place, unit] * gradient[place, unit] / np.float32(width)
        end = starts[row + 1]
        for k in range(starts[row], end + np.uint64(1)):
            value, column = (data[k], columns[k]) if k < end else (np.float32(1), bias)
            squares[column] += value * value * size
            step = np.float32(rate * value / np.sqrt(squares[column] + 1e-3))
            for unit in range(width):
                first[column, unit] -= step * gradient[place, unit]


@compiled(fastmath=True, error_model="numpy")
def _adam(gradient: Array, weights: Array, mean: Array, square: Array, rate: float) -> None:
    """Update ``weights``, ``mean`` and ``square`` in place."""
    # The floor keeps the moments of dead units from becoming denormal numbers, which are slow.
    fast, slow, floor = np.float32(0.1), np.float32(0.001), np.float32(1e-12)
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            slope = gradient[i, j] + floor
            mean[i, j] += fast * (slope - mean[i, j])
            square[i, j] += slow * (slope * slope + floor - square[i, j])
            weights[i, j] -= rate * mean[i, j] / np.sqrt(square[i, j])
