import re
from dataclasses import replace

import igraph
import numpy as np
import pytest
from sklearn.metrics import f1_score

from search.report import describe_winner, format_score, write_report
from search.report._contrasts import describe_gap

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
        assert f'"big">{f1_score(findings.Y, predicted, average="weighted"):.3f}<' in page
    for f1 in f1_score(findings.Y, findings.predictions["winner"][0], average=None):
        assert f"<td>{f1:.3f}</td>" in page


@pytest.mark.parametrize("metric", ["f1_weighted", "log_loss"])
def test_verdict_follows_the_direction_of_the_metric(make_findings, judged, text_of, metric):
    findings = make_findings(metric=metric)
    assert "better than its low level" in text_of(findings)
    old = findings.predictions
    swapped = {**old, "winner": old["low_level"], "low_level": old["winner"]}
    assert "worse than its low level" in text_of(judged(findings, predictions=swapped))


def test_small_gain_is_not_called_better(make_findings, judged, text_of):
    findings = make_findings()
    predicted, proba = findings.predictions["winner"]
    spoiled = predicted.copy()
    spoiled[0] = 1 - findings.Y[0]
    predictions = {**findings.predictions, "low_level": (spoiled, proba)}
    page = text_of(judged(findings, predictions=predictions))
    assert "not clearly different from its low level" in page


def test_a_better_loss_is_called_lower(make_findings, text_of):
    page = text_of(make_findings(metric="log_loss"))
    ours, *theirs = map(float, re.findall(r'"big">([\d.]+)<', page))
    gaps = re.findall(r"Its log_loss is ([\d.]+) lower \(95% interval [\d.]+ to [\d.]+\)", page)
    assert list(map(float, gaps)) == pytest.approx([x - ours for x in theirs], abs=0.0015)
    assert "log_loss (lower is better)</p>" in page


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((0.2, 0.1, 0.3), "0.200 higher (95% interval 0.100 to 0.300)"),
        ((0.02, -0.01, 0.05), "0.020 higher (95% interval 0.010 lower to 0.050 higher)"),
        ((-0.01, -0.03, 0.0), "0.010 lower (95% interval 0.030 lower to no gap)"),
        ((0.0, -0.01, 0.01), "the same (95% interval 0.010 lower to 0.010 higher)"),
        ((0.0, 0.0, 0.0), "the same on every resample of the rows"),
    ],
)
def test_gaps_have_words_for_signs(figures, words):
    assert describe_gap("lrap", *figures) == f"Its lrap is {words}."


def test_zero_has_no_sign(make_findings, text_of):
    findings = make_findings()
    page = text_of(replace(findings, result=findings.result | {"cv_score": -1e-5}))
    assert "Cross-validation gave 0.000." in page
    assert format_score(-1e-5, 3) == "0.000"


@pytest.mark.parametrize(
    ("lam", "rule", "metric", "words"),
    [
        (0.3, "label_set", "f1_micro", "may come from the label graphs, from the decision rule"),
        (0.3, "tau", "f1_micro", "may come from the label graphs, from the threshold"),
        (0.0, "expected_f1", "f1_micro", "label graphs. Any gap comes from the decision rule"),
        (0.0, "label_set", "log_loss", "Any gap comes from the winner&#39;s calibration"),
        (0.3, "one_class", "accuracy", "Any gap comes from the label graphs"),
        (0.0, "one_class", "accuracy", "the two are the same model"),
    ],
)
def test_gap_to_the_low_level_names_its_causes(make_findings, text_of, lam, rule, metric, words):
    findings = make_findings(metric=metric)
    findings.result["best_params"].update(lam=lam, rule=rule)
    assert words in text_of(findings)


def test_one_of_anything_is_singular(make_findings, judged, text_of):
    findings = make_findings(names=["only"])
    findings.result.update(n_folds=1, trials={"complete": 1, "pruned": 0, "failed": 0})
    page = text_of(judged(findings, graphs=[igraph.Graph(1)], groups=np.zeros(300)))
    nouns = re.findall(r"\b1 (?:complete )?(label|trial|fold|row|group)(s?)", page)
    assert set(nouns) == {(noun, "") for noun in ("label", "trial", "fold", "row", "group")}


def test_scores_that_flatter_are_flagged(make_findings, text_of):
    findings = make_findings()
    result = {**findings.result, "data": findings.result["data"] | {"test_rows": 0}}
    assert "No rows were held out" in text_of(replace(findings, result=result, held_out=False))
    assert "No held-out row is new" in text_of(replace(findings, held_out=False))
    extended = {**findings.result, "test_evaluations": 3}
    assert "scored 3 times" in text_of(replace(findings, result=extended))


def test_one_trial_and_one_label_that_is_never_positive(make_findings, judged, text_of):
    findings = make_findings(names=["only"])
    page = text_of(
        judged(
            findings,
            trials=findings.trials.head(1),
            Y=0 * findings.Y,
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
    result = findings.result | {"metric": "profit"}
    for record, profit in zip((result, *result["baselines"].values()), (9, 7, -2), strict=True):
        record["test"]["profit"] = profit
    page = text_of(replace(findings, result=result))
    assert all(f'"big">{value}<' in page for value in ("9.000", "7.000", "−2.000"))


@pytest.mark.parametrize("metric", ["f1_weighted", "roc_auc_macro"])
def test_of_very_many_cells_only_the_searched_label_ranking_is_resampled(
    metric, make_findings, text_of, monkeypatch
):
    monkeypatch.setattr("search.report._bootstrap._TOO_MANY_CELLS", 10)
    page = text_of(make_findings(metric=metric))
    assert page.count('<td class="interval"></td>') == (1 if metric == "roc_auc_macro" else 2)
    assert "missing would take too long" in page


def test_trials_on_samples_are_pointed_out(make_findings, text_of):
    findings = make_findings()
    assert "more rows alone" not in text_of(findings)
    sampled = findings.trials.assign(param_train_rows=2500)
    assert "more rows alone" in text_of(replace(findings, trials=sampled))
