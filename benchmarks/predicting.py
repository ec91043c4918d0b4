"""Time `mlhl predict` on a million rows, against reading the file and calling the bare model.

The peer is a script that loads the same model, reads the whole file with pandas and calls the
estimator's own method. It writes nothing. Both are whole processes, with their start-up.

Usage: python benchmarks/predicting.py [--rows N] [MODEL ...] [--keep DIR] [--forms FORM ...]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import MLHL, kept_folder, print_table

from mlhl.data import Schema
from mlhl.export import Model, save_model
from mlhl.recipes import Recipes

N_LABELS, N_TRAIN = 30, 5000
MODELS = {"linear": {"low_level": "br-logistic"}, "boosting": {"low_level": "br-boosting"}}
FORMS = ("labels", "tags", "top=3", "proba")
PEER = """
import sys, pandas, mlhl
estimator = mlhl.load_model(sys.argv[1]).estimator
rows = pandas.read_csv(sys.argv[2])
estimator.predict(rows)
"""


def generate(n):
    """Return rows of an identifier, 20 numbers and 5 categories."""
    rng = np.random.default_rng(0)
    numbers = {f"n{j}": rng.normal(size=n).round(4) for j in range(20)}
    values = pa.array([f"v{i}" for i in range(20)])
    categories = {f"c{j}": values.take(rng.integers(len(values), size=n)) for j in range(5)}
    return pa.table({"id": np.arange(n), **numbers, **categories})


def prepare(folder, n_rows, names):
    for n in (n_rows // 4, n_rows):
        if not (file := folder / f"{n}.csv").exists():
            pyarrow.csv.write_csv(generate(n), file, pyarrow.csv.WriteOptions(quoting_style="none"))
    X = generate(N_TRAIN).to_pandas().drop(columns="id")
    scores = X.filter(like="n") @ np.random.default_rng(1).normal(size=(20, N_LABELS))
    Y = pd.DataFrame(scores > scores.quantile(0.9), dtype=int).add_prefix("label ")
    schema = Schema.infer(X, Y)
    for name in names:
        if not (folder / name).exists():
            params = {"scaling": "standard", "graph": "none", "lam": 0, "tau": 0.5, "rule": "tau"}
            estimator = Recipes(schema).model(params | MODELS[name]).fit(X, Y)
            save_model(Model(estimator, schema), folder / name)


def run(*command):
    """Return a process's seconds and its largest resident memory in MB."""
    # A process starts with the memory of the one that made it, so a small one stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", measure, *map(os.fspath, command)])
    return time.perf_counter() - start, int(kilobytes) / 1000


def compare(folder, name, n_rows, forms):
    model, short, file = folder / name, folder / f"{n_rows // 4}.csv", folder / f"{n_rows}.csv"
    options = "--keep", "id", "--out", folder / "answers.csv"
    memory = run(MLHL, "predict", model, short, *options)[1]
    yield [name, "`predict`, a quarter of the rows", "", "", f"{memory:,.0f}"]
    peer, memory = run(sys.executable, "-c", PEER, model, file)
    yield [name, "`read_csv` and the bare model", f"{peer:.1f}", "", f"{memory:,.0f}"]
    for form in forms:
        flags = [] if form == "labels" else [f"--{form}"]
        ours, memory = run(MLHL, "predict", model, file, *options, *flags)
        command = " ".join(["predict", *flags])
        yield [name, f"`{command}`", f"{ours:.1f}", f"{ours / peer:.2f}", f"{memory:,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--forms", nargs="*", default=FORMS, help="of the output, such as tags")
    args = parser.parse_args()
    with kept_folder(args.keep) as folder:
        prepare(folder, args.rows, names := args.names or list(MODELS))
        rows = (row for name in names for row in compare(folder, name, args.rows, args.forms))
        print_table(["Model", "Work", "Seconds", "Ratio", "Memory (MB)"], rows)


if __name__ == "__main__":
    main()
