"""Time loading large generated files beside pandas, and how its cost grows with their size.

Usage: python benchmarks/loading.py [peer] [growth] [--megabytes 500] [--seed N]

mlhl's time is for a finished data set, with its checks. pandas only parses the file.
"""

import argparse
import gc
import multiprocessing
import os
import secrets
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from common import print_table

from mlhl import load_dataset

REPEATS = 5


def numbers(rng, n, width=50):
    """Measurements, and ten 0/1 labels."""
    features = {f"x{j}": (rng.normal(size=n) * 10 ** (j % 3)).round(6) for j in range(width)}
    return pa.table(features | {f"y{j}": rng.integers(2, size=n) for j in range(10)})


def words(rng, n):
    return np.array(["".join(letters) for letters in rng.choice(list("abcdefghijé"), (n, 6))])


def mixed(rng, n):
    """An identifier, numbers with gaps, categories, a date, a short text and tags."""
    vocabulary = words(rng, 5000)
    table = {"id": np.arange(n), "day": pa.array(rng.integers(15e8, 17e8, n), pa.timestamp("s"))}
    for j in range(6):
        table[f"x{j}"] = pa.array(rng.normal(size=n).round(4), mask=rng.random(n) < 0.1)
        table[f"c{j}"] = pa.array(vocabulary).take(rng.integers(4 ** (j + 1), size=n))
    return pa.table(table | {"text": texts(rng, n, 8), "y": tags(rng, n)})


def prose(rng, n):
    """Quoted text of 40 words, and tags."""
    return pa.table({"text": texts(rng, n, 40), "y": tags(rng, n)})


def texts(rng, n, length):
    sentences = [
        " ".join(row) + ", and so on" for row in rng.choice(words(rng, 5000), (20_000, length))
    ]
    return pa.array(sentences).take(rng.integers(len(sentences), size=n))


def tags(rng, n):
    sets = ["|".join(rng.choice(list("abcdefghijkl"), 3, replace=False)) for _ in range(500)]
    return pa.array(sets).take(rng.integers(len(sets), size=n))


def write(make, megabytes, rng, path):
    """Write a file of about this size."""
    pyarrow.csv.write_csv(make(rng, 5000), path)
    pyarrow.csv.write_csv(make(rng, int(5000 * 1e6 * megabytes / path.stat().st_size)), path)
    os.sync()  # Or the system would still be writing it during the first runs.


def timed(function):
    gc.collect()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def peer(rng, megabytes, path):
    """The median of runs that take turns."""
    for make in (numbers, mixed, prose):
        write(make, megabytes, rng, path)
        readers = (
            partial(load_dataset, path, labels="y*"),
            partial(pd.read_csv, path, engine="pyarrow"),
        )
        runs = [[timed(read) for read in readers] for _ in range(REPEATS)]
        ours, theirs = map(statistics.median, zip(*runs, strict=True))
        size = f"{path.stat().st_size / 1e6:.0f}"
        yield make.__name__, size, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"


def cost(path):
    """Return the seconds of one load in this process, and the most memory that it added."""
    import resource

    before = psutil.Process().memory_info().rss
    seconds = timed(partial(load_dataset, path, labels="y*"))
    return seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def apart(path):
    """Return the least cost over new processes, which do not inherit this one's peak.

    On a virtual machine, the time to get gigabytes of fresh memory varies widely.
    """
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return np.min(list(pool.map(cost, [path] * REPEATS)), axis=0)


def growth(rng, megabytes, path):
    """Ten times the rows, or the columns."""
    writers = {
        f"{make.__name__}, rows": lambda k, make=make: write(make, megabytes * k / 10, rng, path)
        for make in (numbers, mixed)
    }
    writers["50 rows, 10,000 columns"] = lambda k: pyarrow.csv.write_csv(
        numbers(rng, 50, 10_000 * k), path
    )
    for name, write_at in writers.items():
        small, large = ((write_at(k), apart(path))[1] for k in (1, 10))
        ratios = large / small
        yield (
            name,
            f"{small[0]:.2f} to {large[0]:.2f} s: {ratios[0]:.1f}×",
            f"{small[1] / 1e6:,.0f} to {large[1] / 1e6:,.0f} MB: {ratios[1]:.1f}×",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peer", "growth"])
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    args = parser.parse_args()
    print(f"Seed {args.seed}:\n")
    with tempfile.TemporaryDirectory() as scratch:
        given = np.random.default_rng(args.seed), args.megabytes, Path(scratch, "rows.csv")
        if "peer" in args.parts:
            print_table(["File", "MB", "mlhl (s)", "pandas (s)", "Ratio"], peer(*given))
        if "growth" in args.parts:
            print_table(["Ten times the size of", "Time", "Memory"], growth(*given))


if __name__ == "__main__":
    main()
