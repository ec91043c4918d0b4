"""What a search does when its time is short for its rows."""

import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB

from mlhl import HybridClassifier, load_model
from mlhl.data import Encoder, Scaler, Splits, as_dataset, assign_folds
from mlhl.lowlevel import LOW_LEVELS
from mlhl.objective import Metric
from mlhl.recipes import Recipes
from mlhl.scoring import Scorer
from mlhl.shape import Shape
from mlhl.stages import Split, fit, packed, sampled
from search.evaluate.rows import HELD_OUT, Problem
from search.evaluate.setup import Setup
from search.loop.budget import Budget
from search.loop.ladder import Ladder
from search.loop.reserve import Reserve
from search.loop.scheduler import Scheduler
from search.record.folder import Folder
from search.record.history import Fit, History
from search.record.trial import Proposal, Trial
from search.run import conduct
from search.settings.config import SearchConfig
from search.space import Space, named_models

SHAPE = Shape(160_000, 20, 20, 10, 100, sparse=False, final_rows=200_000, final_sets=100)


def table(n_rows, n_labels=3, share=0.3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    scores = X @ rng.normal(size=(4, n_labels)) + 0.3 * rng.normal(size=(n_rows, n_labels))
    return X, (scores > np.quantile(scores, 1 - share, axis=0)).astype(np.int8)


@pytest.fixture
def space():
    models = named_models({"low_level": ["network", "br-boosting"]})
    return Space.build({}, models, "f1_weighted", SHAPE, grid=False)


@pytest.fixture
def history(tmp_path):
    return History(Folder(tmp_path), 1, 1)


def record(history, score, **params):
    history.add(proposal := Proposal(history.n_proposed, params | {"graph": "none"}))
    number = len(history.trials)
    history.add(Trial(number, proposal.serial, proposal.params, "complete", [score], score=score))


def test_lucky_fits_do_not_push_good_probabilities_out_of_the_pool(history):
    for C, (score, loss) in enumerate(
        [(0.50, 0.1), (0.51, 0.2), (0.52, 0.5), (0.53, 0.6), (0.54, 0.7)]
    ):
        history.add(proposal := Proposal(C, {"low_level": "linear", "C": C, "graph": "none"}))
        scores = {"log_loss": loss}
        history.add(Trial(C, C, proposal.params, "complete", [score], score=score, scores=scores))
    assert [fit.params["C"] for fit in history.pool()] == [4, 1, 0]


def test_less_time_starts_on_fewer_rows(space, history):
    rungs = [Ladder(space, history, seconds).rungs for seconds in (math.inf, 1e5, 1)]
    assert rungs == [[None], [None], [2500, 10_000, 40_000, None]]


def test_a_resumed_search_keeps_its_lowest_rung(space, history):
    record(history, 0.5, low_level="network", train_rows=10_000)
    for seconds in (1, math.inf):
        assert Ladder(space, history, seconds).rungs == [10_000, 40_000, None]


def test_a_setting_competes_for_promotion_only_with_those_of_its_size(space, history):
    for hidden, score in enumerate((0.3, 0.6, 0.5, 0.4)):
        record(history, score, low_level="network", hidden=hidden, train_rows=10_000)
    record(history, 0.1, low_level="br-boosting", train_rows=10_000)
    record(history, 0.9, low_level="network", hidden=0, train_rows=40_000)
    assert list(Ladder(space, history, 1).promotions()) == [
        {"low_level": "network", "hidden": 1, "train_rows": 40_000},
        {"low_level": "br-boosting", "train_rows": 40_000},
    ]
    record(history, 0.8, low_level="network", hidden=1, train_rows=40_000)
    assert next(Ladder(space, history, 1).promotions()) == {"low_level": "network", "hidden": 0}
    assert [fit.rows for fit in history.pool()] == [40_000, 40_000, 10_000, 10_000]


def test_very_many_label_cells_leave_only_the_models_that_are_sparing_with_them():
    space = Space.build({}, named_models({}), "lrap", replace(SHAPE, labels=5000), grid=False)
    assert set(space.models) == {"linear", "label-tree", "network", "br-boosting"}


def test_a_larger_sample_includes_a_smaller_one():
    rows = np.arange(0, 1000, 2)
    small, large = sampled(rows, 20, 0), sampled(rows, 80, 0)
    assert (len(small), len(large)) == (20, 80)
    assert set(small) < set(large) < set(rows)


def test_a_final_fit_with_no_time_for_all_rows_says_so(tmp_path):
    # By its stated cost, this model would take hours on all rows.
    slow = replace(LOW_LEVELS["br-nb"], cost=lambda shape, params: 1e-3 * (shape.rows / 2500) ** 12)
    space = {"low_level": {"slow": {"estimator": slow}}, "graph": "none"}
    config = SearchConfig(space=space, time=20, workers=0, tracking=False, out=tmp_path)
    outcome = conduct(config, data=as_dataset(*table(30_000)), files=False)
    sizes = {trial.params.get("train_rows") for trial in outcome.trials}
    [final] = outcome.result["final_fits"]
    assert None not in sizes
    assert max(sizes) <= final["rows"] < 24_000
    assert f"the time allowed {final['rows']:,} for slow" in outcome.result["fallbacks"][0]
    assert outcome.result["test"]["roc_auc_macro"] > 0.9


def test_spare_time_buys_seeds_and_the_stored_model_averages_them(tmp_path):
    network = {"hidden": 128, "learning_rate": 1.0, "dropout": 0.3, "scaling": "standard"}
    space = {"low_level": {"network": network}, "graph": "none", "rule": "tau"}
    X, Y = table(300)
    config = SearchConfig(space=space, time=600, workers=0, tracking=False, out=tmp_path)
    outcome = conduct(config, data=as_dataset(X, Y))
    assert [(x["rows"], x["seeds"]) for x in outcome.result["final_fits"]] == [(300, 5)]
    members = outcome.estimator["hybrid"].low_level_.estimators_
    assert len({member[-1].layers_.first.sum() for member in members}) == 5
    assert_allclose(load_model(tmp_path).predict_proba(X), outcome.estimator.predict_proba(X))


@pytest.mark.parametrize(("share", "n_rows"), [(0.3, 20_000), (0.003, 33_333)])
def test_large_data_is_scored_on_as_many_rows_as_its_rare_labels_need(share, n_rows):
    problem = Problem.load(SearchConfig(), as_dataset(*table(210_000, share=share)))
    assert len(problem.splits) == 1
    assert len(problem.splits.scored) == pytest.approx(n_rows, rel=0.15)
    assert len(problem.test.Y) == pytest.approx(n_rows, rel=0.15)


def test_given_folds_and_hold_out_hold_on_large_data():
    problem = Problem.load(SearchConfig(folds=3, holdout=0.25), as_dataset(*table(120_000)))
    assert len(problem.splits) == 3
    assert (problem.assignment == HELD_OUT).mean() == pytest.approx(0.25, abs=0.01)


def test_large_ordered_data_is_scored_on_later_rows_only():
    X, Y = table(200_000)
    frame = pd.DataFrame(X).add_prefix("x").assign(day=np.arange(len(X)) // 100)
    problem = Problem.load(SearchConfig(), as_dataset(frame, Y, order_by="day"))
    assert all(train.max() < test.min() for train, test in problem.splits.pairs)
    assert len(problem.splits.scored) < 45_000


def test_many_rare_labels_are_spread_over_the_folds_with_groups_whole():
    rng, rows = np.random.default_rng(0), np.arange(6000)
    Y = np.zeros((6000, 600), np.int8)
    Y[rows, rows % 590], Y[rows, rng.integers(590, 600, 6000)] = 1, 1
    folds = assign_folds(Y, 5, random_state=0)
    counts = np.array([Y[folds == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts[:, :590], axis=0).max() <= 1
    folds = assign_folds(Y, 5, groups=rows // 2, random_state=0)
    assert_array_equal(folds[::2], folds[1::2])


@pytest.mark.parametrize("model", ["linear", "label-tree", "br-boosting"])
def test_threads_and_sparse_labels_change_no_model(model):
    X, Y = table(300, 70, share=0.1)
    fitted = [
        fit(Split(X, labels, None), estimator=LOW_LEVELS[model].build({}, 0), threads=threads)
        for labels, threads in ((Y, 1), (sparse.csr_matrix(Y), 2))
    ]
    assert_allclose(*(each.predict_proba(X) for each in fitted), atol=1e-9)


def test_many_labels_are_shared_as_a_sparse_matrix():
    Y = np.eye(3000, dtype=np.int8)
    assert packed(Y).nnz == 3000
    assert_array_equal(packed(Y).toarray(), Y)


@pytest.mark.parametrize("settings", [{"metric": "f1_macro"}, {"precision": 0.3}])
def test_a_search_that_holds_its_labels_sparse_gives_the_same(settings, tmp_path, monkeypatch):
    data = as_dataset(*table(600, 6, share=0.09))
    space = {"low_level": ["br-nb", "linear"], "graph": ["none", "knn"]}

    def searched(name):
        options = {"trials": 8, "workers": 0, "tracking": False, "name": "same", **settings}
        config = SearchConfig(space=space, out=tmp_path / name, **options)
        outcome, held = conduct(config, data=data), Setup.new(config, data).problem.data.Y
        result = outcome.result | {"seconds": 0}
        return sparse.issparse(held), result, load_model(outcome.folder).predict_proba(data.X)

    plain = searched("dense")
    monkeypatch.setattr("mlhl.stages._steps._MOST_DENSE_CELLS", 0)
    is_sparse, result, proba = searched("sparse")
    assert (plain[0], is_sparse) == (False, True)
    assert result == plain[1]
    assert_array_equal(proba, plain[2])


@pytest.mark.parametrize(
    "fitted",
    [
        lambda own, X, Y: fit(Split(X, Y, None), estimator=own),
        lambda own, X, Y: HybridClassifier(own, lam=0).fit(X, Y),
    ],
)
def test_another_library_keeps_the_order_of_more_than_128_labels(fitted):
    Y = np.tile(np.eye(130, dtype=np.int8), (2, 1))
    model = fitted(OneVsRestClassifier(BernoulliNB()), 1.0 * Y, Y)
    assert_array_equal(model.predict_proba(1.0 * Y).argmax(axis=1), Y.argmax(axis=1))


@pytest.mark.parametrize(("n_columns", "is_sparse"), [(4, False), (30, True)])
def test_many_columns_of_few_categories_stay_sparse(n_columns, is_sparse):
    cells = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), (2000, n_columns))
    encoded = Encoder().fit_transform(pd.DataFrame(cells).add_prefix("c"))
    assert encoded.shape == (2000, 20 * n_columns)
    assert sparse.issparse(encoded) == is_sparse


def reserves(folder, monkeypatch, cases):
    """Return the seconds kept for the end, for each slowness, test size and `files`."""
    kept = []

    def run(scheduler, reserve, progress, run=Scheduler.run):
        run(scheduler, reserve, progress)
        for slowness, n_test, files in cases:
            budget = Budget(SearchConfig(time=600), time.monotonic())
            budget.slowness = lambda slowness=slowness: slowness
            state = scheduler._bench, scheduler._history, budget
            kept.append(Reserve(*state, float, n_test, files=files)())

    monkeypatch.setattr(Scheduler, "run", run)
    space = {"low_level": ["br-nb"], "graph": "none"}
    config = SearchConfig(space=space, trials=2, workers=0, tracking=False, out=folder)
    conduct(config, data=as_dataset(*table(300)), files=False)
    return kept


def test_a_slow_machine_many_test_rows_and_files_get_more_time_for_the_end(tmp_path, monkeypatch):
    cases = [(1, 60, True), (4, 60, True), (1, 5_000_000, True), (1, 60, False)]
    usual, slow, tested, bare = reserves(tmp_path, monkeypatch, cases)
    assert bare < usual / 2
    assert slow > usual + 10
    assert tested > usual + 10


@pytest.mark.parametrize(("n_labels", "n_parts"), [(3, 5), (400, 2)])
def test_rules_on_one_large_split_are_learned_twice_and_never_on_their_own_rows(n_labels, n_parts):
    Y, splits = np.zeros((2000, n_labels), np.int8), Splits.from_folds(np.arange(2000) % 2 - 1)
    parts = Scorer(Y, splits, Metric("f1_macro"), Recipes(), {}).parts
    overlaps = [np.intersect1d(learn, rows).size for learn, rows in parts]
    assert sorted(np.concatenate([rows for _, rows in parts])) == list(range(1000))
    assert overlaps == [0] * n_parts


@pytest.mark.parametrize(("n_rows", "dtype"), [(1000, np.float64), (60_000, np.float32)])
def test_many_values_are_halved_only_after_their_offset_is_gone(n_rows, dtype):
    noise = np.random.default_rng(0).normal(size=(n_rows, 100))
    scaled = Scaler().fit_transform(1e9 + noise)
    assert scaled.dtype == dtype
    assert_allclose(scaled, (noise - noise.mean(axis=0)) / noise.std(axis=0), atol=1e-2)


def test_numbers_beside_many_categories_are_32_bit_and_keep_their_differences():
    rows = pd.DataFrame({"x": 1e12 + np.arange(900.0), "c": [f"v{i // 3}" for i in range(900)]})
    encoded = Encoder().fit_transform(rows.astype({"c": "category"}))
    assert encoded.dtype == np.float32
    assert (np.diff(encoded[:, 0].toarray().ravel()) > 0).all()


@pytest.mark.parametrize("n_values", [3, 300])
def test_a_huge_placeholder_in_a_new_row_gets_an_answer(n_values):
    X, Y = table(900)
    rows = pd.DataFrame({"x": X[:, 0], "c": [f"v{i % n_values}" for i in range(900)]})
    model = Recipes().low_level({"low_level": "network", "scaling": "standard"}).fit(rows, Y)
    assert np.isfinite(model.predict_proba(rows[:2].assign(x=[1e99, -1e99]))).all()


def test_each_member_gets_time_to_answer_for_every_label(space, history):
    def seconds(n_labels, n_members):
        task = SimpleNamespace(
            splits=Splits([(np.arange(9000), np.arange(9000, 10_000))], 10_000),
            space=replace(space, shape=replace(space.shape, labels=n_labels)),
        )
        bench = SimpleNamespace(task=task, scorer=SimpleNamespace(Y=np.empty((1000, 0))))
        budget = Budget(SearchConfig(trials=1), time.monotonic())
        members = [Fit(str(key), {}, seconds=1.0) for key in range(n_members)]
        return Reserve(bench, history, budget, float, 40_000)._test_seconds(members)

    assert seconds(5000, 1) > 10 * seconds(5, 1)
    assert seconds(5000, 3) == pytest.approx(3 * seconds(5000, 1))
