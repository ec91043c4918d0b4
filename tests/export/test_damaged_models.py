"""A stored model whose numbers were changed is refused, and cannot crash the process."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from mlhl import BinaryRelevance, HighLevelClassifier, MLkNN, load_model
from mlhl.data import Schema
from mlhl.errors import InputError
from mlhl.export import Model, save_model
from mlhl.export._packing import Packed
from mlhl.lowlevel import BoostedTrees, LabelForest

X = np.random.default_rng(0).normal(size=(90, 4))
Y = (X[:, :2] > 0).astype(int)
SCHEMA = Schema.infer(X, Y)


def first(model):
    return model.estimators_[0]


def forest():
    return LabelForest(3, random_state=0).fit(X, Y)


def graphs(rows=X):
    return HighLevelClassifier().fit(rows, Y)


def trees():
    return RandomForestClassifier(9, random_state=0).fit(X, Y)


def boosted():
    return BinaryRelevance(HistGradientBoostingClassifier(max_iter=9)).fit(X, Y)


def neighbours():
    return KNeighborsClassifier(algorithm="kd_tree", leaf_size=5).fit(X, Y)


ARRAYS = {
    "feature": (forest, lambda m: m.nodes_[0]),
    "child": (forest, lambda m: m.nodes_[2]),
    "leaf": (forest, lambda m: m.first_leaves_),
    "root": (forest, lambda m: m.roots_),
    "leaf values": (forest, lambda m: m.leaf_values_.indices),
    **{
        name: (graphs, lambda m, name=name: getattr(m._graphs, name))
        for name in ("rows", "starts", "vertex", "indptr", "indices")
    },
    "sparse rows": (lambda: graphs(sparse.csr_array(X)), lambda m: m._space.columns.indices),
    "ML-kNN": (lambda: MLkNN().fit(sparse.csr_array(X), Y), lambda m: m.X_.indices),
    "tree child": (trees, lambda m: m.estimators_[4].tree_.children_right),
    "tree feature": (trees, lambda m: m.estimators_[4].tree_.feature),
    "stump": (
        lambda: GradientBoostingClassifier(n_estimators=2).fit(X, Y[:, 0]),
        lambda m: m.estimators_[1, 0].tree_.children_left,
    ),
    "booster child": (boosted, lambda m: first(m)._predictors[3][0].nodes["left"]),
    "booster feature": (boosted, lambda m: first(m)._predictors[3][0].nodes["feature_idx"]),
    "k-d order": (neighbours, lambda m: np.asarray(m._tree.idx_array)),
    "k-d node": (neighbours, lambda m: np.asarray(m._tree.node_data)["idx_end"]),
    "support": (lambda: SVC(kernel="precomputed").fit(X @ X.T, Y[:, 0]), lambda m: m.support_),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_index_out_of_range_is_refused(name, tmp_path):
    make, array_of = ARRAYS[name]
    save_model(Model(estimator := make(), SCHEMA), tmp_path / "whole")
    load_model(tmp_path / "whole")
    array = array_of(estimator)
    array.flags.writeable = True
    array.flat[0] = 10**7
    save_model(Model(estimator, SCHEMA), tmp_path / "forged")
    with pytest.raises(InputError, match="is damaged"):
        load_model(tmp_path / "forged")


def test_a_tree_that_leads_in_a_circle_is_refused(tmp_path):
    estimator = forest()
    estimator.nodes_[2][0] = 0
    save_model(Model(estimator, SCHEMA), tmp_path)
    with pytest.raises(InputError, match="LabelForest has an index out of range"):
        load_model(tmp_path)


def test_only_a_tree_may_be_the_template_of_packed_trees(tmp_path):
    save_model(Model(Packed("trees", [MLkNN(), {"k": [1, 2]}]), SCHEMA), tmp_path)
    with pytest.raises(InputError, match="'trees' are not packed as they should be"):
        load_model(tmp_path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(algorithm="ball_tree", p=1),
        KNeighborsClassifier(p=3),
        MLPClassifier(4, max_iter=5),
        MLPClassifier(4, max_iter=5, solver="sgd"),
        GaussianProcessClassifier(),
    ],
    ids=repr,
)
def test_scikit_learns_classifiers_need_no_trust(estimator, tmp_path):
    model = Model(BinaryRelevance(estimator).fit(X, Y), SCHEMA)
    assert save_model(model, tmp_path) == []
    assert load_model(tmp_path).predict_proba(X).equals(model.predict_proba(X))


@pytest.mark.parametrize("key", ["split_feature", "left_child", "right_child"])
def test_a_boosted_tree_that_points_outside_itself_is_refused(key, tmp_path):
    model = BoostedTrees(max_iter=3).fit(X, Y)
    model.trees_[1] = re.sub(rf"{key}=-?\d+", f"{key}=999", model.trees_[1], count=1)
    save_model(Model(model, SCHEMA), tmp_path)
    with pytest.raises(InputError, match="BoostedTrees has an index out of range"):
        load_model(tmp_path)
