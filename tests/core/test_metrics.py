from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as reference

from mlhl.errors import InputError
from mlhl.metrics import METRICS, score, score_all
from mlhl.sweep import mix, sweep


def random_case(seed):
    """Labels with empty rows and a constant column, and scores with many ties."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((40, 5)) < rng.uniform(0.1, 0.6, 5)).astype(np.int8)
    Y[:, seed % 5] = seed % 2
    return Y, rng.integers(1, 10, Y.shape) / 10, rng.integers(0, 11, Y.shape) / 10


@pytest.mark.parametrize("seed", range(6))
def test_metrics_equal_scikit_learns(seed, monkeypatch):
    monkeypatch.setattr("mlhl.batching._CELLS_AT_ONCE", 10 ** (1 + seed))
    Y, proba, _ = random_case(seed)
    predicted = (proba >= 0.7).astype(int)
    mixed = Y.min(axis=0) < Y.max(axis=0)
    expected = {
        "hamming_accuracy": 1 - reference.hamming_loss(Y, predicted),
        "subset_accuracy": reference.accuracy_score(Y, predicted),
        "jaccard_samples": reference.jaccard_score(
            Y, predicted, average="samples", zero_division=0
        ),
        "roc_auc_macro": reference.roc_auc_score(Y[:, mixed], proba[:, mixed]),
        "average_precision_macro": reference.average_precision_score(Y[:, mixed], proba[:, mixed]),
        "lrap": reference.label_ranking_average_precision_score(Y, proba),
        "log_loss": reference.log_loss(Y.ravel(), proba.ravel()),
    }
    expected |= {
        "precision_micro": reference.precision_score(Y, predicted, average="micro"),
        "recall_micro": reference.recall_score(Y, predicted, average="micro"),
        "ndcg_at_5": reference.ndcg_score(Y, proba, k=5),
    }
    # The mean over every way to break the ties.
    orders = [np.argsort(-proba + 1e-6 * np.array(x)) for x in permutations(range(5))]
    for k in (1, 3, 5):
        expected[f"precision_at_{k}"] = np.mean(
            [np.take_along_axis(Y, x, 1)[:, :k] for x in orders]
        )
    for average in ("weighted", "micro", "macro", "samples"):
        expected[f"f1_{average}"] = reference.f1_score(
            Y, predicted, average=average, zero_division=0
        )
    assert score_all(Y, predicted, proba) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_a_sweep_equals_scoring_each_setting(metric):
    Y, C, H = random_case(1)
    lams, taus = np.linspace(0, 1, 6), np.arange(1, 10) / 10
    expected = [
        [score(metric, Y, mix(C, H, lam) >= tau, mix(C, H, lam)) for tau in taus] for lam in lams
    ]
    np.testing.assert_allclose(sweep(metric, C, H, Y, lams, taus), expected, atol=1e-12)


def test_only_the_best_five_of_many_labels_count():
    rng = np.random.default_rng(0)
    Y, proba = rng.random((50, 30)) < 0.2, rng.integers(0, 20, (50, 30)) / 20
    assert score("ndcg_at_5", Y, Y, proba) == pytest.approx(reference.ndcg_score(Y, proba, k=5))
    assert score("precision_at_3", [[1, 0, np.nan, 1, 1]], None, [[5, 4, 3, 2, 1]]) == 2 / 3


def test_ranking_is_undefined_when_every_label_is_constant():
    Y = np.ones((3, 2))
    assert np.isnan(score("roc_auc_macro", Y, Y, Y))


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Did you mean 'f1_micro'"):
        score("f1_mikro", np.eye(2), np.eye(2), np.eye(2))
    with pytest.raises(ValueError, match="one shape"):
        score("lrap", np.eye(2), np.eye(2), np.eye(3))
