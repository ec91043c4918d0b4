from dataclasses import replace

import igraph
import pytest
from sklearn.metrics import f1_score

from search.report import describe_winner, write_report

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def text_of(tmp_path):
    def write(findings):
        write_report(tmp_path / "report.html", findings)
        return " ".join((tmp_path / "report.html").read_text(encoding="utf-8").split())

    return write


def test_scores_are_those_of_the_held_out_rows(make_findings, text_of):
    findings = make_findings()
    page = text_of(findings)
    for predicted, _ in findings.predictions.values():
        assert f'"big">{f1_score(findings.Y_test, predicted, average="weighted"):.3f}<' in page
    for f1 in f1_score(findings.Y_test, findings.predictions["winner"][0], average=None):
        assert f"<td>{f1:.3f}</td>" in page


@pytest.mark.parametrize("metric", ["f1_weighted", "log_loss"])
def test_verdict_follows_the_direction_of_the_metric(make_findings, text_of, metric):
    findings = make_findings(metric=metric)
    assert "better than its low level" in text_of(findings)
    old = findings.predictions
    swapped = {**old, "winner": old["low_level"], "low_level": old["winner"]}
    assert "worse than its low level" in text_of(replace(findings, predictions=swapped))


def test_small_gain_is_not_called_better(make_findings, text_of):
    findings = make_findings()
    predicted, proba = findings.predictions["winner"]
    spoiled = predicted.copy()
    spoiled[0] = 1 - findings.Y_test[0]
    predictions = {**findings.predictions, "low_level": (spoiled, proba)}
    page = text_of(replace(findings, predictions=predictions))
    assert "not clearly different from its low level" in page


def test_scores_that_flatter_are_flagged(make_findings, text_of):
    findings = make_findings()
    assert "No rows were held out" in text_of(replace(findings, Y_test=None))
    extended = {**findings.result, "test_evaluations": 3}
    assert "scored 3 times" in text_of(replace(findings, result=extended))


def test_one_trial_and_one_label_that_is_never_positive(make_findings, text_of):
    findings = make_findings(names=["only"])
    page = text_of(
        replace(
            findings,
            trials=findings.trials.head(1),
            Y_test=0 * findings.Y_test,
            surface=None,
            importance={},
            graphs=[igraph.Graph()],
        )
    )
    assert "<th>roc_auc_macro</th> <td>–</td>" in page


def test_large_graphs_are_drawn_in_part(make_findings, text_of):
    page = text_of(make_findings(names=[f"tag{i}" for i in range(14)], n_rows=800))
    assert page.count("160 drawn") == 12


def test_blend_is_described_by_its_members(make_findings, text_of):
    svm = {"low_level": "br-svm", "C": 8.0, "scaling": "standard", "lam": 0.9}
    members = [
        {"trial": 1, "weight": 0.4, "params": {"low_level": "forest"}},
        {"trial": 2, "weight": 0.35, "params": svm},
        {"trial": 3, "weight": 0.25, "params": svm | {"C": 1.0}},
    ]
    params = {"low_level": "blend", "graph": "knn", "k": 5, "lam": 0.2, "tau": 0.4}
    params |= {"rule": "label_set", "weight_degree": 0.5, "weight_vote": 1.5}
    findings = make_findings()
    result = {**findings.result, "best_params": params, "ensemble": {"members": members}}
    assert ">br-svm (C = 8) with standard scaling<" in text_of(replace(findings, result=result))
    words = describe_winner(result)
    assert "a blend of 3 models (60% br-svm, 40% forest)." in words
    assert "knn label graphs (k = 5) have 20%" in words
    assert "75% of that is the plain vote" in words
    assert "likeliest of the label sets" in words


def test_own_metric_is_taken_from_the_result(make_findings, text_of):
    findings = make_findings()
    baselines = {"low_level": {"test": {"profit": 7}}, "trivial": {"test": {"profit": -2}}}
    result = {**findings.result, "metric": "profit", "test": {"profit": 9}, "baselines": baselines}
    page = text_of(replace(findings, result=result))
    assert all(f'"big">{value}<' in page for value in ("9.000", "7.000", "−2.000"))
