import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.datasets import make_multilabel_classification

from mlhl.params import fit_params
from search import MultiLabelSearchCV
from search.execute.backend import LocalBackend
from search.record.folder import Folder
from search.tracking import client

X, Y = make_multilabel_classification(300, n_features=15, n_classes=4, length=80, random_state=0)
SPACE = {
    "low_level": {"mlknn": {"n_neighbors": {"low": 1, "high": 150, "log": True}}},
    "graph": "none",
    "rule": "tau",
}


def searched(**options):
    settings = {"n_trials": 40, "time": "1h", "n_jobs": 0, "tracking": False, "ensemble": False}
    return MultiLabelSearchCV(SPACE, **settings | options).fit(X, Y)


@pytest.mark.parametrize(("metric", "sign"), [("f1_weighted", 1), ("log_loss", -1)])
def test_weak_fits_stop_after_two_folds(metric, sign, monkeypatch):
    started, start = [], LocalBackend.start
    monkeypatch.setattr(
        LocalBackend, "start", lambda *args: started.append(args[1][0][0].function) or start(*args)
    )
    found = searched(metric=metric)
    results = found.cv_results_
    pruned = results["state"] == "pruned"
    assert 3 < pruned.sum() == found.result_["trials"]["pruned"]
    whole = {str(fit_params(params)) for params in np.array(results["params"])[~pruned]}
    folds_run = sum(function.__name__ == "predict" for function in started)
    assert folds_run == 2 * pruned.sum() + 5 * len(whole)
    assert np.isnan(results["mean_test_score"][pruned]).all()
    assert np.isnan(results["split2_test_score"][pruned]).all()
    first_two = sign * (results["split0_test_score"] + results["split1_test_score"])
    assert first_two[pruned].mean() < first_two[found.best_index_]


@pytest.mark.parametrize("options", [{"prune": False}, {"time": None}, {"cv": 2}])
def test_when_nothing_is_pruned(options):
    assert set(searched(**options).cv_results_["state"]) == {"complete"}


def test_pruned_trials_are_recorded_everywhere_and_not_run_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    searched(out="out", n_trials=25)
    found = searched(out="out", resume=True, tracking=True)
    folder = Folder("out")
    trials = folder.trials()
    pruned = [trial.fit for trial in trials if trial.state == "pruned"]
    assert [trial.fit for trial in trials if trial.fit in pruned] == pruned
    assert len(set(pruned)) == len(pruned)
    assert "pruned" in {trial.state for trial in trials[:25]}
    storage = JournalStorage(JournalFileBackend(str(folder.study)))
    study = optuna.load_study(study_name=None, storage=storage)
    assert [each.state.name.lower() for each in study.trials] == [each.state for each in trials]
    experiment = client().get_experiment_by_name("mlhl").experiment_id
    runs = client().search_runs([experiment], "tags.`mlhl.state` = 'pruned'")
    assert len(runs) == found.result_["trials"]["pruned"]
    assert not any("cv_score" in run.data.metrics for run in runs)
    assert f"{len(runs)} pruned" in (folder.path / "report.html").read_text()
