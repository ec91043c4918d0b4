"""Shared work gives what plain fits give."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mlhl import BinaryRelevance, ClassifierChain, HighLevelClassifier, paper
from mlhl.lowlevel import CalibratedSVM, LabelForest
from mlhl.stages import Split


@pytest.fixture
def fold():
    X, Y = make_multilabel_classification(90, 8, n_classes=4, random_state=0)
    Y[:, 2] = 0
    X, queries = paper.standardise(X[:60], X[60:], test_by_itself=False)
    return Split(X, Y[:60], queries)


def plain(fold, bases):
    models = (wrap(base) for wrap, base in product((BinaryRelevance, ClassifierChain), bases))
    return [model.fit(fold.X, fold.Y).predict_proba(fold.queries) for model in models]


def test_forests_equal_plain_fits(fold):
    bases = [LabelForest(n, calibrate=False, random_state=3) for n in (2, 9, 4)]
    assert_array_equal(paper.forests(fold, sizes=[2, 9, 4], seed=3), plain(fold, bases))


def test_svms_equal_plain_fits(fold):
    class RBF(CalibratedSVM):
        """Builds its own kernel from whatever columns it is given."""

        def fit(self, X, y):
            kernel = FunctionTransformer(rbf_kernel, kw_args={"Y": X, "gamma": 1 / 8})
            self.model_ = make_pipeline(kernel, CalibratedSVM(self.C, kernel="precomputed"))
            return self.model_.fit(X, y)

    bases = [svm(C) for svm, C in product((CalibratedSVM, RBF), (0.5, 8))]
    shared = paper.svms(fold, kernels=["linear", "rbf"], Cs=[0.5, 8])
    assert_allclose(shared, plain(fold, bases), atol=1e-6)


def test_graph_scores_equal_plain_fits(fold):
    graphs = [{"graph": "dknn", "k": 2}, {"graph": "sknn+en", "k": 6, "epsilon": 0.5}]
    weights = {"assortativity": 0.4, "clustering": 0.4, "degree": 0.2}
    models = (HighLevelClassifier(**graph).fit(fold.X, fold.Y) for graph in graphs)
    expected = [model.predict_proba(fold.queries) for model in models]
    assert_array_equal(paper.graph_scores(fold, graphs=graphs, weights=weights), expected)


def test_standardising_follows_the_habit():
    place = pd.Categorical(["z", "a"], categories=["z", "a"])
    train, test = (pd.DataFrame({"x": x, "place": place}) for x in ([0.0, 2.0], [4.0, 6.0]))
    assert_array_equal(paper.standardise(train, test, test_by_itself=False)[1], [[3, -1], [5, 1]])
    assert_array_equal(
        paper.standardise(train, test, test_by_itself=True)[1], np.outer([-1, 1], [1, 1])
    )
