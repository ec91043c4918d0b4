import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from mlhl.errors import InputError
from mlhl.lowlevel import (
    CalibratedSVM,
    ClassifierChain,
    KernelChain,
    KernelMatrix,
    KernelRidgeClassifier,
    make_low_level,
)


def test_kernel_matrix_passes_scikit_learns_checks():
    check_estimator(KernelMatrix(), on_skip=None)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_kernel_ignores_scale_and_layout(problem, kernel):
    X = problem[0]
    expected = KernelMatrix(kernel).fit_transform(X)
    assert_allclose(KernelMatrix(kernel).fit_transform(1e6 * X), expected)
    assert_allclose(KernelMatrix(kernel).fit_transform(sparse.csr_matrix(X)), expected)


def test_the_laplacian_kernel_of_signed_sparse_rows_is_that_of_dense_ones():
    rng = np.random.default_rng(0)
    X, queries = (rng.normal(size=(n, 30)) * (rng.random((n, 30)) < 0.1) for n in (700, 400))
    expected = KernelMatrix("laplacian").fit(X).transform(queries)
    kernel = KernelMatrix("laplacian").fit(sparse.csr_array(X))
    for form in (np.asarray, sparse.csr_array):
        assert_allclose(kernel.transform(form(queries)), expected, atol=1e-12)


def test_rbf_on_standardised_rows_is_scikit_learns(problem):
    X = (problem[0] - problem[0].mean(0)) / problem[0].std(0)
    assert_allclose(KernelMatrix().fit_transform(X + 1e6), rbf_kernel(X), atol=1e-8)


@pytest.mark.parametrize("dual", [True, False])
def test_ridge_scores_are_exactly_leave_one_out(problem, dual):
    X, Y, _ = problem
    expected = cross_val_predict(Ridge(3.0), X, Y, cv=LeaveOneOut())
    model, inputs = KernelRidgeClassifier(3.0), X @ X.T if dual else X
    assert_allclose(model._fit_scores(inputs, Y), expected, atol=1e-9)
    assert_allclose(inputs @ model.coef_ + model.intercept_, Ridge(3.0).fit(X, Y).predict(X))


@pytest.mark.parametrize("C", [0.5, 8])
def test_svm_scores_are_near_leave_one_out(problem, C):
    K, y = KernelMatrix().fit_transform(problem[0]), problem[1][:, 0]
    svm = SVC(C=C, kernel="precomputed")
    exact = cross_val_predict(svm, K, y, cv=LeaveOneOut(), method="decision_function")
    estimate = 2 * CalibratedSVM(C, kernel="precomputed")._fit_scores(K, y[:, None])[:, 0] - 1
    fitted = svm.fit(K, y).decision_function(K)
    assert np.abs(estimate - exact).mean() < np.abs(fitted - exact).mean() / 3


def test_kernel_chain_equals_a_chain_of_rbf_models(problem):
    X, Y, queries = problem

    class Margin(SVC):
        def predict_proba(self, X):
            return self.decision_function(X)[:, None] + 0.5

    plain = ClassifierChain(Margin(gamma=0.3, tol=1e-9)).fit(X, Y)
    shared = KernelChain(Margin(kernel="precomputed", tol=1e-9), label_gamma=0.3)
    shared.fit(rbf_kernel(X, gamma=0.3), Y)
    found = shared.predict_proba(rbf_kernel(queries, X, gamma=0.3))
    assert_allclose(found, plain.predict_proba(queries), atol=1e-5)


def test_landmarks_approximate_the_exact_model(problem):
    X, Y, queries = problem
    exact, near = (
        make_pipeline(KernelMatrix(max_rows=n, approximate=True), KernelRidgeClassifier()).fit(X, Y)
        for n in (120, 80)
    )
    assert near[0].transform(X).shape == (120, 80)
    assert np.abs(near.predict_proba(queries) - exact.predict_proba(queries)).mean() < 0.03


@pytest.mark.parametrize("powerset", [False, True])
def test_batches_of_rows_change_nothing(problem, powerset, monkeypatch):
    X, Y, queries = problem
    model = make_pipeline(
        KernelMatrix(max_rows=60, approximate=True), KernelRidgeClassifier(powerset=powerset)
    )
    whole = model.fit(X, Y).predict_proba(queries)
    monkeypatch.setattr("mlhl.lowlevel._kernels.BATCH_ROWS", 7)
    monkeypatch.setattr("mlhl.lowlevel._ridge.BATCH_ROWS", 7)
    monkeypatch.setattr("mlhl._calibration._BATCH_SCORES", 50)
    assert_allclose(model.fit(X, Y).predict_proba(queries), whole, atol=1e-9)


def test_too_many_rows_or_label_sets_are_refused():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(8000, 2)), rng.integers(2, size=(8000, 20))
    with pytest.raises(InputError, match="at most 7,000 rows"):
        make_low_level("br-svm", {}, 0).fit(X, Y)
    with pytest.raises(InputError, match="at most 500 distinct label sets"):
        make_low_level("lp-svm", {}, 0).fit(X[:600], Y[:600])
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        KernelRidgeClassifier(powerset=True).fit(X, Y)
