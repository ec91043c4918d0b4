"""Score a stored or registered model on labelled rows, and say what has changed."""

import argparse
from pathlib import Path

from search.cli.reading import add_file_options, add_label_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a result or model folder, a run id, or models:/NAME@ALIAS")
    add("data", metavar="DATA", help="a file or a named set, with the labels")
    add("--out", type=Path, metavar="DIR", help="a new folder (default: one under runs/)")
    add("--keep", action="append", metavar="COLUMNS", help="columns to show beside a doubted label")
    add("--split", choices=["train", "test"], help="which part of a named set (default: test)")
    add("--no-tracking", dest="tracking", action="store_false", help="log nothing to MLflow")
    add("--trust", action="store_true", help="load a model or a metric of your own")
    add_label_options(add_file_options(parser))


def run(args: argparse.Namespace) -> None:
    from search.report.evaluation import summarise_evaluation
    from search.service.evaluation import evaluate_model
    from search.settings.config import FILE_OPTIONS

    names = ("out", "keep", "split", "tracking", "trust", *FILE_OPTIONS)
    result = evaluate_model(args.model, args.data, **{name: vars(args)[name] for name in names})
    print(summarise_evaluation(result))
