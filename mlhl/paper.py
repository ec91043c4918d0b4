"""The stages of Resende and Carneiro's experiment, which `search.paper` runs on workers.

A stage covers one fold and a whole family of settings, so that the settings can share work. Each
low-level stage returns probabilities as ``(n_settings, n_queries, n_labels)``: those of binary
relevance first, then those of the chain.
"""

import copy
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from mlhl.data import assign_folds
from mlhl.graphs import find_neighbours, measure
from mlhl.lowlevel import (
    BinaryRelevance,
    CalibratedSVM,
    ClassifierChain,
    GaussianNaiveBayes,
    KernelChain,
    KernelMatrix,
    LabelForest,
    MLkNN,
)
from mlhl.stages import Split
from mlhl.sweep import sweep
from mlhl.typing import Array, Estimator, Table

__all__ = [
    "cut_folds",
    "forests",
    "graph_scores",
    "mlknn",
    "naive_bayes",
    "standardise",
    "svms",
    "sweep_grid",
]


def standardise(train: Table, test: Table, *, test_by_itself: bool) -> tuple[Array, Array]:
    """Standardise both files, taking a nominal feature as the index of its declared value."""
    train, test = _as_numbers(train), _as_numbers(test)
    scaler = StandardScaler().fit(train)
    test_scaler = StandardScaler().fit(test) if test_by_itself else scaler
    return scaler.transform(train), test_scaler.transform(test)


def _as_numbers(X: Table) -> Array:
    frame = pd.DataFrame(X)
    codes = {name: column.cat.codes for name, column in frame.select_dtypes("category").items()}
    return np.asarray(frame.assign(**codes), dtype=np.float64)


def cut_folds(X: Array, Y: Array, n_folds: int, seed: int) -> list[tuple[Split, Array]]:
    """Return each stratified fold with the true labels of its queries."""
    numbers = assign_folds(Y, n_folds, random_state=seed)
    held_out = (numbers == fold for fold in range(n_folds))
    return [(Split(X[~held], Y[~held], X[held]), Y[held]) for held in held_out]


def naive_bayes(fold: Split) -> Array:
    """Predict with Gaussian naive Bayes."""
    models = GaussianNaiveBayes(), ClassifierChain(GaussianNaiveBayes())
    return np.array([model.fit(fold.X, fold.Y).predict_proba(fold.queries) for model in models])


def mlknn(fold: Split, *, ks: Sequence[int], include_self: bool) -> Array:
    """Predict with ML-kNN at each ``k``."""
    models = (MLkNN(k, include_self=include_self).fit(fold.X, fold.Y) for k in ks)
    return np.array([model.predict_proba(fold.queries) for model in models])


def forests(fold: Split, *, sizes: Sequence[int], seed: int) -> Array:
    """Predict with a random forest for each label; a smaller forest is the start of the largest."""
    chain = ClassifierChain(LabelForest(max(sizes), calibrate=False, random_state=seed))
    models = _fit_both(chain, fold.X, fold.Y)
    return np.array([_first_trees(m, n).predict_proba(fold.queries) for m in models for n in sizes])


def _first_trees(model: Estimator, n: int) -> Estimator:
    smaller = copy.copy(model)
    smaller.estimators_ = [
        link.first_trees(n) if isinstance(link, LabelForest) else link for link in model.estimators_
    ]
    return smaller


def svms(fold: Split, *, kernels: Sequence[str], Cs: Sequence[float]) -> Array:
    """Predict with an SVM for each label; one RBF kernel serves every ``C``, label and link."""
    rbf = KernelMatrix("rbf").fit(fold.X)
    gram, cross = rbf.transform(fold.X), rbf.transform(fold.queries)
    found = []
    for kernel, C in product(kernels, Cs):
        if kernel == "linear":
            chain, X, queries = ClassifierChain(CalibratedSVM(C)), fold.X, fold.queries
        else:
            svm = CalibratedSVM(C, kernel="precomputed")
            chain, X, queries = KernelChain(svm, label_gamma=rbf.coefficient_), gram, cross
        found.append([model.predict_proba(queries) for model in _fit_both(chain, X, fold.Y)])
    return np.concatenate(np.swapaxes(found, 0, 1))


def _fit_both(chain: Estimator, X: Array, Y: Array) -> tuple[Estimator, Estimator]:
    """Fit binary relevance and a chain, whose first link is the same fit in both."""
    chain.fit(X, Y)
    without_first = Y.copy()
    without_first[:, 0] = 0  # A constant label costs no fit.
    relevance = BinaryRelevance(chain.estimator).fit(X, without_first)
    relevance.estimators_[0] = chain.estimators_[0]
    return relevance, chain


def graph_scores(
    fold: Split, *, graphs: Sequence[Mapping[str, Any]], weights: dict[str, float]
) -> Array:
    """Return the high-level score of each graph setting, from one neighbour search."""
    found = find_neighbours(*fold, k=max(graph["k"] for graph in graphs), n_jobs=1)
    return np.array([measure(found, *fold, **graph, n_jobs=1).score(weights) for graph in graphs])


def sweep_grid(
    low: Array,
    high: Array,
    truth: Array,
    *,
    metrics: Sequence[str],
    lams: Sequence[float],
    taus: Sequence[float],
) -> Array:
    """Return one row of metrics for each low-level setting, graph, ``lam`` and ``tau``, in turn."""
    axes = np.array(lams), np.array(taus)
    scores = [[sweep(metric, C, H, truth, *axes) for C in low for H in high] for metric in metrics]
    return np.reshape(scores, (len(metrics), -1)).T
