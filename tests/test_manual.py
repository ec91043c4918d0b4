"""Run the examples of the manual, and every search config, with small budgets."""

import json
import re
import runpy
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from model_server import serve

from search.cli import main
from search.run import conduct
from search.settings.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = {"trials": 4, "workers": 0}
FILES = {
    "movies.csv": "formats/IMDB-Movie-Data.csv",
    "tickets.jsonl": "banking/train.jsonl",
    "later.jsonl": "banking/test.jsonl",
}
#: `mlhl compare` has its own tests on these files.
SEARCH_CONFIGS = [
    path
    for path in sorted(ROOT.glob("configs/*.yaml"))
    if "data" in yaml.safe_load(path.read_bytes())
]


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


class Shell(ExitStack):
    """Runs mlhl's commands, and a model's server with the requests to it, on a free port."""

    def run(self, line):
        match shlex.split(line, comments=True):
            case ["mlhl", "search", *arguments]:
                arguments += ["--trials", "6" if "--resume" in arguments else "4", "--workers", "0"]
                assert main(["search", *arguments]) == 0, line
            case ["mlhl", command, *arguments] if command != "compare":
                assert main([command, *arguments]) == 0, line
            case ["mlflow", "models", "serve", "-m", model, *_]:
                self._post = self.enter_context(serve(model, Path.cwd()))
            case ["curl", *_, "-d", body]:
                status, answer = self._post(json.loads(body))
                assert (status, len(answer["predictions"])) == (200, 1), answer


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
    for name, source in FILES.items():
        lines = (data_dir / source).read_bytes().splitlines(keepends=True)
        (work / name).write_bytes(b"".join(lines[:200]))
    shutil.copytree(ROOT / "configs", work / "configs")
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            with Shell() as shell:
                for line in code.replace("\\\n", " ").splitlines():
                    shell.run(line)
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
