import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from mlhl import HighLevelClassifier, MLkNN, load_dataset, paper
from mlhl.errors import InputError
from mlhl.metrics import score
from mlhl.stages import Split
from search.paper import run_experiment
from search.paper._config import PaperConfig
from search.settings.config import read_yaml, validate
from search.tracking import client, experiment_id

CONFIGS = Path(__file__).parents[2] / "configs"


def write_config(folder, **changes):
    """Write a cut-down paper-quick.yaml."""
    small = {"datasets": ["birds", "emotions"], "k": [3, 5], "epsilon": [0.4], "folds": 3}
    small |= {"metrics": ["hamming_accuracy", "f1_weighted"], "graph": ["knn", "sknn+en"]}
    shutil.copy(CONFIGS / "paper-printed.csv", folder)
    path = folder / "small.yaml"
    path.write_text(yaml.safe_dump(read_yaml(CONFIGS / "paper-quick.yaml") | small | changes))
    return path


@pytest.fixture(scope="module")
def finished(data_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        run_experiment(write_config(folder), out=folder / "out", workers=0)
        runs = client().search_runs([experiment_id("mlhl")], "tags.kind = 'cell'")
        yield folder / "out", runs


def test_full_config_spans_the_papers_grid():
    config = validate(PaperConfig, read_yaml(CONFIGS / "paper.yaml"))
    low_levels = sum(len(family.settings) for family in config.families())
    assert (low_levels, len(config.graphs()), len(config.lam) * len(config.tau)) == (36, 117, 50)
    quick = validate(PaperConfig, read_yaml(CONFIGS / "paper-quick.yaml"))
    assert quick.model_dump(exclude={"low_levels"}) == config.model_dump(exclude={"low_levels"})


def test_outputs(finished):
    out, runs = finished
    summary = json.loads((out / "summary.json").read_text())
    assert summary["settings"] == 8 * 4 * 50
    assert summary["distances"]["hamming_accuracy"]["cells"] == 2 * 3 * 3
    assert summary["distances"]["hamming_accuracy"]["mean_absolute_distance"] < 1
    assert "| br-nb | none | 95.2 (95.2) | 71.3 (71.3) |" in (out / "tables.md").read_text()
    assert len(runs) == len(pd.read_csv(out / "cells.csv")) == 2 * 2 * 3 * 4
    for analysis in ("by-block", "by-dataset"):
        ranks = summary["comparisons"][analysis]["f1_weighted"]["mean_ranks"]
        assert set(ranks) == {"none", "knn", "sknn+en"}
        assert (out / analysis / "comparison.json").exists()


def test_a_cell_is_the_grids_best_and_equals_a_plain_refit(finished):
    out, _ = finished
    where = "dataset == 'emotions' and low_level == 'mlknn' and graph == 'sknn+en'"
    cell = pd.read_csv(out / "cells.csv").query(f"{where} and metric == 'f1_weighted'").iloc[0]
    best = pd.read_parquet(out / "grid.parquet").query(where)["f1_weighted"].max()

    def refit(fold, truth):
        low = MLkNN(int(cell.n_neighbors), include_self=True)
        high = HighLevelClassifier(graph=cell.graph, k=int(cell.k), epsilon=cell.epsilon)
        C, H = (model.fit(fold.X, fold.Y).predict_proba(fold.queries) for model in (low, high))
        mixed = cell.lam * H + (1 - cell.lam) * C
        return score("f1_weighted", truth, mixed >= cell.tau, mixed)

    train, test = (load_dataset("emotions", split=split) for split in ("train", "test"))
    X, queries = paper.standardise(train.X, test.X, test_by_itself=True)
    folds = paper.cut_folds(X, train.Y, 3, 0)
    assert [best, np.mean([refit(*fold) for fold in folds])] == pytest.approx([cell.cv_score] * 2)
    assert refit(Split(X, train.Y, queries), test.Y) == pytest.approx(cell.score)


def test_resume_runs_only_what_is_missing(finished, tmp_path):
    done, out = finished[0], tmp_path / "out"
    config = write_config(tmp_path)
    with pytest.raises(InputError, match="finished experiment"):
        run_experiment(config, out=done, workers=0, resume=True)
    shutil.copytree(done / "fits", out / "fits")
    for path in sorted((out / "fits").iterdir())[:2]:
        path.unlink()
    with pytest.raises(InputError, match="--resume"):
        run_experiment(config, out=out, workers=0)
    assert run_experiment(config, out=out, workers=0, resume=True)["stages_run"] == 2
    assert (out / "cells.csv").read_text() == (done / "cells.csv").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lams": [0.5]}, "Did you mean 'lam'"),
        ({"habits": {"mlknn_counts_self": True}}, "standardise_test_by_itself' is missing"),
        ({"low_levels": {"nb": False}}, "at least one"),
        ({"k": [2, 2]}, "repeated"),
        ({"printed": "absent.csv"}, "Cannot read the printed values"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_experiment(write_config(tmp_path, **changes), out=tmp_path / "out", workers=0)
