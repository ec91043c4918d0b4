"""A search on every kind of column, and the same answers from each way to ask for them."""

import json

import numpy as np
import pandas as pd
import pytest
from model_server import as_split, serve
from numpy.testing import assert_allclose

from mlhl import load_model
from search.cli import main

OPTIONS = ["--encoding", "cp1252"]


@pytest.fixture(scope="module")
def orders():
    """Cells as a German spreadsheet writes them. Each label is decided by one column."""
    rng, n = np.random.default_rng(0), 400
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(360, size=n), "D")
    price, points = rng.integers(500, 4000, n), rng.normal(size=(n, 2)).round(2)
    rows = pd.DataFrame(
        {
            "price": [f"{p:,}".replace(",", ".") for p in price],
            "code": rng.choice(["038.9", "38.9", "250.0"], n),
            "day": day.strftime("%d/%m/%Y"),
            "level": rng.choice(["<0,5", "1,5", "2,125", "7"], n),
            "staff": [", ".join(rng.choice(["Al Bo", "Cé Do", "Ed Fo"], 2)) for _ in range(n)],
            "point": list(map(str, points.tolist())),
        }
    )
    labels = {
        "dear": price > 2000,
        "sepsis": rows["code"] == "038.9",
        "weekend": day.day_of_week > 4,
        "trace": rows["level"] == "<0,5",
        "al": rows["staff"].str.contains("Al"),
        "east": points[:, 0] > 0,
    }
    return rows.assign(
        tags=[" ".join(row.index[row]) for _, row in pd.DataFrame(labels).iterrows()]
    )


@pytest.fixture(scope="module")
def work(orders, tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    orders.to_csv(work / "orders.csv", sep=";", index=False, encoding="cp1252")
    config = {"data": "orders.csv", "labels": "tags", "tag_separator": " ", "tracking": False}
    config |= {"kind": {"code": "category"}, "space": {"low_level": "br-rf", "graph": "none"}}
    (work / "config.yaml").write_text(json.dumps(config))
    budget = ["--trials", "3", "--workers", "0", "--out", str(work / "found")]
    assert main(["search", str(work / "config.yaml"), *OPTIONS, *budget]) == 0
    return work


def test_every_kind_is_learned(work):
    kinds = "number", "category", "date", "number", "list", "vector"
    assert load_model(work / "found").schema.kinds == kinds
    assert json.loads((work / "found/result.json").read_text())["test"]["roc_auc_macro"] > 0.99


def test_command_line_python_and_http_agree(work, orders):
    paths = [str(work / name) for name in ("found", "orders.csv")]
    assert main(["predict", *paths, *OPTIONS, "--proba", "--out", str(work / "out.csv")]) == 0
    proba, model = pd.read_csv(work / "out.csv"), load_model(work / "found")
    assert_allclose(model.predict_proba(orders), proba)
    labels = model.predict(orders)
    # Alone, such a row gives pandas no reason to keep its cells as text.
    row = orders.index[(orders["code"] == "038.9") & (labels["dear"] == 1)][:1]

    with serve(work / "found/model", work) as post:

        def ask(body):
            status, answer = post(body)
            assert status == 200, answer
            return pd.DataFrame(answer["predictions"])

        assert_allclose(ask(as_split(orders) | {"params": {"proba": True}}), proba)
        assert_allclose(ask(orders.to_csv(sep=";", index=False)), labels)
        assert_allclose(ask(orders.loc[row].to_csv(index=False)), labels.loc[row])
        example = json.loads((work / "found/model/serving_input_example.json").read_text())
        assert ask(example).shape == (1, labels.shape[1])
        status, answer = post(orders.head(1).assign(day="soon").to_csv(index=False))
        assert (status, "row 2, column 'day'" in json.dumps(answer)) == (400, True)
