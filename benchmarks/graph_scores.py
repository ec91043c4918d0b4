"""What each graph score adds to a weak and a strong low level, on training folds only.

Usage: python benchmarks/graph_scores.py [--embed]

The graph (kind and k), lam and tau are chosen on four folds and scored on the fifth, in turn.
With --embed, both levels work on the default embeddings of the banking set's texts.
"""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
from real_sets import SETS
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlhl import load_dataset
from mlhl.data import DEFAULT_EMBEDDER, Embedder, Encoder, Scaler, as_dataset, assign_folds
from mlhl.graphs import DEFAULT_WEIGHTS, PAPER_MEASURES, find_neighbours, measure
from mlhl.lowlevel import make_low_level
from mlhl.sweep import sweep

DATA = ("banking",) if "--embed" in sys.argv else ("birds", "emotions", "flags", "scene", "yeast")
METRIC = "f1_weighted"
LAMS, TAUS = np.linspace(0, 1, 11), np.linspace(0.05, 0.95, 37)
GRAPHS = list(itertools.product(("knn", "sknn"), (5, 15)))
DIRECT, COPYING = ("vote", "pagerank", "access"), ("path_length", "closeness", "core")
#: The measures that copy a graph for each row are tried only up to this many rows.
SMALL = 500


def scores_of(evidence, labels):
    """Yield each score's name and its H for every fold, from one graph's evidence."""
    yield "the paper's three", [each.score(DEFAULT_WEIGHTS) for each in evidence]
    yield "any neighbour has the label", [each.linked.astype(float) for each in evidence]
    for name in evidence[0].measures[len(PAPER_MEASURES) :]:
        yield f"`{name}`", [each.score({name: 1}) for each in evidence]
    cells = [
        np.dstack([*(each.score({name: 1}) for name in (*PAPER_MEASURES, "vote")), each.linked])
        for each in evidence
    ]
    learned = []
    for fold, own in enumerate(cells):
        X, y = (np.concatenate(each[:fold] + each[fold + 1 :]) for each in (cells, labels))
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(X.reshape(y.size, -1), y.ravel())
        learned.append(
            model.predict_proba(own.reshape(-1, own.shape[2]))[:, 1].reshape(own.shape[:2])
        )
    yield "a logistic model of the three, links and vote", learned


def nested(candidates, C, labels, lams=LAMS):
    grids = np.array(
        [
            [sweep(METRIC, *fold, lams, TAUS) for fold in zip(C, H, labels, strict=True)]
            for H in candidates
        ]
    )
    grids = grids.swapaxes(0, 1).reshape(len(labels), -1)
    return 100 * np.mean([grid[(grids.sum(axis=0) - grid).argmax()] for grid in grids])


def training_rows(name):
    if name not in SETS:
        return load_dataset(name, split="train")
    data = load_dataset(Path(os.environ["MLHL_DATA"], SETS[name].train), **SETS[name].options)
    embeddings = Embedder.find(DEFAULT_EMBEDDER)(data.X.iloc[:, 0].tolist())
    return as_dataset(embeddings, data.Y)


def gains(name):
    data = training_rows(name)
    folds, splits = assign_folds(data.Y, 5, random_state=0), []
    for fold in range(5):
        rows = data.X[folds != fold]
        prepare = make_pipeline(Encoder(data.schema), Scaler("standard")).fit(rows)
        splits.append(
            (
                prepare.transform(rows),
                data.Y[folds != fold],
                prepare.transform(data.X[folds == fold]),
            )
        )
    labels = [data.Y[folds == fold] for fold in range(5)]
    measures = PAPER_MEASURES + DIRECT + (COPYING if len(folds) <= SMALL else ())
    found, candidates = [find_neighbours(*split, k=15) for split in splits], {}
    for graph, k in GRAPHS:
        evidence = [
            measure(n, *s, graph=graph, k=k, measures=measures)
            for n, s in zip(found, splits, strict=True)
        ]
        for score, H in scores_of(evidence, labels):
            candidates.setdefault(score, []).append(H)
    for model in ("br-nb", "kernel-ridge"):
        C = [make_low_level(model, {}, 0).fit(X, Y).predict_proba(rows) for X, Y, rows in splits]
        alone = nested([C], C, labels, LAMS[:1])
        yield model, "none: `lam = 0`, tuned `tau`", f"{alone:.1f}"
        for score, each in candidates.items():
            yield model, score, f"{nested(each, C, labels) - alone:+.1f}"


def main():
    table = {}
    for name in DATA:
        for model, score, value in gains(name):
            table.setdefault(score, {})[model, name] = value
    print(f"| Graph score | {' | '.join(DATA)} |\n" + "|---" * (len(DATA) + 1) + "|")
    for score, row in table.items():
        cells = (
            " / ".join(value for (_, data), value in row.items() if data == name) for name in DATA
        )
        print(f"| {score} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
