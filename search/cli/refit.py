"""Fit the winning settings of a search on new or more rows, with no search."""

import argparse
from pathlib import Path

from search.cli.reading import add_file_options, add_label_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", help="the result folder of a search or of a refit")
    add("data", metavar="DATA", nargs="+", help="every file to fit on, the earlier ones too")
    add("--out", type=Path, metavar="DIR", help="a new folder (default: one under runs/)")
    add("--test", metavar="FILE", help="rows to score the new model on")
    add("--labels", metavar="COLUMNS", action="append", help="new 0/1 label columns")
    add("--address", metavar="RAY", help="join this Ray cluster (default: a private local Ray)")
    add("--workers", metavar="N", type=int, help="stages at once; 0 runs them in this process")
    add(
        "--no-tracking",
        dest="tracking",
        action="store_const",
        const=False,
        help="log nothing to MLflow",
    )
    add("--trust", action="store_true", help="import the code that the search names")
    add_label_options(add_file_options(parser))


def run(args: argparse.Namespace) -> None:
    from search.loop.progress import TerminalProgress
    from search.report.summary import summarise_refit
    from search.service.refitting import SETTINGS, refit_model

    given = {name: value for name in SETTINGS if (value := vars(args)[name]) is not None}
    result = refit_model(
        args.result, args.data, out=args.out, trust=args.trust, progress=TerminalProgress(), **given
    )
    print(summarise_refit(result))
