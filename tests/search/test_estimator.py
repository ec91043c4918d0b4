"""`MultiLabelSearchCV` among scikit-learn's tools."""

import importlib
import signal
import threading
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from mlhl import HybridClassifier, MLkNN
from mlhl.data import Schema, Splits
from mlhl.errors import InputError
from mlhl.export import Model
from mlhl.metrics import score
from mlhl.recipes import Recipes
from search import MultiLabelSearchCV
from search.record.folder import Folder
from search.settings.plugins import own_modules

X, Y = make_multilabel_classification(120, n_features=10, n_classes=3, length=60, random_state=0)
GROUPS = np.arange(120) // 10
SPACE = {"low_level": ["br-nb", "mlknn"]}


def found(space=SPACE, **options):
    return MultiLabelSearchCV(space, **{"n_jobs": 0, "tracking": False, "n_trials": 9} | options)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored", "ignore:The least populated")
@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(3, shuffle=True, random_state=0),
        ms.GroupKFold(4),
        ms.ShuffleSplit(3, test_size=0.3, train_size=0.5, random_state=0),
        ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ms.TimeSeriesSplit(3),
        ms.PredefinedSplit(np.repeat([-1, 0], 60)),
        [(list(range(60)), [90, 70, 80, 100]), (np.arange(120) >= 50, np.arange(120) < 40)],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_trials_scores_are_those_of_cross_val_score_on_the_same_splits(cv):
    search = found(cv=cv).fit(X, Y, groups=GROUPS)
    results = search.cv_results_
    assert set(results["state"]) == {"complete"}
    assert set(results["param_rule"]) > {"tau"}
    index = next(i for i, p in enumerate(results["params"]) if p["lam"] and p["rule"] == "tau")
    model = Recipes().model(results["params"][index])
    expected = ms.cross_val_score(model, X, Y, groups=GROUPS, cv=cv, scoring="f1_weighted")
    ours = [results[f"split{fold}_test_score"][index] for fold in range(search.n_splits_)]
    np.testing.assert_allclose(ours, expected)


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("cv", [ms.StratifiedKFold(3), ms.KFold(3).split(X), np.int64(3)])
def test_other_forms_of_cv(cv):
    assert found(cv=cv).fit(X, Y).n_splits_ == 3


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "no split"),
        ("five", "cv must be a number of folds"),
        (2.5, "cv must be a number of folds"),
        ([([0, 1], [120])], "not a pair of training and test indices for 120 rows"),
        ([[0, 1, 2]], "not a pair"),
        ([([0, 1], [])], "no test rows"),
        ([([0, 1, 2], [2, 3])], "both trains and tests on row 2"),
    ],
)
def test_a_bad_cv_is_named(cv, message):
    with pytest.raises(InputError, match=message):
        found(cv=cv).fit(X, Y)


def test_a_rule_never_learns_from_a_row_that_it_answers_for_or_from_a_later_one():
    for cv in (ms.ShuffleSplit(4, test_size=0.5, random_state=0), ms.TimeSeriesSplit(3)):
        splits = Splits(cv.split(X), len(X))
        lessons = [splits.scored[learn] for learn, _ in splits.nested(5)]
        answered = [places for _, places in splits.nested(5)]
        assert sorted(np.concatenate(answered)) == list(range(len(splits.scored)))
        assert not any(
            set(a) & set(splits.scored[b]) for a, b in zip(lessons, answered, strict=True)
        )
    assert lessons[-1].max() < splits.scored[answered[-1]].min()


def test_a_resume_with_other_splits_is_refused(tmp_path):
    found(cv=ms.KFold(3), out=tmp_path, n_trials=1).fit(X, Y)
    assert found(cv=ms.KFold(3), out=tmp_path, resume=True, n_trials=2).fit(X, Y).n_splits_ == 3
    for cv in (ms.KFold(3, shuffle=True), 5):
        with pytest.raises(InputError, match=r"folds \(was the splits"):
            found(cv=cv, out=tmp_path, resume=True).fit(X, Y)


def test_an_outer_search_takes_the_lower_log_loss():
    spaces = [{"low_level": {"br-logistic": {"C": C}}, "graph": "none"} for C in (1e-9, 0.3)]
    outer = ms.GridSearchCV(found(metric="log_loss", n_trials=1), {"space": spaces}, cv=2).fit(X, Y)
    assert outer.best_index_ == 1
    assert outer.score(X, Y) == -score("log_loss", Y, Y, outer.predict_proba(X))


def test_it_works_in_a_pipeline_under_cross_validation():
    model = make_pipeline(StandardScaler(), found(n_trials=3))
    scores = ms.cross_val_score(model, X, Y, cv=2, error_score="raise")
    predicted = ms.cross_val_predict(model, X, Y, cv=2)
    halves = zip(np.split(Y, 2), np.split(predicted, 2), strict=True)
    np.testing.assert_allclose(scores, [f1_score(*half, average="weighted") for half in halves])
    assert ms.cross_val_score(model, X, Y, cv=2, scoring="roc_auc").min() > 0.6


@pytest.mark.parametrize("n_labels", [1, 2, 3])
@pytest.mark.parametrize("model", [found(n_trials=2), MLkNN(), HybridClassifier()], ids=type)
def test_cross_val_predict_gives_probabilities(model, n_labels):
    labels = Y[:, :n_labels]
    proba = ms.cross_val_predict(model, X, labels, cv=ms.KFold(2), method="predict_proba")
    np.testing.assert_allclose(proba[:60], model.fit(X[60:], labels[60:]).predict_proba(X[:60]))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_text_is_searched_whatever_output_scikit_learn_is_set_to(output):
    words = np.array(["red", "green", "blue"])
    rows = pd.DataFrame({"x": X[:, 0], "note": [" ".join([*words[y > 0], "and"]) for y in Y]})
    search = found(kind={"note": "text"})
    expected = search.fit(rows, Y).predict_proba(rows)
    with config_context(transform_output=output):
        np.testing.assert_array_equal(search.fit(rows, Y).predict_proba(rows), expected)
        model = Model(search.best_estimator_, Schema.infer(rows, Y, kind={"note": "text"}))
        np.testing.assert_array_equal(model.predict_proba(rows), expected)


class Mine(BaseEstimator):
    """Takes any parameter, as LightGBM does, and presses Ctrl-C on request."""

    def __init__(self, ctrl_c=None, **others):
        self.ctrl_c, self.others = ctrl_c, others

    def get_params(self, deep=True):
        return {"ctrl_c": self.ctrl_c, **self.others}

    def set_params(self, **params):
        self.__init__(**self.get_params() | params)
        return self

    def fit(self, X, Y):
        if self.ctrl_c:
            with suppress(*[KeyboardInterrupt] * (self.ctrl_c == "caught")):
                signal.raise_signal(signal.SIGINT)
        self.shares_ = Y.mean(axis=0)
        return self

    def predict_proba(self, X):
        return np.tile(self.shares_, (X.shape[0], 1))


def mine(**params):
    own = {"estimator": Mine, "strategy": "multilabel"} | params
    return {"low_level": {"mine": own}, "graph": "none"}


@pytest.mark.parametrize("how", ["raised", "caught"])
def test_ctrl_c_reaches_the_caller_and_the_trials_are_stored(how, tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        found(mine(ctrl_c=[None, how]), sampler="grid", out=tmp_path).fit(X, Y)
    assert [trial.params["model__ctrl_c"] for trial in Folder(tmp_path).trials()] == [None]
    assert not Folder(tmp_path).result.exists()
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_parameter_that_get_params_does_not_list_is_set():
    search = found(mine(verbose=-1), n_trials=1).fit(X, Y)
    assert search.best_estimator_["hybrid"].low_level_[-1].others == {"verbose": -1}


def test_a_finished_search_that_the_users_class_won_loads_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_bayes.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Bayes(GaussianNB): pass"
    )
    space = {"low_level": {"mine": {"estimator": "own_bayes.Bayes"}}, "graph": "none"}
    first = found(space, out=tmp_path / "out", n_trials=1).fit(X, Y)
    again = found(space, out=tmp_path / "out", n_trials=1, resume=True).fit(X, Y)
    assert again.result_ == first.result_
    np.testing.assert_array_equal(again.predict_proba(X), first.predict_proba(X))


@pytest.mark.parametrize("sampler", ["tpe", "grid"])
def test_a_count_and_a_share_that_are_equal_are_both_drawn(sampler, tmp_path):
    forest = {"max_features": [1, 1.0], "n_estimators": 3, "min_samples_leaf": 1}
    space = {"low_level": {"forest": forest}, "graph": "none", "rule": "tau"}
    found(space, sampler=sampler, out=tmp_path).fit(X, Y)
    assert set(pd.read_csv(tmp_path / "trials.csv", dtype=str).param_max_features) == {"1", "1.0"}


@pytest.mark.parametrize(("step", "count"), [(1 / 3, 4), (0.3333, 4), (2 / 3, 2), (1 / 7, 8)])
def test_steps_that_are_not_round(step, count):
    lam = {"low": 0, "high": 1, "step": step}
    search = found({"low_level": "br-nb", "lam": lam, "graph": "knn"}, n_trials=14, cv=2).fit(X, Y)
    drawn = set(search.cv_results_["param_lam"])
    assert len(drawn) > 1
    assert drawn <= {round(i * step, 12) for i in range(count)}


def test_an_estimator_with_a_lambda_is_searched_unless_it_must_be_saved(tmp_path):
    own = make_pipeline(FunctionTransformer(lambda X: X[:, :5]), MLkNN())
    assert found(mine(estimator=own), n_trials=2).fit(X, Y).result_["trials"]["complete"] == 2
    with pytest.raises(InputError, match=r"mine cannot be saved and loaded .*lambda"):
        found(mine(estimator=own), out=tmp_path).fit(X, Y)
    with pytest.raises(InputError, match="must be picklable"):
        found(mine(estimator=Mine(lock=threading.Lock()))).fit(X, Y)


def test_a_library_outside_site_packages_is_not_taken_for_the_users_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("a_library", "a_script"):
        (tmp_path / f"{name}.py").touch()
        importlib.import_module(name)
    (tmp_path / "a_library-1.dist-info").mkdir()
    (tmp_path / "a_library-1.dist-info" / "RECORD").write_text("a_library.py,,\n")
    assert [each.__name__ for each in own_modules(["a_library", "a_script"])] == ["a_script"]
