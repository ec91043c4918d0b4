import numpy as np
import pytest
from estimator_checks import CERTAIN, check_multilabel_estimator
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from skmultilearn import adapt, problem_transform

from mlhl import BinaryRelevance, BlendClassifier, HighLevelClassifier, HybridClassifier, MLkNN
from mlhl.blend import Mixture, blend_weights
from mlhl.calibrators import LabelCalibrator
from mlhl.rules import ExpectedF1, LabelThresholds, LikeliestLabelSet

X, Y = make_multilabel_classification(120, n_features=12, n_classes=4, length=200, random_state=0)

LOW_LEVELS = [
    MLkNN(k=5),
    RandomForestClassifier(10, random_state=0),
    MultiOutputClassifier(GaussianNB()),
    OneVsRestClassifier(GaussianNB()),
    make_pipeline(StandardScaler(), RandomForestClassifier(10, random_state=0)),
    adapt.MLkNN(k=5),
    problem_transform.BinaryRelevance(GaussianNB(), require_dense=[True, True]),
]


@pytest.mark.parametrize(
    "estimator", [HybridClassifier(), BlendClassifier([MLkNN(k=2), MLkNN(k=5)], cv=2)], ids=repr
)
def test_scikit_learns_checks(estimator):
    check_multilabel_estimator(estimator, CERTAIN)


@pytest.mark.parametrize("low_level", LOW_LEVELS, ids=lambda each: type(each).__name__)
def test_any_low_level_is_mixed_by_the_formula(low_level):
    model = HybridClassifier(low_level, HighLevelClassifier(k=4), lam=0.25, tau=0.6)
    why = model.fit(X[:90], Y[:90]).explain(X[90:])
    H = HighLevelClassifier(k=4).fit(X[:90], Y[:90]).predict_proba(X[90:])
    np.testing.assert_array_equal(why.H, H)
    np.testing.assert_allclose(model.predict_proba(X[90:]), 0.25 * H + 0.75 * why.C)
    np.testing.assert_array_equal(model.predict(X[90:]), why.M >= 0.6)
    assert why.C[Y[90:] == 1].mean() > why.C[Y[90:] == 0].mean() + 0.2
    assert why.neighbours.shape == (30, 4)
    assert why.variations.shape == (30, 4, 3)


# scikit-multilearn's binary relevance raises on a constant label, with or without us.
@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize("low_level", LOW_LEVELS[:-1], ids=lambda each: type(each).__name__)
@pytest.mark.parametrize("tau", [0, 1])
def test_constant_labels_stay_constant(low_level, tau):
    labels = np.column_stack([Y[:, 0], np.zeros(len(Y), int), np.ones(len(Y), int)])
    model = HybridClassifier(low_level, tau=tau).fit(X, labels)
    for answer in (model.predict(X), model.predict_proba(X)):
        np.testing.assert_array_equal(answer[:, 1:], labels[:, 1:])


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("low_level", LOW_LEVELS[:4], ids=lambda each: type(each).__name__)
def test_a_single_label(low_level):
    proba = HybridClassifier(low_level, lam=0).fit(X, Y[:, :1]).predict_proba(X)
    assert proba.shape == (len(X), 1)
    assert proba[Y[:, 0] == 1].mean() > proba[Y[:, 0] == 0].mean()


def test_sparse_rows_give_the_same_scores():
    dense = HybridClassifier(MLkNN()).fit(X, Y).predict_proba(X)
    rows = sparse.csr_array(X)
    np.testing.assert_allclose(HybridClassifier(MLkNN()).fit(rows, Y).predict_proba(rows), dense)


def test_explain_looks_through_a_pipeline():
    high = make_pipeline(StandardScaler(), HighLevelClassifier())
    model = HybridClassifier(high_level=high).fit(X, Y)
    np.testing.assert_array_equal(model.explain(X).H, high.fit(X, Y).predict_proba(X))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="lam must be a number from 0 to 1; got 2"):
        HybridClassifier(lam=2).fit(X, Y)
    with pytest.raises(TypeError, match="predict_proba"):
        HybridClassifier(OneVsRestClassifier(LinearSVC())).fit(X, Y)
    with pytest.raises(ValueError, match="no graphs"):
        HybridClassifier(lam=0).fit(X, Y).explain(X)


@pytest.mark.parametrize("rule", [LabelThresholds(), ExpectedF1(), LikeliestLabelSet()], ids=repr)
def test_a_rule_is_learned_out_of_fold_and_decides(rule):
    model = HybridClassifier(MLkNN(), lam=0.1, rule=rule).fit(X[:90], Y[:90])
    np.testing.assert_array_equal(model.predict(X), model.rule_.predict(model.predict_proba(X)))
    assert (model.predict(X[90:]) == Y[90:]).mean() > 0.7


def test_a_blend_leaves_out_a_useless_member():
    useless = BinaryRelevance(LogisticRegression(alpha=1e9))
    good = make_pipeline(StandardScaler(), BinaryRelevance(LogisticRegression()))
    model = BlendClassifier([useless, good]).fit(X, Y)
    assert model.weights_.tolist() == [1.0]
    np.testing.assert_allclose(model.predict_proba(X), good.fit(X, Y).predict_proba(X))


def test_blend_weights_follow_the_inverse_of_independent_errors():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, (5000, 4))
    probas = [truth + rng.normal(0, deviation, truth.shape) for deviation in (0.1, 0.2)]
    np.testing.assert_allclose(blend_weights(probas, truth), [0.8, 0.2], atol=0.02)


def test_weights_for_a_macro_average_favour_the_model_that_knows_the_rare_label():
    Y = np.random.default_rng(0).random((4000, 2)) < [0.5, 0.03]
    probas = [np.c_[Y[:, 0], np.full(4000, 0.03)], np.c_[np.full(4000, 0.5), Y[:, 1]]]
    assert blend_weights(probas, Y)[1] < 0.15
    assert blend_weights(probas, Y, per_label=True)[1] > 0.4


def test_the_stacker_learns_a_label_from_another():
    rng = np.random.default_rng(0)
    known = rng.random(2000)
    Y = np.repeat(rng.random((2000, 1)) < known[:, None], 2, axis=1)
    proba = np.c_[known, np.full(2000, 0.5)]
    mixture = Mixture.learn([proba[:1000]], Y[:1000], per_label=False, stack=True)
    stacked = mixture.combine([proba[1000:]])
    assert np.abs(stacked - known[1000:, None]).mean(axis=0).max() < 0.05


def test_a_pooled_calibrator_keeps_the_order_of_a_rows_labels():
    rng = np.random.default_rng(0)
    scores = rng.random((500, 6))
    Y = rng.random(scores.shape) < scores * np.linspace(0.1, 1, 6)
    for pooled in (True, False):
        proba = LabelCalibrator(pooled=pooled).fit(scores, Y).transform(scores)
        assert np.array_equal(proba.argsort(axis=1), scores.argsort(axis=1)) == pooled
