"""Draw Figures 1 and 2 of Resende and Carneiro, on generated data of the same kind.

Usage: python examples/paper_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

from mlhl import HighLevelClassifier, HybridClassifier
from mlhl.graphs import GRAPHS, PAPER_MEASURES

MARKERS = {
    (1, 0): ("label 1", "^", "0.25"),
    (0, 1): ("label 2", "o", "tab:blue"),
    (1, 1): ("both", "s", "tab:green"),
}


def pattern_data():
    """Return a cloud (label 1), a line that runs into it (label 2), and the line's next point."""
    cloud = np.random.default_rng(0).uniform([0, -2], [5, 2], size=(90, 2))
    line = np.outer(np.arange(-8, 5) * 0.5 + 0.25, [1, 0.2])
    X = np.vstack([cloud, line[:-1]])
    Y = np.column_stack([X[:, 0] > 0, np.arange(len(X)) >= len(cloud)]).astype(int)
    return X, Y, line[-1:]


def hybrid_scores(X, Y, row, lams):
    """Return the row's score for each label, at each weight of the high-level term."""
    low = RandomForestClassifier(100, random_state=0)
    high = HighLevelClassifier(graph="sknn", k=10, weights=dict.fromkeys(PAPER_MEASURES, 1))
    models = (HybridClassifier(low_level=low, high_level=high, lam=lam) for lam in lams)
    return np.vstack([model.fit(X, Y).predict_proba(row) for model in models])


def draw_rows(axes, X, Y):
    for labels, (name, marker, colour) in MARKERS.items():
        axes.scatter(*X[(labels == Y).all(axis=1)].T, s=18, c=colour, marker=marker, label=name)
    axes.set(aspect="equal", xticks=[], yticks=[])


def pattern_figure():
    X, Y, row = pattern_data()
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 1])
    draw_rows(left, X, Y)
    left.scatter(*row.T, s=60, c="tab:red", marker="D", label="new row")
    left.set_title("The new row continues the line, inside the cloud")
    left.legend(loc="upper left")
    lams = np.linspace(0, 1, 6)
    right.set_prop_cycle(color=["0.25", "tab:blue"])
    right.plot(lams, hybrid_scores(X, Y, row, lams), marker="o", label=["label 1", "label 2"])
    right.axhline(0.5, color="0.6", linestyle=":", label="tau")
    right.set(title="Its hybrid score", xlabel="lam (0 is the forest alone)", ylim=(0, 1.05))
    right.legend(loc="lower right")
    return figure


def constructions_figure():
    rng = np.random.default_rng(1)
    groups = [((0, 0), 0.45, 22), ((2, 0.3), 0.6, 16), ((3.8, 0), 0.6, 22), ((4.2, 0.6), 1.0, 4)]
    X = np.vstack([rng.normal(centre, spread, size=(n, 2)) for centre, spread, n in groups])
    Y = np.repeat([(1, 0), (1, 1), (0, 1), (1, 0)], [n for *_, n in groups], axis=0)
    figure = Figure(figsize=(12, 4), layout="constrained")
    figure.suptitle("The graph of label 1, with k = 3 and epsilon = 0.35")
    data, *panels = figure.subplots(2, 3).flat
    draw_rows(data, X, Y)
    data.set_title("data")
    figure.legend(loc="outside lower center", ncols=3)
    for axes, kind in zip(panels, GRAPHS, strict=True):
        graph = HighLevelClassifier(graph=kind, k=3, epsilon=0.35).fit(X, Y).graphs_[0]
        segments = X[graph.vs["row"]][np.array(graph.get_edgelist())]
        axes.add_collection(LineCollection(segments, color="tab:red", linewidth=0.6, zorder=0))
        draw_rows(axes, X, Y)
        axes.set_title(f"{kind}: {graph.ecount()} edges")
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in {"pattern": pattern_figure, "constructions": constructions_figure}.items():
        draw().savefig(folder / f"{name}.png", dpi=120)
        print(folder / f"{name}.png")
