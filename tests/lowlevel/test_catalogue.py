import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from mlhl.errors import InputError
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults, make_low_level

SMALL = {"n_estimators": 20, "max_iter": 10}
VARIANTS = [(name, {}) for name in LOW_LEVELS] + [
    *((name, {"kernel": "linear"}) for name in ("br-svm", "cc-svm", "lp-svm", "kernel-ridge")),
    ("kernel-ridge", {"kernel": "laplacian"}),
]


@pytest.fixture(params=VARIANTS, ids=lambda variant: "-".join([variant[0], *variant[1].values()]))
def make(request):
    name, params = request.param
    small = {key: value for key, value in SMALL.items() if key in low_level_defaults(name)}
    return lambda: make_low_level(name, small | params, random_state=0)


def rows(n):
    return np.random.default_rng(0).normal(size=(n, 3))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_learns_beside_constant_and_rare_labels(make, layout, request):
    X = rows(120)
    Y = np.c_[np.zeros(120), X[:, 0] > 0, np.ones(120), np.arange(120) == 7, X[:, 1] > 0.5]
    proba = make().fit(layout(X[:80]), Y[:80]).predict_proba(layout(X[80:]))
    assert proba.shape == (40, 5)
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_array_equal(proba[:, [0, 2]], Y[80:, [0, 2]])
    assert proba[:, 3].mean() < 0.1
    # One hyperplane can follow only one of two independent labels.
    combine = max if "lp-spikey" in request.node.name else np.mean
    assert combine(roc_auc_score(Y[80:, [1, 4]], proba[:, [1, 4]], average=None)) > 0.8


def test_single_label_is_repeatable(make):
    X = rows(40)
    first, second = (make().fit(X, X[:, :1] > 0).predict_proba(X) for _ in range(2))
    assert first.shape == (40, 1)
    assert_array_equal(first, second)


@pytest.mark.parametrize("Y", [[[1, 0]], [[1, 0]] * 3, [[1, 0], [0, 1]], [[1, 0], [0, 1], [0, 1]]])
@pytest.mark.parametrize("scale", [0, 1])
def test_tiny_and_featureless_data(make, Y, scale):
    proba = make().fit(scale * rows(len(Y)), Y).predict_proba(rows(4))
    assert ((proba >= 0) & (proba <= 1)).all()


@pytest.mark.parametrize(
    "name", ["kernel-ridge", "lp-kernel-ridge", "br-svm", "lp-svm", "forest", "extra-trees"]
)
def test_probabilities_are_calibrated(name):
    X = rows(3000)
    true = expit(2 * X - [0, 1, 4])
    Y = np.random.default_rng(1).random(true.shape) < true
    proba = make_low_level(name, {}, 0).fit(X[:600], Y[:600]).predict_proba(X[600:])
    for band in np.array_split(np.argsort(proba, axis=None), 5):
        assert_allclose(proba.flat[band].mean(), true[600:].flat[band].mean(), atol=0.07)


@pytest.mark.parametrize("name", ["kernel-ridge", "lp-kernel-ridge", "br-svm", "extra-trees"])
def test_noise_gives_base_rates(name):
    X = np.random.default_rng(0).normal(size=(600, 30))
    Y = np.random.default_rng(1).random((300, 4)) < [0.5, 0.3, 0.1, 0.02]
    proba = make_low_level(name, {}, 0).fit(X[:300], Y).predict_proba(X[300:])
    assert np.abs(proba - Y.mean(axis=0)).mean() < 0.03


@pytest.mark.parametrize("name", ["br-svm", "kernel-ridge", "br-spikey"])
def test_shared_steps_need_no_labels(name, problem):
    X, Y, queries = problem
    whole, parts = (make_low_level(name, {}, 0) for _ in range(2))
    assert isinstance(parts, Pipeline)
    parts[-1].fit(parts[0].fit_transform(X), Y)
    assert_array_equal(whole.fit(X, Y).predict_proba(queries), parts.predict_proba(queries))


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("br-svn", {}, "Did you mean 'br-svm'"),
        ("forest", {"n_estimator": 3}, "Did you mean 'n_estimators'"),
        ("br-nb", {"C": 1}, "takes none"),
        ("br-svm", {"kernel": "poly"}, "linear, rbf"),
        ("br-svm", {"C": 0}, "C must be a positive number"),
        ("kernel-ridge", {"alpha": np.nan}, "alpha must be"),
        ("forest", {"max_features": 1.5}, "max_features must be"),
        ("mlknn", {"n_neighbors": 2.5}, "positive integer"),
    ],
)
def test_mistakes_are_named(name, params, message, problem):
    with pytest.raises(InputError, match=message):
        make_low_level(name, params, 0).fit(*problem[:2])
