"""Time each interface beside what a user would otherwise call, on freshly generated data.

Usage: python benchmarks/interfaces.py [estimators] [search] [commands] [served] [--seed N]
"""

import argparse
import contextlib
import secrets
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import yaml
from common import MLHL, generate, print_table, seconds
from sklearn import ensemble, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from skmultilearn.adapt import MLkNN as PeerMLkNN
from threadpoolctl import threadpool_limits

from mlhl import HighLevelClassifier, HybridClassifier, MLkNN, load_model
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults, make_low_level
from search import MultiLabelSearchCV
from search.tracking import OFFLINE, mlflow_module

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from model_server import as_split, serve

TREES = 10
FOREST = ensemble.RandomForestClassifier(TREES)
SVM = CalibratedClassifierCV(SVC(), ensemble=False)
EACH, CHAIN = multioutput.MultiOutputClassifier, multioutput.ClassifierChain
#: The same method, or the nearest, in scikit-learn or scikit-multilearn.
PEERS = {
    "br-nb": EACH(GaussianNB()),
    "cc-nb": CHAIN(GaussianNB()),
    "br-rf": EACH(FOREST),
    "cc-rf": CHAIN(FOREST),
    "br-svm": EACH(SVM),
    "cc-svm": CHAIN(SVM),
    "mlknn": PeerMLkNN(k=10),
    "br-logistic": EACH(LogisticRegression(max_iter=500)),
    "cc-logistic": CHAIN(LogisticRegression(max_iter=500)),
    "extra-trees": ensemble.ExtraTreesClassifier(TREES),
    "forest": FOREST,
}
#: One grid of 72 settings, as our space and as scikit-learn's.
GRID = {"k": [5, 10, 20], "lam": [0.2, 0.4, 0.6], "tau": [0.3, 0.4, 0.5, 0.6]}
SPACE = GRID | {"low_level": {"mlknn": {"n_neighbors": [5, 15]}}, "graph": "knn"}
SPACE |= {"scaling": "none", "graph_scaling": "none"}
PEER_GRID = {"low_level__k": [5, 15], "high_level__k": GRID["k"]}
PEER_GRID |= {"lam": GRID["lam"], "tau": GRID["tau"]}
PEER_PREDICT = f"""
import os
os.environ.update({OFFLINE})
import mlflow, pandas
mlflow.pyfunc.load_model("model").predict(pandas.read_csv("rows.csv")).to_csv("theirs.csv")
"""


def estimators(X, Y, queries):
    """Fit and predict, on one thread."""

    def timed(model):
        model.fit(X[:100], Y[:100]).predict_proba(queries[:1])
        return seconds(lambda: model.fit(X, Y).predict_proba(queries), 1 if len(X) > 1000 else 3)

    with threadpool_limits(1):
        for name in LOW_LEVELS:
            params = {"n_estimators": TREES} if "n_estimators" in low_level_defaults(name) else {}
            peer = timed(PEERS[name]) if name in PEERS else None
            yield f"`{name}`", timed(make_low_level(name, params, 0)), peer
        yield "`HybridClassifier`", timed(HybridClassifier()), None


def search(X, Y, queries):
    """A grid on all cores, with the start of the workers and without MLflow."""
    ours = MultiLabelSearchCV(SPACE, sampler="grid", n_trials=72, ensemble=False, tracking=False)
    hybrid = HybridClassifier(MLkNN(), HighLevelClassifier())
    peer = GridSearchCV(hybrid, PEER_GRID, scoring="f1_weighted", n_jobs=-1)
    times = (seconds(partial(each.fit, X, Y), 1) for each in (ours, peer))
    yield "`MultiLabelSearchCV`, `GridSearchCV`", *times


def command(*arguments):
    return seconds(lambda: subprocess.run(arguments, check=True, capture_output=True), 1)


def commands(X, Y, queries):
    """Whole processes. They leave the model that `served` times."""
    features = pd.DataFrame(X).add_prefix("x")
    features.join(pd.DataFrame(Y.astype(int)).add_prefix("y")).to_csv("data.csv", index=False)
    pd.DataFrame(queries).add_prefix("x").to_csv("rows.csv", index=False)
    config = {"data": "data.csv", "labels": "y*", "sampler": "grid", "ensemble": False}
    config["space"] = SPACE | {"graph_scaling": "standard"}
    Path("config.yaml").write_text(yaml.safe_dump(config | {"trials": 72, "out": "out"}))
    describe = "import pandas; print(pandas.read_csv('data.csv').describe())"
    yield (
        "`mlhl describe`, pandas",
        command(MLHL, "describe", "data.csv", "--labels", "y*"),
        command(sys.executable, "-c", describe),
    )
    yield "`mlhl search` of the same grid", command(MLHL, "search", "config.yaml"), None
    yield "`mlhl export`", command(MLHL, "export", "out", "--to", "model"), None
    yield (
        "`mlhl predict`, a script with MLflow",
        command(MLHL, "predict", "model", "rows.csv", "--out", "ours.csv"),
        command(sys.executable, "-c", PEER_PREDICT),
    )


def served(X, Y, queries):
    """One row through the loaded model."""
    if not Path("model").exists():
        list(commands(X, Y, queries))
    row, model = pd.read_csv("rows.csv")[:1], load_model("model")
    hybrid = model.estimator["hybrid"]
    yield (
        "One row: the hybrid, its low level",
        seconds(partial(hybrid.predict, queries[:1]), 200),
        seconds(partial(hybrid.low_level_.predict, queries[:1]), 200),
    )
    yield "One row: `load_model`", seconds(partial(model.predict, row), 200), None
    flavour = mlflow_module().pyfunc.load_model("model")
    yield "One row: `mlflow.pyfunc`", seconds(partial(flavour.predict, row), 50), None
    with serve("model", Path.cwd()) as post:
        assert post(as_split(row))[0] == 200
        yield "One row: HTTP", seconds(partial(post, as_split(row)), 50), None


def brief(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def rows(parts, data):
    for part in parts:
        for work, ours, peer in part(*data):
            yield work, brief(ours), *((brief(peer), f"{peer / ours:.1f}×") if peer else ("", ""))


def main():
    parts = {part.__name__: part for part in (estimators, search, commands, served)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, nargs="+", default=[400, 4000])
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for n in args.rows:
        print(f"{n:,} rows of 50 features and 10 labels, seed {args.seed}:\n")
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            table = rows(map(parts.get, args.parts), generate(n, n // 4, seed=args.seed))
            print_table(["Work", "mlhl", "Peer", "Times as fast"], table)


if __name__ == "__main__":
    main()
