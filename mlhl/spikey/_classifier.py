"""The PCA-Spikey estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.errors import InputError, check_choice
from mlhl.spikey._axes import PrincipalAxes, check_n_components, widest_columns
from mlhl.spikey._codes import CODE_BY_NAME, CODES
from mlhl.spikey._search import find_hyperplanes
from mlhl.typing import Array, Table

_BATCH_ROWS = 4096


class SpikeyClassifier(ClassifierMixin, BaseEstimator):
    """Classify by the one hyperplane that gives the shortest two-part message.

    The message states a hyperplane, or that there is none, and then each training row's class
    given its side. Each side has its own distribution over all classes. Nothing is random.

    Parameters
    ----------
    code : {"wt_nu", "wt_nur", "wt_sr", "ang"}, default="wt_sr"
        How the direction is sent: as integer weights one by one; as the axes used and then their
        weights; as the weights' absolute sum and then a vector with that sum; or as angles.
        The paper names these codes without defining them, so they are reconstructions.
    pca : bool, default=True
        Whether the axes are those of :class:`PrincipalAxes`, or the columns of ``X``.
    n_components : int or None, default=None
        Use only this many axes, those of the greatest variance: the leading components, or with
        ``pca=False`` the widest columns (the first of equals). Constant axes are never used.
        The axes used are made dense, so sparse ``X`` gives no more of them than fit in 256 MB.
    average : bool, default=False
        Whether to average the probabilities of up to 512 hyperplanes, each weighted by
        ``exp(-length)``. This is not in the paper. The attributes and :meth:`signed_distance`
        still describe the best hyperplane alone.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class names.
    coef_ : ndarray of shape (1, n_features)
        The unit normal in the coordinates of ``X``, pointing to the side where the last class is
        more probable. All zeros if no hyperplane shortens the message.
    intercept_ : ndarray of shape (1,)
        The hyperplane is where ``X @ coef_[0] + intercept_[0]`` is zero.
    message_length_ : dict
        The lengths in nats of the two parts, ``"hyperplane"`` and ``"classes"``, and ``"total"``.

    References
    ----------
    Kornienko, Albrecht and Dowe, "A Preliminary MML Linear Classifier using Principal Components
    for Multiple Classes".

    Examples
    --------
    >>> X, y = [[i, i % 2] for i in range(20)], ["low"] * 10 + ["high"] * 10
    >>> model = SpikeyClassifier().fit(X, y)
    >>> model.predict([[2, 0], [17, 1]]).tolist()
    ['low', 'high']
    >>> model.predict_proba([[2, 0]]).round(3)
    array([[0.045, 0.955]])
    """

    def __init__(
        self,
        *,
        code: str = "wt_sr",
        pca: bool = True,
        n_components: int | None = None,
        average: bool = False,
    ) -> None:
        self.code = code
        self.pca = pca
        self.n_components = n_components
        self.average = average

    def fit(self, X: Table, y: Table) -> Self:
        """Learn from ``X``, of shape ``(n_samples, n_features)``, and each row's class."""
        self._check_parameters()
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, y, counts = np.unique(y, return_inverse=True, return_counts=True)

        cube, basis, origin = self._fill_cube(X, np.argsort(y, kind="stable"))
        planes = find_hyperplanes(cube, counts, CODE_BY_NAME[self.code], many=self.average)
        basis = sparse.csr_array(basis[planes.axes])
        self._columns = np.unique(basis.indices)
        self._basis = basis[:, self._columns].toarray()
        self._normals = planes.normals
        self._thresholds = planes.thresholds + planes.normals @ origin[planes.axes]
        proba = (planes.counts + 0.5) / (planes.counts + 0.5).sum(axis=2, keepdims=True)
        self._votes = proba * softmax(-planes.lengths)[:, None, None]

        coef = self._normals[:1] @ basis
        norm = np.linalg.norm(coef) or 1.0
        sign = 1 if proba[0, 1, -1] >= proba[0, 0, -1] else -1
        self.coef_ = sign * coef / norm + 0.0  # adding zero turns -0.0 into 0.0
        self.intercept_ = -sign * self._thresholds[:1] / norm + 0.0
        total, classes = float(planes.lengths[0]), planes.classes_length
        self.message_length_ = {"hyperplane": total - classes, "classes": classes, "total": total}
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return the class distribution on each row's side, as ``(n_samples, n_classes)``."""
        X = self._check_rows(X)
        proba = np.empty((X.shape[0], len(self.classes_)))
        for batch in gen_batches(X.shape[0], _BATCH_ROWS):
            above = X[batch][:, self._columns] @ self._basis.T @ self._normals.T > self._thresholds
            proba[batch] = ~above @ self._votes[:, 0] + above @ self._votes[:, 1]
        return proba

    def predict(self, X: Table) -> Array:
        """Return each row's most probable class, the first of equals."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: Table) -> Array:
        """Return each class's log-odds; of two classes, only the second's, as ``(n_samples,)``."""
        proba = self.predict_proba(X)
        return np.asarray(
            np.log(proba[:, 1] / proba[:, 0]) if proba.shape[1] == 2 else logit(proba)
        )

    def signed_distance(self, X: Table) -> Array:
        """Return each row's Euclidean distance along ``coef_`` from the hyperplane; 0 if none."""
        return np.asarray(self._check_rows(X) @ self.coef_[0] + self.intercept_[0])

    def _fill_cube(self, X: Table, order: Array) -> tuple[Array, Table, Array]:
        """Return the rows, in ``order``, as the columns of an array that fills [-1, 1] each way.

        Also returns the map from ``X`` to it: ``cube = basis @ X[order].T - origin[:, None]``.
        """
        if self.pca:
            pca = PrincipalAxes().set_output(transform="default").fit(X)
            X, basis, origin = pca.transform(X), pca.components_, pca.components_ @ pca.mean_
        else:
            basis, origin = sparse.eye_array(X.shape[1], format="csr"), np.zeros(X.shape[1])
        axes = widest_columns(X, self.n_components)
        rows = X[:, axes][order]
        cube = rows.T.toarray(order="C") if sparse.issparse(X) else np.ascontiguousarray(rows.T)
        low, radius = cube.min(axis=1), np.ptp(cube, axis=1) / 2
        cube -= low[:, None]
        cube /= radius[:, None]
        cube -= 1
        basis = sparse.diags_array(1 / radius) @ basis[axes]
        return cube, basis, (origin[axes] + low) / radius + 1

    def _check_rows(self, X: Table) -> Table:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _check_parameters(self) -> None:
        check_choice("code", self.code, CODES)
        for name in ("pca", "average"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False; got {value!r}.")
        check_n_components(self.n_components)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True  # one hyperplane cannot separate three classes
        return tags
