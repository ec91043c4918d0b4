"""Turn the tests of each metric into the files of a comparison."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from search.compare._diagram import draw_diagram
from search.compare._scores import Scores
from search.compare._statistics import ALPHA, run_tests
from search.compare._tables import as_frame, as_latex, as_markdown, escape_markdown, lay_out
from search.compare._words import caveats, conclusion
from search.record.tables import write_csv
from search.report.page import data_uri, render_page

SUMMARY = "comparison.json"


def write_outputs(folder: Path, metrics: Sequence[Scores], notes: Sequence[str]) -> dict[str, Any]:
    """Test each metric's scores and write every file. Return the content of `SUMMARY`."""
    sections = {scores.metric: _write_metric(folder, scores, notes) for scores in metrics}
    page = render_page("search.compare", "comparison.html", sections=sections)
    (folder / "comparison.html").write_text(page, encoding="utf-8")
    summary = {metric: section["summary"] for metric, section in sections.items()}
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8")
    return summary


def file_stem(metric: str) -> str:
    """Return the name of a metric's files."""
    return f"comparison-{safe_name(metric)}"


def safe_name(text: str) -> str:
    """Return a file name that is safe on any system, and differs for different text."""
    safe = re.sub(r"[^a-z0-9_-]", "_", text.lower())[-60:]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _write_metric(folder: Path, scores: Scores, notes: Sequence[str]) -> dict[str, Any]:
    outcome = run_tests(scores)
    table = lay_out(scores, outcome.mean_ranks)
    sentence, notes = conclusion(scores, outcome), [*notes, *caveats(scores, outcome)]
    paragraphs = "\n\n".join(escape_markdown(text) for text in (sentence, *notes))
    files = {
        "md": f"{as_markdown(table)}\n{paragraphs}\n".encode(),
        "tex": as_latex(table).encode(),
    }
    if outcome.test == "friedman":
        diagrams, legible = draw_diagram(outcome)
        files |= diagrams
        if not legible:
            notes.append(
                "The PDF diagram lacks some characters of the methods' names. Use the SVG file, "
                "or install the font Noto Sans CJK."
            )
    stem = folder / file_stem(scores.metric)
    for suffix, content in files.items():
        stem.with_suffix(f".{suffix}").write_bytes(content)
    write_csv(as_frame(scores), stem.with_suffix(".csv"))
    summary = {
        "conclusion": sentence,
        "notes": notes,
        "greater_is_better": scores.greater_is_better,
        "n_blocks": len(scores.means),
        "alpha": ALPHA,
        **dataclasses.asdict(outcome),
        "differences": [list(pair) for pair in outcome.differences],
    }
    diagram = data_uri(files["svg"]) if "svg" in files else None
    return {"summary": summary, "table": table, "diagram": diagram}
