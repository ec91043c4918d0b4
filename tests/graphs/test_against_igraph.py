"""The incremental kernels against copy-and-recompute, on small and awkward random data."""

import pickle

import numpy as np
import pytest
from graphs.reference import Reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mlhl.graphs import (
    DISTANCES,
    GRAPHS,
    INSERTIONS,
    MEASURES,
    UNLINKED,
    HighLevelClassifier,
    find_neighbours,
    measure,
)

every_rule = pytest.mark.parametrize(
    ("graph", "insertion"), [(graph, insertion) for graph in GRAPHS for insertion in INSERTIONS]
)


def draw(seed):
    """Return data with ties, duplicate and zero rows, and empty, full and one-row labels."""
    rng = np.random.default_rng(seed)
    n = (1, 2, 3, 7, 20, 45, 70)[seed % 7]
    rows = rng.integers(-1, 3, (n + 6, 3)) * 1.0 if seed % 2 else rng.normal(size=(n + 6, 4))
    rows[rng.integers(n + 6, size=n // 3)] = rows[rng.integers(n, size=n // 3)]
    rows[rng.integers(n + 6)] = 0
    Y = (rng.random((n, 7)) < [0.6, 0.4, 0.2, 0.8, 0, seed % 4 == 0, 0]).astype(np.int8)
    Y[rng.integers(n), 6] = 1
    settings = {
        "k": int(rng.choice([1, 2, 3, 5, 9, 100])),
        "epsilon": rng.choice([0, 0.23, 0.51, 0.87]),
        "metric": DISTANCES[seed % 3],
    }
    return rows[:n], Y, rows[n:], settings


@every_rule
def test_kernels_equal_copy_and_recompute(graph, insertion):
    for seed in range(42):
        X, Y, queries, settings = draw(seed)
        settings |= {"graph": graph, "insertion": insertion}
        reference = Reference(X, Y, **settings)
        variations, linked = reference.evidence(queries)
        for form in (np.asarray, sparse.csr_array):
            model = HighLevelClassifier(**settings).fit(form(X), Y)
            edges = [{tuple(g.vs[edge]["row"]) for edge in g.get_edgelist()} for g in model.graphs_]
            assert edges == reference.edges, seed
            found = model.explain(form(queries))
            assert_array_equal(found.linked, linked)
            assert_allclose(found.variations, variations, rtol=0, atol=1e-9)
            for unlinked in UNLINKED:
                H = model.set_params(unlinked=unlinked).predict_proba(form(queries))
                assert_allclose(H, reference.score(variations, linked, unlinked), rtol=0, atol=1e-9)


@every_rule
def test_label_order_and_batch_change_nothing(graph, insertion):
    for seed in (4, 5, 6, 13):
        X, Y, queries, settings = draw(seed)
        model = HighLevelClassifier(graph=graph, insertion=insertion, **settings)
        H = model.fit(X, Y).predict_proba(queries)
        assert_array_equal(np.vstack([model.predict_proba(row[None]) for row in queries]), H)
        order = np.random.default_rng(seed).permutation(Y.shape[1])
        assert_allclose(model.fit(X, Y[:, order]).predict_proba(queries), H[:, order], atol=1e-14)


@every_rule
def test_stages_equal_the_estimator_bit_for_bit(graph, insertion):
    measures = [name for name in MEASURES if name not in ("path_length", "closeness")]
    for seed in range(14):
        X, Y, queries, settings = draw(seed)
        if seed % 3:
            X, queries = sparse.csr_matrix(X), sparse.csr_matrix(queries)
        rule = {"graph": graph, "insertion": insertion, "epsilon": settings["epsilon"]}
        rule["k"] = settings["k"]
        found = find_neighbours(X, Y, queries, k=rule["k"] + 6, metric=settings["metric"])
        evidence = measure(
            pickle.loads(pickle.dumps(found)), X, Y, queries, **rule, measures=measures
        )
        weights = dict(zip(measures, np.random.default_rng(seed).random(7), strict=True))
        backwards = dict(reversed(weights.items()))
        model = HighLevelClassifier(**rule, metric=settings["metric"], weights=backwards)
        assert_array_equal(evidence.score(weights), model.fit(X, Y).predict_proba(queries))
