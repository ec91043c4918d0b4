"""The linear model, the label tree, the network and the booster."""

import numpy as np
import pandas as pd
import pytest
from estimator_checks import CERTAIN, check_multilabel_estimator
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from mlhl.data import TreeEncoder
from mlhl.export import reloaded
from mlhl.lowlevel import BoostedTrees, LabelTree, LinearClassifier, NetworkClassifier
from mlhl.lowlevel._dual import DualProblem
from mlhl.metrics import score

MODELS = [LinearClassifier(), LabelTree(), NetworkClassifier(32), BoostedTrees(max_iter=20)]


def tagged(n_rows, n_labels, seed=0):
    """Sparse rows in which each of two tags shows by two of its own three columns, among noise."""
    rng = np.random.default_rng(seed)
    tags, rows = rng.integers(n_labels, size=(n_rows, 2)), np.arange(n_rows)[:, None]
    X, Y = rng.random((n_rows, 3 * n_labels + 400)) < 0.01, np.zeros((n_rows, n_labels), int)
    Y[rows, tags] = 1
    for _ in range(2):
        X[rows, 3 * tags + rng.integers(3, size=tags.shape)] = True
    return sparse.csr_matrix(X, dtype=float), Y


def auc(model, X, Y):
    half = len(Y) // 2
    proba = clone(model).fit(X[:half], Y[:half]).predict_proba(X[half:])
    return score("roc_auc_macro", Y[half:], Y[half:], proba)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_scikit_learns_checks(model):
    check_multilabel_estimator(model, CERTAIN)


@pytest.mark.parametrize("hinge", [True, False])
def test_the_solver_reaches_liblinears_optimum(hinge):
    X, Y = tagged(300, 2)
    X = normalize(X).astype(np.float32)
    Y = np.c_[np.arange(300) % 2, np.argsort(np.argsort(Y[:, 0], kind="stable")) >= 150]
    problem = DualProblem(X, Y, hinge=hinge, balance=0, focus=0)  # Even classes: a centre of 0.
    for C in (0.1, 2.0):
        problem.solve(C, 1e-5, 2000, np.random.default_rng(0))
    peer = (
        LinearSVC(C=2, tol=1e-8) if hinge else LogisticRegression(C=2, solver="liblinear", tol=1e-8)
    )
    for label in range(2):
        assert_allclose(problem.coef[:, label], peer.fit(X, Y[:, label]).coef_[0], atol=2e-3)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_many_labels_on_sparse_rows_are_learned_and_stored(model):
    (X, Y), (queries, truth) = tagged(3000, 70), tagged(300, 70, seed=1)
    fitted = clone(model).fit(X, Y)
    proba = fitted.predict_proba(queries)
    assert score("precision_at_1", truth, truth, proba) > 0.7
    assert proba.sum() == pytest.approx(truth.sum(), rel=0.25)
    assert_allclose(reloaded(fitted).predict_proba(queries[:5]), proba[:5], atol=1e-6)


def test_a_tree_groups_the_labels_that_occur_together():
    X, Y = tagged(600, 32)
    tree = LabelTree().fit(sparse.block_diag([X, X]), sparse.block_diag([Y, Y]).toarray())
    assert sorted(sorted(group) for group in tree.groups_) == [[*range(32)], [*range(32, 64)]]


def test_pruning_drops_weights_and_keeps_the_answers():
    X, Y = tagged(1500, 20)
    whole, pruned = (LinearClassifier(focus=4, prune=x).fit(X, Y) for x in (0, 0.005))
    assert pruned.coef_.nnz < 0.7 * whole.coef_.nnz
    assert_allclose(pruned.predict_proba(X), whole.predict_proba(X), atol=0.05)


@pytest.mark.parametrize("model", [MODELS[0], *MODELS[2:]], ids=repr)
def test_an_unknown_label_is_not_taken_for_a_no(model):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    Y = (X[:, :2] > 0).astype(float)
    Y[np.arange(1500) % 4 > 0, 0] = np.nan
    proba = clone(model).fit(X, Y).predict_proba(X)
    assert proba[X[:, 0] > 1, 0].mean() > 0.85


def test_pairs_find_a_product():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    Y = X[:, :1] * X[:, 1:2] > 0
    stumps = BoostedTrees(max_leaf_nodes=2)
    assert auc(stumps, X, Y) < 0.7 < 0.99 < auc(clone(stumps).set_params(pairs=True), X, Y)


@pytest.mark.parametrize("text", [False, True])
def test_one_split_takes_a_set_of_categories_or_the_empty_cells(text):
    rng = np.random.default_rng(0)
    town, size = rng.integers(20, size=6000), rng.normal(size=6000)
    X = pd.DataFrame(
        {"town": [f"t{x}" for x in town], "size": np.where(size > 0, np.nan, size + 1)}
    )
    if text:
        X["note"] = [" ".join(f"w{x}" for x in rng.integers(900, size=8)) for _ in town]
    model = make_pipeline(TreeEncoder(), BoostedTrees(1.0, 1, 2, max_features=1.0))
    assert auc(model, X, np.c_[town % 2, size > 0]) == 1


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_sparse_labels_give_the_same_model_and_are_never_dense_as_a_whole(model, monkeypatch):
    X, Y = tagged(600, 80)
    expected = clone(model).fit(X, Y).predict_proba(X)
    sizes, toarray = [], sparse.csr_matrix.toarray
    with monkeypatch.context() as patch:
        patch.setattr(
            sparse.csr_matrix, "toarray", lambda x: sizes.append(np.prod(x.shape)) or toarray(x)
        )
        fitted = clone(model).fit(X, sparse.coo_array(Y))
    assert max(sizes) < Y.size / 2
    assert_allclose(fitted.predict_proba(X), expected)
    with pytest.raises(ValueError, match="only 0 and 1; got 2"):
        clone(model).fit(X, sparse.csr_matrix(2 * Y))
    twice = sparse.csr_matrix(([1, 1], [0, 0], np.r_[0, np.full(len(Y), 2)]), Y.shape)
    with pytest.raises(ValueError, match="only 0 and 1; got 2"):
        clone(model).fit(X, twice)


def test_a_tree_skips_only_the_groups_that_are_unlikely(monkeypatch):
    Y = np.tile(np.eye(70, dtype=np.int8), (20, 1))
    X = sparse.csr_matrix(Y, dtype=float)
    tree = LabelTree().fit(X, Y)
    quick = tree.predict_proba(X[:70])
    monkeypatch.setattr("mlhl.lowlevel._label_tree._LEAST_REACH", 0)
    assert 0 < np.abs(quick - tree.predict_proba(X[:70])).max() < 0.003
