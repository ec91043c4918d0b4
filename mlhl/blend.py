"""A non-negative blend of multi-label models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from sklearn.utils.validation import check_is_fitted

from mlhl._out_of_fold import fit_copy, out_of_fold
from mlhl.base import MetaClassifier, label_probabilities, label_shares
from mlhl.batching import batches
from mlhl.stacking import Stacker
from mlhl.typing import Array, Estimator, Table

__all__ = ["BlendClassifier", "Mixture", "blend", "blend_weights"]

#: Spreads weight between models whose errors are nearly the same.
_RIDGE = 0.03
#: A smaller weight is not worth a member's fit and storage.
_SMALLEST_WEIGHT = 0.04
#: A label with fewer positive rows than about this is too noisy to count fully.
_RARE = 10
_CELLS_AT_ONCE = 50_000


def blend_weights(probas: Sequence[Array], Y: Array, *, per_label: bool = False) -> Array:
    """Return the weights, non-negative and summing to 1, that give the least squared error.

    With ``per_label``, a label's error is relative to its variance, so that rare labels count.
    """
    shares, gram = label_shares(Y), np.zeros((len(probas), len(probas)))
    scales = (shares * (1 - shares) + _RARE / len(Y)) ** -0.5 if per_label else 1.0
    for rows in batches(*Y.shape, cells=_CELLS_AT_ONCE):
        errors = np.nan_to_num((np.array([proba[rows] for proba in probas]) - Y[rows]) * scales)
        errors = errors.reshape(len(probas), -1)
        gram += errors @ errors.T
    gram += np.diag(_RIDGE * gram.diagonal() + 1e-9)
    # The minimum of w'Gw on the simplex is that of u'Gu / 2 - sum(u) over u >= 0, rescaled.
    root = cholesky(gram)
    weights = nnls(root, solve_triangular(root, np.ones(len(gram)), trans="T"))[0]
    weights[weights < min(_SMALLEST_WEIGHT * weights.sum(), weights.max())] = 0
    return np.asarray(weights / weights.sum())


def blend(probas: Sequence[Array], weights: Array) -> Array:
    """Return the weighted sum of the models' probabilities."""
    total = sum(weight * proba for weight, proba in zip(weights, probas, strict=True))
    return np.asarray(np.minimum(total, 1.0))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Which of some models are used, their weights, and the stacker that may replace those."""

    used: list[int]
    weights: Array
    stacker: Stacker | None = None

    @classmethod
    def learn(cls, probas: Sequence[Array], Y: Array, *, per_label: bool, stack: bool) -> Self:
        """Learn from the models' out-of-fold probabilities."""
        weights = blend_weights(probas, Y, per_label=per_label)
        used = np.flatnonzero(weights).tolist()
        members, weights = [probas[i] for i in used], weights[used]
        stacker = Stacker.learn(members, blend(members, weights), Y) if stack else None
        return cls(used, weights, stacker)

    def combine(self, probas: Sequence[Array]) -> Array:
        """Return one probability from those of the used models."""
        return _combined(probas, self.weights, self.stacker)


def _combined(probas: Sequence[Array], weights: Array, stacker: Stacker | None) -> Array:
    mean = blend(probas, weights)
    return stacker.apply(probas, mean) if stacker else mean


class BlendClassifier(MetaClassifier):
    """Average several models' probabilities, with weights learned out of fold.

    Parameters
    ----------
    estimators : list of estimators
        Multi-label estimators that give probabilities.
    per_label : bool, default=False
        Whether the weights serve all labels alike, as a macro average does, and not all cells.
    stack : bool, default=False
        Whether each label gets a logistic regression on the members' log odds and on the other
        labels' blended probabilities.
    cv : int, default=5
        The number of folds from which the weights are learned.
    random_state : int or None, default=0
        Seeds the folds.

    Attributes
    ----------
    estimators_ : list of estimators
        Those that earned a weight, fitted on all rows.
    weights_ : ndarray of shape (len(estimators_),)
    stacker_ : mlhl.stacking.Stacker or None

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from mlhl import MLkNN
    >>> X, Y = make_multilabel_classification(n_classes=3, random_state=0)
    >>> BlendClassifier([MLkNN(k=3), MLkNN(k=15)]).fit(X, Y).predict_proba(X[:2]).shape
    (2, 3)
    """

    # Earlier models were stored without these.
    per_label = stack = False
    stacker_: Stacker | None = None

    def __init__(
        self,
        estimators: Sequence[Estimator],
        *,
        per_label: bool = False,
        stack: bool = False,
        cv: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.estimators = estimators
        self.per_label = per_label
        self.stack = stack
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Learn the weights by cross-validation, then fit the members that have one."""
        X, Y = self._check_fit(X, y)
        probas = [out_of_fold(each, X, Y, self.cv, self.random_state) for each in self.estimators]
        mixture = Mixture.learn(probas, Y, per_label=self.per_label, stack=self.stack)
        members = [fit_copy(self.estimators[i], X, Y) for i in mixture.used]
        return self.assemble(X, Y, members, mixture.weights, mixture.stacker)

    def assemble(
        self,
        X: Table,
        y: Table,
        members: Sequence[Estimator],
        weights: Array,
        stacker: Stacker | None = None,
    ) -> Self:
        """Become fitted from members that were fitted on ``X`` and ``y`` elsewhere."""
        self._check_fit(X, y, keep_sparse=True)
        self.estimators_, self.weights_, self.stacker_ = list(members), weights, stacker
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return the blended probabilities, of shape ``(n_samples, n_labels)``."""
        check_is_fitted(self, "weights_")
        probas = [label_probabilities(each, X, self.n_labels_) for each in self.estimators_]
        return _combined(probas, self.weights_, self.stacker_)
