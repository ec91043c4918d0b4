"""Open the pages in Chromium."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from search.compare import compare_scores
from search.report import write_report

NAMES = [
    "<script>document.title = 'run'</script>",
    '"><img src="http://127.0.0.1:9/x.png">',
    "</svg></table>&amp; {{ 7 * 7 }}",
    r"$\frac{$ costs $5",
    "日本語  ラベル",
]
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


def open_alone(page, path):
    """Open a file, and check that it is whole, asks for nothing else and holds no script."""
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    assert page.locator("script").count() == 0
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert widths
    assert all(widths)


def test_search_report_opens_offline_with_labels_as_text(page, make_findings, tmp_path):
    write_report(tmp_path / "report.html", make_findings(NAMES))
    open_alone(page, tmp_path / "report.html")
    assert page.title() == f"{NAMES[0]}: search report"
    assert page.locator("#labels tbody th").all_inner_texts() == NAMES
    assert sorted(page.locator(".graphs bdi").all_inner_texts()) == sorted(NAMES)


def test_comparison_opens_offline_with_methods_as_text(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.chdir(tmp_path)
    table = pd.MultiIndex.from_product([NAMES, NAMES], names=["method", "dataset"]).to_frame()
    compare_scores(table.assign(score=np.linspace(0, 1, 25)), metric="lrap", out=tmp_path)
    open_alone(page, tmp_path / "comparison.html")
    assert page.locator(".scores .method").all_inner_texts() == NAMES
    assert f"{NAMES[-1]} is better than" in page.locator(".lead").inner_text()
