import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlhl import load_dataset
from mlhl.errors import InputError
from mlhl.export import save_model


@pytest.fixture(autouse=True)
def folder(model, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(model, "model")
    shop.X.to_csv("rows.csv", index=False)


def run_apart(*arguments):
    """Run the command in a new process, which then prints the slow libraries that it loaded."""
    program = (
        "import sys; from search.cli import main; status = main(sys.argv[1:]); "
        "print(sorted({'ray', 'mlflow', 'optuna'} & set(sys.modules))); sys.exit(status)"
    )
    call = [sys.executable, "-c", program, "predict", *arguments]
    return subprocess.run(call, capture_output=True, text=True, check=False)


def test_labels_go_to_standard_output(command, model, shop, capsys):
    command("predict", "model", "rows.csv")
    written = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=np.int8)
    assert_frame_equal(written, model.predict(shop.X))


def test_a_long_file_keeps_its_order_and_identifiers(command, model, shop):
    rows = pd.concat([shop.X] * 300, ignore_index=True)
    rows["id"] = [f"{i:07}" for i in rows.index]
    rows.iloc[:, ::-1].to_csv("long.csv", index=False)
    command("predict", "model", "long.csv", "--proba", "--keep", "id", "--out", "out.csv")
    written = pd.read_csv("out.csv", dtype={"id": str})
    assert_frame_equal(written, rows[["id"]].join(model.predict_proba(rows)), rtol=1e-12)


def test_text_is_not_written_as_a_formula(command, fit, shop):
    save_model(fit(shop.X, shop.Y.rename(columns={"red": "=red"}), lam=0), "named")
    shop.X.head(3).assign(id=["=1+1", "@a", "-5"]).to_csv("rows.csv", index=False)
    command("predict", "named", "rows.csv", "--keep", "id", "--out", "out.csv")
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written.columns) == ["id", "dear", "'=red", "garden"]
    assert written.id.tolist() == ["'=1+1", "'@a", "-5"]


def test_a_late_error_leaves_no_output(command, shop, tmp_path, capsys):
    rows = pd.concat([shop.X] * 300, ignore_index=True).astype({"price": object})
    rows.loc[23_000, "price"] = "cheap"
    rows.to_csv("rows.csv", index=False)
    (tmp_path / "out.csv").write_text("earlier")
    before = sorted(tmp_path.iterdir())
    for out in ([], ["--out", "out.csv"]):
        with pytest.raises(InputError, match="cheap"):
            command("predict", "model", "rows.csv", *out)
    assert capsys.readouterr().out == ""
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model rows.csv --out model/../rows.csv", "is the input file"),
        ("model rows.csv --out out.xlsx", r"named \*\.csv"),
        ("model rows.csv --out nowhere/out.csv", "no folder nowhere"),
        ("model rows.csv --keep red", "'red' is a label"),
        ("model rows.csv --keep prize", "prize"),
        ("model rows.csv --split test", "--split is for named sets"),
        ("model yeast --keep id", "--keep is for files"),
        ("model absent.csv", "absent.csv"),
        ("rows.csv model", "no model in rows.csv"),
    ],
)
def test_mistakes_are_named(arguments, message, command):
    with pytest.raises(InputError, match=message):
        command("predict", *arguments.split())


def test_a_missing_column_is_named(command, shop):
    shop.X.drop(columns="weight").to_csv("rows.csv", index=False)
    with pytest.raises(InputError, match="weight"):
        command("predict", "model", "rows.csv")


@pytest.mark.parametrize(("flags", "split"), [([], "test"), (["--split", "train"], "train")])
def test_a_named_set_defaults_to_its_test_rows(flags, split, command, fit, data_dir):
    train = load_dataset("emotions", split="train")
    X = pd.DataFrame(train.X, columns=train.feature_names)
    model = fit(X, pd.DataFrame(train.Y, columns=train.label_names), lam=0)
    save_model(model, "emotions-model")
    command("predict", "emotions-model", "emotions", "--out", "out.csv", *flags)
    expected = model.predict(load_dataset("emotions", split=split).X)
    assert_frame_equal(pd.read_csv("out.csv", dtype=np.int8), expected)


def test_a_class_of_the_users_needs_trust(command, own, tmp_path):
    save_model(own.model, "own")
    with pytest.raises(InputError, match="--trust"):
        command("predict", "own", "rows.csv")
    command("predict", "own", "rows.csv", "--trust", "--out", "out.csv")
    assert len(pd.read_csv("out.csv")) == 80


def test_code_in_the_models_folder_is_not_run_even_with_trust(own, tmp_path):
    save_model(own.model, "own")
    (tmp_path / "own" / "code").mkdir()
    own.file.rename(tmp_path / "own" / "code" / own.file.name)
    done = run_apart("own", "rows.csv", "--trust")
    assert done.returncode == 2
    assert "No module named 'my_models'" in done.stderr


def test_the_search_libraries_are_not_imported():
    done = run_apart("model", "rows.csv", "--out", "out.csv")
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")
