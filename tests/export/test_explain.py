"""Explanations name planted causes, and say what the whole model does without them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from mlhl import load_model
from mlhl.data import Schema
from mlhl.errors import InputError
from mlhl.export import Model, save_model, typical_values
from mlhl.recipes import Recipes

FILLER = [f"{a}{b}" for a in ("ba", "ko", "mi", "tu", "re") for b in ("l", "n", "s", "x", "p", "d")]
#: By label, the column and the word that decide it.
CAUSES = {
    "refund": ("message", "Refund"),
    "young": ("âge", None),
    "gold": ("plan", "gold"),
    "late": ("sent", None),
    "long": ("call", None),
    "legal": ("teams", "Legal"),
}


def fitted(X, Y, estimator=None, **options):
    schema = Schema.infer(X, Y, **options)
    linear = {"low_level": "br-logistic", "scaling": "standard", "C": 1.0}
    params = linear | {"graph": "none", "lam": 0, "tau": 0.5, "rule": "tau"} | (estimator or {})
    return Model(Recipes(schema).model(params).fit(X, Y), schema, typical_values(X, schema))


@pytest.fixture(scope="module")
def tickets():
    rng, n = np.random.default_rng(0), 300
    refund, minutes = rng.random(n) < 0.3, rng.integers(1, 60, n)
    words = ([*rng.choice(FILLER, 8), *["Refund,"] * int(on)] for on in refund)
    teams = ["Legal", "Sales", "Help desk", "Billing"]
    X = pd.DataFrame(
        {
            "message": [" ".join(rng.permutation(each)) for each in words],
            "âge": rng.integers(18, 80, n),
            "plan": rng.choice(["free", "gold", "team", None], n),
            "sent": np.datetime64("2024-01-01") + rng.integers(0, 700, n),
            "call": [f"{'<' * int(each < 3)}{each} min" for each in minutes],
            "teams": [list(rng.choice(teams, 2, replace=False)) for _ in range(n)],
            "place": list(rng.normal(size=(n, 3))),
        },
        index=[f"ticket {i}" for i in range(n)],
    )
    # The average row is young too, so a mean in place of the age would change nothing.
    on = refund, X["âge"] < 60, X.plan == "gold", X.sent > "2025-06", minutes > 45
    legal = X.teams.map(lambda each: "Legal" in each)
    Y = pd.DataFrame(dict(zip(CAUSES, [*on, legal], strict=True)), dtype=int)
    return SimpleNamespace(X=X, Y=Y)


@pytest.fixture(scope="module")
def whole(tickets):
    """A blend, mixed with label graphs."""
    members = [
        {"low_level": "br-logistic", "scaling": "standard"},
        {"low_level": "br-boosting", "scaling": "none"},
    ]
    graphs = {"graph": "knn", "k": 5, "insertion": "nearest", "unlinked": "penalty"}
    graphs |= {"distance": "euclidean", "graph_scaling": "none", "weight_degree": 1.0, "lam": 0.2}
    return fitted(
        tickets.X[:200], tickets.Y[:200], {"low_level": "blend", "members": members} | graphs
    )


def test_every_kind_of_planted_cause_is_named(whole, tickets):
    rows = tickets.X[200:]
    reasons, hits = whole.explain(rows), whole.predict(rows) & tickets.Y[200:]
    for label, (column, value) in CAUSES.items():
        named = reasons[(reasons.label == label) & (reasons.column == column)]
        named = named[named.value == value] if value else named
        assert hits[label].sum() > 10
        assert rows.index[hits[label] == 1].isin(named.index).mean() >= 0.9, label


def test_an_effect_is_the_fall_of_the_whole_models_probability(whole, tickets):
    rows = tickets.X[200:230]
    reasons, proba = whole.explain(rows), whole.predict_proba(rows)
    without = whole.predict_proba(rows.assign(message=rows.message.str.replace("Refund", "")))
    typical = sum(whole.predict_proba(rows.assign(âge=age)) for age in whole.typical["âge"]) / 3
    for label, other in (("refund", without), ("young", typical)):
        own = reasons[(reasons.label == label) & (reasons.column == CAUSES[label][0])]
        first = own.groupby(level=0).head(1)
        assert len(first) > 3
        assert np.allclose(first.effect, (proba - other).loc[first.index, label], atol=1e-5)
        assert np.allclose(first.proba, proba.loc[first.index, label])


def test_cells_are_spelled_as_a_user_would(whole, tickets):
    row = tickets.X[:1].assign(âge=20, sent="2025-11-30", call="59 min")
    reasons = whole.explain(row, n_reasons=1).set_index("label").value
    assert reasons[["young", "late", "long"]].tolist() == ["20", "2025-11-30", "59 min"]


def test_a_rows_reasons_do_not_depend_on_the_other_rows(whole, tickets):
    rows = tickets.X[200:206]
    alone = pd.concat([whole.explain(rows[i : i + 1]) for i in range(len(rows))])
    assert_frame_equal(alone, whole.explain(rows), atol=1e-5)


def test_only_the_chosen_labels_are_explained(whole, tickets):
    rows = tickets.X[200:220]
    reasons = whole.explain(rows, labels=tickets.Y[200:220][["gold"]], n_reasons=1)
    assert reasons.index.tolist() == rows.index[rows.plan == "gold"].tolist()
    assert list(whole.explain(rows[:0])) == list(reasons)
    with pytest.raises(InputError, match="Did you mean 'gold'"):
        whole.explain(rows, labels=pd.DataFrame({"golf": [1] * 20}))
    with pytest.raises(InputError, match="each of the 20 rows"):
        whole.explain(rows, labels=tickets.Y)


def test_typical_values_are_stored_and_not_needed(whole, tickets, tmp_path):
    save_model(whole, tmp_path)
    rows = tickets.X[200:210]
    assert_frame_equal(load_model(tmp_path).explain(rows), whole.explain(rows))
    assert "Refund" in set(replace(whole, typical={}).explain(rows).value)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_a_cause_is_found_among_hundreds_of_columns(layout):
    X = 1.0 * (np.random.default_rng(0).random((120, 900)) < 0.4)
    Y, schema = X[:, [7, 850]].astype(int), Schema.infer(layout(X), X[:, :2])
    tree = DecisionTreeClassifier(random_state=0).fit(layout(X), Y)
    reasons = Model(tree, schema, typical_values(layout(X), schema)).explain(layout(X[:20]))
    rows, labels = Y[:20].nonzero()
    assert reasons.index.tolist() == rows.tolist()
    assert reasons.column.tolist() == [["x7", "x850"][j] for j in labels]


@pytest.mark.parametrize(
    ("letters", "gap", "word", "length"),
    [
        (FILLER, " ", "don't", 150),
        (FILLER, " ", "🙂", 6),
        (["पानी", "किताब", "घर", "दिन", "रात", "सुबह"], " ", "हिन्दी", 6),
        (list("的一是不了人我在有他这中大来"), "", "退款", 12),
        (["C", "CC", "O", "c1", "(C)", "=C"], "", "#SN", 8),
    ],
)
def test_words_are_the_users_own(letters, gap, word, length):
    rng, on = np.random.default_rng(0), np.arange(120) % 2
    texts = [gap.join(rng.permutation([*rng.choice(letters, length), *[word] * y])) for y in on]
    X = pd.DataFrame({"text": texts})
    model = fitted(X, on[:, None], {"scaling": "none", "C": 100.0}, kind={"text": "text"})
    assert model.explain(X[:20], n_reasons=1).value.tolist() == [word] * 10


def test_the_command_adds_a_column_of_reasons(command, whole, tickets, tmp_path):
    save_model(whole, tmp_path / "model")
    rows = tickets.X[:1].assign(message="Refund now", âge=79, plan="gold", sent="2024-01-05")
    rows = rows.assign(call="5 min", teams=[["Sales"]])
    pd.concat([rows, rows.assign(message="", plan="free")]).to_parquet(file := tmp_path / "x.pq")
    command("predict", tmp_path / "model", file, "--tags", "--explain", "--out", tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv").fillna("")
    assert written.tags.tolist() == ["refund|gold", ""]
    gold, refund = sorted(written.reasons[0].split(" | "))
    assert gold.startswith("gold: plan = gold (+0.")
    assert refund.startswith('refund: "Refund" in message (+0.')
    assert written.reasons[1] == ""
    command(
        "predict", tmp_path / "model", file, "--top=1", "--explain", "--out", tmp_path / "a.csv"
    )
    top = pd.read_csv(tmp_path / "a.csv")
    assert top.reasons[0] == {"gold": gold, "refund": refund}[top.label_1[0]]
