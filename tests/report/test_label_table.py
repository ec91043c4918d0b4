"""Find labels among many, in Chromium."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from search.report import write_report

NAMES = [f"{'Étiquette' if i % 10 else 'Метка'} {i}" for i in range(120)]


@pytest.fixture
def findings(make_findings):
    findings = make_findings(NAMES, n_rows=100)
    findings.Y[:, 7] = findings.predictions["winner"][0][:, 7] = 0
    return findings


@pytest.fixture
def report(findings, tmp_path):
    write_report(tmp_path / "report.html", findings)
    return (tmp_path / "report.html").as_uri()


def column(page, number, table="labels"):
    return page.locator(f"#{table} tbody tr:visible > :nth-child({number})").all_inner_texts()


def test_worst_and_commonest_come_first(page, report, findings):
    page.goto(report)
    assert page.locator("h2").first.inner_text() == "The worst and the commonest labels"
    f1 = f1_score(findings.Y, findings.predictions["winner"][0], average=None, zero_division=np.nan)
    assert column(page, 2, "worst") == [f"{x:.3f}" for x in np.sort(f1)[:8]]
    assert column(page, 1, "worst")[0] == NAMES[np.nanargmin(f1)]
    assert column(page, 3, "commonest") == [str(n) for n in np.sort(findings.Y.sum(0))[:-9:-1]]


def test_few_labels_need_no_short_lists(make_findings, tmp_path):
    write_report(tmp_path / "report.html", make_findings())
    assert 'id="worst"' not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("width", [390, 1280])
def test_sorting_and_filtering_work_together(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report)
    f1 = dict(zip(column(page, 1), column(page, 2), strict=True))
    defined = sorted(x for x in f1.values() if x != "–")
    for expected in (defined, defined[::-1]):
        page.get_by_role("button", name="F1").click()
        assert column(page, 2) == [*expected, "–"]
    page.get_by_role("searchbox").fill("метка")
    assert column(page, 2) == sorted((f1[name] for name in NAMES[::10]), reverse=True)
    assert page.locator("output").inner_text() == "12 of 120 shown"
    page.get_by_role("button", name="Label").press("Enter")
    assert column(page, 1) == NAMES[::10]
    page.get_by_role("searchbox").fill("")
    assert len(column(page, 1)) == 120


def test_counts_above_a_thousand_sort_as_numbers(page, make_findings, tmp_path):
    findings = make_findings(n_rows=1300, density=np.array([0.9, 0.05, 0.5]))
    write_report(tmp_path / "report.html", findings)
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("button", name="Training rows").click()
    assert column(page, 1) == ["green", "blue", "red"]


def test_table_shows_without_scripts(browser, report):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(report)
        assert column(page, 1) == NAMES
        assert page.locator("input:visible, button").count() == 0
