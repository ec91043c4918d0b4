import numpy as np
import pytest

from mlhl.metrics import METRICS, score
from search.report import Resampled, central_interval, draw_weights


def bootstrap_interval(metric, Y, predicted, proba):
    return central_interval(Resampled(Y, predicted, proba, draw_weights(len(Y))).scores(metric))


@pytest.mark.parametrize("metric", METRICS)
def test_weights_give_the_score_of_the_resampled_rows(metric, monkeypatch):
    monkeypatch.setattr("mlhl.batching._CELLS_AT_ONCE", 100)
    rng = np.random.default_rng(0)
    Y = (rng.random((40, 6)) < [0, 0.04, 0.2, 0.5, 0.9, 1]).astype(np.int8)
    Y[:3, 1:5] = [[0], [0], [1]]
    proba = (0.3 * Y + rng.random(Y.shape)).clip(0.1, 1.1).round(1) - 0.1  # ties, zeros and ones
    predicted = proba >= 0.5
    weights = draw_weights(len(Y))[:, :50]

    resamples = [np.repeat(np.arange(len(Y)), column.astype(int)) for column in weights.T]
    expected = [score(metric, Y[rows], predicted[rows], proba[rows]) for rows in resamples]
    assert Resampled(Y, predicted, proba, weights).scores(metric) == pytest.approx(expected, 1e-5)


def test_interval_of_a_proportion_is_the_binomial_one():
    Y = np.ones((1000, 1), np.int8)
    predicted = (np.arange(1000) < 700)[:, None]
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 1000)
    interval = bootstrap_interval("subset_accuracy", Y, predicted, predicted / 1)
    assert interval == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.004)


def test_undefined_metric_has_no_interval():
    Y = np.zeros((5, 2), np.int8)
    assert np.isnan(bootstrap_interval("roc_auc_macro", Y, Y, Y / 1)).all()
