import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.tree import DecisionTreeClassifier

from mlhl.blend import Mixture
from mlhl.data import Dataset, Schema
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults
from mlhl.metrics import METRICS, score
from mlhl.params import RULES, fit_params
from mlhl.recipes import Recipes
from mlhl.sweep import mix
from search import MultiLabelSearchCV
from search.evaluate.rows import HELD_OUT, Problem
from search.execute.backend import LocalBackend
from search.execute.executor import Executor
from search.report import Resampled, central_interval, draw_weights
from search.run import conduct
from search.settings.config import SearchConfig

X, Y = make_multilabel_classification(150, n_features=15, n_classes=4, length=60, random_state=0)
QUICK = {"low_level": ["br-nb", "mlknn", "kernel-ridge", "br-logistic"]}


def dataset(X=X, Y=Y, groups=None):
    return Dataset(X, Y.astype(np.int8), Schema.infer(X, Y), "made", groups)


def search(folder, rows=None, executor=None, **settings):
    settings = {"space": QUICK, "trials": 25, "workers": 0, "tracking": False} | settings
    config = SearchConfig(out=folder, **settings)
    return conduct(config, data=rows, executor=executor, files=False)


def found(**options):
    return MultiLabelSearchCV(**{"n_jobs": 0, "tracking": False, "n_trials": 12} | options)


def write_table(path, X, Y):
    pd.concat([pd.DataFrame(X).add_prefix("x"), pd.DataFrame(Y).add_prefix("y")], axis=1).to_csv(
        path, index=False
    )
    return str(path)


def refitted_score(params, folds):
    """Cross-validate with plain fits. What is learned out of fold is learned on the other folds."""
    recipes, parts = Recipes(Schema.infer(X, Y)), [folds == fold for fold in range(5)]

    def out_of_fold(settings, answer):
        joined = np.empty(Y.shape)
        for rows in parts:
            model = recipes.model(settings | {"rule": "tau"}).fit(X[~rows], Y[~rows])
            joined[rows] = answer(model, X[rows])
        return joined

    if params["low_level"] == "blend":
        alone = {"graph": "none", "lam": 0, "tau": 0.5}
        members = [
            out_of_fold(m | alone, lambda m, x: m.predict_proba(x)) for m in params["members"]
        ]
        M = np.empty(Y.shape)
        for rows in parts:
            taught, stack = [member[~rows] for member in members], params.get("stack", False)
            mixture = Mixture.learn(taught, Y[~rows], per_label=False, stack=stack)
            M[rows] = mixture.combine([members[index][rows] for index in mixture.used])
        if params["graph"] != "none":
            graphs = params | {"low_level": "br-nb", "scaling": "none", "lam": 1}
            del graphs["members"]
            graphs.pop("stack", None)
            M = mix(M, out_of_fold(graphs, lambda m, x: m.predict_proba(x)), params["lam"])
    else:
        M = out_of_fold(params, lambda m, x: m.predict_proba(x))
    rule, scores = recipes.rule(params), []
    for rows in parts:
        on = (
            M[rows] >= params["tau"]
            if rule is None
            else rule.fit(M[~rows], Y[~rows]).predict(M[rows])
        )
        scores.append(score("f1_weighted", Y[rows], on, M[rows]))
    return np.mean(scores)


def test_cached_scores_equal_those_of_fits_from_scratch(tmp_path):
    outcome = search(tmp_path, dataset(), trials=70, holdout=0, space=QUICK | {"rule": list(RULES)})
    folds = np.load(tmp_path / "predictions" / "folds.npy")
    kinds = ("low_level", "graph", "rule")
    sample = {(kind, t.params[kind]): t for t in outcome.trials for kind in kinds}
    assert {value for _, value in sample} >= {*RULES, *QUICK["low_level"], "knn", "none"}
    for trial in sample.values():
        assert refitted_score(trial.params, folds) == pytest.approx(trial.score, abs=1e-12)


def hybrid_score(model, rows):
    return model["hybrid"].hybrid_score(model["encode"].transform(rows))


def test_a_blend_wins_where_models_know_different_things(tmp_path):
    rows = np.random.default_rng(0).normal(size=(500, 6))
    labels = rows[:, :3] + rows[:, 3:4] * rows[:, 4:5] > 0  # A plane, and a saddle.
    models = {"br-logistic": {"C": 1}, "mlknn": {"n_neighbors": 5, "knn_distance": "euclidean"}}
    space = {"low_level": models, "scaling": "none", "lam": 0}
    settings = {"rows": dataset(rows, labels), "space": space, "holdout": 0, "metric": "log_loss"}
    blended = search(tmp_path / "blend", **settings)
    single = search(tmp_path / "single", ensemble=False, **settings)
    members = blended.result["ensemble"]["members"]
    assert {member["params"]["low_level"] for member in members} == set(models)
    assert sum(member["weight"] for member in members) == pytest.approx(1)
    assert single.result["ensemble"] is None
    best_trial = min(trial.score for trial in single.trials)
    assert blended.result["cv_score"] < single.result["cv_score"] == best_trial
    from_scratch = hybrid_score(clone(blended.estimator).fit(rows, labels), rows)
    np.testing.assert_allclose(from_scratch, hybrid_score(blended.estimator, rows), atol=1e-12)


def test_a_blends_score_equals_that_of_fits_from_scratch(tmp_path, monkeypatch):
    monkeypatch.setattr("search.finish.winner._score_of_choosing", lambda scores: -len(scores))
    result = search(tmp_path, dataset(), holdout=0, space=QUICK | {"graph": "knn"}).result
    assert result["best_params"]["low_level"] == "blend"
    folds = np.load(tmp_path / "predictions" / "folds.npy")
    assert refitted_score(result["best_params"], folds) == pytest.approx(
        result["cv_score"], abs=1e-12
    )


def test_test_labels_change_no_choice(tmp_path):
    train = write_table(tmp_path / "train.csv", X[:100], Y[:100])
    outcomes = [
        search(
            tmp_path / name,
            data=train,
            test=write_table(tmp_path / f"{name}.csv", X[100:], labels),
            labels="y*",
        )
        for name, labels in (("true", Y[100:]), ("flipped", 1 - Y[100:]))
    ]
    true, flipped = ([(t.params, t.score) for t in each.trials] for each in outcomes)
    assert true == flipped
    assert outcomes[0].result["best_params"] == outcomes[1].result["best_params"]
    np.testing.assert_array_equal(*(each.estimator.predict_proba(X) for each in outcomes))
    accuracies = [each.result["test"]["hamming_accuracy"] for each in outcomes]
    assert accuracies[0] == pytest.approx(1 - accuracies[1])


def test_no_stage_runs_twice_and_a_pca_serves_all_spikey_variants(tmp_path):
    class Recording(LocalBackend):
        def start(self, calls):
            started.append(calls[0][0])
            return super().start(calls)

    started = []
    variants = {"code": ["wt_nu", "ang"], "pca": True, "n_components": [2, 5], "scaling": "none"}
    space = {
        "low_level": {"br-spikey": variants},
        "graph": ["knn", "dknn"],
        "k": [3, 7],
        "tau": [0.4, 0.6],
    }
    outcome = search(
        tmp_path, dataset(), Executor(Recording()), space=space, sampler="grid", trials=99
    )
    assert len(outcome.trials) == 32
    assert len({stage.key for stage in started}) == len(started)
    names = [type(s.params.get("step", None)).__name__ + s.function.__name__ for s in started]
    counts = pd.Series(names).value_counts() / 5
    assert counts["PrincipalAxestransform"] == counts["NoneTypefind_neighbours"] == 1
    assert counts["NoneTypepredict"] == counts["NoneTypemeasure"] == 4


@pytest.mark.parametrize("name", LOW_LEVELS)
def test_no_models_parameter_is_taken_for_one_of_the_graphs(name):
    assert fit_params(low_level_defaults(name)) == low_level_defaults(name)


def test_ml_knn_and_the_graphs_have_their_own_distances():
    space = {"low_level": {"mlknn": {"knn_distance": "cosine"}}, "graph": "knn"}
    model = found(space=space | {"distance": "manhattan"}, n_trials=1).fit(X, Y)
    hybrid = model.best_estimator_["hybrid"]
    assert (hybrid.low_level_[-1].metric, hybrid.high_level_[-1].metric) == ("cosine", "manhattan")


def test_a_grid_tries_each_setting_once(tmp_path):
    space = {
        "low_level": {"mlknn": {"n_neighbors": [3, 9]}},
        "graph": ["none", "knn+en"],
        "epsilon": [0.1, 0.3],
        "lam": {"low": 0, "high": 1, "step": 0.5},
    }
    trials = search(tmp_path, dataset(), space=space, sampler="grid", trials=99).trials
    tried = [
        tuple(t.params.get(name) for name in ("n_neighbors", "epsilon", "lam")) for t in trials
    ]
    expected = [*itertools.product([3, 9], [0.1, 0.3], [0, 0.5, 1]), (3, None, 0), (9, None, 0)]
    assert sorted(tried, key=str) == sorted(((n, e, float(lam)) for n, e, lam in expected), key=str)


def test_every_fit_gets_several_trials_within_the_space():
    space = {
        "low_level": {"br-logistic": {"C": {"low": 0.1, "high": 1}}},
        "graph": "sknn",
        "lam": {"low": 0.2, "high": 0.4},
    }
    results = found(space=space, n_trials=40).fit(X, Y).cv_results_
    assert set(results["param_graph"]) == {"sknn"}
    assert ((results["param_lam"] >= 0.2) & (results["param_lam"] <= 0.4)).all()
    assert 2 < len({str(fit_params(params)) for params in results["params"]}) <= 14


def test_held_out_rows_keep_copies_and_groups_together():
    groups = np.arange(300) // 3
    data = dataset(np.vstack([X, X[::-1]]), np.vstack([Y, Y[::-1]]), groups)
    parts = Problem.load(SearchConfig(), data).assignment
    np.testing.assert_array_equal(parts[:150], parts[150:][::-1])
    assert (pd.Series(parts).groupby(groups).nunique() == 1).all()
    assert 0.15 < (parts == HELD_OUT).mean() < 0.25


def test_the_headline_comes_from_held_out_rows_and_the_model_from_all(tmp_path):
    outcome = search(tmp_path, dataset(), space={"low_level": "br-nb", "rule": "tau"}, trials=6)
    held = np.load(tmp_path / "predictions" / "folds.npy") == HELD_OUT
    without = clone(outcome.estimator).fit(X[~held], Y[~held]).predict(X[held])
    assert outcome.result["test"]["f1_weighted"] == score("f1_weighted", Y[held], without, without)
    on_all = hybrid_score(clone(outcome.estimator).fit(X, Y), X)
    np.testing.assert_array_equal(hybrid_score(outcome.estimator, X), on_all)


def test_a_fixed_validation_split(tmp_path):
    files = [write_table(tmp_path / f"{i}.csv", X[i::2], Y[i::2]) for i in range(2)]
    config = SearchConfig(
        data=files[0], validation=files[1], labels="y*", holdout=0, space=QUICK, trials=12,
        workers=0, tracking=False, out=tmp_path / "out",
    )  # fmt: skip
    first = conduct(config, files=False).trials[0]
    predicted = Recipes().model(first.params).fit(X[::2], Y[::2]).predict(X[1::2])
    assert first.fold_scores == [score("f1_weighted", Y[1::2], predicted, predicted)]


def test_on_noise_the_headline_is_no_better_than_the_trivial_predictors(tmp_path):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(400, 8)), rng.random((400, 4)) < 0.3
    outcome = search(tmp_path, dataset(rows, labels), trials=60)
    held = np.load(tmp_path / "predictions" / "folds.npy") == HELD_OUT
    ones = np.ones_like(labels[held])
    assert outcome.result["baselines"]["trivial"]["test"]["f1_weighted"] == score(
        "f1_weighted", labels[held], ones, ones
    )
    trivial = Resampled(labels[held], ones, ones, draw_weights(held.sum())).scores("f1_weighted")
    assert outcome.result["test"]["f1_weighted"] < central_interval(trivial)[1]


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_is_searched_in_its_direction(metric):
    model = found(space={"low_level": ["br-nb", "mlknn"]}, metric=metric, ensemble=False).fit(X, Y)
    scores = model.cv_results_["mean_test_score"]
    assert model.best_score_ == (scores.min() if metric == "log_loss" else scores.max())
    assert model.cv_results_["rank_test_score"][model.best_index_] == 1
    assert model.cv_results_["params"][model.best_index_] == model.best_params_
    assert 0.05 < model.predict(X).mean() < 0.95 or metric in ("precision_micro", "recall_micro")


def f2(Y, predicted):
    return (5 * (Y & predicted).sum()) / (4 * Y.sum() + predicted.sum())


@pytest.mark.parametrize("metric", [f2, make_scorer(fbeta_score, beta=2, average="micro")])
def test_a_users_own_estimator_and_scorer(metric):
    tree = {
        "estimator": DecisionTreeClassifier(min_samples_leaf=5),
        "max_depth": [2, 4],
        "scaling": "none",
    }
    model = found(space={"low_level": {"tree": tree}, "lam": 0}, metric=metric, n_trials=6).fit(
        X, Y
    )
    assert set(model.cv_results_["state"]) == {"complete"}
    assert set(model.cv_results_["param_model__max_depth"]) == {2, 4}
    assert model.score(X, Y) == pytest.approx(f2(Y, model.predict(X)))


def test_raw_frames_with_categories_and_empty_cells():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.where(Y[:, 0], "big", "small")})
    frame.loc[::7, "size"] = np.nan
    model = clone(found(space=QUICK, ignore="!kind")).fit(frame, Y[:, :2])
    new = pd.DataFrame({"kind": ["big", "small", "unseen"], "size": [1, None, 2]})
    assert model.predict(new)[:2, 0].tolist() == [1, 0]


def test_tiny_data_with_constant_and_one_row_labels_fails_no_trial(caplog):
    labels = np.column_stack([Y[:20, 0], np.zeros(20), np.ones(20), np.arange(20) == 3])
    model = found(n_trials=170).fit(X[:20], labels)
    assert list(model.cv_results_["error"]) == [None] * 170
    assert len(set(model.cv_results_["param_low_level"])) > 8
    np.testing.assert_array_equal(model.predict(X[:20])[:, 1:3], labels[:, 1:3])
    assert caplog.text.count("y1") == 1


def test_resuming_draws_the_seed_as_the_first_fit_did(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    options = {"n_jobs": 0, "tracking": False, "out": tmp_path / "out"}
    for n_trials, resume in ((2, False), (3, True)):
        found = MultiLabelSearchCV(
            {"low_level": "mlknn"},
            n_trials=n_trials,
            resume=resume,
            random_state=np.random.RandomState(0),
            **options,
        ).fit(X, X[:, :2] > 0)
    assert len(found.cv_results_["params"]) == 3
