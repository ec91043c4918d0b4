"""Measure the pages in Chromium, at the widths of a phone, a tablet and a laptop."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from search.compare import compare_scores
from search.report import write_report

WIDTHS = (390, 768, 1280)
KINDS = [
    "sadness",
    "Diseases of the circulatory system, not elsewhere classified",
    "card_payment_wrong_exchange_rate_after_a_refund_was_requested",
    "Сердечно-сосудистые заболевания",
    "أمراض القلب والأوعية الدموية",
    "循環器系の疾患および関連する症状",
]
#: The fewest characters that a line of a broken name holds on average, the last line aside.
#: A Chinese or Japanese character is as wide as two.
SHORTEST_LINE = """names => Math.min(...names.map(name => {
    const lines = new Set([...name.getClientRects()].map(box => Math.round(box.bottom))).size;
    const length = name.textContent.replace(/[\\u3040-\\u9fff]/g, "xx").length;
    return lines > 1 ? length / (lines - 1) : Infinity;
}))"""
#: The elements whose text leaves the screen or their own box.
CUT_OFF = """all => all.filter(each => {
    const box = each.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth || each.scrollWidth > each.clientWidth + 1;
}).map(each => each.textContent)"""


def names(count):
    return [f"{KINDS[i % len(KINDS)]} {i}" for i in range(count)]


def assert_readable(page, path, *in_view):
    page.goto(path.as_uri())
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("th bdi").evaluate_all(SHORTEST_LINE) >= 10, width
        for selector in in_view:
            assert page.locator(selector).count(), selector
            assert page.locator(selector).evaluate_all(CUT_OFF) == [], (width, selector)


@pytest.mark.parametrize("n_labels", [6, 120, 1000])
def test_report_shows_every_column(page, make_findings, tmp_path, n_labels):
    findings = make_findings(names(n_labels), n_rows=60)
    figures = {"score": 0.5, "trivial": 0.5, "lead_interval": [-0.1, 0.1]}
    findings.result.update(headline=findings.result["headline"] | figures)
    findings.result["data"]["name"] = KINDS[2]
    notes = [f"The column {KINDS[2] * 2} may give the labels away."]
    write_report(tmp_path / "report.html", replace(findings, notes=notes))
    assert_readable(page, tmp_path / "report.html", "th, td", "h1", ".notice", ".card", "figure")
    assert "no better than the trivial" in page.locator(".notice").first.inner_text()


def test_small_confusion_matrix_fits_with_its_names(page, make_classes, tmp_path):
    classes = ["setosa", "versicolor", "virginica"]
    write_report(tmp_path / "report.html", make_classes(classes))
    assert_readable(page, tmp_path / "report.html", "#confusion th, #confusion td")
    assert page.locator("#confusion thead bdi").all_inner_texts() == classes


def test_large_confusion_matrix_scrolls_under_its_names(page, make_classes, tmp_path):
    classes = names(77)
    write_report(tmp_path / "report.html", make_classes(classes))
    assert_readable(page, tmp_path / "report.html", "#confusion tbody th", "#mistakes td")
    assert page.locator("#confusion td").evaluate_all(CUT_OFF) == []
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#confusion td").last.scroll_into_view_if_needed()
    seen = page.locator("#confusion tbody th, #confusion td:last-child")
    assert seen.evaluate_all(CUT_OFF) == []
    # The cell of all other classes holds mistakes too, so it is not bold.
    assert page.locator("#confusion td b").count() == 15
    true, predicted = page.locator("#mistakes bdi").all_inner_texts()[:2]
    assert classes.index(predicted) == (classes.index(true) + 1) % 77


@pytest.mark.parametrize(("n_methods", "n_sets"), [(2, 6), (6, 120)])
def test_comparison_shows_every_test(page, tmp_path, n_methods, n_sets):
    methods = names(n_methods + 1)[1:]
    index = pd.MultiIndex.from_product([methods, names(n_sets)], names=["method", "dataset"])
    scores = np.linspace(0, 0.5, len(index)) + np.random.default_rng(0).random(len(index)) / 2
    compare_scores(
        index.to_frame().assign(score=scores), metric="lrap", out=tmp_path, tracking=False
    )
    tables = ".pairs th, .pairs td", ".ranking td", ".scores tr > :nth-child(-n + 2)"
    assert_readable(page, tmp_path / "comparison.html", ".lead", *tables)
    page.set_viewport_size({"width": 390, "height": 800})
    shrunk = page.locator("img").evaluate_all("all => all.some(i => i.width < i.naturalWidth - 1)")
    assert not shrunk
