"""The baselines printed by Resende and Carneiro, to the digit."""

import pytest

from mlhl import load_dataset
from mlhl.lowlevel import MLkNN, make_low_level
from mlhl.metrics import score
from mlhl.paper import standardise


@pytest.mark.parametrize(
    ("name", "naive_bayes", "k", "mlknn"),
    [
        ("birds", [95.2, 47.4, 13.0], 20, [94.9, 47.4, 12.6]),
        ("emotions", [71.3, 18.8, 62.1], 30, [78.3, 24.3, 60.4]),
        ("scene", [75.4, 17.1, 56.2], 10, [90.4, 62.0, 72.7]),
        ("yeast", [70.0, 10.5, 57.8], 15, [79.5, 19.2, 58.2]),
    ],
)
def test_printed_baselines(data_dir, name, naive_bayes, k, mlknn):
    train, test = (load_dataset(name, split=split) for split in ("train", "test"))
    X, queries = standardise(train.X, test.X, test_by_itself=True)
    models = make_low_level("br-nb", {}, 0), MLkNN(k, include_self=True)
    for model, printed in zip(models, (naive_bayes, mlknn), strict=True):
        predicted = model.fit(X, train.Y).predict(queries)
        metrics = "hamming_accuracy", "subset_accuracy", "f1_weighted"
        assert [round(100 * score(m, test.Y, predicted, predicted), 1) for m in metrics] == printed
