from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from mlhl.data import Encoder, Schema
from mlhl.export import Model, typical_values
from search.report import _dependence
from search.report._dependence import find_dependence
from search.report.page import render_page

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def shop():
    rng, n = np.random.default_rng(0), 200
    asks = rng.choice(["Refund", "refund", "hello", "thanks", "sorry"], n)
    filler = ["one", "two", "red", "blue", "old", "new", "big", "dry"]
    X = pd.DataFrame(
        {
            "note": [" ".join([word, *rng.choice(filler, 6)]) for word in asks],
            "<i>price": rng.normal(size=n),
            "kind": rng.choice([SCRIPT, "plain", "other"], n),
        }
    )
    on = np.char.lower(asks) == "refund", X["<i>price"] > 0.5, X.kind == SCRIPT, X.index == 0
    Y = pd.DataFrame(dict(zip(["refund", "dear", SCRIPT, "rare"], on, strict=True)), dtype=int)
    schema = Schema.infer(X, Y)
    estimator = make_pipeline(Encoder(schema), DecisionTreeClassifier(random_state=0)).fit(X, Y)
    return Model(estimator, schema, typical_values(X, schema)), X, Y.to_numpy()


def rendered(dependence):
    words = {"noun": "label", "nouns": "labels"}
    return render_page("search.report", "dependence.html", dependence=dependence, **words)


def test_each_label_gets_its_cause_and_names_stay_text(shop):
    dependence = find_dependence(*shop, seconds=600)
    first = {label: reasons[0] for label, _, reasons in dependence.labels}
    assert first.keys() == {"refund", "dear", SCRIPT}
    assert (first["refund"].column, first["refund"].value.lower()) == ("note", "refund")
    assert first["refund"].effect == pytest.approx(1, abs=0.05)
    assert first["dear"][:2] == ("<i>price", None)
    assert first[SCRIPT][:2] == ("kind", SCRIPT)
    page = rendered(dependence)
    assert "3 of the 4 labels" in page
    assert page.count("&lt;script&gt;") == 2
    assert "<script" not in page
    assert "<i>" not in page


def test_a_model_that_knows_its_rows_by_heart_shows_the_cause_too():
    X = np.random.default_rng(0).normal(size=(600, 12))
    Y = (X[:, [2, 9]] > 0.8).astype(int)
    schema, forest = Schema.infer(X, Y), ExtraTreesClassifier(30, max_features=3, random_state=0)
    model = Model(forest.fit(X, Y), schema, typical_values(X, schema))
    found = [reasons[0] for *_, reasons in find_dependence(model, X, Y, seconds=600).labels]
    assert {reason.column for reason in found} == {"x2", "x9"}
    assert min(reason.effect for reason in found) > 0.4


@pytest.mark.parametrize("cost", [0.001, 0.2])
def test_a_slow_model_is_given_up_in_time(cost, shop, monkeypatch):
    """The clock is the test's own, and moves by ``cost`` for each row that is predicted."""
    (model, X, Y), spent = shop, []

    def predict_proba(rows):
        spent.append(cost * len(rows))
        return model.predict_proba(rows)

    monkeypatch.setattr(_dependence, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    slow = replace(model, estimator=SimpleNamespace(predict_proba=predict_proba))
    dependence = find_dependence(slow, X, Y, seconds=0.5)
    assert sum(spent) <= 0.5 + cost
    assert len(dependence.labels) == (3 if cost < 0.1 else 0)
    assert ("too little time" in rendered(dependence)) == (cost > 0.1)
