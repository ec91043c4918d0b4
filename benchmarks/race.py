"""Time how soon our search passes the best score that Ray Tune finds in its whole budget.

Usage: python benchmarks/race.py [--seconds 600] [--seeds 3] [--data NAME ...] [--keep FOLDER]

Needs `ray[tune]`. Both sides have the same budget. Ours is stopped once it has passed the peer.
"""

import argparse
import math
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import kept_folder, print_table
from searches import OURS, configured, peer

from search.record.folder import Folder
from search.record.trial import Trial


def peer_trials(kept, *, data, seed, time):
    """Return the peer's trials, from the folder ``kept`` if an earlier run left them there."""
    file = kept / f"{data}-{seed}-{time}.csv"
    if not file.exists():
        peer(data=data, seed=seed, time=time)[1].to_csv(file, index=False)
    return pd.read_csv(file)


def seconds_to_reach(score, **config):
    """Return the seconds from the start of our process to its first trial with that score."""
    with configured(**config) as folder:
        started, offset, out = time.time(), 0, Folder(folder / "out")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*OURS, "config.yaml"], cwd=folder, **quiet) as search:
            while search.poll() is None:
                time.sleep(1)
                for event, end in out.events(offset):
                    offset = end
                    if isinstance(event, Trial) and (event.score or 0) >= score:
                        search.terminate()
                        return event.timestamp - started
    if search.returncode:
        raise RuntimeError(f"The search of {config} failed.")
    return math.inf


def race(data, args, kept):
    """Return a data set's row: each seed's figures, and the medians of their ratios."""
    runs = []
    for seed in range(args.seeds):
        config = {"data": data, "seed": seed, "time": args.seconds}
        trials = peer_trials(kept, **config)
        best = trials.loc[trials.score.idxmax()]
        runs.append((len(trials), best.score, best.elapsed, seconds_to_reach(best.score, **config)))
    _, _, found, reached = columns = np.transpose(runs)
    forms = ("{:.0f}", "{:.4f}", "{:.0f}", "{:.1f}")
    cells = (", ".join(map(form.format, each)) for form, each in zip(forms, columns, strict=True))
    return data, *cells, *(f"{np.median(each / reached):.1f}×" for each in (args.seconds, found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="each side's budget")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data", nargs="+", default=["emotions", "scene", "yeast"])
    parser.add_argument("--keep", type=Path, help="store the peer's trials here, and reuse them")
    args = parser.parse_args()
    header = ["Data", "Peer's trials", "Its best score", "Found at (s)", "Ours passes it at (s)"]
    header += ["Sooner than its budget", "Than its find"]
    with kept_folder(args.keep) as kept:
        print_table(header, (race(data, args, kept) for data in args.data))


if __name__ == "__main__":
    main()
