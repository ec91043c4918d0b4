"""Run the examples of the manual, and every search config, with small budgets."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from search.cli import main
from search.run import conduct
from search.settings.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = {"trials": 4, "workers": 0}
#: `mlhl compare` has its own tests on these files.
SEARCH_CONFIGS = [
    path
    for path in sorted(ROOT.glob("configs/*.yaml"))
    if "data" in yaml.safe_load(path.read_bytes())
]


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program != "mlhl" or arguments[0] == "compare":
        return
    if arguments[0] == "search":
        arguments += ["--trials", "6" if "--resume" in arguments else "4", "--workers", "0"]
    assert main(arguments) == 0, line


def run_config(path):
    result = conduct(load_config(path, SMALL | {"tracking": False}), files=False).result
    assert result["trials"] == {"complete": 4, "pruned": 0, "failed": 0, "running": 0}


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_run(page, work, data_dir):
    lines = (data_dir / "formats" / "IMDB-Movie-Data.csv").read_bytes().splitlines(keepends=True)
    (work / "movies.csv").write_bytes(b"".join(lines[:200]))
    shutil.copytree(ROOT / "configs", work / "configs")
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                run_command(line)
        elif "data" in yaml.safe_load(code):
            (work / "example.yaml").write_text(code)
            run_config(work / "example.yaml")


@pytest.mark.parametrize("path", SEARCH_CONFIGS, ids=lambda path: path.name)
def test_configs_run(path, work):
    run_config(path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_that_of_the_code():
    for path, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run python docs/reference.py"
