"""A user's own model, which fails on request."""

import os
import resource
import time
from pathlib import Path

import numpy as np
import psutil
from sklearn.base import BaseEstimator


class Moody(BaseEstimator):
    """A user's model that predicts by its first features, or fails in the way it is told."""

    def __init__(self, mood="fine", sharpness=1.0):
        self.mood, self.sharpness = mood, sharpness

    def fit(self, X, Y):
        if self.mood == "raises":
            raise RuntimeError(f"no luck at {self.sharpness}")
        if self.mood == "hangs":
            time.sleep(3600)
        if self.mood == "crashes":
            os._exit(1)
        if self.mood == "overeats":
            _allocate_past_a_limit()
        if self.mood == "waits" and not (sign := Path(os.environ["WAITING"])).exists():
            sign.touch()  # It hangs only once, and tells the test when.
            time.sleep(3600)
        self.n_labels_ = Y.shape[1]
        return self

    def predict_proba(self, X):
        return 1 / (1 + np.exp(-self.sharpness * X[:, : self.n_labels_]))


def _allocate_past_a_limit():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**26, before[1]))
    try:
        np.empty(2**28, dtype=np.uint8)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
