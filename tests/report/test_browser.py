"""Open the pages in Chromium."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.datasets import make_multilabel_classification

from search.compare import compare_scores
from search.report import write_report
from search.run import run_search
from search.settings.config import SearchConfig
from search.tracking import experiment_id

NAMES = [
    "<script>document.title = 'run'</script>",
    '"><img src="http://127.0.0.1:9/x.png">',
    "</svg></table>&amp; {{ 7 * 7 }}",
    r"$\frac{$ costs $5",
    "日本語  ラベル",
]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A working folder with an MLflow store."""
    folder = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        patch.chdir(folder)
        yield folder


@pytest.fixture
def runs_url(browser, workspace):
    """The address of the table of runs, served by ``mlhl ui``."""
    experiment = experiment_id("mlhl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [Path(sys.executable).with_name("mlhl"), "ui", "--port", str(address[1])]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            while not is_serving(address):
                assert server.poll() is None
                time.sleep(0.2)
            view = f"experiments/{experiment}/runs?workflowType=machine_learning"
            yield f"http://127.0.0.1:{address[1]}/#/{view}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def is_serving(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def open_alone(page, path, n_scripts=0):
    """Open a file, and check that it is whole, asks for nothing else and gains no script."""
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    assert page.locator("script").count() == n_scripts
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert widths
    assert all(widths)


def test_search_report_opens_offline_with_labels_as_text(page, make_findings, tmp_path):
    write_report(tmp_path / "report.html", make_findings(NAMES))
    open_alone(page, tmp_path / "report.html", n_scripts=1)
    assert page.title() == f"{NAMES[0]}: search report"
    assert page.locator("#labels tbody th").all_inner_texts() == NAMES
    assert sorted(page.locator(".graphs bdi").all_inner_texts()) == sorted(NAMES)


def test_names_are_sorted_and_filtered_as_text(page, make_findings, tmp_path):
    scripts = set()
    for names in (["a", "b"], NAMES):
        write_report(tmp_path / "report.html", make_findings(names))
        page.goto((tmp_path / "report.html").as_uri())
        scripts.add(page.locator("script").text_content())
    assert len(scripts) == 1
    page.get_by_role("button", name="Label").click()
    for name in NAMES:
        page.get_by_role("searchbox").fill(name)
        assert page.locator("#labels tbody th:visible").all_inner_texts() == [name]


def test_policy_lets_no_other_script_run(page, make_findings, tmp_path):
    write_report(path := tmp_path / "report.html", make_findings())
    path.write_text(path.read_text("utf-8").replace("</main>", f"</main>{NAMES[0]}"), "utf-8")
    page.goto(path.as_uri())
    assert page.title() == "red: search report"
    assert page.get_by_role("searchbox").is_visible()


def test_comparison_opens_offline_with_methods_as_text(page, workspace, tmp_path):
    table = pd.MultiIndex.from_product([NAMES, NAMES], names=["method", "dataset"]).to_frame()
    compare_scores(table.assign(score=np.linspace(0, 1, 25)), metric="lrap", out=tmp_path)
    open_alone(page, tmp_path / "comparison.html")
    assert page.locator(".scores .method").all_inner_texts() == NAMES
    assert f"“{NAMES[-1]}” is better than" in page.locator(".lead").inner_text()


def test_mlflow_ui_sorts_and_plots_the_trials(page, runs_url):
    X, Y = make_multilabel_classification(90, 6, n_classes=3, random_state=0)
    np.savez("data.npz", X=X, Y=Y)
    space = {"low_level": ["br-nb"], "graph": ["knn"], "k": [3, 6, 9], "lam": [0.2, 0.8]}
    run_search(SearchConfig(data="data.npz", space=space, sampler="grid", workers=0, out="out"))
    trials = pd.read_csv("out/trials.csv", index_col="number")

    page.goto(f"{runs_url}&searchFilter=metrics.trial >= 0")
    page.get_by_role("button", name="Sort: Created").click()
    with page.expect_response("**/runs/search"):
        page.get_by_role("menuitemcheckbox", name="cv_score").click()
    page.keyboard.press("Escape")
    best = "|".join(f"{x:.4f} #{i}" for i, x in trials["score"].nlargest(1, keep="all").items())
    top = page.locator('[row-index="0"]').get_by_role("link").first
    expect(top).to_have_text(re.compile(rf"({best}) br-nb \+ knn"), timeout=30_000)

    page.get_by_role("checkbox", name="Select all runs").click()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_role("heading", name=f"Comparing {len(trials)} Runs").wait_for()
    page.locator(".parcoords .axis-title").first.wait_for()
    assert page.locator(".parcoords .axis-title").all_text_contents()[:2] == ["k", "lam"]
    # Only a numeric axis has its range written at its ends.
    assert float(page.locator(".parcoords .axis-extent-top-text").first.text_content()) == 9
