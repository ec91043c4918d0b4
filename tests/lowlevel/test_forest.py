import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from mlhl.lowlevel import LabelForest
from mlhl.lowlevel._trees import grow, to_columns


def with_zeros(X):
    """Give ties, implicit zeros, a column with negative values and an empty one."""
    X = np.where(X > 1, X.round(1), 0)
    X[:, 0] *= -1
    X[:, 1] = 0
    return X


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_labels", [1, 4])
@pytest.mark.parametrize("min_leaf", [1, 9])
def test_every_split_is_as_good_as_scikit_learns(problem, layout, n_labels, min_leaf):
    X, Y = with_zeros(problem[0]), problem[1][:, :n_labels]
    rng = np.random.default_rng(0)
    weights = rng.integers(3, size=len(X))
    columns = to_columns(layout(X), ranked=True)
    tree = grow(columns, sparse.csr_array(Y), weights, X.shape[1], min_leaf, rng)

    def impurity(*sides):
        return sum(len(y) * y.var(0).sum() for y in (Y[s].repeat(weights[s], 0) for s in sides))

    waiting = [(0, np.flatnonzero(weights))]
    for node, rows in waiting:
        stump = DecisionTreeRegressor(max_depth=1, min_samples_leaf=min_leaf, random_state=0)
        leaves = stump.fit(X[rows], Y[rows], weights[rows]).apply(X[rows])
        assert (tree.feature[node] >= 0) == leaves.any()
        if leaves.any():
            up = X[rows, tree.feature[node]] >= tree.threshold[node]
            expected = impurity(rows[leaves == 1], rows[leaves == 2])
            assert impurity(rows[up], rows[~up]) == pytest.approx(expected)
            waiting += [(tree.child[node], rows[~up]), (tree.child[node] + 1, rows[up])]
    assert len(waiting) == len(tree.feature) > 5


@pytest.mark.parametrize(
    ("splitter", "peer"), [("best", RandomForestRegressor), ("random", ExtraTreesRegressor)]
)
def test_forest_agrees_with_scikit_learns(problem, splitter, peer):
    X, Y, queries = problem
    options = {"max_features": "sqrt", "min_samples_leaf": 2, "random_state": 0}
    ours = LabelForest(2000, splitter=splitter, calibrate=False, **options).fit(X, Y)
    theirs = peer(400, **options).fit(X, Y)
    assert np.abs(ours.predict_proba(queries) - theirs.predict(queries)).mean() < 0.02


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_sparse_equals_dense(splitter):
    rng = np.random.default_rng(0)
    X, Y = with_zeros(rng.normal(1, size=(600, 9))), rng.integers(2, size=(600, 3))
    forest = LabelForest(20, splitter=splitter, random_state=0)
    expected = forest.fit(X, Y).predict_proba(X)
    assert_allclose(forest.fit(sparse.csr_array(X), Y).predict_proba(sparse.csr_array(X)), expected)


def test_more_values_than_ranks():
    X = np.random.default_rng(0).normal(size=(9000, 1))
    assert (LabelForest(3, random_state=0).fit(X, X > 1).predict(X) == (X > 1)).mean() > 0.999


def test_first_trees_are_the_smaller_forest(problem):
    X, Y, queries = problem
    large, small = (LabelForest(n, calibrate=False, random_state=0).fit(X, Y) for n in (20, 7))
    assert_array_equal(large.first_trees(7).predict_proba(queries), small.predict_proba(queries))
