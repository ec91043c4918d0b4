"""Result folders that a release wrote must open, whole, in every later release.

Each folder under ``stored`` is a search of 8 trials on a file beside it, and never changes.
The report and the model's copy of the package are left out.
"""

import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.base import clone

from mlhl import load_model
from search.cli import main
from search.record.folder import Folder, read_json

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_released_folder_predicts_and_extends(stored, tmp_path):
    folder = Folder(shutil.copytree(stored, tmp_path / "moved"))
    rows = pd.read_csv(STORED / "items.csv")
    proba = load_model(folder.path).predict_proba(rows)
    np.testing.assert_allclose(proba, np.load(folder.path / "predictions" / "test.npy"))

    before, items = folder.trials(), str(STORED / "items.csv")
    arguments = ["--test", items, "--resume", "--out", str(folder.path), "--trials", "11"]
    assert main(["search", items, *arguments]) == 0
    assert len(before) == 8
    assert folder.trials()[:8] == before
    result = read_json(folder.result)
    assert (result["trials"]["complete"], result["test_evaluations"]) == (11, 2)
    storage = JournalStorage(JournalFileBackend(str(folder.study)))
    study = optuna.load_study(study_name=None, storage=storage)
    assert [trial.value for trial in study.trials] == [trial.score for trial in folder.trials()]


@pytest.mark.parametrize("killed", [False, True])
def test_a_search_of_format_1_goes_on_reading_its_columns_as_it_did(killed, tmp_path):
    """Today, ``orders.csv`` has two dates, a unit, and categories that format 1 merged."""
    folder = Folder(shutil.copytree(STORED / "orders-format-1", tmp_path / "moved"))
    before, schema = folder.trials(), load_model(folder.path).schema
    if killed:
        shutil.rmtree(folder.model)
        folder.result.unlink()
    for trials in ("9", "10"):
        arguments = ["--resume", "--out", str(folder.path), "--trials", trials]
        assert main(["search", str(STORED / "orders.csv"), *arguments]) == 0
    assert folder.trials()[:8] == before
    # Its categories are encoded in another way now, so the old scores would mislead.
    counts = read_json(folder.result)["trials"]
    assert (counts["stale"], counts["complete"]) == (8, 10)
    assert load_model(folder.path).schema == schema

    changed = tmp_path / "orders.csv"
    changed.write_text((STORED / "orders.csv").read_text("utf-8").replace("Bonn", "Ulm"), "utf-8")
    assert main(["search", str(changed), *arguments]) == 2


def test_a_model_of_an_earlier_scikit_learn_can_be_cloned():
    estimator = load_model(Path(__file__).with_name("stored") / "orders-format-1").estimator
    assert "LogisticRegression" in repr(clone(estimator))
