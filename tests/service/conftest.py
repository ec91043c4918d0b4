import pytest
from tickets import tickets

from search.run import run_search
from search.settings.config import SearchConfig

SMALL = {"workers": 0, "tracking": False, "trials": 2, "folds": 3}


@pytest.fixture(scope="session")
def search_on():
    """Give a function that searches on a data frame, and returns the result folder."""

    def search(frame, folder, **settings):
        frame.to_csv(folder / "train.csv", index=False)
        given = SMALL | {"labels": "tags", "space": {"low_level": "br-logistic", "graph": "none"}}
        run_search(SearchConfig(data=folder / "train.csv", out=folder / "run", **given | settings))
        return folder / "run"

    return search


@pytest.fixture(scope="session")
def searched(search_on, tmp_path_factory):
    return search_on(tickets(300, 0), tmp_path_factory.mktemp("tickets"))


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path
