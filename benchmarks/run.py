"""Run the benchmarks one after another, and print their tables as one Markdown page.

Usage: python benchmarks/run.py [--long] [NAME ...]

Needs MLHL_DATA, and the `test` extra with `ray[tune]`. --long adds those that take hours.
"""

import argparse
import subprocess
import sys
from pathlib import Path

SHORT = {
    "interfaces": "interfaces.py",
    "graphs": "graphs.py search igraph",
    "mlknn": "mlknn.py",
    "spikey": "spikey_speed.py",
    "reading": "reading.py",
    "loading": "loading.py",
    "serving": "serving.py",
    "search": "search_speed.py",
    "first": "first_search.py",
    "honesty": "honesty.py",
    "explaining": "explaining.py",
    "predicting": "predicting.py",
    "refit": "refit.py",
}
LONG = {
    "index": "graphs.py scale recall",
    "utilisation": "utilisation.py",
    "promise": "promise.py",
    "race": "race.py",
    "scale": "scale.py --out scale",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SHORT | LONG))
    parser.add_argument("--long", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.names) - {*SHORT, *LONG}:
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    failed = []
    for name in args.names or (SHORT | LONG if args.long else SHORT):
        script, *options = (SHORT | LONG)[name].split()
        print(f"\n## {name}\n", flush=True)
        if subprocess.call([sys.executable, Path(__file__).with_name(script), *options]):
            failed.append(name)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
