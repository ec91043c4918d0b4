"""A label cell that was never measured counts for nothing."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scores.tables import table
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression, Ridge

from mlhl import BinaryRelevance, HighLevelClassifier, load_dataset, load_model
from mlhl.blend import blend_weights
from mlhl.calibrators import LabelCalibrator
from mlhl.errors import InputError
from mlhl.lowlevel import LOW_LEVELS, KernelRidgeClassifier, make_low_level
from mlhl.metrics import METRICS, score
from mlhl.rules import ExpectedF1, LabelThresholds
from mlhl.sweep import mix, sweep
from search import MultiLabelSearchCV
from search.report import Resampled, draw_weights

RNG = np.random.default_rng(0)
ROWS = table(400, signal=3)
X, FULL = ROWS.filter(like="x").to_numpy(), ROWS.filter(like="y").to_numpy()
KNOWN = RNG.random(FULL.shape) < 0.5
Y = np.where(KNOWN, FULL, np.nan)
PROBA = (0.3 * FULL + 0.7 * RNG.random(Y.shape)).round(2)
NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "option", "expected", "note"),
    [
        ("1,0|,1|NA,?", None, [[1, 0], [NAN, 1], [NAN, NAN]], "are unknown"),
        ("yes,|no,|,yes", None, [[1, NAN], [0, NAN], [NAN, 1]], "are unknown"),
        ("1,|,1|,", None, [[1, 0], [0, 1], [0, 0]], "read as 0"),
        ("x,|X,x|,", None, [[1, 0], [1, 1], [0, 0]], "read as 0"),
        ("✓,|,✓|,", None, [[1, 0], [0, 1], [0, 0]], "read as 0"),
        ("1,0|,1|,", "zero", [[1, 0], [0, 1], [0, 0]], "read as 0"),
        ("1,|,1|1,1", "unknown", [[1, NAN], [NAN, 1], [1, 1]], "are unknown"),
    ],
)
def test_what_a_blank_cell_means(cells, option, expected, note, tmp_path):
    text = "f,a,b\n" + "".join(f"{i}.5,{row}\n" for i, row in enumerate(cells.split("|")))
    (tmp_path / "rows.csv").write_text(text)
    pd.read_csv(io.StringIO(text), na_values="?").to_parquet(tmp_path / "rows.parquet")
    for name in ("rows.csv", "rows.parquet"):
        data = load_dataset(tmp_path / name, labels="a,b", blank_labels=option)
        assert_array_equal(data.Y, expected)
        assert note in " ".join(data.notes)


def test_a_test_files_blanks_mean_what_the_training_files_did(tmp_path):
    (tmp_path / "train.csv").write_text("f,a,b\n1.5,1,0\n2.5,,1\n")
    (tmp_path / "test.csv").write_text("f,a,b\n1.5,1,\n")
    schema = load_dataset(tmp_path / "train.csv", labels="a,b").schema
    assert_array_equal(load_dataset(tmp_path / "test.csv", schema=schema).Y, [[1, NAN]])


def test_a_cross_beside_ticks_is_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("f,a,b\n1.5,✓,x\n2.5,x,✓\n")
    with pytest.raises(InputError, match="'x' is not a label value"):
        load_dataset(tmp_path / "rows.csv", labels="a,b")


def by_label(function, values):
    return [function(FULL[rows, j], values[rows, j]) for j, rows in enumerate(KNOWN.T)]


def by_row(function, values):
    return [
        function(FULL[[i]][:, on], values[[i]][:, on]) for i, on in enumerate(KNOWN) if on.any()
    ]


def test_metrics_equal_scikit_learns_on_the_measured_cells():
    on = PROBA >= 0.5
    expected = {
        "hamming_accuracy": sk.accuracy_score(FULL[KNOWN], on[KNOWN]),
        "f1_micro": sk.f1_score(FULL[KNOWN], on[KNOWN]),
        "f1_macro": np.mean(by_label(sk.f1_score, on)),
        "f1_weighted": np.average(by_label(sk.f1_score, on), weights=np.nansum(Y, axis=0)),
        "subset_accuracy": np.mean(by_row(np.array_equal, on)),
        "f1_samples": np.mean(
            by_row(lambda y, p: 2 * (y & p).sum() / max(y.sum() + p.sum(), 1), on)
        ),
        "jaccard_samples": np.mean(by_row(lambda y, p: (y & p).sum() / max((y | p).sum(), 1), on)),
        "roc_auc_macro": np.mean(by_label(sk.roc_auc_score, PROBA)),
        "average_precision_macro": np.mean(by_label(sk.average_precision_score, PROBA)),
        "lrap": np.mean(
            by_row(
                lambda y, p: sk.label_ranking_average_precision_score(y, p) if y.size > 1 else 1,
                PROBA,
            )
        ),
        "log_loss": sk.log_loss(FULL[KNOWN], PROBA[KNOWN]),
        "precision_micro": sk.precision_score(FULL[KNOWN], on[KNOWN]),
        "recall_micro": sk.recall_score(FULL[KNOWN], on[KNOWN]),
        "ndcg_at_5": np.mean(
            by_row(lambda y, p: sk.ndcg_score(y, p, k=5) if y.size > 1 else y.sum(), PROBA)
        ),
    }
    for name in ("precision_at_1", "precision_at_3", "precision_at_5"):
        expected[name] = np.mean(by_row(lambda y, p, name=name: score(name, y, y, p), PROBA))
    assert {name: score(name, Y, on, PROBA) for name in METRICS} == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS)
def test_sweeps_and_resamples_agree_with_the_metrics(metric):
    H, taus, weights = PROBA[::-1], np.array([0.3, 0.6]), draw_weights(len(Y))[:, :3]
    M = mix(PROBA, H, 0.25)
    expected = [score(metric, Y, tau <= M, M) for tau in taus]
    assert_allclose(sweep(metric, PROBA, H, Y, np.array([0.25]), taus)[0], expected)
    draws = [np.repeat(np.arange(len(Y)), column.astype(int)) for column in weights.T]
    expected = [score(metric, Y[rows], M[rows] >= 0.5, M[rows]) for rows in draws]
    assert_allclose(Resampled(Y, M >= 0.5, M, weights).scores(metric), expected, rtol=1e-4)


@pytest.mark.parametrize("name", LOW_LEVELS)
def test_a_model_takes_them_if_its_spec_says_so(name):
    model = make_low_level(name, {}, 0)
    if not LOW_LEVELS[name].takes_unknown:
        with pytest.raises(ValueError, match="takes no unknown labels"):
            model.fit(X, Y)
        return
    proba = model.fit(X, np.c_[Y, np.full(len(Y), NAN)]).predict_proba(X)
    assert_allclose(proba.mean(axis=0), [*FULL.mean(axis=0), 0], atol=0.07)
    assert sk.roc_auc_score(FULL, proba[:, :3]) > 0.8


def test_binary_relevance_fits_each_label_on_its_own_rows():
    proba = BinaryRelevance(LogisticRegression()).fit(X, Y).predict_proba(X)
    alone = LogisticRegression().fit(X[KNOWN[:, 1]], FULL[KNOWN[:, 1], 1])
    assert_allclose(proba[:, 1], alone.predict_proba(X)[:, 1])


def test_ridge_on_few_known_rows_equals_scikit_learns():
    wide = np.random.default_rng(1).normal(size=(len(Y), 250))
    model, rows = KernelRidgeClassifier(2.0).fit(wide, Y), KNOWN[:, 0]
    expected = Ridge(2.0).fit(wide[rows], FULL[rows, 0])
    assert_allclose(
        [*model.coef_[:, 0], model.intercept_[0]], [*expected.coef_, expected.intercept_]
    )


def test_the_scores_of_unknown_cells_move_no_threshold_and_no_weight():
    other = np.where(KNOWN, PROBA, 1 - PROBA)
    first, second = (LabelThresholds().fit(each, Y).thresholds_ for each in (PROBA, other))
    assert_array_equal(first, second)
    assert_allclose(blend_weights([PROBA, other], Y), [0.5, 0.5])
    proba = LabelCalibrator().fit(PROBA, Y).transform(PROBA)
    assert_allclose(proba.mean(axis=0), FULL.mean(axis=0), atol=0.05)
    on = ExpectedF1().fit(PROBA, Y).predict(PROBA)
    assert np.mean(on == ExpectedF1().fit(PROBA, FULL).predict(PROBA)) > 0.9


def test_an_unknown_neighbour_has_no_vote():
    graphs = HighLevelClassifier(k=3, weights={"vote": 1})
    graphs.fit([[0], [1], [2], [9], [10], [11]], [[1], [NAN], [0], [NAN], [NAN], [NAN]])
    assert graphs.predict_proba([[0.5], [10]]).tolist() == [[0.5], [0.5]]
    assert graphs.graphs_[0].vs["row"] == [0]


def test_the_default_search_runs_on_them(search):
    rows, test = ROWS.copy(), table(seed=1, signal=3)
    rows[["y0", "y1", "y2"]], test.loc[:99, "y0"] = Y, NAN
    found = search(rows, test=test, space={}, trials=40, metric="subset_accuracy")
    trials = pd.read_csv("out/trials.csv")
    assert set(trials.state) == {"complete"}
    assert {"kernel-ridge", "br-logistic", "br-svm"} <= set(trials.param_low_level)
    assert "no known label, and are left out" in found.notes
    proba = load_model("out").predict_proba(test)
    areas = [sk.roc_auc_score(test[y].dropna(), proba[y][test[y].notna()]) for y in proba]
    assert found.test["roc_auc_macro"] == pytest.approx(np.mean(areas))
    assert found.test["roc_auc_macro"] > 0.88
    assert "'trees' cannot take" in search(rows, out="forest", status=2)


def test_the_estimator_takes_nan():
    found = MultiLabelSearchCV(n_trials=6, n_jobs=0, tracking=False).fit(X, Y)
    assert found.score(X, Y) == score("f1_weighted", Y, found.predict(X), PROBA) > 0.75


@pytest.mark.parametrize(("name", "share"), [("tox21", 0.17), ("toxcast_data", 0.71)])
def test_the_assays_load_as_they_are(name, share, data_dir):
    file = data_dir / "tox" / f"{name}.csv.gz"
    labels = pd.read_csv(file).select_dtypes("number")
    data = load_dataset(file, labels=list(labels))
    assert_array_equal(data.Y, labels)
    assert (data.feature_names, round(np.isnan(data.Y).mean().item(), 2)) == (["smiles"], share)
