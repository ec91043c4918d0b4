"""Does the headline hold on fresh rows, when the data has a trap?

Usage: python benchmarks/honesty.py [--seed N] [--searches 60] [--trials 30]

Each search gets newly drawn data: its size, signal, column names and spellings are random. Where
the summary names an option, the search is run again with it. The exported model is then scored on
fresh rows from the same source.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from scipy.special import expit

from mlhl import load_model
from mlhl.metrics import score
from search.run import conduct
from search.settings.config import SearchConfig

FRESH = 6000


class Source:
    """Rows with some numbers and a text, and labels that depend on both and on chance."""

    def __init__(self, rng):
        self.rng, self.n = rng, int(rng.integers(600, 1500))
        self.d, n_labels = int(rng.integers(4, 10)), int(rng.integers(3, 7))
        self.labels = [f"y{j}" for j in range(n_labels)]
        self.weights = rng.normal(0, rng.uniform(1.5, 3) / self.d**0.5, (self.d, n_labels))
        self.offsets = rng.uniform(-1.5, 0.3, n_labels)

    def numbers(self, n):
        return self.rng.normal(size=(n, self.d))

    def table(self, X, shift=0.0):
        chance = expit(X @ self.weights + self.offsets + shift)
        Y = pd.DataFrame(1 * (self.rng.random(chance.shape) < chance), columns=self.labels)
        return pd.DataFrame(X.round(3)).add_prefix("x").join(Y)

    def rows(self, n):
        return self.table(self.numbers(n))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]


def no_trap(s):
    return s.rows(s.n), s.rows(FRESH)


def copies(s):
    rows = s.rows(s.n // 2)
    return rows.loc[rows.index.repeat(s.rng.integers(1, 6, len(rows)))].sample(frac=1), s.rows(
        FRESH
    )


def near_copies(s):
    words = ["".join(s.rng.choice(list("aeiklmnorstuü"), 6)) for _ in range(400)]

    def texts(n):
        rows = s.rows(n)
        said = [
            [f"{c}{'high' if x > 0 else 'low'}" for c, x in row.items()]
            for _, row in rows.filter(like="x").iterrows()
        ]
        return rows[s.labels].assign(
            text=[" ".join([*each, *s.rng.choice(words, 5)]) for each in said]
        )

    changes = (
        str.upper,
        str.title,
        "{}!!".format,
        '"{}"…'.format,
        lambda t: t.replace(" ", ",  ", 2),
    )
    rows = texts(s.n // 2)
    rows = rows.loc[rows.index.repeat(s.rng.integers(1, 5, len(rows)))]
    return rows.assign(text=[s.pick(str, *changes)(text) for text in rows.text]), texts(FRESH // 2)


def patients(s):
    name, spell = s.pick("patient_id", "CustomerID", "device id"), s.pick(int, "P-{}".format)

    def visits(n, first):
        own = np.repeat(np.arange(n), s.rng.integers(2, 7, n))
        X = s.numbers(n)[own] + 0.2 * s.numbers(len(own))
        habits = s.rng.normal(0, 2.5, (n, len(s.labels)))[own]
        return s.table(X, habits).assign(**{name: [spell(first + i) for i in own]})

    return visits(s.n // 3, 100), visits(FRESH // 2, 10_000)


def overlap(s):
    rows = s.rows(s.n)
    test = pd.concat([rows.sample(frac=s.rng.uniform(0.1, 0.5)), s.rows(s.n // 4)])
    return rows, s.rows(FRESH), test


def ticket_numbers(s):
    name, step = s.pick("ticket", "case no", "n", "Ref"), s.pick(2, 9, 300)
    rows = pd.concat([s.rows(s.n).sort_values(s.labels), s.rows(FRESH)])
    rows[name] = 7000 + s.rng.integers(1, step, len(rows), endpoint=True).cumsum()
    return rows[: s.n], rows[s.n :]


def label_copies(s):
    rows, fresh = no_trap(s)
    spellings = (
        lambda y: y.map({0: "open", 1: "closed"}),
        lambda y: 1.0 - y,
        lambda y: y * s.rng.integers(1, 9, len(y)),
        lambda y: y.map({1: "2026-03-01"}),
        lambda y: y.map({0: "no", 1: "Yes"}).mask(s.rng.random(len(y)) < 0.1),
    )
    after = {f"after_{label}": s.pick(*spellings)(rows[label]) for label in s.labels[:2]}
    return rows.assign(**after), fresh.assign(**dict.fromkeys(after))


def any_label(s):
    s.offsets -= 1.5
    rows, fresh = no_trap(s)
    failed = rows[s.labels].any(axis=1) ^ (s.rng.random(len(rows)) < 0.005)
    return rows.assign(failed=1 * failed), fresh.assign(failed=0)


def drift(s):
    n = s.n * 6 // 5  # The fresh rows are the period after the latest fifth.
    turn, start = s.rng.normal(0, 0.8, len(s.labels)), pd.Timestamp("2024-01-01")

    def at(times):
        X = s.numbers(len(times))
        rows = s.table(X, np.outer(X[:, 0] * (times / n - 0.5), 3 * turn))
        return rows.assign(day=(start + pd.to_timedelta(times // 3, "D")).strftime("%Y-%m-%d"))

    return at(s.rng.permutation(s.n)), at(s.rng.integers(s.n, n, FRESH))


def unknown_labels(s):
    both = no_trap(s)
    for rows in both:
        rows[s.labels] = rows[s.labels].mask(s.rng.random((len(rows), len(s.labels))) < 0.4)
    return both


def one_class(s):
    names = np.array(s.pick(range(len(s.labels)), [f"class {name}" for name in s.labels]))

    def rows(n):
        X = s.numbers(n)
        odds = X @ s.weights + s.offsets + s.rng.gumbel(size=(n, len(names)))
        return pd.DataFrame(X.round(3)).add_prefix("x").assign(y=names[odds.argmax(axis=1)])

    return rows(s.n), rows(FRESH)


def few_values(s):
    answers = s.rng.random((s.pick(12, 40, 90), len(s.labels))) < 0.4

    def rows(n):
        own = s.rng.integers(len(answers), size=n)
        Y = answers[own] ^ (s.rng.random((n, len(s.labels))) < 0.05)
        return pd.DataFrame(1 * Y, columns=s.labels).assign(site=[f"site{i}" for i in own])

    return rows(s.n), rows(FRESH)


TRAPS = [
    *(no_trap, copies, near_copies, patients, overlap, ticket_numbers),
    *(label_copies, any_label, drift, unknown_labels, one_class, few_values),
]


def named_options(cautions):
    """Return the settings that a reader of the summary would add."""
    text = " ".join(cautions)
    found = re.findall(r"--(groups|order-by) ('[^']+'|\w+)", text)
    options = {flag.replace("-", "_"): column.strip("'") for flag, column in found}
    if suspect := re.search(r"may give labels away: '([^']+)'", text):
        options["ignore"] = suspect[1]
    return options


def measure(trap, rng, trials):
    """Return the headline, its interval and the fresh score of one search."""
    rows, fresh, *test = trap(Source(rng))
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), {"labels": "y*", "trials": trials, "workers": 0}
        for key, table in zip(("data", "test"), (rows, *test), strict=False):
            table.to_csv(settings.setdefault(key, folder / f"{key}.csv"), index=False)
        outcome = conduct(SearchConfig(**settings, tracking=False, out=folder / "first"))
        if options := named_options(outcome.result["cautions"]):
            outcome = conduct(SearchConfig(**settings, **options, tracking=False, out=folder / "2"))
        model, headline = load_model(outcome.folder), outcome.result["headline"]
    predicted = model.predict(fresh)
    truth = pd.get_dummies(fresh.y.astype(str)) if "y" in fresh else fresh
    Y, on = truth[predicted.columns].to_numpy(float), predicted.to_numpy()
    return headline["score"], *headline["interval"], score(outcome.result["metric"], Y, on, on)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(10**6)))
    parser.add_argument("--searches", type=int, default=60)
    parser.add_argument("--trials", type=int, default=30)
    args = parser.parse_args()
    np.random.seed(args.seed)  # noqa: NPY002  For pandas' `sample`.
    traps = [TRAPS[i % len(TRAPS)] for i in range(args.searches)]
    found = pd.DataFrame(
        [
            measure(trap, np.random.default_rng([args.seed, i]), args.trials)
            for i, trap in enumerate(traps)
        ],
        [trap.__name__.replace("_", " ") for trap in traps],
        ["headline", "low", "high", "fresh"],
    )

    def row(name, own):
        covered = own.fresh.between(own.low, own.high).sum()
        means = (f"{100 * own[column].mean():.1f}" for column in ("headline", "fresh"))
        return name, *means, f"{covered} of {len(own)}"

    print(f"Seed {args.seed}")
    rows = [row(*each) for each in (*found.groupby(level=0, sort=False), ("all", found))]
    print_table(["Trap", "Headline", "On fresh rows", "Interval covers"], rows)


if __name__ == "__main__":
    main()
