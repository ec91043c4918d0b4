"""From a table of films to predictions over HTTP, as a new user would go."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from model_server import as_split, serve
from pandas.testing import assert_frame_equal

from mlhl import load_model
from mlhl.errors import InputError
from search.cli import main
from search.tracking import client, experiment_id


@pytest.fixture(scope="module")
def movies(data_dir):
    return data_dir / "formats" / "IMDB-Movie-Data.csv"


@pytest.fixture(scope="module")
def found(movies, tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        budget = ["--trials", "4", "--workers", "0"]
        assert main(["search", str(movies), "--labels", "Genre", *budget, "--out", "found"]) == 0
        yield work / "found"


@pytest.fixture(scope="module")
def result(found):
    return json.loads((found / "result.json").read_text())


@pytest.fixture(scope="module")
def post(found):
    with serve(found / "model", found.parent) as post:
        yield post


def answer_of(post, body):
    status, answer = post(body)
    assert status == 200, answer
    return pd.DataFrame(answer["predictions"])


def a_trial_of(result):
    query = f"tags.mlflow.parentRunId = '{result['run_id']}' AND status = 'FINISHED'"
    return client().search_runs([experiment_id("mlhl")], query)[0]


def test_the_model_reads_descriptions_and_beats_the_trivial_predictor(found, result, movies):
    assert result["test"]["f1_weighted"] > result["baselines"]["trivial"]["test"]["f1_weighted"]
    model, rows = load_model(found), pd.read_csv(movies)
    assert "Description" in model.schema.names_of("text")
    love = model.predict_proba(rows.assign(Description="A young woman falls in love."))
    space = model.predict_proba(rows.assign(Description="A team must save Earth from an alien."))
    assert love["Romance"].mean() > space["Romance"].mean()
    assert love["Sci-Fi"].mean() < space["Sci-Fi"].mean()


def test_a_search_leaves_what_explanations_need(found):
    assert len(load_model(found).typical["Rating"]) == 3
    assert "What each label depends on" in (found / "report.html").read_text("utf-8")


@pytest.mark.parametrize("proba", [False, True])
def test_command_line_python_and_http_agree(proba, found, movies, post, tmp_path):
    model, rows = load_model(found), pd.read_csv(movies)
    expected = model.predict_proba(rows) if proba else model.predict(rows)
    flags = ["--out", str(tmp_path / "out.csv"), *["--proba"] * proba]
    assert main(["predict", str(found), str(movies), *flags]) == 0
    over_http = answer_of(post, as_split(rows) | {"params": {"proba": proba}})
    for answer in (pd.read_csv(tmp_path / "out.csv"), over_http):
        assert_frame_equal(answer, expected, check_dtype=False, rtol=1e-9)


def test_the_server_gives_tags_and_top_labels(found, movies, post):
    model, rows = load_model(found), pd.read_csv(movies).head(20)
    tags, top = (
        answer_of(post, as_split(rows) | {"params": p}) for p in ({"tags": True}, {"top": 3})
    )
    assert_frame_equal(tags, model.predict_tags(rows))
    assert_frame_equal(top, model.predict_top(rows, 3))


def test_the_server_takes_csv_records_and_its_own_example(found, movies, post):
    model, rows = load_model(found), pd.read_csv(movies)
    assert_frame_equal(answer_of(post, movies.read_text()), model.predict(rows), check_dtype=False)

    record = dict.fromkeys(reversed(rows.columns)) | {"Director": "Nobody Yet", "Rating": 7}
    answer = answer_of(post, {"dataframe_records": [record], "params": {"proba": True}})
    assert_frame_equal(answer, model.predict_proba(pd.DataFrame([record])))

    few = rows.head(3)
    for renamed in (few, few.rename(columns=lambda name: f" {name.upper()}")):
        records = renamed.to_dict("records")
        for key in ("dataframe_records", "instances", "inputs"):
            answer = answer_of(post, {key: records, "params": {"proba": True}})
            assert_frame_equal(answer, model.predict_proba(few))

    example = json.loads((found / "model" / "serving_input_example.json").read_text())
    assert answer_of(post, example).shape == (1, len(model.schema.label_names))


def test_the_server_names_what_is_wrong(movies, post):
    rows = pd.read_csv(movies).head(1)
    for bad, cause in [
        (as_split(rows.drop(columns="Description")), "'Description'"),
        (as_split(rows.assign(Rating="superb")), "'superb' is not a number"),
        (as_split(rows) | {"params": {"threshold": 0.9}}, "'proba', 'tags' and 'top'"),
    ]:
        status, answer = post(bad)
        assert status == 400
        assert cause in json.dumps(answer)


def test_a_search_is_exported_by_its_run_and_registered_under_it(found, result, tmp_path):
    assert main(["export", result["run_id"], "--to", str(tmp_path)]) == 0
    assert (tmp_path / "MLmodel").read_text() == (found / "model" / "MLmodel").read_text()
    assert main(["export", str(found), "--register", "movies"]) == 0
    assert client().get_model_version("movies", "1").run_id == result["run_id"]
    assert len(client().get_run(result["run_id"]).outputs.model_outputs) == 1


def test_a_trial_is_exported_from_a_moved_folder(found, result, movies, command, tmp_path):
    trial = a_trial_of(result)
    export = ["export", trial.info.run_id, "--to", tmp_path / "trial"]
    moved = shutil.move(found, tmp_path / "moved")
    try:
        with pytest.raises(InputError, match="--from"):
            command(*export)
        command(*export, "--from", moved)
    finally:
        shutil.move(moved, found)
    model = load_model(tmp_path / "trial")
    for name in ("lam", "tau"):
        assert getattr(model.estimator["hybrid"], name) == float(trial.data.params[name])
    assert np.isfinite(model.predict_proba(pd.read_csv(movies).head())).all(axis=None)


def test_a_trial_of_the_users_class_needs_trust_and_its_own_folder(
    found, own, shop, command, tmp_path
):
    shop.X.join(shop.Y).to_csv(tmp_path / "shop.csv", index=False)
    config = {
        "data": str(tmp_path / "shop.csv"),
        "labels": list(shop.Y),
        "space": {
            "low_level": {"mine": {"estimator": "my_models.Shares", "strategy": "multilabel"}}
        },
    }
    (tmp_path / "own.yaml").write_text(json.dumps(config))
    budget = ["--trials", "2", "--workers", "0"]
    assert (
        main(["search", str(tmp_path / "own.yaml"), *budget, "--out", str(tmp_path / "own")]) == 0
    )
    trial = a_trial_of(json.loads((tmp_path / "own" / "result.json").read_text()))
    export = ["export", trial.info.run_id, "--to", tmp_path / "trial"]
    with pytest.raises(InputError, match="does not hold the search"):
        command(*export, "--from", found)
    with pytest.raises(InputError, match=r"imports and runs my_models\.Shares.*--trust"):
        command(*export)
    command(*export, "--trust")
    assert (tmp_path / "trial" / "code" / "my_models.py").is_file()
