import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from tickets import TAGS, flags, tickets

from mlhl import load_model
from mlhl.errors import InputError
from search import evaluate_model
from search.cli import main
from search.record.folder import read_json
from search.service.evaluation import _NO_PROFILE

STORED = Path(__file__).parents[1] / "search" / "stored"


def evaluate(model, rows, **options):
    return evaluate_model(model, rows, tracking=False, **options)


def test_the_scores_are_scikit_learns_on_the_output_of_predict(searched):
    later = tickets(200, 1)
    later.to_csv("later.csv", index=False)
    assert main(["evaluate", str(searched), "later.csv", "--out", "out", "--no-tracking"]) == 0
    assert main(["predict", str(searched), "later.csv", "--out", "on.csv"]) == 0
    assert main(["predict", str(searched), "later.csv", "--out", "proba.csv", "--proba"]) == 0
    on, proba = pd.read_csv("on.csv"), pd.read_csv("proba.csv")
    Y = flags(later, [name.lstrip("'") for name in on]).to_numpy()
    on, proba, options = on.to_numpy(), proba.to_numpy(), {"zero_division": 0}
    expected = {
        **{
            f"f1_{kind}": metrics.f1_score(Y, on, average=kind, **options)
            for kind in ("weighted", "micro", "macro", "samples")
        },
        "precision_micro": metrics.precision_score(Y, on, average="micro"),
        "recall_micro": metrics.recall_score(Y, on, average="micro"),
        "subset_accuracy": metrics.accuracy_score(Y, on),
        "hamming_accuracy": 1 - metrics.hamming_loss(Y, on),
        "jaccard_samples": metrics.jaccard_score(Y, on, average="samples", **options),
        "roc_auc_macro": metrics.roc_auc_score(Y, proba),
        "average_precision_macro": metrics.average_precision_score(Y, proba),
        "lrap": metrics.label_ranking_average_precision_score(Y, proba),
        "ndcg_at_5": metrics.ndcg_score(Y, proba, k=5),
        "log_loss": metrics.log_loss(Y.ravel(), proba.ravel()),
    }
    result = read_json(Path("out/result.json"))
    assert {name: result["test"][name] for name in expected} == pytest.approx(expected, abs=1e-9)
    by_label = metrics.f1_score(Y, on, average=None)
    assert [label["f1"] for label in result["labels"]] == pytest.approx(by_label)
    low, high = result["headline"]["interval"]
    assert low < result["test"]["f1_weighted"] < high
    assert result["search_score"] == read_json(searched / "result.json")["test"]["f1_weighted"]
    assert not any(result["changes"].values())
    assert not Path("mlflow.db").exists()


def test_copies_of_training_rows_are_left_out(searched):
    new, old = tickets(60, 1), tickets(300, 0)[:40]
    retyped = old.assign(text=old["text"].str.upper() + "!", ticket_id="again")
    mixed, alone = evaluate(searched, pd.concat([retyped, new])), evaluate(searched, new)
    assert (mixed["test_rows_left_out"], alone["test_rows_left_out"]) == (40, 0)
    assert mixed["test"] == alone["test"] != mixed["test_all"]

    seen = evaluate(searched, searched.with_name("train.csv"))
    assert (seen["test"], seen["headline"], seen["test_rows_left_out"]) == (None, None, 300)
    assert "there is no test score" in Path(seen["folder"], "report.html").read_text("utf-8")


def test_classes_and_groups(search_on, work):
    def with_teams(frame, customers):
        team = frame["tags"].str.split("|").str[0].replace("", "other")
        return frame.assign(tags=team, customer=np.resize(customers, len(frame)))

    run = search_on(with_teams(tickets(200, 0), range(40)), work, groups="customer")
    later = with_teams(tickets(100, 1, shares=(0.3, 0.3, 0.3, 0.3)), range(30, 50))
    result = evaluate(run, later)
    assert (result["test_rows_left_out"], result["headline"]["groups"]) == (50, 10)
    new = later[later["customer"] >= 40]
    accuracy = metrics.accuracy_score(new["tags"], load_model(run).predict(new).idxmax(axis=1))
    assert (result["metric"], result["test"]["accuracy"]) == ("accuracy", pytest.approx(accuracy))
    assert sum(sum(counts) for _, counts in result["confusion"]["rows"]) == 50
    assert pd.read_csv(Path(result["folder"], "suspects.csv"))["row"].is_unique
    assert (
        "its groups are taken as new" in evaluate(run, later.drop(columns="customer"))["notes"][0]
    )


def test_planted_changes_are_found(searched, capsys):
    later = tickets(
        300, 2, shares=(0.6, 0.3, 0.3, 0.3), channels=("mail", "<i>chat"), amount=9, year=2025
    )
    later.to_csv("later.csv", index=False)
    assert main(["evaluate", str(searched), "later.csv", "--out", "out", "--no-tracking"]) == 0
    changes = (result := read_json(Path("out/result.json")))["changes"]
    [label] = changes["labels"]
    assert (label["name"], label["now"]) == ("billing", flags(later, TAGS)["billing"].mean())
    assert {each["name"] for each in changes["columns"]} == {"amount", "channel", "text"}
    n_chats, n_new = (later["channel"] == "<i>chat").sum(), later["tags"].str.contains("<b>").sum()
    assert changes["unseen_categories"] == {
        "channel": {"count": 1, "commonest": {"<i>chat": n_chats}}
    }
    assert changes["unseen_tags"] == {"<b>crypto</b>": n_new}
    assert result["labels"][-1]["recall"] == 0
    assert "New tags: '<b>crypto</b>'" in capsys.readouterr().out
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;crypto" in page
    assert "<b>crypto" not in page
    assert "<i>" not in page


def test_planted_wrong_labels_lead_the_suspects(searched):
    later = tickets(200, 3, shares=(0.3, 0.3, 0.3, 0))
    wrong = later.index[(later["tags"] == "=shipping") & later["text"].str.contains("parcel")][:5]
    later.loc[wrong, ["tags", "text"]] = "", '=HYPERLINK("x") parcel courier parcel'
    later.to_csv("later.csv", index=False)
    evaluate(searched, "later.csv", out="out", keep="ticket_id,text")
    suspects = pd.read_csv("out/suspects.csv")
    assert (suspects["given"] - suspects["probability"]).abs().is_monotonic_decreasing
    missing = suspects[suspects["given"] == 0][:5].sort_values("row")
    assert missing["ticket_id"].tolist() == later.loc[wrong, "ticket_id"].tolist()
    assert missing["row"].tolist() == (wrong + 2).tolist()  # The header is line 1.
    assert set(missing["label"]) == {"'=shipping"}
    assert missing["text"].str.startswith("'=").all()


def test_a_promise_that_later_rows_break_is_named(search_on, work):
    run, later = search_on(tickets(400, 0), work, precision=0.7), tickets(200, 1)
    assert evaluate(run, later)["promise"] == {"precision": 0.7, "broken": []}
    result = evaluate(run, later.assign(tags=later["tags"].str.replace("login", "billing")))
    assert result["promise"]["broken"] == ["login"]
    assert "does not hold on these rows for 'login'" in result["cautions"][0]


def test_unknown_labels_count_for_nothing(searched):
    later = tickets(80, 4)
    partly = evaluate(searched, later.assign(tags=later["tags"].mask(later.index >= 50, "?")))
    assert partly["test"] == pytest.approx(evaluate(searched, later[:50])["test"])
    assert partly["data"]["test_rows"] == 50


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_released_model_scores_what_its_search_did(stored):
    result = evaluate(stored, STORED / "items.csv")
    before = read_json(stored / "result.json")["test"]
    assert {name: result["test"][name] for name in before} == pytest.approx(before)
    assert _NO_PROFILE in result["cautions"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="tags"), "no column 'tags'"),
        (lambda rows: rows.drop(columns="text"), "no column 'text'"),
        (lambda rows: rows.assign(amount="much"), "column 'amount'"),
        (lambda rows: rows.assign(tags="?"), "No row of data has a label that is known"),
        (lambda rows: rows[:0], "no rows"),
        (lambda rows: "absent.csv", "There is no file"),
    ],
)
def test_bad_rows_are_refused_and_leave_nothing(searched, work, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(searched, change(tickets(20, 5)))
    assert list(work.iterdir()) == []


def test_bad_models_and_folders_are_refused(searched):
    rows = tickets(20, 5)
    with pytest.raises(InputError, match="exists already"):
        evaluate(searched, rows, out=searched)
    with pytest.raises(InputError, match="There is no model in absent"):
        evaluate("absent", rows)
    with pytest.raises(InputError, match="--split is for named sets"):
        evaluate(searched, rows, split="test")
    Path(shutil.copytree(searched / "model", "copy"), "training.json").write_text("{}")
    with pytest.raises(InputError, match="is damaged"):
        evaluate("copy", rows)
