"""`precision` and `max_latency`, through whole searches."""

import html

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import KFold

from mlhl import load_model
from mlhl.data import as_dataset
from mlhl.errors import InputError
from search import MultiLabelSearchCV, refit_model
from search.cli import main
from search.evaluate.rows import ASIDE, HELD_OUT, Problem
from search.export import _refit_trial
from search.record.folder import Folder, read_json
from search.run import conduct
from search.settings.config import SearchConfig, validate

RARE = "<script>=rare"
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(900, 4)).round(3)).add_prefix("x")
Y = pd.DataFrame(
    {
        "a": X.x0 + 0.2 * rng.normal(size=900) > 0,
        "b": X.x1 + X.x2 + 0.2 * rng.normal(size=900) > 0.3,
        RARE: X.x3 > 1.8,
        "noise": rng.random(900) < 0.4,
    }
).astype(int)
SPACE = {"low_level": ["br-logistic", "br-nb"]}


def search(out, data=None, **settings):
    settings = {"space": SPACE, "trials": 4, "workers": 0, "tracking": False} | settings
    config = validate(SearchConfig, settings | {"out": out})
    return conduct(config, data=data or as_dataset(X, Y), files=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("promises")
    X.join(Y).to_csv(path / "rows.csv", index=False)
    config = path / "search.yaml"
    config.write_text(f"{{data: rows.csv, tracking: false, space: {SPACE}}}")
    options = ["--precision", "0.85", "--max-latency", "2s", "--trials", "4", "--workers", "0"]
    options += ["--labels", ",".join(Y), "--out", str(path / "out")]
    assert main(["search", str(config), *options]) == 0
    return path / "out"


def test_the_result_describes_the_exported_model(folder):
    result, model = read_json(folder / "result.json"), load_model(folder)
    held = np.load(folder / "predictions" / "folds.npy") == HELD_OUT
    on, promise = model.predict(X[held]), result["promise"]
    precision, recall, *_ = precision_recall_fscore_support(Y[held], on, zero_division=0)
    labels = pd.DataFrame(promise["labels"])
    assert labels["recall"].tolist() == pytest.approx(recall)
    assert labels["precision"].fillna(0).tolist() == pytest.approx(precision)
    assert (recall[:2] > 0.7).all()
    assert promise["labelled_share"] == on.any(axis=1).mean()
    assert promise["never_predicted"] == {"too_few_rows": [RARE], "too_many_errors": ["noise"]}
    assert not model.predict(X)[[RARE, "noise"]].any(axis=None)
    assert (result["metric"], result["headline"]["trivial"]) == ("recall_micro", 0)
    assert 0 < result["latency"]["ms"] <= result["latency"]["max_ms"] == 2000
    assert result["fallbacks"] == []


def test_the_report_shows_both_promises_and_names_as_text(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert html.escape(RARE) in page.partition('id="too_few_rows"')[2].partition("</p>")[0]
    assert RARE not in page
    assert 'id="promised"' in page
    assert "Score against latency" in page


def test_a_refit_and_an_exported_trial_keep_the_promises(folder, tmp_path):
    flipped = X.join(Y.assign(b=Y["noise"]))
    result = refit_model(folder, flipped, out=tmp_path / "refit", workers=0)
    assert result["promise"]["never_predicted"]["too_many_errors"] == ["b", "noise"]
    assert result["latency"]["max_ms"] == 2000
    _refit_trial(Folder(folder), 0, tmp_path / "trial", trust=False)
    for name, expected in (("refit", ["a"]), ("trial", ["a", "b"])):
        predicted = load_model(tmp_path / name).predict(X).any()
        assert predicted.index[predicted].tolist() == expected


@pytest.mark.parametrize("change", [["--precision", "0.8"], ["--max-latency", "1s"]])
def test_a_resume_keeps_the_promises(folder, change, capsys):
    assert main(["search", "--resume", "--out", str(folder), *change]) != 0
    assert "because this changed" in capsys.readouterr().err


def test_the_set_aside_rows_choose_the_thresholds_and_nothing_else(tmp_path, monkeypatch):
    first = search(tmp_path / "first", precision=0.85)
    assignment = np.load(first.folder / "predictions" / "folds.npy")
    monkeypatch.setattr("search.evaluate.rows._cut", lambda *_: assignment)
    flipped = Y.mask(pd.Series(assignment == ASIDE), 1 - Y, axis=0)
    second = search(tmp_path / "second", as_dataset(X, flipped), precision=0.85)
    assert [t.score for t in first.trials] == [t.score for t in second.trials]
    assert np.array_equal(first.estimator.predict_proba(X), second.estimator.predict_proba(X))
    assert first.estimator.predict(X)[:, :2].any()
    assert not second.estimator.predict(X)[:, :2].any()


@pytest.mark.parametrize("order_by", [None, "time"])
def test_no_copy_is_both_set_aside_and_trained_on_or_tested(order_by):
    rows = rng.integers(900, size=1500)
    copies = X.iloc[rows].assign(time=np.arange(1500) if order_by else 0)
    data = as_dataset(copies, Y.iloc[rows], groups=rows, order_by=order_by)
    problem = Problem.load(SearchConfig(precision=0.9), data)
    trained, aside = set(problem.groups[problem.assignment >= -1]), set(problem.aside.groups)
    assert not aside & (trained | set(problem.test.groups[problem.test.fair]))
    assert len(aside) > 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"precision": 90}, "precision: input should be less than 1"),
        ({"precision": True}, "precision: "),
        ({"precision": 0.999}, "a label needs 2,995 distinct rows"),
        ({"precision": 0.9, "space": {"tau": 0.3}}, "leave out space.tau"),
        ({"max_latency": "5"}, "with its unit"),
        ({"max_latency": 5}, "with its unit"),
        ({"max_latency": "5m"}, "with its unit"),
        ({"max_latency": "0ms"}, "greater than 0"),
        ({"max_latency": "0.00001ms"}, "Reading alone takes"),
    ],
)
def test_what_cannot_be_promised_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        search(tmp_path, **settings)


def test_a_promise_needs_labels_and_its_own_splits(tmp_path):
    with pytest.raises(InputError, match="--task multilabel"):
        search(tmp_path, as_dataset(X, np.digitize(X.x0, [-1, 1])), precision=0.8)
    with pytest.raises(InputError, match="get_dummies"):
        MultiLabelSearchCV(precision=0.8).fit(X, Y["a"])
    with pytest.raises(InputError, match="number of folds"):
        MultiLabelSearchCV(precision=0.8, cv=KFold()).fit(X, Y)


def test_the_estimator_names_the_labels_that_it_never_predicts(caplog):
    found = MultiLabelSearchCV(SPACE, precision=0.85, n_trials=2, n_jobs=0, tracking=False)
    assert found.fit(X, Y).predict(X).any(axis=0).tolist() == [True, True, False, False]
    assert found.result_["promise"]["scored_on"] == "set_aside"
    assert found.result_["out_of_fold"]["rows"] == found.result_["promise"]["rows"] == 300
    assert RARE in caplog.text


class Clock:
    """Moves only when a model says so, so that no test depends on the machine's speed."""

    now = 0.0
    perf_counter = process_time = staticmethod(lambda: Clock.now)


class Slow(LogisticRegression):
    """Takes a millisecond for each 100 training rows, or ``alpha`` times that."""

    def fit(self, X, y):
        self.seconds_ = 1e-5 * len(y) * self.alpha
        return super().fit(X, y)

    def predict_proba(self, X):
        Clock.now += self.seconds_
        return super().predict_proba(X)


@pytest.fixture
def timed(tmp_path, monkeypatch):
    """Search for the label ``b``, on folds with 450 training rows of the final 900."""
    monkeypatch.setattr("mlhl.latency.time", Clock)

    def timed(limit, models, **settings):
        space = {"low_level": models, "graph": "none", "rule": "tau", "scaling": "none"}
        settings = {"holdout": 0, "folds": 2, "sampler": "grid"} | settings
        return search(tmp_path, as_dataset(X, Y[["b"]]), max_latency=limit, space=space, **settings)

    return timed


def test_a_slow_trial_is_scored_and_pruned(timed):
    found = timed("4ms", {"slow": {"estimator": Slow}, "br-nb": None})
    slow, quick = found.trials
    assert (slow.state, slow.score, quick.state) == ("pruned", None, "complete")
    assert slow.scores["latency_ms"] == pytest.approx(4.5, abs=0.1)
    assert slow.scores["f1_weighted"] > quick.score
    assert found.result["best_params"]["low_level"] == "br-nb"


def test_a_model_that_is_too_slow_on_all_rows_gives_way(timed):
    result = timed("6ms", {"slow": {"estimator": Slow}, "br-nb": None}, ensemble=False).result
    assert result["best_params"]["low_level"] == "br-nb"
    assert "takes 9 ms for one row, and the limit is 6 ms" in result["fallbacks"][0]


def test_a_blend_takes_the_time_of_all_its_members(timed, monkeypatch):
    monkeypatch.setattr("search.finish.winner._score_of_choosing", lambda x: next(wins))
    wins = iter([1, 0])  # Any blend that is in time wins.
    models = {"slow": {"estimator": Slow, "alpha": [1.0, 1.01, 1.02]}}
    result = timed("10ms", models, folds=10).result
    assert result["fallbacks"] == []
    assert 8.9 < result["latency"]["ms"] <= 10


def test_a_search_with_no_quick_trial_names_the_quickest(timed):
    with pytest.raises(
        InputError, match=r"No trial met --max-latency. The quickest, slow, takes 4"
    ):
        timed("1ms", {"slow": {"estimator": Slow, "alpha": [1.0, 2.0]}})
