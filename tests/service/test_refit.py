from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from tickets import TAGS, flags, tickets

from mlhl import load_model
from mlhl.data import Schema
from mlhl.data.later import read_for_refit
from mlhl.errors import InputError
from mlhl.params import fit_params
from search import evaluate_model, refit_model
from search.cli import main
from search.record.destination import filling
from search.record.folder import Folder, read_json, write_json

STORED = Path(__file__).parents[1] / "search" / "stored"
NEW = "<b>crypto</b>"


def test_more_rows_bring_a_new_label_and_their_own_score(searched, capsys):
    later = tickets(200, 1, shares=(0.3, 0.3, 0.3, 0.3), channels=("chat",), year=2025)
    later.loc[::2, "tags"] = later["tags"].str.replace(NEW, NEW.upper())
    later[later.columns[::-1]].to_json("later.jsonl", orient="records", lines=True)
    files = [str(searched.with_name("train.csv")), "later.jsonl"]
    assert main(["refit", str(searched), *files, "--out", "again"]) == 0

    before, result = read_json(searched / "result.json"), read_json(Path("again/result.json"))
    old, model = load_model(searched), load_model("again")
    *kept, added = model.schema.label_names
    assert (tuple(kept), added.lower()) == (old.schema.label_names, NEW)
    assert model.schema.feature_names == old.schema.feature_names
    assert "chat" in model.schema.values_of("channel")
    assert result["best_params"] | {"tau": 0} == before["best_params"] | {"tau": 0}
    assert (result["test"], result["headline"], result["out_of_fold"]["rows"]) == (None, None, 500)
    assert result["cv_score"] != before["cv_score"]
    assert "on 500 out-of-fold rows" in capsys.readouterr().out

    rows = pd.concat([tickets(300, 0), later.assign(tags=later["tags"].str.lower())])
    read, low = model.estimator["encode"].transform(rows), model.estimator["hybrid"].low_level_
    plain = clone(low).fit(read, flags(rows, [*kept, NEW]).to_numpy())
    np.testing.assert_allclose(low.predict_proba(read), plain.predict_proba(read), atol=1e-6)

    newest = tickets(200, 2, shares=(0.3, 0.3, 0.3, 0.3), channels=("chat",), year=2025)
    scored = evaluate_model("again", newest, tracking=False)
    assert scored["labels"][-1]["f1"] > 0.8
    assert (scored["search_score"], scored["changes"]["unseen_tags"]) == (None, {})
    assert main(["export", "again", "--to", "model"]) == 0
    assert evaluate_model("model", "later.jsonl", tracking=False)["test_rows_left_out"] == 200


def test_a_blend_keeps_its_members_and_learns_the_rest_again(search_on, work, caplog):
    space = {"low_level": ["br-logistic", "br-nb"], "graph": "knn", "rule": "label_thresholds"}
    folder = Folder(search_on(tickets(120, 0), work, space=space | {"lam": 0.2}, trials=4))
    # Whether a blend wins so small a search is chance, so the result is told that one did.
    result, trials = read_json(folder.result), [*{t.fit: t for t in folder.trials()}.values()]
    fits = [fit_params(trial.params) for trial in trials[:2]]
    shared = {k: v for k, v in trials[0].params.items() if k not in fits[0]}
    result["best_params"] = {"low_level": "blend", "members": fits, "stack": True, **shared}
    members = zip(fits, (0.75, 0.25), strict=True)
    result["ensemble"] = {"members": [{"params": fit, "weight": w} for fit, w in members]}
    write_json(folder.result, result)

    rows = tickets(150, 1, shares=(0.3, 0.3, 0.3, 0.3))
    tickets(50, 2).to_csv("test.csv", index=False)
    again = refit_model(folder.path, rows, out="again", test="test.csv")
    found = [(member["params"], member["weight"]) for member in again["ensemble"]["members"]]
    assert found == [(fits[0], 0.75), (fits[1], 0.25)]
    hybrid = load_model("again").estimator["hybrid"]
    assert (hybrid.lam, len(hybrid.high_level_[-1].graphs_)) == (0.2, 4)
    assert len(hybrid.low_level_.stacker_.coef) == len(hybrid.rule_.thresholds_) == 4
    assert again["test"] == pytest.approx(
        evaluate_model("again", "test.csv", tracking=False)["test"]
    )
    assert "None of the earlier model's 120 training rows" in caplog.text


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_matrices_with_named_columns_are_joined(form):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((20, 2)), columns=["a", "b"]).assign(y=rng.integers(2, size=20))
    layout = "dense" if form is np.array else "sparse"
    schema = Schema(("a", "b"), ("number", "number"), ("y",), layout)
    data = read_for_refit([rows[:5], rows[5:][["y", "b", "a"]]], schema)
    assert not (form(rows[["a", "b"]]) != data.X).sum()
    assert data.Y[:, 0].tolist() == rows["y"].tolist()


def test_a_new_label_column_is_unknown_in_files_that_lack_it(search_on, work, caplog):
    def with_columns(frame, names):
        return frame.drop(columns="tags").join(flags(frame, names).add_prefix("is_"))

    old = with_columns(tickets(120, 0), TAGS)
    run = search_on(old, work, labels="is_*", order_by="opened", encoding="cp1252")
    later = with_columns(tickets(120, 1, shares=(0.3, 0.3, 0.3, 0.5), year=2025), [*TAGS, NEW])
    later.assign(remark="none", channel="café").to_csv("later.csv", index=False, encoding="utf-8")
    refit_model(run, [old, "later.csv"], out="again")
    assert "café" in load_model("again").schema.values_of("channel")
    hybrid = load_model("again").estimator["hybrid"]
    assert hybrid.shares_[-1] == pytest.approx(later[f"is_{NEW}"].mean())
    assert "--blank-labels zero" in caplog.text
    assert "'remark'" in caplog.text
    folds = np.load(Folder("again").folds)
    assert (np.diff(folds) >= 0).all()  # The rows are in the order of their dates.
    with pytest.raises(InputError, match="no column 'is_billing'"):
        refit_model(run, later.drop(columns="is_billing"))
    with pytest.raises(InputError, match="no column 'absent'"):
        refit_model(run, later, labels="absent")


def test_a_released_folder_is_refitted():
    stored = STORED / "orders-format-1"
    result = refit_model(stored, STORED / "orders.csv", out="again", workers=0, tracking=False)
    before = read_json(stored / "result.json")
    assert result["best_params"]["low_level"] == before["best_params"]["low_level"]
    rows = pd.read_csv(STORED / "orders.csv", sep=";", dtype=str)
    assert load_model("again").predict(rows).shape == load_model(stored).predict(rows).shape


def test_bad_input_is_refused_and_leaves_nothing(searched, work):
    rows = tickets(50, 1)
    for arguments, settings, message in [
        ((searched / "model", rows), {}, "not the folder of a search"),
        ((searched, []), {}, "There is no data"),
        ((searched, rows), {"out": searched}, "exists already"),
        ((searched, rows), {"trials": 3}, "Unknown key 'trials'"),
        ((searched, rows.drop(columns="amount")), {}, "no column 'amount'"),
        ((searched, rows.assign(tags="?")), {}, "has a label that is known"),
        ((searched, rows[:2]), {}, "rows"),
    ]:
        with pytest.raises(InputError, match=message):
            refit_model(*arguments, **settings)
    assert list(work.iterdir()) == []


def test_own_code_needs_trust_and_its_failure_leaves_nothing(search_on, work):
    knn = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": [30]}
    run = search_on(tickets(100, 0), work, space={"low_level": {"knn": knn}, "graph": "none"})
    with pytest.raises(InputError, match="--trust"):
        refit_model(run, tickets(100, 1), out="again")
    with pytest.raises(InputError, match=r"knn .* cannot be fitted on these rows: .*n_neighbors"):
        refit_model(run, tickets(30, 1), out="again", trust=True)
    assert not Path("again").exists()


def test_a_new_folder_outlasts_the_working_folder_of_a_ray_job(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with filling(tmp_path / "runtime_resources/working_dir_files/job/runs/new") as folder:
        assert folder.path == tmp_path.resolve() / "mlhl-jobs/runs/new"
