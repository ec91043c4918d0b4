import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.datasets import load_iris

from mlhl.spikey import CODES, SpikeyClassifier
from search.tracking import client

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "spikey_paper.py"


@pytest.fixture(scope="module")
def paper():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def mean_divergences(paper, n, **params):
    models = [SpikeyClassifier(code=code, **params) for code in CODES]
    return np.array([paper.divergences(model, n, 20).mean() for model in models])


def test_wisconsin(paper, data_dir):
    X, y = paper.load_wisconsin(data_dir)
    scores = [paper.fold_scores(SpikeyClassifier(code=code), X, y, 10) for code in CODES]
    assert min(s["accuracy"].mean() for s in scores) >= 0.95
    best = max(scores, key=lambda s: s["accuracy"].mean())
    assert best["accuracy"].mean() >= 0.965
    assert best["log loss"].mean() < 9.98


@pytest.mark.parametrize("code", CODES)
def test_iris(paper, code):
    X, y = load_iris(return_X_y=True)
    scores = paper.fold_scores(SpikeyClassifier(code=code), X[:, 2:], y, 10)
    assert scores["accuracy"].mean() == pytest.approx(2 / 3)
    assert scores["log loss"].mean() < 7.33


def test_pca_helps_every_code_on_100_skewed_rows(paper):
    with_pca = mean_divergences(paper, 100)
    assert with_pca.min() <= 0.08
    assert (with_pca < mean_divergences(paper, 100, pca=False)).all()


def test_1000_skewed_rows(paper):
    assert mean_divergences(paper, 1000).min() <= 0.007


@pytest.mark.parametrize(("n", "most"), [(10, 0.35), (100, 0.055), (1000, 0.0056)])
def test_averaging_helps_on_skewed_rows(paper, n, most):
    averaged = paper.divergences(SpikeyClassifier(average=True), n, 20).mean()
    assert averaged <= most
    assert averaged < paper.divergences(SpikeyClassifier(), n, 20).mean()


def test_marks_go_to_the_best_and_those_too_close_to_tell(paper):
    spread = np.linspace(-0.1, 0.1, 10)
    means = {"low": 0.2, "near low": 0.21, "high": 0.8}
    scores = {k: dict.fromkeys(["log loss", "accuracy"], v + spread) for k, v in means.items()}
    assert paper.as_good_as_best(scores, "log loss") == {"low", "near low"}
    assert paper.as_good_as_best(scores, "accuracy") == {"high"}


def test_short_form_prints_draws_and_logs(paper, data_dir, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    options = ["--data", str(data_dir), "--out", "out", "--seeds", "2", "--folds", "2"]
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, *options])
    paper.main()

    assert capsys.readouterr().out.count("| PCA wt_nur |") == 3
    assert imread(tmp_path / "out" / "spikey-skewed.png").std() > 0
    store = client()
    runs = store.search_runs([store.get_experiment_by_name("spikey-paper").experiment_id])
    runs = {run.info.run_name: run for run in runs}
    assert set(runs) == {"paper tables", *paper.METHODS}
    assert runs["PCA ang"].data.metrics["Iris/accuracy/mean"] == pytest.approx(2 / 3, abs=0.02)
    logged = {file.path for file in store.list_artifacts(runs["paper tables"].info.run_id)}
    assert logged == {"tables.md", "spikey-skewed.png"}
