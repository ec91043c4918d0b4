"""Rows that repeat must not be both trained and scored on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scores.tables import table

from mlhl import load_model
from mlhl.data import assign_folds, row_groups
from mlhl.metrics import score
from search.evaluate.rows import Problem
from search.settings.config import SearchConfig

AUC = {"metric": "roc_auc_macro"}


def test_texts_that_differ_in_case_or_punctuation_are_copies(search):
    found = search("near-copies.csv", labels="a,b,c", **AUC)
    assert max(found.cv_score, found.test["roc_auc_macro"]) < 0.65
    assert found.headline["groups"] < found.headline["rows"] / 2


def test_one_key_for_every_script_and_no_threshold():
    texts = [
        "Die Straße ist zu.",
        "DIE STRASSE  IST ZU!!",
        "die straße,ist zu",
        "Die Straße ist auf",
    ]
    texts += ["你好，世界", "你好世界。", "ＯＫ 👍", "ok👍", "ok 👎", "ΟΔΟΣ", "οδος"]  # noqa: RUF001
    assert row_groups(pd.DataFrame({"t": texts})).tolist() == [0, 0, 0, 1, 2, 2, 3, 3, 4, 5, 5]


@pytest.mark.parametrize("form", ["number", "word", "fractions in three columns"])
def test_a_rule_on_few_values_is_learned(search, form):
    rng = np.random.default_rng(0)
    own, answers = rng.integers(40, size=2000), rng.integers(2, size=(40, 3))
    rows = pd.DataFrame(answers[own]).add_prefix("y").assign(a=own)
    if form == "word":
        rows["a"] = [f"site {i}" for i in own]
    elif form != "number":
        rows[["a", "b", "c"]] = rng.normal(size=(40, 3))[own]
    assert search(rows).test["f1_weighted"] == 1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rows_are_copies_only_if_chance_would_not_make_them_equal(layout):
    rng = np.random.default_rng(0)
    for n_columns, n_groups in ((6, 600), (30, 300)):
        X = np.tile(rng.integers(2, size=(300, n_columns)), (2, 1))
        assert row_groups(layout(X)).max() + 1 == n_groups


@pytest.mark.parametrize(("n_groups", "sharing"), [(100, 85), (20, 15)])
def test_a_row_that_many_groups_share_does_not_chain_them(n_groups, sharing):
    rows, groups = table(10 * n_groups), np.arange(10 * n_groups) // 10
    X = rows.filter(like="x").to_numpy(copy=True)
    X[: 10 * sharing : 10] = 0
    X[-1] = X[-11]
    joined = row_groups(X, groups)
    assert joined[-1] == joined[-11]
    sizes = np.bincount(assign_folds(rows.filter(like="y"), 5, groups=joined, random_state=0))
    assert sizes.max() <= 1.7 * sizes.min()


@pytest.mark.parametrize("model", ["kernel-ridge", "br-svm", "extra-trees"])
def test_every_row_twice_leaves_the_probabilities_calibrated(search, model):
    rows, test, losses = table(400, signal=2), table(2000, seed=1, signal=2), []
    for times in (1, 2):
        settings = {
            "space": {"low_level": model, "graph": "none"},
            "trials": 1,
            "out": f"out{times}",
        }
        losses.append(search(pd.concat([rows] * times), test=test, **settings).test["log_loss"])
    assert losses[1] < losses[0] + 0.025


def test_test_rows_that_were_trained_on_leave_the_headline(search):
    rows, new = table(), table(100, seed=1)
    found = search(rows, test=pd.concat([rows[:200], new]), ensemble=False, **AUC)
    Y, proba = new.filter(like="y").to_numpy(), load_model("out").predict_proba(new).to_numpy()
    assert found.test["roc_auc_macro"] == pytest.approx(score("roc_auc_macro", Y, Y, proba))
    assert (found.test_rows_left_out, found.headline["rows"]) == (200, 100)
    assert found.test_all["roc_auc_macro"] > 0.8 > found.test["roc_auc_macro"]
    for text in (found.summary, found.report):
        assert "200 of the 300 test rows repeat" in text
        assert f"{found.test_all['roc_auc_macro']:.3f}" in text


def test_so_do_rows_of_a_training_group(search):
    rows = table().assign(shop=[f"Shop{i // 5}" for i in range(300)])
    test = table(100, seed=1).assign(shop=[f"shop{i // 5 + 52}" for i in range(100)])
    found = search(rows, test=test, groups="shop")
    assert (found.test_rows_left_out, found.headline["groups"]) == (40, 12)


def test_with_no_new_test_row_there_is_no_headline(search):
    found = search(table(), test=table()[:50])
    assert found.test is found.headline is None
    assert "so there is no test score" in found.summary


def test_a_named_set_keeps_its_published_split(data_dir):
    problem = Problem.load(SearchConfig(data="genbase"))
    assert (len(problem.test.fair), problem.test.fair.all()) == (199, True)
    assert not replace(problem, published=False).test.fair.all()


def test_validation_rows_that_were_trained_on_are_not_scored(search):
    rows = table()
    found = search(rows, validation=pd.concat([rows[:200], table(100, seed=1)]), **AUC)
    assert found.cv_score < 0.65
    assert found.test is None or found.test["roc_auc_macro"] < 0.75
    assert "200 of the 300 validation rows repeat" in found.notes
    assert "Every row of" in search(rows, validation=rows, out="other", status=2)


def test_a_repeated_id_gets_a_score_on_unseen_values_and_names_the_option(search):
    found = search("patients.csv", labels="a,b,c", **AUC)
    assert found.test["roc_auc_macro"] > 0.85
    assert found.unseen["interval"][0] < 0.5 < found.unseen["interval"][1]
    assert f"{found.unseen['score']:.2f}" in found.summary
    assert "--groups patient_id" in found.summary
    grouped = search("patients.csv", labels="a,b,c", groups="patient_id", out="grouped", **AUC)
    assert grouped.unseen is None
    assert grouped.headline["interval"][0] < 0.5 < grouped.headline["interval"][1]


@pytest.mark.parametrize("spell", [int, "P-{}".format, "{:04}".format])
@pytest.mark.parametrize("other", [{}, {"ward": "east"}])
def test_such_an_id_is_found_however_the_table_is_held(spell, other, tmp_path):
    rows = table().assign(CustomerID=[spell(i // 3) for i in range(300)], **other)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    name, values = Problem.load(SearchConfig(data=tmp_path / "rows.csv", labels="y*")).key
    assert (name, np.bincount(values).tolist()) == ("CustomerID", [3] * 100)


def test_an_interval_resamples_whole_groups(search):
    rows, test = table(signal=1), table(100, seed=1, signal=1)
    once, often = (search(rows, test=pd.concat([test] * n), out=f"out{n}") for n in (1, 9))
    assert often.headline["interval"] == pytest.approx(once.headline["interval"], abs=1e-5)
    assert "100 groups of rows" in often.report
