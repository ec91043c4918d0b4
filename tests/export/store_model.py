"""Store models in today's format, for later releases to open: ``python store_model.py``.

Run it when the format version rises. A folder that a release has shipped with never changes.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from mlhl import BlendClassifier, HighLevelClassifier, HybridClassifier, load_dataset
from mlhl.data import Encoder, Reader, Scaler, Schema
from mlhl.export import FORMAT_VERSION, Model, save_model
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults, make_low_level
from mlhl.recipes import Recipes
from mlhl.rules import LabelThresholds
from mlhl.stacking import Stacker
from search.cli import main

STORED = Path(__file__).with_name("stored")
SMALL = {"n_estimators": 3, "max_iter": 8}


def store_estimators():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=30).round(2), "kind": rng.choice(["a", "b"], 30)})
    Y = pd.DataFrame({"large": X["size"] > 0, "first": X["kind"] == "a"}).astype(int)
    schema = Schema.infer(X, Y)
    encoder = Encoder(schema).fit(X)
    encoded = encoder.transform(X)

    members = []
    for name in LOW_LEVELS:
        params = {key: SMALL[key] for key in low_level_defaults(name) if key in SMALL}
        members.append(make_pipeline(Scaler("standard"), make_low_level(name, params, 0)))
    members = [member.fit(encoded, Y) for member in members]
    weights = np.full(len(members), 1 / len(members))
    low = BlendClassifier([]).assemble(encoded, Y, members, weights)
    rule = LabelThresholds().fit(low.predict_proba(encoded), Y)
    high = HighLevelClassifier().fit(encoded, Y)
    hybrid = HybridClassifier().assemble(encoded, Y, low, high, rule)
    model = Model(make_pipeline(encoder, hybrid), schema)

    folder = STORED / f"format-{FORMAT_VERSION}"
    save_model(model, folder)
    rows = X.head(10).assign(size=X["size"] + 0.123)
    answers = [model.predict(rows), model.predict_proba(rows).add_prefix("p_")]
    rows.join(answers).to_csv(folder / "answers.csv", index=False)


def store_columns():
    """A model of every kind of column, and what ``mlhl predict`` answers for its file."""
    folder = STORED / f"format-{FORMAT_VERSION}-columns" / "every-kind"
    rows, answers = folder / "rows.csv", folder / "answers.csv"
    folder.mkdir(parents=True)
    rng, n = np.random.default_rng(0), 30
    words = ["red", "C++", "पानी", "東京都", "🙂", "old", "hill"]
    table = {
        "price": rng.choice(["1.250,50", "2.300", "7"], n),
        "length": rng.choice(["90 min", "<5 min", "2 Seasons", ""], n),
        "code": rng.choice(["038.9", "38.9", "Bonn", "BONN"], n),
        "day": [f"{1 + i % 28}/{1 + i % 12}/2024 {i % 24}:30" for i in range(n)],
        "cast": [", ".join(rng.choice(["Al Bo", "Cy Do", "Ed Fo"], 2)) for _ in range(n)],
        "point": list(map(str, rng.normal(size=(n, 2)).round(2).tolist())),
        "note": [" ".join(rng.choice(words, 6)) for _ in range(n)],
        "smiles": ["".join(rng.choice(["C(=O)", "c1ccccc1", "N", "Cl"], 4)) for _ in range(n)],
        "tags": rng.choice(["a", "b", "a|b"], n),
    }
    pd.DataFrame(table).to_csv(rows, sep=";", index=False)
    data = load_dataset(rows, labels="tags")
    steps = Encoder(data.schema), Scaler("quantile"), make_low_level("br-logistic", {}, 0)
    save_model(Model(make_pipeline(*steps).fit(data.X, data.Y), data.schema), folder)
    main(["predict", str(folder), str(rows), "--proba", "--out", str(answers)])


def store_ngrams():
    """A stack of the models that take n-grams, on the rows that have every kind of column."""
    folder = STORED / f"format-{FORMAT_VERSION}-columns" / "n-grams"
    folder.mkdir()
    rows = shutil.copy(folder.with_name("every-kind") / "rows.csv", folder)
    data, recipes = load_dataset(rows, labels="tags"), Recipes()
    settings = [
        {"low_level": "linear", "text_features": "ngrams"},
        {"low_level": "label-tree", "text_features": "pairs"},
        {"low_level": "network", "text_features": "cased", "hidden": 2},
        {"low_level": "br-boosting", "text_features": "cased", "max_iter": 3},
    ]
    reader = Reader(data.schema).fit(data.X)
    X, Y, weights = reader.transform(data.X), data.Y, np.full(4, 0.25)
    members = [recipes.low_level(each | {"scaling": "none"}).fit(X, Y) for each in settings]
    probas = [member.predict_proba(X) for member in members]
    stacker = Stacker.learn(probas, np.mean(probas, axis=0), Y)
    stack = BlendClassifier([]).assemble(X, Y, members, weights, stacker)
    save_model(Model(make_pipeline(reader, stack), data.schema), folder)
    main(["predict", str(folder), rows, "--proba", "--out", str(folder / "answers.csv")])


if __name__ == "__main__":
    store_estimators()
    store_columns()
    store_ngrams()
