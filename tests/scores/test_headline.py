"""What the summary says about a score, and the probabilities of the exported model."""

import re

import numpy as np
import pandas as pd
import pytest
from scores.tables import table
from sklearn.metrics import f1_score

from mlhl import load_model
from search import MultiLabelSearchCV

LINEAR = {"low_level": {"br-logistic": {"C": 10}}, "graph": "none"}


def test_a_winner_no_better_than_the_trivial_predictor_says_so_first(search):
    noise, signal = (search(table(signal=s), space=LINEAR, out=f"out{s}") for s in (0, 4))
    assert noise.summary.startswith("The winner is no better than the trivial predictor")
    assert "no better" in noise.report
    assert "no better" not in signal.summary + signal.report


@pytest.mark.parametrize(("n", "places"), [(30, 2), (20_000, 3)])
def test_the_headline_has_its_interval_and_as_many_digits_as_the_rows_justify(search, n, places):
    found = search(table(n, signal=3), space=LINEAR, trials=1)
    line = re.search(
        r"test rows: (\S+) \(95% interval (\S+) to (\S+)\); trivial predictor (\S+)\.",
        found.summary,
    )
    figures = (
        found.test["f1_weighted"],
        *found.headline["interval"],
        found.baselines["trivial"]["test"]["f1_weighted"],
    )
    assert line.groups() == tuple(f"{x:.{places}f}" for x in figures)
    assert f"{figures[1]:.3f} to {figures[2]:.3f}" in found.report


def test_with_many_rare_labels_the_score_lies_inside_its_interval(search):
    rows = table(600, signal=0).filter(like="x")
    tags = [f"t{a}|u{b}" for a, b in zip(rows.x0.rank() // 4, rows.x1.rank() // 4, strict=True)]
    headline = search(rows.assign(y=tags), metric="f1_macro", trials=1).headline
    lead = headline["score"] - headline["trivial"]
    for value, (low, high) in (
        (headline["score"], headline["interval"]),
        (lead, headline["lead_interval"]),
    ):
        assert 0.1 < (value - low) / (high - low) < 0.9


def test_six_right_answers_do_not_show_a_perfect_model(search):
    rows = table(30).assign(y0=[0, 1] * 15, y1=[1, 0] * 15, y2=[0, 1] * 15)
    found = search(rows.assign(x0=rows.x0 + 50 * rows.y0), space=LINEAR)
    assert found.headline["score"] == 1
    assert found.headline["interval"] == pytest.approx([0.54, 1], abs=0.01)


def test_tags_that_only_the_test_file_has_count_as_missed(search):
    def tagged(rows, more):
        tags = [
            ",".join(["all", *(f"t{j}" for j in range(3) if x[j] > 0), *more])
            for x in rows.to_numpy()
        ]
        return rows.filter(like="x").assign(y=tags)

    found = search(
        tagged(table(), []), test=tagged(table(seed=1), ["new"]), space=LINEAR, metric="f1_macro"
    )
    assert found.test["f1_macro"] == pytest.approx(0.8, abs=0.02)
    assert found.test["subset_accuracy"] == 0
    assert "count as missed: 'new'" in found.summary


def test_a_fold_is_scored_on_the_labels_that_it_has(search):
    rows = table().assign(
        y0=lambda r: 1 * (r.x0 > 0), y1=lambda r: 1 * (r.x1 > 0), y2=[1] + [0] * 299
    )
    rows[["x0", "x1"]] += 9 * rows[["y0", "y1"]].to_numpy()
    found = search(rows, space=LINEAR, metric="f1_macro", holdout=0)
    assert sorted(found.fold_scores) == pytest.approx([2 / 3, 1, 1, 1, 1])
    assert "scored on the labels that it has" in found.summary


def precision(Y, predicted):
    return (Y & predicted).sum() / predicted.sum() if predicted.any() else np.nan


def test_a_setting_cannot_win_on_the_few_folds_where_its_metric_has_a_value():
    rows = table(signal=1)
    rows.loc[0, ["x0", "y0"]] = 30, 1  # Only this row ever reaches 0.999.
    space = {**LINEAR, "scaling": "none", "tau": [0.5, 0.999], "rule": "tau"}
    found = MultiLabelSearchCV(
        space, metric=precision, sampler="grid", n_trials=2, n_jobs=0, tracking=False
    )
    found.fit(rows.filter(like="x"), rows.filter(like="y"))
    assert found.best_params_["tau"] == 0.5
    assert found.cv_results_["mean_test_score"][1] == pytest.approx(0.2)


def test_the_f1_of_one_label_is_named_for_what_it_is(search):
    rows, test = table(signal=2), table(seed=1, signal=2)
    found = search(rows, test=test, labels="y0", space=LINEAR)
    assert found.test["f1_weighted"] == pytest.approx(
        f1_score(test.y0, load_model("out").predict(test))
    )
    assert "the F1 of the rows where 'y0' is 1" in found.summary
    both = search(
        rows, test=test, labels="y0", task="single", metric="f1_weighted", space=LINEAR, out="both"
    )
    expected = f1_score(test.y0, load_model("both").predict(test)["1"], average="weighted")
    assert both.test["f1_weighted"] == pytest.approx(expected)


@pytest.mark.parametrize(("model", "lam"), [("br-logistic", 0.5), ("mlknn", 0.9), ("br-nb", 0)])
def test_probabilities_are_calibrated_and_explain_keeps_the_mix(search, model, lam):
    options = {"signal": 1.5, "offsets": (0, -3, -6)}
    search(table(4000, **options), space={"low_level": model, "lam": lam, "graph": "knn"}, trials=1)
    exported, new = load_model("out"), table(20_000, seed=1, **options)
    proba, Y = exported.predict_proba(new).to_numpy(), new.filter(like="y").to_numpy()
    shares = Y.mean(axis=0)
    assert (
        abs(proba.mean(axis=0) - shares) < np.maximum(shares / 10, 2.5 * np.sqrt(shares / 3200))
    ).all()
    for band in np.array_split(np.argsort(proba[:, 0]), 5):
        assert proba[band, 0].mean() == pytest.approx(
            Y[band, 0].mean(), abs=4 * np.sqrt(0.25 / 640)
        )
    if lam:
        why = exported.estimator["hybrid"].explain(
            exported.estimator["encode"].transform(new[:500])
        )
        np.testing.assert_allclose(why.M, lam * why.H + (1 - lam) * why.C)
        assert why.M[:, 2].mean() > 3 * shares[2]
        assert pd.Series(why.M[:, 0]).corr(pd.Series(proba[:500, 0]), "spearman") > 0.9999
