"""Tag lists and ranked labels: from Python, the command line and the served model."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlhl.errors import InputError
from mlhl.export import save_model
from search.cli import main


@pytest.fixture
def folder(model, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(model, "model")
    shop.X.assign(tags="given").to_csv("rows.csv", index=False)


def test_tags_name_the_predicted_labels(model, shop):
    rows = shop.X[::-1]
    expected = model.predict(rows).apply(lambda row: "|".join(row.index[row == 1]), axis=1)
    assert {"", "red", "dear|red|garden"} <= set(expected)
    assert_frame_equal(model.predict_tags(rows), expected.to_frame("tags"))


def test_top_labels_are_in_the_order_of_their_probabilities(model, shop):
    rows = shop.X[::-1]
    top = model.predict_top(rows, 2)
    assert list(top) == ["label_1", "proba_1", "label_2", "proba_2"]
    for index, proba in model.predict_proba(rows).iterrows():
        assert top.loc[index].tolist() == [x for pair in proba.nlargest(2).items() for x in pair]


def test_equally_likely_labels_keep_their_order(fit, shop):
    twins = pd.DataFrame({"z": shop.Y.red, "a": shop.Y.red})
    top = fit(shop.X, twins, lam=0).predict_top(shop.X, 2)
    assert top[["label_1", "label_2"]].drop_duplicates().to_numpy().tolist() == [["z", "a"]]


@pytest.mark.parametrize("k", [0, -1, 4, 1.5, True, "2"])
def test_a_wrong_number_of_labels_is_refused(k, model, shop):
    with pytest.raises(InputError, match="whole number from 1 to 3"):
        model.predict_top(shop.X, k)


def test_a_label_that_would_read_as_two_tags_is_refused(fit, shop):
    with pytest.raises(InputError, match=r"'red\|pink'"):
        fit(shop.X, shop.Y.rename(columns={"red": "red|pink"}), lam=0).predict_tags(shop.X)


@pytest.mark.usefixtures("folder")
def test_the_command_writes_a_line_for_a_row_without_tags(command, model, shop):
    command("predict", "model", "rows.csv", "--tags", "--out", "out.csv")
    assert_frame_equal(pd.read_csv("out.csv").fillna(""), model.predict_tags(shop.X))
    command("predict", "model", "rows.csv", "--top", 3, "--out", "out.csv")
    assert_frame_equal(pd.read_csv("out.csv"), model.predict_top(shop.X, 3))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("form", ["--tags", "--top=1"])
def test_a_label_is_not_written_as_a_formula(form, command, fit, shop):
    save_model(fit(shop.X, pd.DataFrame({"=red": shop.Y.red}), lam=0), "named")
    command("predict", "named", "rows.csv", form, "--explain", "--out", "out.csv")
    cells = pd.read_csv("out.csv").dropna().iloc[:, [0, -1]].to_numpy(dtype=str)
    assert len(cells)
    assert np.char.startswith(cells, "'=red").all()


@pytest.mark.usefixtures("folder")
def test_forms_and_columns_do_not_clash(command, capsys):
    with pytest.raises(InputError, match="'tags' is a column of the answers"):
        command("predict", "model", "rows.csv", "--tags", "--keep", "ta*")
    with pytest.raises(SystemExit):
        main(["predict", "model", "rows.csv", "--tags", "--top", "2"])
    assert "not allowed with" in capsys.readouterr().err
