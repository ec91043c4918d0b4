"""The report of a real search, against the other files of its folder."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_multilabel_classification

from search.run import run_search
from search.settings.config import SearchConfig

SPACE = {"low_level": ["br-nb"], "graph": ["knn"], "k": [3], "lam": [0.5]}
X, Y = make_multilabel_classification(150, 6, n_classes=3, random_state=0)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    np.savez(folder / "data.npz", X=X, Y=Y)
    paths = {"data": str(folder / "data.npz"), "out": str(folder / "out")}
    run_search(SearchConfig(**paths, space=SPACE, trials=1, workers=0, tracking=False))
    page = " ".join((folder / "out/report.html").read_text("utf-8").split())
    result = json.loads((folder / "out/result.json").read_text())
    return page, result, pd.read_csv(folder / "out/trials.csv")


def test_scores(found):
    page, result, _ = found
    records = result, result["baselines"]["low_level"], result["baselines"]["trivial"]
    table = page.partition('id="scores"')[2].partition("</table>")[0]
    for metric in result["test"]:
        row = table.partition(f"<th>{metric}")[2].partition("</tr>")[0]
        assert re.findall(r"<td>(.*?)<", row) == [f"{x['test'][metric]:.3f}" for x in records]
    assert "95% interval {:.3f} to {:.3f}.".format(*result["headline"]["interval"]) in page
    assert f"Cross-validation gave {result['cv_score']:.3f}" in page


def test_counts(found):
    page, result, _ = found
    data = result["data"]
    assert (
        f"{data['rows']} training rows · {data['test_rows']} held-out rows · 3 labels · "
        f"1 complete trial · {result['n_folds']} folds"
    ) in page


def test_the_only_time_is_that_of_the_last_trial(found):
    page, result, trials = found
    assert re.findall(r"(\w+ \w+ \w+ \w+) ([\d.]+) s\b", page) == [
        ("last trial ended after", f"{trials['elapsed'].max():.1f}")
    ]
    assert trials["elapsed"].max() <= result["seconds"]


def test_graphs_tell_training_rows_from_the_rest(found):
    page, _, _ = found
    counts = re.findall(r"(\d+) rows \((\d+) training rows\)", page)
    assert sorted(int(total) for total, _ in counts) == sorted(Y.sum(axis=0))
    in_table = re.findall(r'<td>(\d+)</td><td class="bar">', page)
    assert sorted(train for _, train in counts) == sorted(in_table)
    assert "held-out ones included" in page
