"""Forests whose trees predict all labels at once."""

from typing import Any, Self

from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from mlhl._base import MultiLabelClassifier
from mlhl._typing import Array, Table
from mlhl.lowlevel._inputs import check_features


class LabelForest(MultiLabelClassifier):
    """A random forest, or extra trees, over the whole label matrix."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        splitter: str = "best",
        max_features: float | str = "sqrt",
        min_samples_leaf: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: Table, y: Table) -> Self:
        """Fit on ``X`` (n_samples, n_features) and the 0/1 matrix ``y`` (n_samples, n_labels)."""
        X = check_features(self, X, reset=True)
        Y = self._learn_labels(X, y)
        params = self.get_params()
        kind = RandomForestRegressor if params.pop("splitter") == "best" else ExtraTreesRegressor
        self.forest_ = kind(**params).fit(X, Y if self.n_labels_ > 1 else Y[:, 0])
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return each label's probability, of shape ``(n_samples, n_labels)``."""
        X = check_features(self, X, reset=False)
        proba: Array = self.forest_.predict(X).reshape(-1, self.n_labels_)
        return proba
