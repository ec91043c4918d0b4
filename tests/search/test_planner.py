import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

from mlhl.data import as_dataset
from mlhl.lowlevel import LOW_LEVELS
from mlhl.shape import Shape
from search.evaluate.workbench import Workbench
from search.execute.backend import LocalBackend
from search.execute.executor import Executor
from search.loop.ladder import Ladder
from search.loop.planner import AdaptivePlanner
from search.loop.sampler import Sampler
from search.record.folder import Folder
from search.record.history import History
from search.record.trial import Proposal, Trial
from search.run import conduct
from search.settings.config import SearchConfig
from search.space import Choice, Space, named_models
from search.space._domains import parse_domain

LARGE = Shape(
    rows=80_000,
    features=1000,
    width=20,
    labels=28,
    label_sets=4000,
    sparse=True,
    final_rows=120_000,
    final_sets=5000,
)


@pytest.fixture
def proposals(tmp_path_factory):
    def proposals(affordable, shape=LARGE, models=("br-nb", "br-logistic"), seconds=math.inf):
        named = named_models({"low_level": models})
        space = Space.build({}, named, "f1_weighted", shape, grid=False)
        history = History(Folder(tmp_path_factory.mktemp("out")), 1, 5)
        planner = AdaptivePlanner(
            space,
            history,
            Ladder(space, history, seconds),
            sampler="tpe",
            seed=0,
            n_folds=5,
            slots=2,
            timed=True,
        )
        for _ in range(20):
            if params := planner.ask(affordable):
                history.add(Proposal(history.n_proposed, params))
                yield params

    return proposals


def test_a_fit_that_might_just_end_in_time_is_tried_before_the_search_gives_up(proposals):
    cost = 5 * LOW_LEVELS["br-logistic"].seconds(LARGE, {})
    assert {each["low_level"] for each in proposals(0.6 * cost)} == {"br-nb", "br-logistic"}
    assert {each["low_level"] for each in proposals(0.4 * cost)} == {"br-nb"}


def test_graphs_are_left_out_when_their_neighbour_search_would_take_too_long(proposals):
    assert {each["graph"] for each in proposals(30)} == {"none"}
    assert "knn" in {each["graph"] for each in proposals(3000)}


@pytest.mark.parametrize(
    ("first_folds", "value"),
    [([0.7, 0.5], 0.3), ([math.nan, 0.5], 0.4), ([math.nan, math.nan], 0.6)],
)
def test_a_pruned_fit_is_ranked_on_the_folds_where_the_leader_has_a_score(
    first_folds, value, tmp_path
):
    history = History(Folder(tmp_path), 1, 5)
    leader, pruned = (
        Proposal(serial, {"low_level": "br-logistic", "C": C, "graph": "none"})
        for serial, C in enumerate((1.0, 2.0))
    )
    history.add(leader)
    history.add(pruned)
    history.add(Trial(0, 0, leader.params, "complete", [*first_folds, 0.6, 0.6, 0.6], score=0.6))
    history.add(Trial(1, 1, pruned.params, "pruned", [0.3, 0.3]))
    assert history.fits[pruned.fit].value == pytest.approx(value)


@pytest.mark.parametrize(
    ("model", "final"),
    [
        ("cc-svm", {"final_rows": 7001}),
        ("lp-svm", {"final_sets": 501}),
        ("lp-kernel-ridge", {"final_rows": 50_000, "final_sets": 1001}),
        ("label-partition", {"final_rows": 50_000, "final_sets": 1001}),
    ],
)
def test_a_model_that_takes_the_folds_but_not_all_rows_is_left_out(model, final, proposals):
    small = replace(LARGE, rows=3000, label_sets=300, final_rows=5000, final_sets=500)
    for shape, expected in (
        (small, {"br-logistic", model}),
        (replace(small, **final), {"br-logistic"}),
    ):
        proposed = proposals(1e6, shape=shape, models=["br-logistic", model])
        assert {each["low_level"] for each in proposed} == expected


def batched_sampler():
    domains = {"x": parse_domain({"low": 0.0, "high": 1.0}, "x"), "fixed": Choice(("only",))}
    sampler = Sampler("tpe", domains, n_random=3, seed=0, batch=8)
    for x in np.linspace(0, 1, 40).tolist():
        sampler.tell({"x": x}, -abs(x - 0.8))
    return sampler


def test_a_batch_of_draws_is_varied_and_near_the_best_values():
    sampler = batched_sampler()
    draws = [sampler.ask(0, turn) for turn in range(16)]
    assert len({each["x"] for each in draws}) > 12
    assert all(abs(each["x"] - 0.8) < 0.15 and each["fixed"] == "only" for each in draws)
    assert batched_sampler().ask(0, 13) == draws[13]  # As after a resume.


def test_workers_score_trials_as_the_driver_does(tmp_path, monkeypatch):
    data = as_dataset(*make_multilabel_classification(80, n_classes=3, random_state=0))
    sent, stage = [], Workbench.scoring_stage
    monkeypatch.setattr(Workbench, "scoring_stage", lambda *x: sent.append(x) or stage(*x))

    def trials(name, workers):
        space = {"low_level": ["br-nb", "mlknn"]}
        config = SearchConfig(
            space=space, trials=12, workers=workers, tracking=False, out=tmp_path / name
        )
        found = conduct(config, data=data, files=False).trials
        return [(trial.params, trial.scores, trial.fold_scores) for trial in found]

    expected = trials("driver", 0)
    assert not sent
    monkeypatch.setattr("search.loop.scheduler.FEW_WORKERS", 0)
    monkeypatch.setattr("search.loop.scheduler.QUICK_SECONDS", 0)
    assert trials("worker", 1) == expected
    assert len(sent) == 12


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (["a", None], {"a": 0.5, None: 0.5}),
        ({"low": 1, "high": 3}, dict.fromkeys((1, 2, 3), 1 / 3)),
        ({"low": 0.1, "high": 0.4, "step": 0.1}, dict.fromkeys((0.1, 0.2, 0.3, 0.4), 0.25)),
        (
            {"low": 1, "high": 2, "log": True},
            {1: np.log(3) / np.log(5), 2: 1 - np.log(3) / np.log(5)},
        ),
    ],
)
def test_random_draws_give_each_value_its_share(spec, expected):
    sampler = Sampler("random", {"x": parse_domain(spec, "x")}, n_random=0, seed=0)
    draws = [sampler.ask(seed, 0)["x"] for seed in range(2000)]
    assert {x: draws.count(x) / 2000 for x in set(draws)} == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("share", "models"), [(0, ["br-nb"]), (1e6, ["br-nb", "mlknn"])])
def test_when_time_is_up_after_one_fit_a_close_rival_is_waited_for(
    share, models, tmp_path, monkeypatch
):
    class Lagging(LocalBackend):
        """Two workers, of which the second ends its fit just after the first trial."""

        def slots(self):
            return 2

        def start(self, calls):
            return "MLkNN" in str(calls[0][0].params), super().start(calls)

        def wait(self, tasks, timeout):
            return [
                task for task in tasks if timeout and (Folder(tmp_path).trials() or not task[0])
            ]

        def collect(self, task):
            return super().collect(task[1])

    monkeypatch.setattr("search.loop.scheduler._CLOSE_SHARE", share)
    monkeypatch.setattr("search.loop.reserve.Reserve.__call__", lambda self: 7200)
    space = {
        "low_level": {"br-nb": {}, "mlknn": {"n_neighbors": 3}},
        "graph": "none",
        "rule": "tau",
    }
    config = SearchConfig(space=space, time="1h", sampler="grid", tracking=False, out=tmp_path)
    data = as_dataset(*make_multilabel_classification(random_state=0))
    trials = conduct(config, data=data, executor=Executor(Lagging()), files=False).trials
    assert [trial.params["low_level"] for trial in trials] == models
