import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn.linear_model import LogisticRegression

from mlhl import BinaryRelevance, HybridClassifier
from mlhl.promise import PrecisionThresholds


def uniform(rng, n_rows, n_labels):
    """A score is its label's chance, so the precision of a threshold t is (1 + t) / 2."""
    scores = rng.random((n_rows, n_labels))
    return scores, (rng.random(scores.shape) < scores).astype(float)


def certified(scores, Y, groups=None, precision=0.9):
    """Certify with no plan, so that testing starts at the top."""
    rule = PrecisionThresholds(precision).fit(scores[:1], np.zeros((1, Y.shape[1])))
    return rule.certify(scores, Y, groups=groups)


def test_thresholds_are_those_of_binomial_tests_in_sequence():
    rng = np.random.default_rng(0)
    rule = PrecisionThresholds(0.8).fit(*uniform(rng, 600, 12))
    scores, Y = uniform(rng, 600, 12)
    on = rule.certify(scores, Y).predict(scores)
    for label in range(12):
        ranked, hits = Y[np.argsort(-scores[:, label]), label], 0
        first = round(600 * rule.starts_[label])
        for n in range(first, 601):
            if binomtest(int(ranked[:n].sum()), n, 0.8, "greater").pvalue > 0.05:
                break
            hits = ranked[:n].sum()
        assert Y[:, label] @ on[:, label] == hits
    assert on.any(axis=0).sum() > 6


@pytest.mark.parametrize("copies", [1, 5])
def test_the_promise_is_seldom_broken_and_costs_little_recall(copies):
    rng, n_labels = np.random.default_rng(1), 300
    groups = np.repeat(np.arange(1500), copies)
    scores, Y = uniform(rng, 1500, n_labels)
    rule = PrecisionThresholds(0.8).fit(scores[groups], Y[groups], groups=groups)
    scores, Y = uniform(rng, 1500, n_labels)
    thresholds = rule.certify(scores[groups], Y[groups], groups=groups).thresholds_.clip(max=1)
    assert (thresholds < 0.6).sum() <= binom.ppf(0.99, n_labels, 0.05)
    assert (1 - thresholds**2).mean() >= 0.8 * (1 - 0.6**2)


@pytest.mark.parametrize(("n_right", "groups", "kept"), [(29, 1, 1), (28, 1, 0), (56, 2, 0)])
def test_a_label_needs_enough_distinct_rows(n_right, groups, kept):
    Y = (np.arange(100) < n_right)[:, None]
    scores = 0.8 * Y + np.linspace(0.1, 0, 100)[:, None]
    assert (certified(scores, Y, np.arange(100) // groups).predict(scores) == kept * Y).all()


def test_one_sure_mistake_and_another_scale_of_scores_do_not_lose_a_label():
    scores, Y = np.linspace(1, 0, 300)[:, None], (np.arange(300) < 100)[:, None]
    rule = PrecisionThresholds().fit(scores, Y)
    Y[5] = False
    assert rule.certify(scores / 3, Y).predict(scores / 3).sum() == 100


def test_unknown_labels_count_for_nothing():
    scores, Y = np.linspace(1, 0.5, 60)[:, None].repeat(3, axis=1), np.ones((60, 3))
    Y[::2, 0] = Y[20:, 1] = Y[:, 2] = np.nan
    assert np.isfinite(certified(scores, Y).thresholds_).tolist() == [True, False, False]


def test_tied_scores_pass_or_fail_together():
    Y = (np.arange(100) < 60)[:, None]
    assert not certified(np.ones((100, 1)), Y).predict([[1.0]]).any()


def test_a_plain_fit_sets_rows_aside_and_promises_no_constant_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    Y = np.column_stack([X[:, 0] > 0, np.where(np.arange(300) < 9, 1, np.nan)])
    low = BinaryRelevance(LogisticRegression())
    model = HybridClassifier(low, lam=0, rule=PrecisionThresholds()).fit(X, Y)
    assert model.predict([[2, 0], [-2, 0]]).tolist() == [[1, 0], [0, 0]]
    assert not model.certify(X, 1 - Y).predict(X).any()


def test_bad_arguments_are_named():
    scores, Y = uniform(np.random.default_rng(0), 10, 2)
    with pytest.raises(ValueError, match="precision must be a number between 0 and 1; got 90"):
        PrecisionThresholds(90).fit(scores, Y)
    with pytest.raises(ValueError, match=r"shape \(n_samples, 2\)"):
        PrecisionThresholds().fit(scores, Y).certify(scores[:, :1], Y[:, :1])
    with pytest.raises(TypeError, match="rule must be PrecisionThresholds"):
        HybridClassifier(lam=0).fit(scores, Y).certify(scores, Y)
