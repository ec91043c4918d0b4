import numpy as np
import pytest
import skmultilearn.adapt
import skmultilearn.problem_transform
from estimator_checks import CERTAIN, check_multilabel_estimator
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from mlhl.errors import InputError
from mlhl.lowlevel import (
    BinaryRelevance,
    CalibratedSVM,
    ChainEnsemble,
    ClassifierChain,
    GaussianNaiveBayes,
    LabelForest,
    LabelGroups,
    LabelPowerset,
    MLkNN,
)


@pytest.mark.parametrize(
    "estimator",
    [
        BinaryRelevance(LogisticRegression()),
        ClassifierChain(GaussianNB()),
        ChainEnsemble(GaussianNB(), n_chains=2),
        LabelPowerset(GaussianNB()),
        LabelGroups(GaussianNB()),
        MLkNN(),
        GaussianNaiveBayes(),
        LabelForest(5),
        CalibratedSVM(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    check_multilabel_estimator(estimator, CERTAIN if "NB" in repr(estimator) else None)


def test_chain_equals_scikit_learns(problem):
    X, Y, queries = problem
    ours, theirs = (
        chain(LogisticRegression(), order=[2, 0, 3, 1]).fit(X, Y).predict_proba(queries)
        for chain in (ClassifierChain, multioutput.ClassifierChain)
    )
    assert_allclose(ours, theirs)


def test_powerset_equals_scikit_multilearns(problem):
    X, Y, queries = problem
    theirs = skmultilearn.problem_transform.LabelPowerset(LogisticRegression()).fit(X, Y)
    ours = LabelPowerset(LogisticRegression()).fit(X, Y)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries).toarray(), atol=1e-3)


def test_mlknn_with_itself_equals_scikit_multilearns(problem):
    X, Y, queries = problem
    theirs = skmultilearn.adapt.MLkNN(k=7).fit(X, Y).predict_proba(queries).toarray()
    assert_allclose(MLkNN(7, include_self=True).fit(X, Y).predict_proba(queries), theirs)


@pytest.mark.parametrize("fit_layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("query_layout", [np.asarray, sparse.csr_matrix])
def test_naive_bayes_equals_scikit_learns(problem, fit_layout, query_layout):
    X, Y, queries = problem
    ours, theirs = (
        model.fit(fit_layout(X), Y).predict_proba(query_layout(queries))
        for model in (GaussianNaiveBayes(), BinaryRelevance(GaussianNB()))
    )
    assert_allclose(ours, theirs, atol=1e-9)


def test_huge_sparse_input_is_never_made_dense():
    X, Y = sparse.eye_array(20_000, 200_000, format="csr"), np.arange(20_000)[:, None] % 2
    assert_array_equal(GaussianNaiveBayes().fit(X, Y).predict(X), Y)
    with pytest.raises(InputError, match="GaussianNB needs dense input"):
        BinaryRelevance(GaussianNB()).fit(X, Y)


@pytest.mark.parametrize("wrapper", [BinaryRelevance, ClassifierChain])
def test_constant_and_rare_labels_with_a_calibrated_svm(wrapper):
    X = np.linspace(-1, 1, 20)[:, None]
    Y = np.c_[np.zeros(20), np.ones(20), np.arange(20) == 3, X > 0]
    model = wrapper(CalibratedClassifierCV(SVC(), cv=5)).fit(X, Y)
    assert_allclose(model.predict_proba(X)[:, :3], [[0, 1, 0.05]] * 20)
    assert_array_equal(model.predict(X)[:, 3], Y[:, 3])


def test_reversed_chain_keeps_the_columns():
    Y = np.random.default_rng(0).integers(2, size=(60, 3))
    model = ClassifierChain(LogisticRegression(), order=[2, 1, 0]).fit(Y, Y)
    assert_array_equal(model.predict(Y), Y)


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 2, 2], "backwards", 3])
def test_bad_order_is_explained(problem, order):
    with pytest.raises(InputError, match="each of 0 to 3 once"):
        ClassifierChain(GaussianNB(), order=order).fit(*problem[:2])


def test_base_without_probabilities_is_refused(problem):
    with pytest.raises(InputError, match="CalibratedClassifierCV"):
        BinaryRelevance(SVC()).fit(*problem[:2])


def test_communities_follow_cooccurrence():
    a, b = np.arange(30) % 3 == 0, np.arange(30) % 3 == 1
    Y = np.c_[a, b, a, b, ~(a | b)]
    model = LabelGroups(LogisticRegression(), groups="communities").fit(Y, Y)
    assert sorted(model.groups_) == [[0, 2], [1, 3], [4]]
    assert_array_equal(model.predict(Y), Y)


def test_mlknn_on_far_clusters():
    Y = np.repeat(np.eye(2), 100, axis=0)
    X = np.random.default_rng(0).normal(size=Y.shape) + 100 * Y
    model = MLkNN(5).fit(X, Y)
    assert_allclose(model.predict_proba(X), Y, atol=0.02)
    assert_array_equal(model.predict(X), Y)


def test_mlknn_row_is_not_its_own_neighbour():
    # Every row's nearest other has the opposite label, so a neighbour's label counts against it.
    X, Y = [[0], [1], [10], [11], [20], [21]], [[0], [1]] * 3
    assert_allclose(MLkNN(1).fit(X, Y).posterior_[:, 0], [0.8, 0.2])
    assert_allclose(MLkNN(1, include_self=True).fit(X, Y).posterior_[:, 0], [0.2, 0.8])


def test_more_sparse_rows_are_predicted_than_can_be_dense_at_once():
    X = sparse.random(20_000, 3000, density=0.001, format="csr", rng=0)
    model = BinaryRelevance(GaussianNB()).fit(X[:100], np.arange(100).reshape(-1, 1) % 2)
    np.testing.assert_array_equal(model.predict_proba(X)[-50:], model.predict_proba(X[-50:]))
