"""A user's own models, which pass their trials and then fail at the end."""

import time

import numpy as np
from scipy.spatial import cKDTree
from sklearn.base import BaseEstimator


class Fussy(BaseEstimator):
    """Predicts label ``i`` from feature ``i``, and does so better for the labels ``knows``."""

    def __init__(self, flaw=None, above=0, knows=(0, 1, 2)):
        self.flaw, self.above, self.knows = flaw, above, knows

    def fit(self, X, Y):
        self.flaw_ = self.flaw if len(Y) > self.above else None
        if self.flaw_ == "fit":
            raise MemoryError(f"{len(Y)} rows are too many")
        if self.flaw_ == "hang":
            time.sleep(3600)
        if self.flaw_ == "tree":
            self.tree_ = cKDTree(X)
        if self.flaw_ == "lambda":
            self.link_ = lambda x: x
        return self

    def predict_proba(self, X):
        if self.flaw_ == "predict":
            raise RuntimeError("no answer")
        return 1 / (1 + np.exp(-1.7 * X[:, :3] * np.isin(np.arange(3), self.knows)))
