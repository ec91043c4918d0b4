"""Rerun the three tables of the PCA-Spikey paper, draw its skewed data, and log both to MLflow.

The Wisconsin table reads wisconsin/breast-cancer-wisconsin.data (UCI repository) under --data.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from mlhl.spikey import CODES, SpikeyClassifier
from search.tracking import log_run

SLOPE, INTERCEPT = 1.6, 10.0
SIZES = (10, 100, 1000)
SKEW = np.array([[1, 0.9], [0.9, 1]])


class SideFrequencies(ClassifierMixin, BaseEstimator):
    """Give an SVM probabilities as Spikey has them: the class counts in each predicted region."""

    def __init__(self, svm):
        self.svm = svm

    def fit(self, X, y):
        self.svm_ = clone(self.svm).fit(X, y)
        self.counts_ = np.full((y.max() + 1, y.max() + 1), 0.5)
        np.add.at(self.counts_, (self.svm_.predict(X), y), 1)
        return self

    def predict_proba(self, X):
        counts = self.counts_[self.svm_.predict(X)]
        return counts / counts.sum(axis=1, keepdims=True)


SPIKEY = {
    f"{'PCA ' * pca}{code}": SpikeyClassifier(code=code, pca=pca)
    for pca in (True, False)
    for code in CODES
}
AVERAGED = {
    f"{name} averaged": clone(SPIKEY[name]).set_params(average=True)
    for name in ("PCA wt_sr", "wt_sr")
}
PEERS = {
    "SVM with hinge loss": SideFrequencies(SVC(kernel="linear")),
    "SVM with squared hinge loss": SideFrequencies(LinearSVC(random_state=0)),
    "logistic regression": LogisticRegression(),
}
METHODS = SPIKEY | AVERAGED | {k: make_pipeline(StandardScaler(), v) for k, v in PEERS.items()}


def skewed(n, rng):
    """Return ``n`` skewed points, their classes, and their true probabilities of class 1."""
    while True:
        X = rng.uniform(-50, 50, (n, 2)) @ SKEW
        truth = np.where(X[:, 1] > SLOPE * X[:, 0] + INTERCEPT, 0.95, 0.05)
        y = (rng.random(n) < truth).astype(int)
        if y.min() < y.max():  # the peers cannot be fitted to one class
            return X, y, truth


def load_wisconsin(folder):
    """Return the nine features and whether each tumour is malignant."""
    path = folder / "wisconsin" / "breast-cancer-wisconsin.data"
    table = pd.read_csv(path, header=None, index_col=0, na_values="?")
    # The 16 missing cells take the median, which is 1, the scale's floor, in any training fold.
    values = table.fillna(table.median()).to_numpy(float)
    return values[:, :-1], (values[:, -1] == 4).astype(int)


def divergences(model, n, seeds):
    """Return, for each seed, the mean KL divergence in nats on fresh points after ``n`` rows."""
    scores = []
    for rng in map(np.random.default_rng, range(seeds)):
        X, y, _ = skewed(n, rng)
        fresh, _, truth = skewed(10_000, rng)
        proba = clone(model).fit(X, y).predict_proba(fresh)
        scores.append(rel_entr(np.column_stack([1 - truth, truth]), proba).sum(axis=1).mean())
    return np.array(scores)


def fold_scores(model, X, y, folds):
    """Return each fold's summed log loss in nats, and its accuracy."""
    losses, accuracies = [], []
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y):
        proba = clone(model).fit(X[train], y[train]).predict_proba(X[test])
        losses.append(-np.log(proba[np.arange(len(test)), y[test]]).sum())
        accuracies.append(np.mean(proba.argmax(axis=1) == y[test]))
    return {"log loss": np.array(losses), "accuracy": np.array(accuracies)}


def run_tables(data, seeds, folds):
    """Return ``{table: {method: {column: scores}}}``."""
    iris, species = load_iris(return_X_y=True)
    wisconsin = load_wisconsin(data)
    experiments = {
        "Skewed": lambda model: {f"KL at {n}": divergences(model, n, seeds) for n in SIZES},
        "Wisconsin": lambda model: fold_scores(model, *wisconsin, folds),
        "Iris": lambda model: fold_scores(model, iris[:, 2:], species, folds),
    }
    return {
        title: {name: run(model) for name, model in METHODS.items()}
        for title, run in experiments.items()
    }


def as_good_as_best(scores, column):
    """Return the methods whose mean Student's t-test cannot tell from the best, at 95%."""
    pick = max if column == "accuracy" else min
    best = pick((row[column] for row in scores.values()), key=np.mean)

    def differs(other):
        summaries = [(s.mean(), s.std(ddof=1), len(s)) for s in (best, other)]
        return stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue < 0.05

    return {name for name, row in scores.items() if not differs(row[column])}


def markdown(title, scores):
    """Return a table of mean ± deviation, in bold where as good as the column's best."""
    columns = list(next(iter(scores.values())))
    marked = {column: as_good_as_best(scores, column) for column in columns}
    lines = [[title, *columns], ["---"] + ["--:"] * len(columns)]
    for name, row in scores.items():
        cells = []
        for column, values in row.items():
            digits = 2 if column == "log loss" else 4
            cell = f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"
            cells.append(f"**{cell}**" if name in marked[column] else cell)
        lines.append([name, *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw(path):
    """Draw the first seed's data at each size, with the true line and the lines found."""
    figure = Figure(figsize=(11, 4.3), layout="constrained")
    grid = np.linspace(-100, 100, 50)
    for axes, n in zip(figure.subplots(1, len(SIZES), sharey=True), SIZES, strict=True):
        X, y, _ = skewed(n, np.random.default_rng(0))
        for k, (colour, marker) in enumerate([("#8fb8de", "o"), ("#e69f00", "^")]):
            size = 8 if n > 100 else 24
            axes.scatter(*X[y == k].T, size, colour, marker=marker, lw=0, label=f"class {k}")
        axes.plot(grid, SLOPE * grid + INTERCEPT, color="black", lw=1, label="true line")
        absent = []
        for name, colour, style in [("PCA wt_sr", "#c2185b", "--"), ("wt_sr", "#00796b", ":")]:
            model = clone(SPIKEY[name]).fit(X, y)
            if model.coef_.any():
                a, b = model.coef_[0]
                foot = -model.intercept_ * model.coef_[0]
                axes.axline(foot, foot + np.array([-b, a]), c=colour, ls=style, lw=2, label=name)
            else:
                absent.append(f"{name}: no line")
        axes.text(0.97, 0.03, "\n".join(absent), transform=axes.transAxes, ha="right")
        axes.set(title=f"N = {n}", xlabel="x", ylabel="y", xlim=(-100, 100), ylim=(-100, 100))
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("MLHL_DATA", "."))
    parser.add_argument("--out", type=Path, default=Path("runs/spikey-paper"))
    parser.add_argument("--seeds", type=int, default=20, help="skewed data sets of each size")
    parser.add_argument("--folds", type=int, default=10, help="folds of Wisconsin and Iris")
    args = parser.parse_args()
    if min(args.seeds, args.folds) < 2:
        parser.error("--seeds and --folds must be at least 2, to give a deviation")
    try:
        tables = run_tables(args.data, args.seeds, args.folds)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing; name its data folder with --data or MLHL_DATA")

    report = "\n".join(markdown(title, scores) for title, scores in tables.items())
    print(report)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "tables.md").write_text(report, encoding="utf-8")
    draw(args.out / "spikey-skewed.png")

    params = {"seeds": args.seeds, "folds": args.folds}
    parent = log_run("paper tables", experiment="spikey-paper", params=params, artifacts=args.out)
    for name in METHODS:
        metrics = {
            f"{title}/{column}/{statistic}": value
            for title, scores in tables.items()
            for column, values in scores[name].items()
            for statistic, value in [("mean", values.mean()), ("deviation", values.std(ddof=1))]
        }
        log_run(name, experiment="spikey-paper", metrics=metrics, parent=parent)
    print(f"Wrote {args.out} and logged MLflow run {parent}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
