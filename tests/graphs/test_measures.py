import numpy as np
import pytest
from graphs.reference import Reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mlhl.errors import InputError
from mlhl.graphs import MEASURES, HighLevelClassifier

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(50, 3)), rng.normal(size=(9, 3))
Y = (rng.random((50, 4)) < [0.6, 0.3, 0.1, 0]).astype(int)
K = 4
NEAREST = np.argsort(cdist(QUERIES, X))[:, :K]


def explain(name, **params):
    return HighLevelClassifier(k=K, weights={name: 1}, **params).fit(X, Y).explain(QUERIES)


def test_vote_is_the_share_of_neighbours_with_the_label():
    assert_array_equal(explain("vote", graph="sknn", insertion="native").H, Y[NEAREST].mean(axis=1))


def test_pagerank_is_a_vote_weighted_by_igraphs_pagerank():
    importance = np.zeros(Y.shape)
    for label, graph in enumerate(Reference(X, Y, graph="knn", k=K).graphs):
        importance[Y[:, label] == 1, label] = np.array(graph.pagerank()) * graph.vcount()
    expected = np.minimum(importance[NEAREST].mean(axis=1), 1)
    assert_allclose(explain("pagerank").H, expected, atol=1e-8)


def test_access_is_where_a_walk_ends():
    step = np.zeros((len(X), len(X)))
    np.put_along_axis(step, np.argsort(cdist(X, X))[:, 1 : K + 1], 1 / K, axis=1)
    chance = np.linalg.solve(np.eye(len(X)) - step / 2, Y / 2)
    assert_allclose(explain("access").H, chance[NEAREST].mean(axis=1), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("path_length", lambda graph: graph.average_path_length()),
        ("closeness", lambda graph: np.nansum(graph.closeness()) / graph.vcount()),
        ("core", lambda graph: sum(graph.coreness()) / graph.vcount()),
    ],
)
@pytest.mark.parametrize("insertion", ["nearest", "native"])
def test_igraph_measures(name, function, insertion):
    def measure(graph):
        return np.nan_to_num([function(graph) if graph.vcount() else 0])

    rule = {"graph": "sknn+en", "epsilon": 0.5, "insertion": insertion}
    reference = Reference(X, Y, k=K, **rule)
    expected, linked = reference.variations(QUERIES, measure)
    worst = [np.maximum(measure(graph), 1) for graph in reference.graphs]
    expected = np.where(linked[:, :, None], expected, worst)
    assert_allclose(explain(name, **rule).variations, expected, atol=1e-12)


def test_a_users_function_is_measured_like_a_built_in():
    def clustering(graph):
        value = graph.transitivity_avglocal_undirected("zero")
        graph.delete_edges()  # It is given a copy, so this does no harm.
        return value

    found = explain(clustering)
    assert found.measures == (clustering,)
    assert_allclose(found.H, explain("clustering").H, atol=1e-9)


def test_a_users_function_must_be_finite():
    with pytest.raises(InputError, match="finite"):
        explain(lambda graph: np.inf)


def test_the_score_is_the_weighted_mean_of_each_measures_own():
    weights = {name: number for number, name in enumerate(MEASURES)}
    found = HighLevelClassifier(k=K, weights=weights).fit(X, Y).explain(QUERIES)
    assert found.measures == MEASURES[1:]
    alone = [explain(name).H for name in MEASURES]
    assert_allclose(found.H, np.average(alone, axis=0, weights=list(weights.values())))
