"""LightGBM, XGBoost and CatBoost on one core, for each label and with multi-output trees.

Usage: python benchmarks/boosters.py, with `xgboost` and `catboost` installed beside mlhl.

All grow 200 trees of up to 16 leaves at a rate of 0.05, and are scored on a fifth of the training
rows.
"""

import os
import time
from pathlib import Path

from catboost import CatBoostClassifier
from common import kept_folder, print_table
from lightgbm import LGBMClassifier
from real_sets import SETS, files
from sklearn.multioutput import MultiOutputClassifier
from xgboost import XGBClassifier

from mlhl import load_dataset
from mlhl.base import label_probabilities
from mlhl.data import Encoder, hold_out
from mlhl.lowlevel import BoostedTrees
from mlhl.metrics import score

SHARED = {"n_estimators": 200, "learning_rate": 0.05}
LIGHT = SHARED | {"num_leaves": 16, "feature_fraction_bynode": 0.3, "n_jobs": 1, "verbose": -1}
XGB = SHARED | {"max_depth": 4, "colsample_bynode": 0.3, "n_jobs": 1}
CAT = SHARED | {"depth": 4, "rsm": 0.3, "thread_count": 1, "verbose": False}
CAT |= {"allow_writing_files": False}
MODELS = {
    "LightGBM": MultiOutputClassifier(LGBMClassifier(reg_lambda=1, **LIGHT)),
    "LightGBM as `br-boosting` sets it": BoostedTrees(0.05, 200, 16, pairs=True),
    "XGBoost": XGBClassifier(**XGB),
    "XGBoost, multi-output": XGBClassifier(multi_strategy="multi_output_tree", **XGB),
    "CatBoost": MultiOutputClassifier(CatBoostClassifier(**CAT)),
    "CatBoost, multi-output": CatBoostClassifier(loss_function="MultiLogloss", **CAT),
}


def row(name, folder):
    if name in SETS:
        train = files(name, Path(os.environ["MLHL_DATA"]), folder)[0]
        data = load_dataset(train, **SETS[name].options)
    else:
        data = load_dataset(name, split="train")
    X, held = Encoder(data.schema).fit_transform(data.X), hold_out(data.Y, 0.2, random_state=0)
    Y = data.Y[:, data.Y[~held].any(axis=0)]
    yield name
    for model in MODELS.values():
        start = time.perf_counter()
        proba = label_probabilities(model.fit(X[~held], Y[~held]), X[held])
        seconds = time.perf_counter() - start
        precision = score("average_precision_macro", Y[held], Y[held], proba)
        yield f"{100 * precision:.1f} ({seconds:.1f} s)"


if __name__ == "__main__":
    with kept_folder(None) as scratch:
        names = ("steel", "machines", "yeast", "banking")
        print_table(["Macro average precision", *MODELS], (row(name, scratch) for name in names))
