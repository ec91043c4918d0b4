"""Search large generated sets, and report the time, the memory and the score beside a peer's.

Usage: python benchmarks/scale.py --out DIR [KIND:ROWS:SECONDS ...]

KIND is table or tags. The peer is a small scikit-learn network on 50,000 rows of a table, and
Omikuji on tags, which needs `pip install omikuji`. Both are scored on further generated rows.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from common import MLHL, print_table
from large_sets import mixed_table, tagged_texts
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder

from mlhl import load_model
from search.record.folder import read_json

WORK = ("table:500000:120", "table:1000000:300", "tags:200000:600")
TEST_ROWS, PEER_ROWS = 10_000, 50_000


def memory(process):
    """Return the bytes of a process and its children, counting shared pages once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def search(train, out, *options):
    """Run the command, and return its model and the table's cells for what it took."""
    train.to_csv(file := out.with_suffix(".csv"), index=False)
    command = [MLHL, "search", file, "--out", out, *options]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=out.parent, stdout=sys.stderr)
    while process.poll() is None:
        peak = max(peak, memory(process))
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(2)
    took, trials = time.perf_counter() - start, read_json(out / "result.json")["trials"]
    return load_model(out), [f"{took:.0f} s", f"{peak / 2**30:.1f} GiB", str(trials["complete"])]


def table(n_rows, out, seconds):
    rows, best = mixed_table(n_rows + TEST_ROWS)
    X, Y = rows.filter(regex="^[xc]"), rows.filter(like="y").to_numpy()
    options = "--labels", "y*", "--metric", "roc_auc_macro", "--time", seconds
    model, costs = search(rows[:n_rows], out, *options)
    start = time.perf_counter()
    flags = make_column_transformer(
        (OneHotEncoder(), list(X.filter(like="c"))), remainder="passthrough"
    )
    peer = make_pipeline(flags, MLPClassifier(64, max_iter=15, random_state=0))
    peer.fit(X[:PEER_ROWS], Y[:PEER_ROWS])
    answers = model.predict_proba(X[n_rows:]), best[n_rows:], peer.predict_proba(X[n_rows:])
    took = time.perf_counter() - start
    ours, most, theirs = (f"{roc_auc_score(Y[n_rows:], proba):.4f}" for proba in answers)
    return *costs, ours, most, f"{theirs} ({took:.0f} s)"


def tags(n_rows, out, seconds):
    import omikuji

    rows = tagged_texts(n_rows + TEST_ROWS)
    options = "--labels", "tags", "--metric", "precision_at_1", "--time", seconds
    model, costs = search(rows[:n_rows], out, *options)
    start, truth = time.perf_counter(), rows.tags.str.split("|")
    words, names = TfidfVectorizer(sublinear_tf=True), MultiLabelBinarizer(sparse_output=True)
    X, Y = words.fit_transform(rows.text[:n_rows]), names.fit_transform(truth[:n_rows])
    with out.with_suffix(".svm").open("wb") as file:
        file.write(f"{n_rows} {X.shape[1]} {Y.shape[1]}\n".encode())
        dump_svmlight_file(X, Y, file, multilabel=True)
    peer = omikuji.Model.train_on_data(file.name, n_threads=2)
    queries = (zip(x.indices, x.data, strict=True) for x in words.transform(rows.text[n_rows:]))
    firsts = [names.classes_[peer.predict(list(query), top_k=1)[0][0]] for query in queries]
    took = time.perf_counter() - start
    answers = model.predict_proba(rows[["text"]][n_rows:]).idxmax(axis=1), firsts
    ours, theirs = (
        np.mean([*map(list.__contains__, truth[n_rows:], each, strict=True)]) for each in answers
    )
    return *costs, f"{ours:.4f}", "", f"{theirs:.4f} ({took:.0f} s)"


def measure(work, out):
    kind, n_rows, seconds = work.split(":")
    run = {"table": table, "tags": tags}[kind]
    cells = run(int(n_rows), out / work.replace(":", "-"), seconds)
    return kind, f"{int(n_rows):,}", f"{seconds} s", *cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=WORK)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    header = [
        "Data",
        "Rows",
        "Budget",
        "Took",
        "Memory",
        "Trials",
        "Score",
        "Best possible",
        "Peer",
    ]
    print_table(header, (measure(work, args.out) for work in args.work))


if __name__ == "__main__":
    main()
