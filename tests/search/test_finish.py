"""The end of a search under a time budget."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

from mlhl.blend import Mixture
from mlhl.data import Splits
from mlhl.objective import Metric
from mlhl.recipes import Recipes
from mlhl.scoring import Evaluation, Scorer
from mlhl.stacking import Stacker
from search import MultiLabelSearchCV
from search.finish import winner
from search.loop.reserve import Reserve

X, Y = make_multilabel_classification(300, n_features=15, n_classes=4, length=80, random_state=0)
SPACE = {"low_level": ["br-nb", "mlknn", "br-logistic", "kernel-ridge"], "graph": "none"}


def searched(X, Y, space, **options):
    return MultiLabelSearchCV(space, n_jobs=0, tracking=False, **options).fit(X, Y)


@pytest.mark.parametrize(("hours", "kept"), [(0.01, True), (100, False)])
def test_a_fit_too_slow_to_repeat_in_the_time_left_is_not_blended(hours, kept, monkeypatch):
    affordable_pool, pools = Reserve.affordable_pool, []

    def with_a_slow_member(reserve):
        before = affordable_pool(reserve)
        slow = next(iter(reserve._members(*before)))
        slow.seconds = 3600 * hours
        pools.extend([before, slow, affordable_pool(reserve)])
        return pools[-1]

    monkeypatch.setattr(Reserve, "affordable_pool", with_a_slow_member)
    searched(X, Y, SPACE, n_trials=30, time="1h")
    before, slow, after = pools
    assert after == [fit for fit in before if kept or fit is not slow]


def test_an_svm_that_takes_the_folds_but_not_all_rows_does_not_lose_the_model():
    X = np.random.default_rng(0).normal(size=(7100, 2))
    Y = np.column_stack([np.hypot(*X.T) < 1, X.prod(axis=1) > 0])  # Only a kernel finds these.
    space = {"low_level": {"br-svm": {"kernel": "rbf"}, "br-logistic": {}}, "graph": "none"}
    found = searched(X, Y, space, n_trials=6)
    assert {params["low_level"] for params in found.cv_results_["params"]} == {"br-logistic"}
    assert found.predict(X[:3]).shape == (3, 2)


@pytest.mark.parametrize(("flips", "wins"), [([], True), ([0], False), (range(0, 200, 5), True)])
def test_a_trial_needs_more_than_luck_to_beat_the_blend(flips, wins, monkeypatch):
    truth, metric = np.tile([[0], [1]], (100, 1)), Metric("hamming_accuracy")
    wrong = truth.copy()
    wrong[list(flips)] ^= 1
    right, blend = (Evaluation({}, metric.score(truth, x, x), [], {}, x, x) for x in (truth, wrong))
    scorer = SimpleNamespace(Y=truth, lenient=lambda: SimpleNamespace(metric=metric))
    monkeypatch.setattr(winner, "single", lambda *_: SimpleNamespace(evaluation=right))
    assert winner._clearly_beats(SimpleNamespace(scorer=scorer), right, blend) == wins


def test_a_blend_of_several_fits_wins_where_the_folds_cannot_tell(monkeypatch):
    monkeypatch.setattr(winner, "_score_of_choosing", lambda scores: 0)
    assert searched(X, Y, SPACE, n_trials=12, cv=2).best_params_["low_level"] == "blend"
    monkeypatch.setattr(winner, "_clearly_beats", lambda *_: True)
    assert searched(X, Y, SPACE, n_trials=12, cv=2).best_params_["low_level"] != "blend"


def test_a_blend_with_no_time_for_the_best_model_must_be_ahead(monkeypatch):
    def without_the_best(reserve):
        history = reserve._history
        return [fit for fit in history.pool() if fit.model != history.best.params["low_level"]]

    monkeypatch.setattr(Reserve, "affordable_pool", without_the_best)
    monkeypatch.setattr(winner, "_score_of_choosing", lambda scores: 0)
    monkeypatch.setattr(winner, "_clearly_beats", lambda *_: False)
    assert searched(X, Y, SPACE, n_trials=30, cv=2).best_params_["low_level"] != "blend"


def test_a_rule_is_taught_on_the_scores_of_the_mixture_that_it_follows():
    """Each fold's mixture takes another member, and those rank alike on different scales."""
    folds = np.arange(400) % 2
    truth = np.random.default_rng(0).integers(2, size=(400, 1), dtype=np.int8)
    truth[:2, 0] = 0, 1
    scorer = Scorer(truth, Splits.from_folds(folds), Metric("f1_macro"), Recipes(), {})
    probas = [0.1 + 0.3 * truth, 0.6 + 0.3 * truth]
    bench = SimpleNamespace(scorer=scorer, stored_fit=probas.__getitem__)
    pool = [SimpleNamespace(fit=0), SimpleNamespace(fit=1)]
    blend = winner.Blend(bench, pool, lambda _, Y: Mixture([int(Y[0, 0])], np.ones(1)))
    found = blend.scored({"rule": "expected_f1", "lam": 0.0, "tau": 0.5}, None)
    assert found.evaluation.fold_scores == [1, 1]
    np.testing.assert_array_equal(found.scores_to_teach(), probas[0])


def test_a_stacker_keeps_a_label_that_its_rows_lack():
    rng = np.random.default_rng(0)
    proba = rng.random((2000, 3))
    Y = (rng.random(proba.shape) < proba).astype(np.int8) * [1, 1, 0]
    proba[:, 2] *= 0.1
    sure = np.full((1, 3), 0.95)
    assert Stacker.learn([proba], proba, Y).apply([sure], sure)[0, 2] > 0.9
