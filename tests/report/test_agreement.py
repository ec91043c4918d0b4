"""The report of a real search, against the other files of its folder."""

import json
import re

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

from search.loop.budget import Budget
from search.report._contrasts import describe_gap
from search.run import run_search
from search.settings.config import SearchConfig

SPACE = {"low_level": ["br-nb"], "graph": ["knn"], "k": [3], "lam": [0.5]}
X, Y = make_multilabel_classification(150, 6, n_classes=3, random_state=0)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    np.savez(folder / "data.npz", X=X, Y=Y)
    paths = {"data": str(folder / "data.npz"), "out": str(folder / "out")}
    config = SearchConfig(**paths, space=SPACE, trials=1, workers=0, tracking=False)
    with pytest.MonkeyPatch.context() as patch:
        # Time passes after the report is written, as it does in a slow upload.
        later = property(lambda budget: 1234 * (folder / "out/report.html").exists())
        patch.setattr(Budget, "elapsed", later)
        run_search(config)
    page = " ".join((folder / "out/report.html").read_text("utf-8").split())
    result = json.loads((folder / "out/result.json").read_text())
    return page, result


def test_scores(found):
    page, result = found
    records = result, result["baselines"]["low_level"], result["baselines"]["trivial"]
    table = page.partition('id="scores"')[2].partition("</table>")[0]
    for metric in result["test"]:
        row = table.partition(f"<th>{metric}")[2].partition("</tr>")[0]
        assert re.findall(r"<td>(.*?)<", row) == [f"{x['test'][metric]:.3f}" for x in records]
    assert "95% interval {:.3f} to {:.3f}.".format(*result["headline"]["interval"]) in page
    assert f"Cross-validation gave {result['cv_score']:.3f}" in page


def test_counts(found):
    page, result = found
    data = result["data"]
    assert (
        f"{data['rows']} training rows · {data['test_rows']} held-out rows · 3 labels · "
        f"1 complete trial · {result['n_folds']} folds"
    ) in page


def test_the_only_time_is_the_total(found):
    page, result = found
    assert re.findall(r"([\d,.]+)(?:</span>)? s\b", page) == [f"{result['seconds']:,.0f}"]
    assert result["seconds"] == 1234


def test_the_lead_over_the_trivial_predictor(found):
    page, result = found
    headline = result["headline"]
    lead = headline["score"] - headline["trivial"]
    assert describe_gap(result["metric"], lead, *headline["lead_interval"]) in page


def test_graphs_tell_training_rows_from_the_rest(found):
    page, _ = found
    counts = re.findall(r"(\d+) rows \((\d+) training rows\)", page)
    assert sorted(int(total) for total, _ in counts) == sorted(Y.sum(axis=0))
    in_table = re.findall(r'<td>(\d+)</td><td class="bar">', page)
    assert sorted(train for _, train in counts) == sorted(in_table)
    assert "held-out ones included" in page
