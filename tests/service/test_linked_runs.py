from pathlib import Path

import pytest
from tickets import tickets

from mlhl.errors import InputError
from search import evaluate_model, refit_model
from search.export import export_model
from search.record.folder import read_json
from search.tracking import client


def test_runs_are_linked_to_the_registered_model(searched):
    uri, later = export_model(searched, register="tickets", alias="live"), tickets(100, 1)
    store, result = client(), evaluate_model(uri, later, out="out")
    version, run = store.get_model_version("tickets", "1"), store.get_run(result["run_id"])
    model_id = version.source.removeprefix("models:/")
    assert result["model"] == "models:/tickets/1"
    assert result["search_score"] == read_json(searched / "result.json")["test"]["f1_weighted"]
    assert [each.model_id for each in run.inputs.model_inputs] == [model_id]
    assert run.data.metrics["eval_f1_micro"] == result["test"]["f1_micro"]
    assert "eval_f1_micro" in {each.key for each in store.get_logged_model(model_id).metrics}

    logged = Path(store.download_artifacts(run.info.run_id, "", "."))
    texts = [(logged / name).read_text("utf-8") for name in ("report.html", "result.json")]
    assert not (logged / "suspects.csv").exists()
    assert later["text"].map(Path("out/report.html").read_text("utf-8").__contains__).any()
    assert not later["text"].map("".join(texts).__contains__).any()
    for other in (searched, "models:/tickets/1", version.run_id):
        assert evaluate_model(other, later, tracking=False)["test"] == result["test"]
    for wrong in (
        "models:/tickets@other",
        "models:/tickets/2",
        "models:/other/1",
        "models:/tickets",
    ):
        with pytest.raises(InputError, match=wrong):
            evaluate_model(wrong, later)

    again = refit_model(searched, later, out="again", tracking=True)
    assert store.get_run(again["run_id"]).data.tags["mlhl.model"] == model_id
    export_model("again", register="tickets")
    second = store.get_model_version("tickets", "2")
    assert (second.run_id, second.tags) == (again["run_id"], {"cv_score": str(again["cv_score"])})


def test_a_store_that_fails_loses_nothing(searched, monkeypatch, caplog):
    Path("broken.db").write_text("This is no database.")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('broken.db').resolve()}")
    result = evaluate_model(searched, tickets(50, 1))
    assert result["test"]
    assert "not in MLflow" in result["notes"][-1]
    assert refit_model(searched, tickets(50, 1), out="again", tracking=True)["run_id"] is None
    assert refit_model("again", tickets(50, 2), tracking=False)["refit"]["of"].endswith("again")
    assert "not in MLflow" in caplog.text
    assert Path("again/model/mlhl.json").exists()
