import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

from search.cli import main

CASES = Path(__file__).parents[1] / "data" / "cases"
#: These learn rows by heart, so they gain most from a leak.
MEMORISERS = {
    "low_level": {
        "trees": {
            "estimator": "sklearn.ensemble.ExtraTreesClassifier",
            "strategy": "multilabel",
            "n_estimators": 20,
            "scaling": "none",
        }
    },
    "graph": "none",
}


@pytest.fixture
def search(tmp_path, monkeypatch, capsys):
    """Run ``mlhl search`` on frames or on a file of ``cases``."""
    monkeypatch.chdir(tmp_path)

    def search(data, *flags, status=0, out="out", **settings):
        config = {"data": data, "labels": "y*", "trials": 3, "space": MEMORISERS} | settings
        for key, value in config.items():
            if isinstance(value, pd.DataFrame):
                value.to_csv(f"{key}.csv", index=False)
                config[key] = f"{key}.csv"
        config["data"] = str(CASES / data) if isinstance(data, str) else config["data"]
        config = {key: str(x) if isinstance(x, Path) else x for key, x in config.items()}
        Path("config.yaml").write_text(yaml.safe_dump(config | {"workers": 0, "tracking": False}))
        returned, printed = (
            main(["search", "config.yaml", "--out", out, *flags]),
            capsys.readouterr(),
        )
        assert returned == status, printed.err
        if status:
            return printed.err
        result = json.loads(Path(out, "result.json").read_text())
        report = " ".join(Path(out, "report.html").read_text().split())
        return SimpleNamespace(**result, summary=printed.out, notes=printed.err, report=report)

    return search
