"""Search large sparse sets, and report the time, the memory and the gain over a plain baseline.

Usage: python benchmarks/scale.py [NAME=SECONDS ...] [--keep FOLDER]

Needs MLHL_DATA. The baseline is scikit-learn's logistic regression for each label, at its defaults.
"""

import argparse
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from common import MLHL, kept_folder, print_table
from sklearn.linear_model import LogisticRegression

from mlhl import BinaryRelevance
from mlhl.metrics import score
from search.evaluate.rows import Problem
from search.record.folder import read_json
from search.settings.config import SearchConfig

BUDGETS = ("bibtex=600", "tmc2007-500=600", "Imdb.arff.bz2=1200")


def memory(process):
    """Return the bytes of a process and its children, counting shared pages once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def measure(budget, kept):
    name, seconds = budget.split("=")
    source = str(Path(os.environ["MLHL_DATA"], "formats", name)) if "." in name else name
    command = [MLHL, "search", source, "--time", seconds, "--out", name]
    start, peak = time.perf_counter(), 0
    search = psutil.Popen(command, cwd=kept, stdout=subprocess.DEVNULL)
    while search.poll() is None:
        peak = max(peak, memory(search))
        time.sleep(1)
    took = time.perf_counter() - start
    result, trials = read_json(kept / name / "result.json"), pd.read_csv(kept / name / "trials.csv")
    graphs = ((trials.state == "complete") & (trials.param_graph != "none")).sum()
    problem = Problem.load(SearchConfig(data=source))
    predicted = BinaryRelevance(LogisticRegression()).fit(*problem.train).predict(problem.test.X)
    baseline = score("f1_weighted", problem.test.Y, predicted, predicted)
    costs = f"{seconds} s", f"{took:.0f} s", f"{peak / 2**30:.1f} GiB"
    counts = map(str, (len(trials), graphs, result["trials"]["failed"]))
    return name, *costs, *counts, f"{result['test']['f1_weighted']:.3f}", f"{baseline:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", default=BUDGETS)
    parser.add_argument("--keep", type=Path, help="leave the searches' results here")
    args = parser.parse_args()
    header = ["Data", "Budget", "Took", "Memory", "Trials", "With a graph", "Failed"]
    header += ["Weighted F1", "Baseline"]
    with kept_folder(args.keep) as kept:
        print_table(header, (measure(budget, kept) for budget in args.budgets))


if __name__ == "__main__":
    main()
