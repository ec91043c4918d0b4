"""Does --precision keep its promise on fresh rows, and what does it cost in recall?

Usage: python benchmarks/promise.py [--searches 200] [--seed 0] [--rows 10000] [--precision 0.9]
                                    [--data plain copies groups]

Each search gets newly drawn rows, and chooses among two models and their blend. Its exported model
then answers fresh rows, whose true chance of each label is known. The threshold in hindsight is
the one with the most recall among those that keep the promise on the fresh rows.
"""

import argparse
import logging

import numpy as np
from common import print_table
from scipy.special import expit
from scipy.stats import norm

from search import MultiLabelSearchCV

FRESH, FEATURES = 50_000, 8
#: Each label's share of the rows, and the standard deviation of its log odds.
LABELS = [(0.4, 3), (0.3, 6), (0.2, 4), (0.1, 8), (0.03, 8), (0.01, 8), (0.2, 1.5)]
SPACE = {"low_level": ["br-logistic", "br-nb"], "graph": "none"}


def draw(rng, weights, n_rows, kind):
    """Return rows, each label's chance and outcome, and the rows' groups."""
    sizes = np.ones(n_rows, int) if kind == "plain" else rng.geometric(1 / 3, n_rows)
    unit = np.repeat(np.arange(n_rows), sizes)[:n_rows]
    X, hidden = rng.normal(size=(n_rows, FEATURES))[unit], 0
    if kind == "groups":  # Their rows are alike, and share a cause that no feature shows.
        X = 0.8 * X + 0.6 * rng.normal(size=X.shape)
        hidden = rng.normal(size=(n_rows, len(LABELS)))[unit] - 0.2 * (sizes[unit, None] - 5)
    shares, spreads = np.transpose(LABELS)
    offsets = norm.ppf(shares) * np.hypot(spreads, 1.7)  # A sigmoid is nearly a normal ogive.
    chance = expit(X @ weights * spreads + offsets + hidden)
    luck = rng.random(chance.shape)
    Y = (luck[unit] if kind == "copies" else luck) < chance
    return X, chance, Y.astype(np.int8), unit if kind == "groups" else None


def simulate(seed, n_rows, precision, kind):
    """Return each label's true precision, its true recall, and its recall in hindsight."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(FEATURES, len(LABELS)))
    weights /= np.linalg.norm(weights, axis=0)
    X, _, Y, groups = draw(rng, weights, n_rows, kind)
    search = MultiLabelSearchCV(
        SPACE, precision=precision, n_trials=3, cv=3, n_jobs=0, tracking=False, random_state=seed
    )
    model = search.fit(X, Y, groups=groups).best_estimator_
    X, chance, _, _ = draw(rng, weights, FRESH, kind)
    scores = model["hybrid"].hybrid_score(model["encode"].transform(X))
    on = model["hybrid"].decide(scores)
    hits, positives = (chance * on).sum(axis=0), chance.sum(axis=0)
    ranked = np.take_along_axis(chance, np.argsort(-scores, axis=0), axis=0).cumsum(axis=0)
    best = (ranked * (ranked >= precision * np.arange(1, FRESH + 1)[:, None])).max(axis=0)
    return (
        hits / np.where(on.any(axis=0), on.sum(axis=0), np.nan),
        hits / positives,
        best / positives,
    )


def lines(args):
    for kind in args.data:
        seeds = range(args.seed, args.seed + args.searches)
        runs = np.array([simulate(seed, args.rows, args.precision, kind) for seed in seeds])
        for (share, spread), (true, recall, best) in zip(LABELS, runs.T, strict=True):
            yield [
                kind,
                f"{share:.0%}",
                f"{spread:g}",
                f"{np.isfinite(true).mean():.1%}",
                f"{(true < args.precision).mean():.1%}",
                f"{recall.mean():.3f}",
                f"{best.mean():.3f}",
                f"{recall.sum() / best.sum():.0%}" if best.any() else "-",
            ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = ["plain", "copies", "groups"]
    parser.add_argument("--searches", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--precision", type=float, default=0.9)
    parser.add_argument("--data", nargs="+", choices=kinds, default=kinds)
    logging.getLogger("mlhl").setLevel(logging.ERROR)
    header = ["Data", "Label's share", "Signal", "Predicted", "Promise broken", "Recall"]
    print_table([*header, "In hindsight", "Ratio"], lines(parser.parse_args()))


if __name__ == "__main__":
    main()
