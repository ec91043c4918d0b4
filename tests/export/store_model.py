"""Store a model in today's format, for later releases to open: ``python store_model.py``.

Run it when the format version rises. A folder that a release has shipped with never changes.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from mlhl import BlendClassifier, HighLevelClassifier, HybridClassifier
from mlhl.data import Encoder, Scaler, Schema
from mlhl.export import FORMAT_VERSION, Model, save_model
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults, make_low_level
from mlhl.rules import LabelThresholds

SMALL = {"n_estimators": 3, "max_iter": 8}


def main():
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

    folder = Path(__file__).with_name("stored") / f"format-{FORMAT_VERSION}"
    save_model(model, folder)
    rows = X.head(10).assign(size=X["size"] + 0.123)
    answers = [model.predict(rows), model.predict_proba(rows).add_prefix("p_")]
    rows.join(answers).to_csv(folder / "answers.csv", index=False)


if __name__ == "__main__":
    main()
