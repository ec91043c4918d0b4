"""What a search does when its time is long for its rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_multilabel_classification

from mlhl import load_model
from mlhl.data import as_dataset
from search.compare import compare_results
from search.evaluate.setup import Setup
from search.record.folder import Folder
from search.run import conduct
from search.settings.config import SearchConfig

X, Y = make_multilabel_classification(150, 8, n_classes=3, random_state=0)
#: So few settings that a search runs out of them at once.
SPACE = {"low_level": ["br-nb", "cc-nb"], "graph": "none", "rule": "tau", "tau": [0.3, 0.5]}


def problem(n_copies=1, **settings):
    rows = np.random.default_rng(0).normal(size=(150 * n_copies, 8))
    data = as_dataset(rows, np.tile(Y, (n_copies, 1)), groups=np.arange(len(rows)) // 2)
    return Setup.new(SearchConfig(**settings), data).problem


def search(out, resume=False, **settings):
    config = SearchConfig(space=SPACE, workers=0, tracking=False, holdout=0, out=out, **settings)
    return conduct(config, data=as_dataset(X, Y), resume=resume)


@pytest.mark.parametrize(
    ("settings", "n_folds"),
    [
        ({"time": 60}, 5),
        ({"time": 100}, 10),
        ({}, 15),
        ({"time": "1h"}, 15),
        ({"n_copies": 100}, 5),
        ({"folds": 5}, 5),
        ({"precision": 0.5}, 5),
        ({"trials": 50, "time": "1h"}, 5),
    ],
)
def test_only_spare_time_repeats_the_folds(settings, n_folds):
    assert len(problem(**settings).splits) == n_folds


def test_repeats_differ_and_keep_groups_whole_and_test_rows_out():
    once, often = problem(time=60), problem(time="1h")
    assert_array_equal(often.assignment, once.assignment)
    assert len({cut.tobytes() for cut in (often.assignment, *often.repeats)}) == 3
    for cut in often.repeats:
        assert_array_equal(cut[::2], cut[1::2])
        assert_array_equal(cut < 0, once.assignment < 0)
    scored = often.splits.scored
    assert not any(
        np.isin(scored[rows], scored[seen]).any() for seen, rows in often.splits.nested(5)
    )


def test_a_row_counts_once_in_the_result(tmp_path):
    single = {"ensemble": False, "name": "same"}
    once, often = (search(tmp_path / x, time=x, **single) for x in ("50s", "1h"))
    assert (often.result["n_folds"], often.result["n_repeats"]) == (15, 3)
    assert often.result["out_of_fold"]["rows"] == len(Y)
    assert np.load(often.folder / "predictions/out_of_fold.npy").shape == Y.shape
    calibrators = [load_model(x.folder).estimator["hybrid"].calibrator_ for x in (once, often)]
    assert_array_equal(*(each.trust_ for each in calibrators))
    first = {str(trial.params): trial.fold_scores[:5] for trial in often.trials}
    assert first == {str(trial.params): trial.fold_scores for trial in once.trials}
    compare_results([once.folder, often.folder], out=tmp_path / "compared", tracking=False)
    [means] = pd.read_csv(tmp_path / "compared/comparison-f1_weighted.csv").to_dict("records")
    assert means["1h"] == pytest.approx(np.mean(often.result["fold_scores"][:5]))


@pytest.mark.parametrize(
    ("first", "then", "n_folds"),
    [({"time": "1h"}, {"trials": 9}, 15), ({"trials": 1}, {"time": "1h"}, 5)],
)
def test_a_resumed_search_keeps_its_repeats(first, then, n_folds, tmp_path):
    search(tmp_path, **first)
    Folder(tmp_path).result.unlink()
    outcome = search(tmp_path, resume=True, **then)
    assert {len(trial.fold_scores) for trial in outcome.trials} == {n_folds}
    assert len(outcome.result["fold_scores"]) == outcome.result["n_folds"] == n_folds


def test_the_predicted_class_is_the_likeliest_after_repeats(tmp_path):
    data = as_dataset(X, Y.argmax(axis=1))
    space = {"low_level": ["br-nb", "cc-nb"], "graph": "none", "scaling": "none"}
    config = SearchConfig(space=space, workers=0, tracking=False, time="1h", out=tmp_path)
    outcome = conduct(config, data=data, files=False)
    assert (outcome.result["task"], outcome.result["n_repeats"]) == ("single", 3)
    model, rows = outcome.estimator, np.random.default_rng(0).poisson(6, size=(5000, 8))
    assert_array_equal(model.predict(rows).argmax(axis=1), model.predict_proba(rows).argmax(axis=1))
