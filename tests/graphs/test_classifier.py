import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from estimator_checks import check_multilabel_estimator
from graphs.reference import density
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from mlhl.data import Schema
from mlhl.errors import InputError
from mlhl.export import Model, load_model, save_model
from mlhl.graphs import GRAPHS, HighLevelClassifier, _stages, find_neighbours, measure

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(300, 4)), rng.normal(size=(200, 4))
Y = (X[:, :3] + rng.normal(size=(300, 3)) > 0.5).astype(int)
NATIVE = {"graph": "sknn+en", "k": 3, "epsilon": 0.4, "insertion": "native"}


def test_scikit_learn_checks():
    excused = {"check_classifiers_regression_target": "its target is refused for being a vector"}
    check_multilabel_estimator(HighLevelClassifier(), excused)


def test_constant_labels_are_predicted_and_change_no_other():
    model = HighLevelClassifier()
    H = model.fit(X, np.column_stack([Y, np.zeros(300), np.ones(300)])).predict_proba(QUERIES)
    assert (H[:, 3:] == [0, 1]).all()
    assert_array_equal(H[:, :3], model.fit(X, Y).predict_proba(QUERIES))


def test_explanation():
    model = HighLevelClassifier(k=4).fit(X, Y)
    found = model.explain(QUERIES)
    assert found.measures == ("assortativity", "clustering", "degree")
    assert found.variations.shape == (200, 3, 3)
    assert found.neighbours.shape == (200, 4)
    assert_array_equal(found.linked, Y[found.neighbours].any(axis=1))
    assert_array_equal(found.H, model.predict_proba(QUERIES))


@pytest.mark.parametrize("graph", GRAPHS)
def test_threads_change_nothing(graph):
    model = HighLevelClassifier(**NATIVE | {"graph": graph})
    alone, threaded = (model.set_params(n_jobs=n).fit(X, Y).predict_proba(QUERIES) for n in (1, 3))
    assert_array_equal(alone, threaded)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_saved_model_scores_the_same(form, tmp_path):
    model = HighLevelClassifier(**NATIVE, weights={"degree": 1, "access": 1}).fit(form(X), Y)
    save_model(Model(model, Schema.infer(X, Y)), tmp_path)
    loaded = load_model(tmp_path).estimator
    assert_array_equal(loaded.predict_proba(QUERIES), model.predict_proba(QUERIES))


def test_a_model_with_a_users_function_is_saved(tmp_path):
    model = HighLevelClassifier(weights={density: 1, "vote": 1}).fit(X, Y)
    types = save_model(Model(model, Schema.infer(X, Y)), tmp_path)
    assert types == ["graphs.reference.density"]
    loaded = load_model(tmp_path, trust=types).estimator
    assert_array_equal(loaded.predict_proba(QUERIES), model.predict_proba(QUERIES))


def test_lists_too_large_to_keep_are_searched_again(monkeypatch):
    monkeypatch.setattr(_stages, "_MOST_KEPT", 100)
    found = find_neighbours(X, Y, QUERIES, k=8)
    assert found.queries.by_label is None
    expected = HighLevelClassifier(**NATIVE).fit(X, Y).predict_proba(QUERIES)
    assert_array_equal(measure(found, X, Y, QUERIES, **NATIVE).score(), expected)


def test_no_square_matrix_is_held():
    rows = np.random.default_rng(0).normal(size=(8000, 10))
    model = HighLevelClassifier(**NATIVE, n_jobs=1)
    model.fit(X, Y).predict(QUERIES)
    tracemalloc.start()
    model.fit(rows, rows[:, :3] > 1).predict(rows[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) ** 2 / 4


def test_too_many_edges_are_refused():
    rows = np.random.default_rng(0).normal(size=(2000, 3))
    with pytest.raises(InputError, match=r"epsilon=5 would make more than 5,000,000 edges"):
        HighLevelClassifier(graph="knn+en", epsilon=5).fit(rows, np.ones((2000, 4)))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"graph": "kNN+en"}, r"graph 'kNN\+en'. Did you mean 'knn\+en'"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"epsilon": np.nan}, "epsilon must be"),
        ({"metric": "l2"}, "Choose from: euclidean"),
        ({"insertion": None}, "Unknown insertion"),
        ({"unlinked": "penalise"}, "Did you mean 'penalty'"),
        ({"neighbours": "fast"}, "Unknown neighbours"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"weights": [1, 1, 1]}, "must be a dict"),
        ({"weights": {"degrees": 1}}, "Did you mean 'degree'"),
        ({"weights": {"degree": -1}}, "weight of 'degree'"),
        ({"weights": {}}, "At least one weight"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        HighLevelClassifier(**params).fit(X, Y)


def test_stages_that_do_not_match_are_refused():
    found = find_neighbours(X, Y, QUERIES, k=3)
    with pytest.raises(InputError, match="k=4 needs"):
        measure(found, X, Y, QUERIES, graph="knn", k=4)
    with pytest.raises(InputError, match="same X, Y and queries"):
        measure(found, X, Y, QUERIES[:5], graph="knn", k=3)
    with pytest.raises(InputError, match="'vote' has a weight but was not measured"):
        measure(found, X, Y, QUERIES, graph="knn", k=3).score({"vote": 1})


def test_graphs_need_a_fit():
    with pytest.raises(NotFittedError):
        _ = HighLevelClassifier().graphs_


def test_the_papers_pattern_example(tmp_path):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "paper_figures.py")
    rows, labels, row = example["pattern_data"]()
    scores = example["hybrid_scores"](rows, labels, row, [0, 0.3, 0.65])
    assert (scores[0] >= 0.5).tolist() == [True, False]
    assert (np.diff(scores[:, 1]) > 0).all()
    assert (scores[-1] >= 0.5).all()
    off_the_line = example["hybrid_scores"](rows, labels, [[4.5, -1.5]], [0.65])
    assert off_the_line[0, 1] < 0.5
    example["constructions_figure"]().savefig(tmp_path / "constructions.png")
