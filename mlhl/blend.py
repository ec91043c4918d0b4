"""A non-negative blend of multi-label models."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from sklearn.utils.validation import check_is_fitted

from mlhl._out_of_fold import fit_copy, out_of_fold
from mlhl.base import MetaClassifier, label_probabilities
from mlhl.typing import Array, Estimator, Table

__all__ = ["BlendClassifier", "blend", "blend_weights"]

#: Spreads weight between models whose errors are nearly the same.
_RIDGE = 0.03
#: A smaller weight is not worth a member's fit and storage.
_SMALLEST_WEIGHT = 0.04


def blend_weights(probas: Sequence[Array], Y: Array) -> Array:
    """Return the weights, non-negative and summing to 1, that give the least squared error."""
    errors = np.array(probas, dtype=np.float64).reshape(len(probas), -1)
    errors -= np.ravel(Y)
    errors[:, np.isnan(np.ravel(Y))] = 0
    gram = errors @ errors.T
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


class BlendClassifier(MetaClassifier):
    """Average several models' probabilities, with weights learned out of fold.

    Parameters
    ----------
    estimators : list of estimators
        Multi-label estimators that give probabilities.
    cv : int, default=5
        The number of folds from which the weights are learned.
    random_state : int or None, default=0
        Seeds the folds.

    Attributes
    ----------
    estimators_ : list of estimators
        Those that earned a weight, fitted on all rows.
    weights_ : ndarray of shape (len(estimators_),)

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from mlhl import MLkNN
    >>> X, Y = make_multilabel_classification(n_classes=3, random_state=0)
    >>> BlendClassifier([MLkNN(k=3), MLkNN(k=15)]).fit(X, Y).predict_proba(X[:2]).shape
    (2, 3)
    """

    def __init__(
        self, estimators: Sequence[Estimator], *, cv: int = 5, random_state: int | None = 0
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Learn the weights by cross-validation, then fit the members that have one."""
        X, Y = self._check_fit(X, y)
        probas = [out_of_fold(each, X, Y, self.cv, self.random_state) for each in self.estimators]
        weights = blend_weights(probas, Y)
        used = np.flatnonzero(weights).tolist()
        return self.assemble(
            X, Y, [fit_copy(self.estimators[i], X, Y) for i in used], weights[used]
        )

    def assemble(self, X: Table, y: Table, members: Sequence[Estimator], weights: Array) -> Self:
        """Become fitted from members that were fitted on ``X`` and ``y`` elsewhere."""
        self._check_fit(X, y)
        self.estimators_, self.weights_ = list(members), weights
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return the blended probabilities, of shape ``(n_samples, n_labels)``."""
        check_is_fitted(self, "weights_")
        probas = [label_probabilities(each, X, self.n_labels_) for each in self.estimators_]
        return blend(probas, self.weights_)
