"""The sets of text, mixed columns and many labels that `quality.py` searches."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Spec(NamedTuple):
    """A set's files under the data folder, its metric, and the settings that read it."""

    train: str
    #: None if it has no published split.
    test: str | None
    metric: str
    options: dict


STEEL = "Pastry,Z_Scratch,K_Scatch,Stains,Dirtiness,Bumps,Other_Faults"
SETS = {
    "goemotions": Spec(
        "goemotions/train.tsv", "goemotions/test.tsv", "f1_macro", {"header": False, "labels": "x1"}
    ),
    "banking": Spec("banking/train.jsonl", "banking/test.jsonl", "f1_micro", {"labels": "intents"}),
    "cooking": Spec("cooking/cooking.train", "cooking/cooking.valid", "precision_at_1", {}),
    "delicious": Spec(
        "delicious/delicious-train.arff.gz", "delicious/delicious-test.arff.gz", "lrap", {}
    ),
    "netflix": Spec("netflix/netflix_titles.csv.gz", None, "f1_weighted", {"labels": "listed_in"}),
    "tox21": Spec(
        "tox/tox21.csv.gz",
        None,
        "roc_auc_macro",
        {"labels": "NR-*,SR-*", "blank_labels": "unknown"},
    ),
    "steel": Spec("steel/train.csv.gz", None, "roc_auc_macro", {"labels": STEEL}),
    "machines": Spec(
        "machines/ai4i2020.csv",
        None,
        "average_precision_macro",
        {"labels": "TWF,HDF,PWF,OSF", "ignore": "Machine failure,RNF"},
    ),
}


def files(name: str, data: Path, out: Path) -> tuple[Path, Path]:
    """Return a set's training and test files. A set with no published split is cut into ``out``."""
    spec = SETS[name]
    if spec.test:
        return data / spec.train, data / spec.test
    rows = pd.read_csv(data / spec.train, dtype=str, keep_default_na=False)
    rows, n_train = rows.sample(frac=1, random_state=7), int(0.75 * len(rows))
    rows[:n_train].to_csv(train := out / f"{name}-train.csv", index=False)
    rows[n_train:].to_csv(test := out / f"{name}-test.csv", index=False)
    return train, test
