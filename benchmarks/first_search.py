"""Count the trials of the README's search on a machine that has compiled nothing, and again.

Usage: python benchmarks/first_search.py
"""

import json
import os
import subprocess
import sys

from common import MLHL, kept_folder, print_table


def search(folder, name):
    command = [MLHL, "search", "yeast", "--time", "60s", "--out", name]
    kernels = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    subprocess.run(command, check=True, cwd=folder, env=os.environ | kernels, stdout=sys.stderr)
    result = json.loads((folder / name / "result.json").read_text())
    return [name, str(sum(result["trials"].values())), f"{result['seconds']:.0f}"]


if __name__ == "__main__":
    with kept_folder(None) as folder:
        rows = (search(folder, name) for name in ("first", "second"))
        print_table(["Search", "Trials", "Seconds"], rows)
