"""A target with exactly one class in each row."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from scores.tables import table
from sklearn import metrics as sk
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

from mlhl import load_dataset, load_model
from mlhl.errors import InputError
from search import MultiLabelSearchCV


def classes(names, n=700, seed=0):
    rows = table(n, seed).filter(like="x")
    place = norm.cdf(rows.x0 + 0.3 * rows.x1, scale=np.hypot(1, 0.3))
    return rows.assign(y=np.array(names)[(place * len(names)).astype(int)])


def load(cells, tmp_path, **options):
    pd.DataFrame({"x": np.arange(len(cells)) / 7, "y": cells}).to_csv(
        tmp_path / "f.csv", index=False
    )
    return load_dataset(tmp_path / "f.csv", labels="y", **options)


@pytest.mark.parametrize(
    ("cells", "options", "task", "names"),
    [
        ([0, 1, 2] * 9, {}, "single", ["0", "1", "2"]),
        ([0, 1] * 90 + [2] * 5, {}, "single", ["0", "1", "2"]),
        ([2, 4] * 9, {}, "single", ["2", "4"]),
        ([-1, 1, 1] * 9, {}, "single", ["-1", "1"]),
        (["yes", "no", "maybe"] * 9, {}, "single", ["maybe", "no", "yes"]),
        (["cat", "dog"] * 9, {"task": "multilabel"}, "multilabel", ["cat", "dog"]),
        (["cat", "dog", "cat,dog"] * 9, {}, "multilabel", ["cat", "dog"]),
        (["cat", "dog", ""] * 9, {}, "multilabel", ["cat", "dog"]),
        (["cat", "dog", ""] * 9, {"task": "single"}, "single", ["cat", "dog"]),
        (["Home, Garden", "Toys"] * 9, {"task": "single"}, "single", ["Home, Garden", "Toys"]),
        ([0, 1] * 9, {}, "multilabel", ["y"]),
        ([0, 1] * 9, {"task": "single"}, "single", ["0", "1"]),
    ],
)
def test_which_columns_are_classes(cells, options, task, names, tmp_path):
    data = load(cells, tmp_path, **options)
    assert (data.schema.task, sorted(data.label_names)) == (task, names)


def test_a_stray_value_among_0_and_1_is_no_class(tmp_path):
    with pytest.raises(InputError, match=r"'2' is not a label value.*--task single"):
        load([0, 1] * 30 + [2], tmp_path)


def test_columns_are_classes_only_if_each_row_has_one(search):
    rows = classes(list("abc"))
    assert search(pd.get_dummies(rows, dtype=int), task="single").metric == "accuracy"
    assert "needs exactly one" in search(table(), task="single", out="other", status=2)


@pytest.mark.parametrize("names", [list("abcdefg"), [0, 1, 2]])
def test_exactly_one_class_is_predicted(search, names):
    test = classes(names, seed=1)
    found = search(classes(names), test=test, space={"lam": {"low": 0.1, "high": 0.3}}, trials=8)
    model = load_model("out")
    predicted, proba = model.predict(test), model.predict_proba(test)
    assert (predicted.sum(axis=1) == 1).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    truth, answers = test.y.astype(str), predicted.idxmax(axis=1)
    np.testing.assert_allclose(proba.mean(), pd.get_dummies(truth)[proba.columns].mean(), rtol=0.1)
    assert answers.equals(proba.idxmax(axis=1))
    assert (found.task, found.metric) == ("single", "accuracy")
    assert found.test["accuracy"] == sk.accuracy_score(truth, answers) > 0.7
    assert found.baselines["trivial"]["test"]["accuracy"] == np.mean(
        test.y == classes(names).y.mode()[0]
    )
    matrix = found.report.partition('id="confusion"')[2].partition("</table>")[0]
    cells = re.findall(r"<td>(?:<[^>]+>)?([\d·]+)", matrix)
    assert [int(cell.replace("·", "0")) for cell in cells] == [
        *sk.confusion_matrix(truth, answers).flat
    ]
    space = json.loads(Path("out/search.json").read_text())["space"]["models"]
    assert {"code", "pca"} <= space["lp-spikey"].keys()
    assert "cc-nb" not in space


def test_a_class_that_training_lacks_is_always_wrong(search):
    test = classes(list("abc"), 100, seed=1)
    known = search(classes(list("abc")), test=test, out="known").test["accuracy"]
    both = pd.concat([test, classes(["new"], 100, seed=2)])
    assert search(classes(list("abc")), test=both).test["accuracy"] == pytest.approx(known / 2)


def test_multiclass_spikey_gives_the_papers_figure_on_iris(search):
    iris = load_iris(as_frame=True).frame.iloc[:, 2:].rename(columns={"target": "y"})
    found = search(iris, space={"low_level": "lp-spikey", "graph": "none"})
    assert found.headline["interval"][0] <= 0.667 <= found.headline["interval"][1]


def found(**options):
    space = {"low_level": ["lp-logistic", "mlknn"]}
    return MultiLabelSearchCV(space, **{"n_trials": 4, "n_jobs": 0, "tracking": False} | options)


@pytest.mark.parametrize("names", [["b", "a", "c"], [10, 2, 3], [False, True], [0, 1]])
def test_the_estimator_takes_a_vector(names):
    rows = classes(names, 200)
    X, y = rows.filter(like="x"), rows.y
    model = found().fit(X, y)
    assert model.classes_.tolist() == sorted(names)
    assert model.score(X, y) == sk.accuracy_score(y, model.predict(X)) > 0.85
    np.testing.assert_array_equal(
        model.classes_[model.predict_proba(X).argmax(1)], model.predict(X)
    )
    assert cross_val_score(found(), X, y, cv=2, scoring="neg_log_loss").min() > -0.5
    assert cross_val_predict(found(), X, y, cv=2, method="predict_proba").shape == (200, len(names))


@pytest.mark.parametrize(
    "metric", [sk.balanced_accuracy_score, sk.get_scorer("f1"), sk.get_scorer("roc_auc")]
)
def test_a_users_metric_gets_classes(metric):
    rows = classes([0, 1, 1], 200)
    X, y = rows.filter(like="x"), rows.y
    model = found(metric=metric, cv=StratifiedKFold(3)).fit(X, y)
    is_scorer = hasattr(metric, "get_metadata_routing")
    expected = metric(model, X, y) if is_scorer else metric(y, model.predict(X))
    assert model.score(X, y) == pytest.approx(expected)
    assert model.best_score_ > 0.85
