"""Columns that give the answer away are left out, and strong ones stay."""

import numpy as np
import pandas as pd
import pytest
from scores.tables import table

from mlhl import load_dataset, load_model
from mlhl.data import as_dataset
from search import MultiLabelSearchCV
from search.evaluate.rows import Problem
from search.settings.config import SearchConfig

AUC = {"metric": "roc_auc_macro"}
RNG = np.random.default_rng(0)
ROWS = table(offsets=(-1, 0, 1))
X, Y = ROWS.filter(like="x"), ROWS.filter(like="y")


@pytest.mark.parametrize(
    ("case", "columns"),
    [("sorted-by-label.csv", ["ticket_number"]), ("label-copies.csv", ["a_copy", "b_count"])],
)
def test_random_labels_score_as_chance(search, case, columns):
    found = search(case, labels="a,b,c", **AUC)
    assert max(found.cv_score, found.test["roc_auc_macro"]) < 0.66
    assert all(repr(name) in found.notes for name in columns)
    search(case, labels="a,b,c", ignore=f"!{columns[0]}", out="kept", trials=1)
    assert set(columns) & set(load_model("kept").schema.feature_names) == {columns[0]}


GIVEAWAYS = {
    "reversed": 1 - Y.y0,
    "words": Y.y1.map({0: "open", 1: "closed"}),
    "spellings": [RNG.choice([["no", "N", "FALSE"], ["Yes", "y", "1"]][y]) for y in Y.y0],
    "gaps": (5 * Y.y2).mask(RNG.random(300) < 0.2),
    "amount": Y.y0 * RNG.uniform(1, 9, 300),
    "filled": Y.y0.map({1: "2026-01-31"}),
    "reason": [RNG.choice(["late", "broken", "wrong"]) if y else None for y in Y.y1],
    "tags": ["; ".join(RNG.permutation(Y.columns[row > 0])).upper() for row in Y.to_numpy()],
    "counter": 900 + RNG.integers(1, 2000, 300).cumsum(),
    "shuffled counter": RNG.permutation(5000 + RNG.integers(1, 6, 300).cumsum()),
    "Order No": np.sort(RNG.choice(10**9, 300, replace=False)),
}
HONEST = {
    "threshold": Y.y0 + RNG.uniform(0, 0.9, 300),
    "one of three": [RNG.choice(["green", "blue"]) if not y else "red" for y in Y.y0],
    "nearly": Y.y1 ^ (np.arange(300) % 50 == 0),
    "income": RNG.lognormal(11, 0.5, 300).round(),
    "sorted income": np.sort(RNG.choice(10**6, 300, replace=False)),
}


@pytest.mark.parametrize("name", GIVEAWAYS | HONEST)
def test_in_a_file_and_in_a_frame(name, tmp_path):
    rows = X.assign(**{name: (GIVEAWAYS | HONEST)[name]})
    rows.join(Y).to_csv(tmp_path / "rows.csv", index=False)
    for data in (load_dataset(tmp_path / "rows.csv", labels="y*"), as_dataset(rows, Y)):
        assert (name in data.feature_names) == (name in HONEST)
        assert (repr(name) in " ".join(data.notes)) == (name in GIVEAWAYS)
        assert bool(data.cautions) == (name == "nearly")


def test_a_class_under_another_name_is_a_copy_and_a_sign_of_one_class_is_not():
    y = RNG.integers(4, size=300)
    rows = X.assign(code=7 * y, name=np.array(list("abcd"))[y], feathers=1 * (y == 2))
    data = as_dataset(rows, y)
    assert data.feature_names[5:] == ["feathers"]
    assert "'feathers'" in data.cautions[0]


@pytest.mark.parametrize("form", [lambda rows: rows, np.asarray])
def test_the_estimator_leaves_them_out_and_still_takes_its_rows(form):
    rows = X.assign(row_id=np.arange(300), done=Y.y0)
    found = MultiLabelSearchCV({"low_level": "br-nb"}, n_trials=1, n_jobs=0, tracking=False)
    proba = found.fit(form(rows), Y).predict_proba(form(rows))
    np.testing.assert_array_equal(found.predict_proba(rows.to_numpy()), proba)
    np.testing.assert_allclose(found.fit(form(X), Y).predict_proba(form(X)), proba)


def test_wisconsins_first_column_is_an_identifier_in_any_order(data_dir, tmp_path):
    file = data_dir / "wisconsin" / "breast-cancer-wisconsin.data"
    (tmp_path / "shuffled.csv").write_text("\n".join(RNG.permutation(file.read_text().split())))
    for path in (file, tmp_path / "shuffled.csv"):
        assert load_dataset(path, labels="x10").feature_names == [f"x{j}" for j in range(1, 10)]


def test_a_column_that_says_whether_any_label_is_on_is_named_beside_the_score(search):
    rows = table(600, offsets=(-3, -3, -3))
    failed = rows.filter(like="y").any(axis=1) | (rows.index < 3)
    found = search(rows.assign(failed=1 * failed))
    assert "failed" in load_model("out").schema.feature_names
    for text in (found.summary, found.report):
        assert "says whether any label is on" in text


def test_machine_failure_is_such_a_column(data_dir):
    [file] = (data_dir / "machines").glob("*.csv*")
    [caution] = load_dataset(file, labels="TWF,HDF,PWF,OSF", ignore="RNF").cautions
    assert "'Machine failure' says whether any label is on" in caution


def dated(n=400):
    days = pd.date_range("2025-01-01", periods=n // 2).strftime("%d/%m/%Y").repeat(2)
    rows = table(n, signal=3).assign(day=days)
    rows.loc[0.8 * n :, ["y0", "y1", "y2"]] = 1 - rows[Y.columns]  # The rule turns round.
    return rows.sample(frac=1, random_state=0)


def test_order_by_scores_the_future(search):
    rows, space = dated(), {"low_level": ["br-logistic", "mlknn", "br-nb"]}
    assert "--order-by day" in search(rows, out="mixed", space=space).summary
    found = search(rows, "--order-by", "day", space=space, trials=20)
    assert found.test["roc_auc_macro"] < 0.3
    assert "--order-by" not in found.summary
    folds = pd.Series(np.load("out/predictions/folds.npy"), rows.index).sort_index()
    assert folds.replace(-2, 5).is_monotonic_increasing
    assert (set(folds), set(folds[320:])) == (set(range(-2, 5)), {-2})
    assert (folds[::2].to_numpy() == folds[1::2].to_numpy()).all()
    trials = pd.read_csv("out/trials.csv")
    assert set(trials.state) == {"complete"}
    assert trials.param_rule.nunique() == 3
    assert "order_by (was None" in search(
        rows, "--order-by", "day", "--resume", out="mixed", space=space, status=2
    )


def test_each_fold_trains_on_earlier_rows_and_on_no_copy_of_its_own():

    rows = pd.concat([ROWS, ROWS[:30]]).assign(when=np.r_[np.arange(300), np.arange(30) * 10 + 9.5])
    rows.iloc[40:45, -1] = np.nan
    data = as_dataset(rows.drop(columns=Y.columns), rows[Y.columns], order_by="when", ignore="when")
    problem = Problem.load(SearchConfig(), data)
    seen = problem.assignment >= -1
    for train, test in problem.splits.pairs:
        assert data.order[seen][train].max() < data.order[seen][test].min()
        assert not set(problem.train[0][train, 0]) & set(problem.train[0][test, 0])
    assert not set(problem.train[0][:, 0]) & set(problem.test.X[problem.test.fair, 0])
    assert (problem.test.fair.all(), np.count_nonzero(problem.assignment == -3)) == (False, 5)


@pytest.mark.parametrize(
    ("cells", "message"),
    [("red", "dates or numbers"), (1, "three different values")],
)
def test_a_column_that_gives_no_order_is_refused(search, cells, message):
    assert message in search(ROWS.assign(when=cells), order_by="when", status=2)
