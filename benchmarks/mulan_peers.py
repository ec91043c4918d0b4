"""Fit one peer for `mulan.py`, in the peers' own environment.

Usage: python mulan_peers.py METHOD SECONDS ROWS.npz ANSWERS.npz
"""

import sys
import warnings

import numpy as np


def boomer(loss, X, Y, held, queries):
    from mlrl.boosting import BoomerClassifier

    def fitted(rows):
        return BoomerClassifier(loss=f"logistic-{loss}").fit(X[rows], Y[rows])

    model = fitted(slice(None))
    on_held = fitted(~held).predict_proba(X[held])
    return on_held, model.predict_proba(queries), model.predict(queries)


def flaml(seconds, X, Y, held, queries):
    """Search each label for its share of the time, by log loss, and refit on all rows."""
    from flaml import AutoML

    on_held = np.tile(Y.mean(axis=0), (held.sum(), 1))
    proba = np.tile(Y.mean(axis=0), (len(queries), 1))
    learnable = np.flatnonzero(np.minimum(Y[~held].sum(axis=0), (1 - Y[~held]).sum(axis=0)) > 1)
    for label in learnable:
        # By default FLAML copies the rows of a rare class, and the copies leak across its folds.
        y, search = Y[:, label], AutoML(metric="log_loss", auto_augment=False, seed=0, verbose=0)
        search.fit(X[~held], y[~held], time_budget=seconds / len(learnable))
        if search.model is not None:
            on_held[:, label] = search.predict_proba(X[held])[:, 1]
            search.model.fit(X, y)  # FLAML's wrapper, which scales the rows for some learners.
            proba[:, label] = search.predict_proba(queries)[:, 1]
    return on_held, proba, proba >= 0.5


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    method, seconds, rows, answers = sys.argv[1:]
    name, _, loss = method.partition("-")
    data = dict(np.load(rows))
    held, proba, predicted = (
        boomer(loss, **data) if name == "boomer" else flaml(float(seconds), **data)
    )
    np.savez(answers, held=held, proba=proba, predicted=predicted)
