"""A search that has a complete trial ends with a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from faults.harness import search, settings, write_data

from mlhl import load_model
from mlhl.errors import InputError
from search import cli
from search.execute.executor import open_executor
from search.record.folder import Folder
from search.report.summary import summarise


def fussy(trials=9, **models):
    """Return the settings of a grid with one trial for each model."""
    own = {"estimator": "fussy.Fussy", "strategy": "multilabel"}
    low_level = {name: own | params for name, params in models.items()}
    return {
        "space": {"low_level": low_level, "scaling": "none", "graph": "none"},
        "sampler": "grid",
        "trials": trials,
        "metric": "log_loss",
        "modules": str(Path(__file__).parent),
    }


def command(capsys, **changes):
    Path("config.yaml").write_text(yaml.safe_dump(settings(**changes), sort_keys=False))
    status, printed = cli.main(["search", "config.yaml"]), capsys.readouterr()
    return status, printed.out + printed.err


@pytest.fixture(autouse=True)
def many_rows(working_folder):
    """A fold trains on 160 of these, the tested model on 320, and the check before on 160."""
    write_data("data.csv", rows=400)


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("fit", "could not be refitted: MemoryError"),
        ("tree", "could not be saved"),
        ("lambda", "could not be saved"),
        ("predict", "could not be"),
    ],
)
def test_the_next_best_takes_the_place_of_a_winner_that_fails(flaw, cause, capsys):
    config = fussy(
        best={"flaw": flaw, "above": 300}, next={"knows": [[0, 1]]}, last={"knows": [[0]]}
    )
    status, printed = command(capsys, **config, ensemble=False)
    assert status == 0, printed
    result = json.loads(Path("out/result.json").read_text())
    assert (result["best_params"]["low_level"], result["test_evaluations"]) == ("next", 1)
    for text in (printed, Path("out/report.html").read_text()):
        assert "Trial 0, best" in text
        assert cause in text
        assert "the next best candidate" in text
    assert load_model("out", trust=True).predict(pd.read_csv("data.csv")).shape == (400, 3)


@pytest.mark.parametrize("flaw", ["fit", "lambda"])
def test_a_blend_goes_on_without_the_member_that_fails(flaw):
    models = {f"m{label}": {"knows": [[label]]} for label in range(3)}
    models["m1"] |= {"flaw": flaw, "above": 300}
    config = fussy(**models) | {"metric": "roc_auc_macro"}
    result = search(**config, files=True).result
    assert {each["params"]["low_level"] for each in result["ensemble"]["members"]} == {"m0", "m2"}
    assert "Trial 1, m1" in result["fallbacks"][0]


@pytest.mark.parametrize(("above", "rows"), [(350, 320), (200, 160)])
def test_if_no_candidate_takes_all_rows_the_best_gets_fewer(above, rows):
    limit = {"flaw": "fit", "above": above}
    result = search(**fussy(best=limit, next=limit | {"knows": [[0]]}), ensemble=False).result
    assert result["best_params"]["low_level"] == "best"
    said = result["fallbacks"][-1].split()
    assert abs(int(said[-5]) - rows) < 8
    assert said[-4:] == ["of", "the", "400", "rows."]


@pytest.mark.parametrize("models", [["br-svm", "br-logistic"], ["cc-svm"]])
def test_an_svm_that_takes_the_folds_but_not_all_rows_leaves_a_model(models):
    X = np.random.default_rng(0).normal(size=(7100, 2))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": 1 * (np.hypot(*X.T) < 1)}).to_csv(
        "data.csv", index=False
    )
    space = {"low_level": models, "graph": "none"}
    outcome = search(space=space, sampler="grid", labels="y", ensemble=False, holdout=0.5)
    assert outcome.result["best_params"]["low_level"] == models[-1]
    assert "at most 7,000 rows" in outcome.result["fallbacks"][0]


def test_a_final_fit_that_hangs_is_stopped():
    config = fussy(best={"flaw": "hang", "above": 350}, next={"knows": [[0]]})
    with open_executor(workers=1) as executor:
        search(**fussy(warm={}), executor=executor, out="warm")
        result = search(**config, executor=executor, ensemble=False, trial_time=2).result
    assert result["best_params"]["low_level"] == "next"
    assert "Timeout" in result["fallbacks"][0]


@pytest.mark.parametrize("flaw", ["tree", "lambda"])
def test_an_estimator_that_cannot_be_saved_is_refused_before_the_first_trial(flaw, capsys):
    status, printed = command(capsys, **fussy(mine={"flaw": flaw}))
    assert status == 2
    assert "space.low_level.mine cannot be saved and loaded" in printed
    assert not Folder("out").journal.exists()
    assert command(capsys, **fussy(mine={}))[0] == 0  # The folder is still free.


def test_an_estimator_that_will_not_be_saved_need_not_be_savable():
    assert search(**fussy(mine={"flaw": "lambda"}), files=False).result["fallbacks"] == []


def test_when_nothing_can_be_saved_the_cause_is_named():
    with pytest.raises(InputError, match=r"No trial gave a model. Trial 0, .* could not be saved"):
        search(**fussy(mine={"flaw": "tree", "above": 161}), files=True, folds=5)


def precision(Y, predicted):
    with np.errstate(invalid="ignore"):
        return (Y & predicted).sum() / predicted.sum()


def fails_on_constants(Y, predicted):
    if (predicted == predicted[0]).all():
        raise ZeroDivisionError
    return (predicted == Y).mean()


def nan_on_constants(Y, predicted):
    return np.nan if (predicted == predicted[0]).all() else (predicted == Y).mean()


@pytest.mark.parametrize("metric", [fails_on_constants, nan_on_constants])
def test_a_metric_with_no_value_for_the_baseline_loses_no_model(metric):
    space = {"low_level": "br-nb", "graph": "knn", "rule": "tau", "tau": 0.5, "lam": 0.1}
    outcome = search(metric=metric, space=space, trials=2, files=True)
    assert outcome.result["baselines"]["trivial"]["cv_score"] is None
    assert "trivial predictor" in summarise(outcome.result, outcome.folder, None, None)
    assert Path("out/report.html").exists()


def test_a_threshold_at_which_the_metric_is_nan_never_wins():
    config = fussy(mine={"knows": [[0, 1, 2]]}) | {"metric": precision, "sampler": "tpe"}
    config["space"] |= {"scaling": "minmax", "rule": "tau"}  # No score reaches 0.85 then.
    result = search(**config, ensemble=False).result
    assert 0.7 < result["best_params"]["tau"] < 0.85
    assert not np.isnan(result["fold_scores"]).any()
    assert result["cv_score"] > 0.9


@pytest.mark.parametrize("rule", ["label_thresholds", "expected_f1", "label_set"])
def test_a_label_that_the_validation_rows_lack_is_still_predicted(rule):
    rows = pd.read_csv("data.csv").assign(y2=lambda rows: 1 * (rows.x3 > 0.5))
    rows[:300].to_csv("data.csv", index=False)
    rows[300:].query("y2 == 0").to_csv("validation.csv", index=False)
    space = {"low_level": "br-nb", "graph": "none", "rule": rule, "tau": 0.5}
    model = search(validation="validation.csv", space=space, trials=1).estimator
    assert (model.predict(rows.filter(like="x"))[:, 2] == rows.y2).mean() > 0.9
