"""Plant causes in real data, search it, and see whether the explanations name them, and how soon.

Each planted label follows one word or column, and is wrong on a few rows. The sets keep their own
labels, which are explained too. The time is that of the whole `mlhl predict --explain` command.

Usage: python benchmarks/explaining.py [--trials N] [--workers N] [--keep DIR] [NAME ...]

Needs MLHL_DATA. With --keep, a search that is in that folder already is not run again.
"""

import argparse
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from common import MLHL, kept_folder, print_table, seconds

from mlhl import load_model

N_TRAIN, N_TEST = 4000, 1000
#: A space in which every model has label graphs, and gives them weight.
GRAPHS = {"graph": ["knn", "sknn"], "lam": {"low": 0.2, "high": 0.5}}


def read(file, **options):
    path = Path(os.environ["MLHL_DATA"], file)
    rows = pd.read_csv(path, dtype=str, keep_default_na=False, **options)
    return rows.sample(N_TRAIN + N_TEST, random_state=7).reset_index(drop=True)


def plant(rows, column, word, share, rng):
    """Put a word somewhere into a share of a column's texts, and return which got it."""
    chosen = rng.random(len(rows)) < share
    for row in np.flatnonzero(chosen):
        words = rows.at[row, column].split()
        words.insert(rng.integers(len(words) + 1), word)
        rows.at[row, column] = " ".join(words)
    return chosen


def comments(rng):
    """Return rows with a column of tags, and the rows that have each (column, word)."""
    rows = read("goemotions/train.tsv", sep="\t", names=["text", "tags", "id"]).drop(columns="id")
    shares = {"refund": 0.2, "Invoice": 0.08, "outage": 0.03}
    return rows, {("text", w): plant(rows, "text", w, share, rng) for w, share in shares.items()}


def films(rng):
    rows = read("netflix/netflix_titles.csv.gz").rename(columns={"listed_in": "tags"})
    return rows, {
        ("description", "zeppelin"): plant(rows, "description", "zeppelin", 0.1, rng),
        ("country", "India"): rows["country"].str.contains("India"),
        ("rating", None): rows["rating"] == "TV-14",
        ("release_year", None): rows["release_year"].astype(int) < 2014,
        ("date_added", None): rows["date_added"] > "2020-07",
    }


def orders(rng):
    """Generate numbers and categories. One cause is on most rows, and one in a middle band."""
    n = N_TRAIN + N_TEST
    rows = pd.DataFrame(rng.normal(50, 10, (n, 20)).round(1)).add_prefix("size ")
    for j in range(5):
        rows[f"shop {j}"] = rng.choice(list("abcdefgh"), n)
    rows["tags"] = ""
    return rows, {
        ("size 3", None): rows["size 3"] > 60,
        ("size 7", None): rows["size 7"] < 55,
        ("size 11", None): rows["size 11"].between(46, 54),
        ("shop 2", None): rows["shop 2"] == "c",
    }


CASES = {
    "goemotions": (comments, {}),
    "goemotions-graphs": (comments, GRAPHS),
    "netflix": (films, {}),
    "netflix-graphs": (films, GRAPHS),
    "table": (orders, {}),
    "table-graphs": (orders, GRAPHS),
}


def measure(name, folder, args):
    make, space = CASES[name]
    rng, out, test = np.random.default_rng(0), folder / name, folder / f"{name}-test.csv"
    rows, causes = make(rng)
    labels = {cause: f"planted {j}" for j, cause in enumerate(causes)}
    truth = {c: np.asarray(on) ^ (rng.random(len(rows)) < 0.01) for c, on in causes.items()}
    for cause, on in truth.items():
        rows.loc[on, "tags"] += f",{labels[cause]}"
    rows["tags"] = rows["tags"].str.strip(",")
    rows[:N_TRAIN].to_csv(train := folder / f"{name}-train.csv", index=False)
    rows[N_TRAIN:].to_csv(test, index=False)
    if not (out / "model").exists():
        config = {"data": str(train), "labels": "tags", "out": str(out), "space": space}
        config |= {"trials": args.trials, "folds": 3, "workers": args.workers, "tracking": False}
        (file := folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
        subprocess.run([MLHL, "search", file], check=True, stdout=subprocess.DEVNULL)
    command = [MLHL, "predict", out, test, "--tags", "--explain", "--out", out / "reasons.csv"]
    taken = seconds(partial(subprocess.run, command, check=True), repeat=1)

    model, rows = load_model(out), rows[N_TRAIN:]
    planted = model.predict(rows)[list(labels.values())]
    reasons, counts = model.explain(rows, labels=planted), []
    for (column, word), label in labels.items():
        hits = rows.index[(planted[label] == 1) & truth[column, word][N_TRAIN:]]
        named = reasons[(reasons["label"] == label) & (reasons["column"] == column)]
        named = named if word is None else named[named["value"] == word]
        counts.append((hits.isin(named.index).sum(), len(hits)))
    found, n_hits = np.array(counts).T
    hybrid = model.estimator["hybrid"]
    members = len(getattr(hybrid.low_level_, "weights_", [1]))
    shares = f"{found.sum() / n_hits.sum():.1%}", f"{(found / n_hits)[n_hits > 0].min():.1%}"
    return [name, str(members), f"{hybrid.lam:.2f}", f"{n_hits.sum():,}", *shares, f"{taken:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--trials", type=int, default=10, help="of each search")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    args = parser.parse_args()
    header = ["Data", "Members", "lam", "True positives", "Cause in the first 3", "Worst label"]
    with kept_folder(args.keep) as folder:
        rows = (measure(name, folder, args) for name in args.names or CASES)
        print_table([*header, f"{N_TEST:,} rows (s)"], rows)


if __name__ == "__main__":
    main()
