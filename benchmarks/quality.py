"""Test scores of the default search on text, mixed tables and many labels, beside three peers.

Usage: python benchmarks/quality.py --out DIR [--seconds 300] [--embed] [--data NAME...]

Each peer is installed into an environment of its own under DIR. What DIR already holds is not run
again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from common import MLHL, print_table
from real_sets import SETS, files
from scipy import sparse

from mlhl import load_dataset, load_model
from mlhl.metrics import score

TEXTS = ("goemotions", "banking", "cooking", "netflix")
#: Each peer's packages, and the sets that it is made for.
PEERS = {
    "script": (["scikit-learn", "pandas"], (*TEXTS, "delicious", "tox21")),
    "fastText": (["fasttext-wheel", "numpy<2", "pandas"], TEXTS),
    "CatBoost": (["catboost"], ("steel", "machines")),
}
#: A set with so few positive rows that one search says little.
SEEDS = {"machines": 3}


def python_of(peer, args):
    python = args.fasttext_python if peer == "fastText" else sys.executable
    folder = args.out / "peers" / peer
    if not (folder / "installed").exists():
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS[peer][0]], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def ours(args, name, paths, test, seed):
    """Search, and score the exported model on every test row."""
    spec = SETS[name]
    out = args.out / f"{name}-{args.seconds}s{'-embed' * args.embed}-{seed}"
    if not (out / "result.json").exists():
        config = {"data": str(paths[0]), "test": str(paths[1]), "metric": spec.metric}
        config |= {"time": args.seconds, "seed": seed, "embed": args.embed, **spec.options}
        (args.out / "config.yaml").write_text(yaml.safe_dump(config))
        command = [MLHL, "search", "config.yaml", "--out", out, "--resume"]
        subprocess.run(command, check=True, cwd=args.out, stdout=sys.stderr)
    model = load_model(out)
    answers = model.predict(test.X).to_numpy(), model.predict_proba(test.X).to_numpy()
    return scored(name, test, *answers), json.loads((out / "result.json").read_text())["seconds"]


def theirs(args, name, peer, train, test):
    rows, answers = args.out / f"{name}-rows", args.out / f"{name}-{peer}.npz"
    if not answers.exists():
        rows.mkdir(exist_ok=True)
        # scikit-learn shuffles more than 128 labels of int8.
        np.save(rows / "Y.npy", train.Y.astype(np.result_type(train.Y, np.int16)))
        for part, X in (("train", train.X), ("test", test.X)):
            if sparse.issparse(X):
                sparse.save_npz(rows / f"{part}.npz", X)
            else:
                pd.DataFrame(X).to_csv(rows / f"{part}.csv", index=False)
        script = Path(__file__).with_name("quality_peers.py")
        command = [python_of(peer, args), script, peer, name, rows, answers]
        subprocess.run(command, check=True, stdout=sys.stderr)
    found = np.load(answers)
    return scored(name, test, found["predicted"], found["proba"]), float(found["seconds"])


def scored(name, test, predicted, proba):
    """Return the metric in percent. A tag that only test rows have counts as missed."""
    Y, more = np.column_stack([test.Y, *test.unseen.values()]), [(0, 0), (0, len(test.unseen))]
    proba = np.pad(proba, more, constant_values=proba.min())
    return 100 * score(SETS[name].metric, Y, np.pad(predicted, more), proba)


def row(args, name):
    spec, paths = SETS[name], files(name, Path(os.environ["MLHL_DATA"]).resolve(), args.out)
    train = load_dataset(paths[0], **spec.options)
    reading = {key: spec.options[key] for key in ("header", "blank_labels") if key in spec.options}
    test = load_dataset(paths[1], schema=train.schema, **reading)
    runs = [ours(args, name, paths, test, seed) for seed in range(SEEDS.get(name, 1))]
    results = [np.mean(runs, axis=0)] + [
        theirs(args, name, peer, train, test) if name in PEERS[peer][1] else None for peer in PEERS
    ]
    cells = ["" if each is None else f"{each[0]:.1f} ({each[1]:.0f} s)" for each in results]
    return [name, f"`{spec.metric}`", *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--fasttext-python", default="python3.11", help="it needs an older one")
    parser.add_argument("--embed", action="store_true")
    parser.add_argument(
        "--data", nargs="*", default=list(SETS), help="none only installs the peers"
    )
    args = parser.parse_args()
    for peer in PEERS:
        python_of(peer, args)
    print_table(["Data", "Metric", "mlhl", *PEERS], (row(args, name) for name in args.data))


if __name__ == "__main__":
    main()
