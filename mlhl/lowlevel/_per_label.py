"""One binary classifier for each label: binary relevance and classifier chains."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

from mlhl.base import MultiLabelClassifier, known_cells
from mlhl.errors import InputError, check_choice
from mlhl.lowlevel._inputs import already_checked, check_features, check_positive
from mlhl.spec import MAX_CELLS
from mlhl.typing import Array, Estimator, Table


class Reduction(MultiLabelClassifier):
    """Base class of models that hand the work to clones of ``estimator``."""

    estimator: Estimator

    def _check_fit(self, X: Table, Y: Table) -> tuple[Table, Array]:
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"estimator must have predict_proba; {self.estimator!r} has none. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV."
            )
        X = check_features(self, X, reset=True, base=self.estimator)
        return X, self._learn_labels(X, Y)

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        batches = [X]
        if sparse.issparse(X) and X.ndim == 2 and not get_tags(self.estimator).input_tags.sparse:
            # The rows are about to be made dense, and any number of them must get an answer.
            X, step = X.tocsr(), max(MAX_CELLS // max(X.shape[1], 1), 1)
            batches = [X[start : start + step] for start in range(0, X.shape[0], step)] or batches
        checked = (check_features(self, rows, reset=False, base=self.estimator) for rows in batches)
        return np.vstack(list(map(self._predict_checked, checked)))

    def _predict_checked(self, X: Table) -> Array:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def _fit_label(estimator: Estimator, X: Table, y: Array) -> Estimator | float:
    """Return a fitted clone, or the label's share of rows where no model can be fitted."""
    if (known := known_cells(y)) is not None:
        X, y = X[known], y[known]
    y = y.astype(np.int8, copy=False)
    rarer = min(np.count_nonzero(y), np.count_nonzero(y == 0))
    if rarer == 0:
        return float(y.any())
    if rarer < _inner_folds(estimator):
        return float(y.mean())
    takes_vector = get_tags(estimator).target_tags.single_output
    with already_checked():
        return clone(estimator).fit(X, y if takes_vector else y[:, None])


def _inner_folds(estimator: Estimator) -> int:
    """Return how many rows of each class an estimator's own cross-validation needs."""
    folds = [
        getattr(cv, "n_splits", 5 if cv is None else cv)
        for name, cv in estimator.get_params().items()
        if name.rpartition("__")[2] == "cv"
    ]
    return max((n for n in folds if isinstance(n, int)), default=1)


def _predict_label(model: Estimator | float, X: Table) -> Array:
    if isinstance(model, float):
        return np.full(X.shape[0], model)
    with already_checked():
        return np.asarray(model.predict_proba(X)[:, -1], dtype=np.float64)


class BinaryRelevance(Reduction):
    """Fit one independent classifier for each label, on the rows where it is not NaN.

    Parameters
    ----------
    estimator : classifier
        Any classifier with ``predict_proba``. If it takes no sparse input, a sparse ``X`` of up
        to 50 million cells is made dense, and a larger one is refused.

    Attributes
    ----------
    estimators_ : list of length n_labels
        Each label's classifier. A float stands for a label that is predicted as its share of the
        training rows: it is constant, or too rare for the estimator's own cross-validation.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, Y = [[0.0], [0.1], [0.9], [1.0]], [[1, 0], [1, 0], [0, 0], [0, 0]]
    >>> BinaryRelevance(GaussianNB()).fit(X, Y).predict([[0.05]]).tolist()
    [[1, 0]]
    """

    _takes_unknown = True

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        X, Y = self._check_fit(X, y)
        self.estimators_ = [_fit_label(self.estimator, X, column) for column in Y.T]
        return self

    def _predict_checked(self, X: Table) -> Array:
        return np.column_stack([_predict_label(model, X) for model in self.estimators_])


class ClassifierChain(Reduction):
    """Fit one classifier for each label, which also sees the labels before it in the chain.

    The method of Read, Pfahringer, Holmes and Frank (2011). Unlike scikit-learn's chain, it
    accepts constant labels.

    Parameters
    ----------
    estimator : classifier
        As for :class:`BinaryRelevance`.
    order : sequence of int, "random" or None, default=None
        The label columns in chain order; None is left to right. Output keeps the order of ``y``.
    propagate : {"label", "probability"}, default="label"
        What a link passes on in prediction: its decision at 0.5, or its probability, which gives
        better calibrated results with a linear ``estimator``. Fitting uses the true labels.
    random_state : int, RandomState or None, default=None
        Seeds ``order="random"``.

    Attributes
    ----------
    order_ : ndarray of shape (n_labels,)
    estimators_ : list of length n_labels
        The links, in chain order.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, Y = [[0.0], [0.1], [0.9], [1.0]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> ClassifierChain(GaussianNB(), order=[1, 0]).fit(X, Y).predict([[0.05]]).tolist()
    [[1, 0]]
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        order: Sequence[int] | str | None = None,
        propagate: str = "label",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.order = order
        self.propagate = propagate
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        check_choice("propagate", self.propagate, ("label", "probability"))
        X, Y = self._check_fit(X, y)
        self.order_ = self._chain_order()
        self.estimators_ = []
        for label in self.order_:
            self.estimators_.append(_fit_label(self.estimator, X, Y[:, label]))
            X = self._extend(X, label, Y[:, label])
        return self

    def _predict_checked(self, X: Table) -> Array:
        proba = np.empty((X.shape[0], self.n_labels_))
        for label, model in zip(self.order_, self.estimators_, strict=True):
            proba[:, label] = p = _predict_label(model, X)
            X = self._extend(X, label, p >= 0.5 if self.propagate == "label" else p)
        return proba

    def _extend(self, X: Table, label: int, values: Array) -> Table:
        """Return the next link's input: ``X`` with each row's value of ``label``."""
        if sparse.issparse(X):
            return sparse.hstack([X, sparse.csr_array(values[:, None])], format="csr")
        return np.column_stack([X, values])

    def _chain_order(self) -> Array:
        columns = np.arange(self.n_labels_)
        if self.order is None:
            return columns
        if isinstance(self.order, str) and self.order == "random":
            return np.asarray(check_random_state(self.random_state).permutation(columns))
        order = np.asarray(self.order)
        if order.ndim != 1 or not np.array_equal(np.sort(order), columns):
            raise InputError(
                f"order must be None, 'random' or each of 0 to {columns[-1]} once; "
                f"got {self.order!r}."
            )
        return order.astype(np.intp)


class KernelChain(ClassifierChain):
    """A chain, left to right, over a precomputed RBF kernel.

    Appending a label to the features multiplies the kernel by that label's own RBF kernel, so one
    kernel of the features serves every link.

    Parameters
    ----------
    estimator : classifier
        Takes a precomputed kernel.
    label_gamma : float, default=0.1
        Rows that differ in a label have their kernel value scaled by ``exp(-label_gamma)``. At
        the features' own coefficient, this equals a plain chain of RBF models.
    """

    def __init__(self, estimator: Estimator, *, label_gamma: float = 0.1) -> None:
        super().__init__(estimator)
        self.label_gamma = label_gamma

    def _check_fit(self, X: Table, Y: Table) -> tuple[Table, Array]:
        check_positive("label_gamma", self.label_gamma)
        X, self.labels_ = super()._check_fit(X, Y)
        return X, self.labels_

    def _extend(self, X: Table, label: int, values: Array) -> Table:
        factors = np.exp(-self.label_gamma * (self.labels_[:, label] != [[0], [1]]))
        return X * factors[values.astype(np.intp)]


class ChainEnsemble(Reduction):
    """Average the probabilities of chains in random orders.

    Parameters
    ----------
    estimator : classifier
        As for :class:`BinaryRelevance`.
    n_chains : int, default=4
        Every second chain reverses the one before, so each label comes both early and late.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    chains_ : list of ClassifierChain
    """

    def __init__(self, estimator: Estimator, *, n_chains: int = 4, random_state: Any = None):
        self.estimator = estimator
        self.n_chains = n_chains
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        check_positive("n_chains", self.n_chains, integer=True)
        X, Y = self._check_fit(X, y)
        rng = check_random_state(self.random_state)
        orders: list[list[int]] = []
        for i in range(self.n_chains):
            orders.append(orders[-1][::-1] if i % 2 else rng.permutation(self.n_labels_).tolist())
        self.chains_ = [
            ClassifierChain(self.estimator, order=order, propagate="probability").fit(X, Y)
            for order in orders
        ]
        return self

    def _predict_checked(self, X: Table) -> Array:
        return np.asarray(np.mean([chain.predict_proba(X) for chain in self.chains_], axis=0))
