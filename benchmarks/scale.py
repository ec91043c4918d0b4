"""Search large sparse sets, and report the time, the memory and the gain over a plain baseline.

Usage: python benchmarks/scale.py [NAME=SECONDS ...]

Needs MLHL_DATA. The baseline is scikit-learn's logistic regression for each label, at its defaults.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from common import MLHL
from sklearn.linear_model import LogisticRegression

from mlhl import BinaryRelevance
from mlhl.metrics import score
from search.config import SearchConfig
from search.folder import read_json
from search.problem import Problem

BUDGETS = ("bibtex=600", "tmc2007-500=600", "Imdb.arff.bz2=1200")


def memory(process):
    """Return the bytes of a process and its children, counting shared pages once."""
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def measure(name, seconds, folder):
    source = str(Path(os.environ["MLHL_DATA"], "formats", name)) if "." in name else name
    command = [MLHL, "search", source, "--time", seconds]
    start, peak = time.perf_counter(), 0
    search = psutil.Popen([*command, "--out", "out"], cwd=folder, stdout=subprocess.DEVNULL)
    while search.poll() is None:
        peak = max(peak, memory(search))
        time.sleep(1)
    took = time.perf_counter() - start
    result, trials = read_json(folder / "out/result.json"), pd.read_csv(folder / "out/trials.csv")
    graphs = ((trials.state == "complete") & (trials.param_graph != "none")).sum()
    problem = Problem.load(SearchConfig(data=source))
    predicted = BinaryRelevance(LogisticRegression()).fit(*problem.train).predict(problem.test[0])
    baseline = score("f1_weighted", problem.test[1], predicted, predicted)
    return (
        f"| {name} | {seconds} s | {took:.0f} s | {peak / 2**30:.1f} GiB | {len(trials)}, {graphs} "
        f"| {result['test']['f1_weighted']:.3f} | {baseline:.3f} |"
    )


if __name__ == "__main__":
    print("| Data | Budget | Took | Memory | Trials, with a graph | Weighted F1 | Baseline |")
    print("|---" * 7 + "|")
    for budget in sys.argv[1:] or BUDGETS:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(*budget.split("="), Path(folder)), flush=True)
