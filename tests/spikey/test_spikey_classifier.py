import tracemalloc

import numpy as np
import pytest
import skops.io
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlhl.errors import InputError
from mlhl.spikey import CODES, PrincipalAxes, SpikeyClassifier, _axes

both_axes = pytest.mark.parametrize("pca", [True, False])


@pytest.fixture(scope="module")
def rows():
    X, y = make_classification(200, 12, n_informative=4, n_clusters_per_class=1, random_state=0)
    return X * np.arange(1, 13) + 100, y


@parametrize_with_checks(
    [SpikeyClassifier(), SpikeyClassifier(code="ang", pca=False, average=True), PrincipalAxes()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_axes
@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("discrete", [False, True])
def test_attributes_describe_the_predictions(rows, code, pca, discrete):
    X, y = rows
    if discrete:  # many rows then lie exactly on dyadic hyperplanes
        X = np.rint(4 * (X - X.min(axis=0)) / np.ptp(X, axis=0))
    model = SpikeyClassifier(code=code, pca=pca).fit(X, y)
    distance, proba = model.signed_distance(X), model.predict_proba(X)
    assert np.linalg.norm(model.coef_) == pytest.approx(1)
    assert distance == pytest.approx(X @ model.coef_[0] + model.intercept_)
    assert np.array_equal(model.predict(X), distance > 0)
    assert expit(model.decision_function(X)) == pytest.approx(proba[:, 1])

    # Sending the classes one by one, each from the counts so far, gives the second part.
    counts, length = np.full((2, 2), 0.5), 0.0
    for side, k in zip((distance > 0).astype(int), y, strict=True):
        length -= np.log(counts[side, k] / counts[side].sum())
        counts[side, k] += 1
    parts = model.message_length_
    assert parts["classes"] == pytest.approx(length)
    assert parts["hyperplane"] + parts["classes"] == pytest.approx(parts["total"])
    assert proba[distance > 0][0] == pytest.approx(counts[1] / counts[1].sum())


@pytest.mark.parametrize("n_components", [1, 3, 50, None])
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_shared_axes_predict_the_same(rows, n_components, average, container):
    X, y = container(rows[0]), rows[1]
    whole = SpikeyClassifier(n_components=n_components, average=average).fit(X[:150], y[:150])
    staged = make_pipeline(PrincipalAxes(), clone(whole).set_params(pca=False))
    staged.fit(X[:150], y[:150])
    assert np.array_equal(staged.predict_proba(X), whole.predict_proba(X))
    assert staged[-1].message_length_ == whole.message_length_
    capped = make_pipeline(
        PrincipalAxes(n_components=n_components), SpikeyClassifier(pca=False, average=average)
    )
    assert capped.fit(X[:150], y[:150]).predict_proba(X) == pytest.approx(whole.predict_proba(X))


def test_without_pca_n_components_keeps_the_widest_columns():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 10, 5]
    y = X[:, 2] > 0
    assert not SpikeyClassifier(pca=False, n_components=1).fit(X, y).coef_.any()
    assert SpikeyClassifier(pca=False, n_components=2).fit(X, y).coef_.tolist() == [[0, 0, 1]]


@both_axes
def test_layout_row_order_and_constant_columns_change_nothing(rows, pca):
    X, y = rows
    model = SpikeyClassifier(pca=pca)
    expected = model.fit(X, y).predict_proba(X)
    assert np.array_equal(model.fit(X, y).predict_proba(X), expected)
    assert np.array_equal(model.fit(X[::-1], y[::-1]).predict_proba(X), expected)
    for same in sparse.csc_matrix(X), np.insert(X, [0, 5], 0.1, axis=1), X * 1e-9, X + 1e9:
        assert np.array_equal(model.fit(same, y).predict_proba(same), expected)


@both_axes
def test_a_small_feature_is_seen_beside_a_huge_one(pca):
    X = np.random.default_rng(0).uniform(size=(200, 2)) * [1e9, 1]
    y = X[:, 1] > 0.5
    assert SpikeyClassifier(pca=pca).fit(X, y).score(X, y) > 0.97


@both_axes
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 6])
def test_one_class(pca, container, n_rows):
    X = container(np.arange(2.0 * n_rows).reshape(-1, 2))
    model = SpikeyClassifier(pca=pca).fit(X, ["only"] * n_rows)
    assert model.predict(X).tolist() == ["only"] * n_rows
    assert model.predict_proba(X).tolist() == [[1.0]] * n_rows


@both_axes
@pytest.mark.parametrize("X", [np.full((4, 3), 0.1), sparse.csr_array((4, 3))])
def test_no_varying_column_gives_the_class_frequencies(pca, X):
    model = SpikeyClassifier(pca=pca, average=True).fit(X, [0, 1, 1, 1])
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.7)


@both_axes
def test_more_features_than_rows(pca):
    y = np.arange(140) % 2
    X = np.random.default_rng(0).normal(size=(140, 500))
    X[:, :30] += 5 * y[:, None]
    assert SpikeyClassifier(pca=pca).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


@both_axes
@pytest.mark.parametrize("width", [1000, 40_000])
def test_wide_sparse_input_is_never_all_made_dense(pca, width, monkeypatch):
    monkeypatch.setattr(_axes, "MAX_CELLS", 2**18)
    y = np.arange(20_000) % 3 == 0
    noise = sparse.random_array((len(y), width), density=3 / width, rng=0)
    X = sparse.hstack([noise, sparse.csr_array(3.0 * y[:, None])], format="csr")
    model = SpikeyClassifier(pca=pca).fit(X[:9, -2:], y[:9])  # compile outside the measurement
    tracemalloc.start()
    try:
        accuracy = model.fit(X, y).score(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert accuracy == 1
    assert peak < 80e6  # the smaller table would take 160 MB


def test_iris_names_and_log_odds():
    iris = load_iris()
    X, y = iris.data[:, 2:], iris.target_names[iris.target]
    model = SpikeyClassifier().fit(X, y)
    assert np.array_equal(model.predict(X) == "setosa", y == "setosa")
    assert np.array_equal(model.signed_distance(X) < 0, y == "setosa")
    assert expit(model.decision_function(X)) == pytest.approx(model.predict_proba(X))


@both_axes
def test_saved_without_pickle(rows, pca):
    X, y = rows
    model = SpikeyClassifier(pca=pca, average=True).fit(X, y)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[SpikeyClassifier])
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"code": "wt_s"}, "Did you mean 'wt_sr'"),
        ({"pca": "false"}, "pca must be True or False"),
        ({"average": 3}, "average must be True or False"),
        ({"n_components": 0}, "positive integer"),
        ({"n_components": 0.9}, "positive integer"),
    ],
)
def test_bad_parameters_are_named(rows, params, message):
    with pytest.raises(InputError, match=message):
        SpikeyClassifier(**params).fit(*rows)


@pytest.mark.parametrize("shape", [(60, 8), (8, 60), (520, 515), (520, 2100)])
def test_every_solver_finds_the_axes_with_variance_and_no_others(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) * [9, 3, 1] @ rng.normal(size=(3, shape[1])) + 1000
    expected = PCA(3, svd_solver="full").fit_transform(X)
    assert np.allclose(PrincipalAxes().fit_transform(X), expected)
