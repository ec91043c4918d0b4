"""Resuming after the code has changed, in a copy of a folder, and in somebody else's folder."""

import importlib
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faults.harness import course, search

from search import cli
from search.record.folder import Folder, read_json, write_json
from search.tracking import client, experiment_id

MODULE = """
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

Path("imported").touch()


class Mine(BaseEstimator):
    def __init__(self, slope=1.0):
        self.slope = slope

    def fit(self, X, Y):
        self.sign_ = {sign}
        return self

    def predict_proba(self, X):
        return 1 / (1 + np.exp(-self.sign_ * self.slope * X[:, :3]))


def hits(Y, predicted):
    return {scale} * (Y == predicted).mean()
"""
MINE = {"estimator": "changing.Mine", "strategy": "multilabel", "slope": [1.0, 2.0]}
OWN = {"space": {"low_level": {"mine": MINE, "br-nb": None}, "graph": "none"}, "sampler": "grid"}


@pytest.fixture
def write_module(working_folder, monkeypatch):
    def write(sign="1", scale=1):
        Path("changing.py").write_text(MODULE.format(sign=sign, scale=scale))
        sys.modules.pop("changing", None)
        importlib.invalidate_caches()

    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write()
    yield write
    sys.modules.pop("changing", None)


def states(outcome):
    return [(trial.params["low_level"], trial.state) for trial in outcome.trials]


def test_the_fits_of_a_changed_estimator_are_redone(write_module):
    write_module(sign="-1")
    search(**OWN, trials=3)
    write_module()
    resumed = search(**OWN, trials=4, resume=True, files=True)
    stale, complete = [("mine", "stale")] * 2, [("mine", "complete")] * 2
    assert states(resumed) == [*stale, ("br-nb", "complete"), *complete]
    assert list(pd.read_csv("out/trials.csv").score.isna()) == [True, True, False, False, False]
    search(**OWN, out="fresh")
    assert course("out")[1:] == course("fresh")[1:]
    assert states(search(**OWN, trials=5, resume=True)) == states(resumed)


def test_a_fit_that_failed_is_tried_again_once_its_code_has_changed(write_module):
    write_module(sign="1 / 0")
    assert Counter(t.state for t in search(**OWN).trials) == {"failed": 2, "complete": 1}
    write_module()
    assert Counter(t.state for t in search(**OWN, resume=True).trials) == {
        "stale": 2,
        "complete": 3,
    }


def test_the_trials_of_a_changed_metric_are_redone(write_module):
    before = search(metric="changing.hits", trials=3).result["cv_score"]
    write_module(scale=0.01)
    result = search(metric="changing.hits", trials=4, resume=True).result
    assert (result["trials"]["stale"], result["trials"]["complete"]) == (3, 4)
    assert result["cv_score"] == pytest.approx(before / 100, rel=0.1)


def test_after_an_upgrade_only_the_fits_that_differ_are_redone():
    first = search(trials=4).trials
    folder = Folder("out")
    settings = read_json(folder.settings)
    write_json(folder.settings, settings | {"versions": settings["versions"] | {"mlhl": "0.0.1"}})
    folder.save_fit(first[0].fit, 1 - folder.load_fit(first[0].fit))

    search(trials=4, resume=True)  # Nothing is left to do, so the old version made it all.
    assert read_json(folder.settings)["versions"]["mlhl"] == "0.0.1"
    trials = search(trials=5, resume=True).trials
    stale = [t.number for t in first if t.fit == first[0].fit]
    assert [t.number for t in trials if t.state == "stale"] == stale
    assert len(trials) == 5 + len(stale)
    redone = next(t for t in trials[4:] if t.params == first[0].params)
    np.testing.assert_allclose(redone.fold_scores, first[0].fold_scores)
    events = map(json.loads, folder.journal.read_text().splitlines())
    assert [e["versions"]["mlhl"] for e in events if e["event"] == "outdated"] == ["0.0.1"]
    assert read_json(folder.settings)["versions"] == settings["versions"]


@pytest.mark.parametrize("config", [OWN, {"metric": "changing.hits"}], ids=["estimator", "metric"])
def test_a_folder_runs_the_code_that_it_names_only_with_trust(config, write_module, capsys):
    search(**config, trials=1)
    write_module()
    Path("imported").unlink()
    resume = ["search", "--resume", "--out", "out", "--trials", "2"]
    assert cli.main(resume) == 2
    assert "imports and runs changing." in capsys.readouterr().err
    assert not Path("imported").exists()
    assert cli.main([*resume, "--trust"]) == 0
    assert len(Folder("out").trials()) == 2


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("knows_its_place", [True, False], ids=["format 2", "format 1"])
def test_a_copy_has_a_run_of_its_own_and_a_moved_folder_keeps_its_run(knows_its_place):
    run_id = search(trials=2, tracking=True, files=True).result["run_id"]
    if not knows_its_place:
        write_json(Folder("out").settings, read_json(Folder("out").settings) | {"folder": None})
    shutil.copytree("out", "copy")
    again = {"tracking": True, "files": True, "resume": True}
    copy_id = search(out="copy", trials=4, **again).result["run_id"]
    Path("out").rename("moved")
    assert search(out="moved", trials=3, **again).result["run_id"] == run_id != copy_id
    runs = client().search_runs([experiment_id("mlhl")])
    parents = Counter(run.data.tags.get("mlflow.parentRunId") for run in runs)
    assert parents == {None: 2, run_id: 3, copy_id: 4}
