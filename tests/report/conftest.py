import shutil
from dataclasses import replace

import igraph
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.neighbors import kneighbors_graph

from mlhl.metrics import score
from mlhl.objective import Metric
from search.finish.answers import Scored
from search.finish.verdict import find_headline
from search.report import Findings

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-pings"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        # No name resolves, so the browser reaches nothing beyond this machine.
        resolver = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, resolver])


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1600, "height": 1000}) as page:
        yield page


@pytest.fixture
def judged():
    """Give findings the verdict that a search would reach on their predictions."""

    def judged(findings, **changes):
        findings = replace(findings, **changes)
        groups = np.arange(len(findings.Y)) if findings.groups is None else findings.groups
        scored = Scored(findings.Y, groups, findings.predictions)
        metric = Metric(findings.result["metric"], lenient=True)
        headline, resampled = find_headline(metric, scored)
        tests = {name: {"test": scored.scores(metric, name)} for name in scored.predictions}
        result = findings.result | tests.pop("winner") | {"headline": headline, "baselines": tests}
        return replace(findings, result=result, resampled=resampled)

    return judged


@pytest.fixture
def make_classes(make_findings, judged):
    """Build the findings of a search with one class a row, whose winner errs on every fifth."""

    def make(names, n_rows=400):
        findings, rng = make_findings(names, n_rows, "accuracy"), np.random.default_rng(0)
        true = rng.integers(len(names), size=n_rows)
        answers = np.where(np.arange(n_rows) % 5, true, (true + 1) % len(names))
        one_hot = np.eye(len(names), dtype=np.int8)
        prediction = one_hot[answers], 0.1 / len(names) + 0.9 * one_hot[answers]
        params = findings.result["best_params"] | {"rule": "one_class"}
        return judged(
            findings,
            result=findings.result | {"task": "single", "best_params": params},
            Y=one_hot[true],
            predictions=dict.fromkeys(findings.predictions, prediction),
            surface=None,
        )

    return make


@pytest.fixture
def make_findings(judged):
    """Build the findings of a made-up search, whose winner is less noisy than its low level."""

    def make(names=("red", "green", "blue"), n_rows=300, metric="f1_weighted", density=0.3):
        rng = np.random.default_rng(0)
        Y_train, Y_test = (rng.random((2, n_rows, len(names))) < density).astype(np.int8)

        def noisy(noise):
            proba = 1 / (1 + np.exp(2 - 4 * Y_test + rng.normal(0, noise, Y_test.shape)))
            return (proba >= 0.5).astype(np.int8), proba

        def graph(y):
            links = kneighbors_graph(rng.normal(size=(y.sum(), 2)), 3).tocoo()
            return igraph.Graph(int(y.sum()), np.column_stack([links.row, links.col])).simplify()

        trivial = np.ones_like(Y_test), np.full(Y_test.shape, density)
        predictions = {"winner": noisy(1.5), "low_level": noisy(3), "trivial": trivial}
        trials = pd.DataFrame(
            {
                "state": ["complete"] * 98 + ["pruned", "failed"],
                "score": [*rng.uniform(0.5, 0.8, 98), np.nan, np.nan],
                "elapsed": np.linspace(1, 60, 100),
                "error": [None] * 99 + [f"ValueError: cannot fit {names[0]}"],
                "param_low_level": rng.choice(["br-nb", "mlknn"], 100),
            }
        )
        params = {"low_level": "br-nb", "graph": "knn", "k": 5, "lam": 0.3, "tau": 0.5}
        result = {
            "metric": metric,
            "cv_score": score(metric, Y_test, *predictions["winner"]),
            "best_params": params | {"rule": "tau"},
            "trials": {"complete": 98, "pruned": 1, "failed": 1, "running": 0},
            "ensemble": None,
            "seconds": 61.0,
            "seed": 0,
            "n_folds": 5,
            "test_evaluations": 1,
            "data": {"name": names[0], "label_names": list(names), "test_rows": n_rows},
        }
        grid = np.linspace(0, 1, 11)
        findings = Findings(
            result=result,
            trials=trials,
            Y_train=Y_train,
            Y=Y_test,
            held_out=True,
            predictions=predictions,
            resampled=None,
            surface=(grid, grid[1:], 0.8 - np.add.outer((grid - 0.3) ** 2, (grid[1:] - 0.5) ** 2)),
            importance={"lam": 0.3, "tau": 0.7},
            graphs=[graph(y) for y in Y_train.T[:14]],
            notes=[f"Label {names[0]} is rare."],
        )
        return judged(findings)

    return make
