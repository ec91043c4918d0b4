import numpy as np
import pytest
from graphs.reference import distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.metrics import pairwise_distances

from mlhl.errors import InputError
from mlhl.graphs import DISTANCES, HighLevelClassifier, find_neighbours, measure, nearest


@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("k", [1, 7, 60])
def test_ties_go_to_the_lower_row(metric, form, k):
    rng = np.random.default_rng(0)
    X = rng.choice([0.0, 1.0, -2.0], p=[0.8, 0.15, 0.05], size=(700, 12))
    D = distances(X, X, metric)
    assert_allclose(
        D[X.any(axis=1)], pairwise_distances(X[X.any(axis=1)], X, metric=metric), atol=1e-7
    )
    found, indices = nearest(form(X), form(X[:50]), k=k, metric=metric)
    assert_array_equal(indices, np.argsort(D[:50], kind="stable")[:, :k])
    assert_array_equal(found, np.sort(D[:50])[:, :k])
    np.fill_diagonal(D, np.inf)
    indices = nearest(form(X), k=k, metric=metric, n_jobs=2)[1]
    assert_array_equal(indices, np.argsort(D, kind="stable")[:, :k])


@pytest.mark.parametrize("metric", DISTANCES)
def test_dense_and_sparse_rows_give_the_same_bits(metric):
    X = np.random.default_rng(0).choice([0, 0, 0.1, 0.2, -0.3], size=(200, 9))
    expected = nearest(X, X[:40], k=9, metric=metric)
    for rows, queries in [(sparse.csc_array(X), X[:40]), (X, sparse.coo_matrix(X[:40]))]:
        assert_array_equal(nearest(rows, queries, k=9, metric=metric), expected)


def test_a_large_offset_does_not_blur_the_order_or_the_mean():
    X = np.random.default_rng(0).normal(size=(150, 5)) + 1e8
    expected = np.argsort(distances(X, X, "euclidean"))[:, 1:6]
    assert_array_equal(nearest(X, k=5)[1], expected)
    found = find_neighbours(X, np.ones((150, 1)), X[:1], k=5)
    assert found.training.mean_distance == pytest.approx(pdist(X).mean(), rel=1e-12)


def test_repeated_sparse_entries_are_summed_and_the_input_is_left_alone():
    X = sparse.csr_array(([1.0, 2.0, 2.0, 4.0, 1.0], [1, 0, 0, 0, 1], [0, 3, 4, 5]), shape=(3, 2))
    assert_array_equal(nearest(X, k=2), nearest(X.toarray(), k=2))
    assert X.nnz == 5


def test_a_sample_estimates_the_mean_distance_of_many_rows():
    X = np.random.default_rng(0).random((20_001, 1))
    found = find_neighbours(X, np.zeros((len(X), 1)), X[:1], k=1)
    assert found.training.mean_distance == pytest.approx(1 / 3, rel=0.01)


def test_approximate_neighbours_are_nearly_exact_and_repeatable():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(2600, 30)), rng.normal(size=(20, 30))
    Y = rng.random((len(X), 3)) < [0.9, 0.1, 0]
    exact = find_neighbours(X, Y, queries, k=10, neighbours="exact").training
    found = find_neighbours(X, Y, queries, k=10, neighbours="approximate")
    for name in ("indices", "by_label"):
        ours, theirs = getattr(found.training, name), getattr(exact, name)
        assert (ours[:, :, None] == theirs[:, None]).any(axis=2).mean() > 0.97
    assert (found.training.indices != np.arange(len(X))[:, None]).all()
    model = HighLevelClassifier(graph="sknn+en", k=4, epsilon=0.5, neighbours="approximate")
    staged = measure(found, X, Y, queries, graph="sknn+en", k=4, epsilon=0.5).score()
    assert_array_equal(model.fit(X, Y).predict_proba(queries), staged)


@pytest.mark.parametrize(
    ("X", "queries", "message"),
    [([[1e100], [0]], None, "too large"), ([[0], [1]], [[0, 1]], "2 features, but X has 1")],
)
def test_unusable_rows_are_refused(X, queries, message):
    with pytest.raises(InputError, match=message):
        nearest(X, queries, k=1)
