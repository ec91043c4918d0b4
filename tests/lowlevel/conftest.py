import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification


@pytest.fixture
def problem():
    """Training rows, their labels and unseen rows."""
    X, Y = make_multilabel_classification(160, 12, n_classes=4, random_state=0)
    X = X / 4 + np.random.default_rng(0).normal(0, 0.1, X.shape)
    return X[:120], Y[:120], X[120:]
