"""Test whether methods differ across data sets, and write tables and diagrams."""

import argparse
import time
from pathlib import Path
from typing import Any

from mlhl.errors import InputError
from search.settings.ray_job import lasting

_STUDY_FLAGS = ("workers", "address", "resume")
_TABLE_FLAGS = ("methods", "blocks", "higher_is_better", "lower_is_better")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        type=Path,
        metavar="CONFIG.yaml|DIR|SCORES.csv",
        help="a study to run, the result folders of finished searches, or a table of scores",
    )
    parser.add_argument("--metric", metavar="NAME", help="compare by this metric only")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to write (default: a new folder in runs/)"
    )

    study = parser.add_argument_group("with CONFIG.yaml")
    study.add_argument("--workers", type=int, metavar="N", help="0 runs in this process")
    study.add_argument("--address", metavar="RAY", help="a running Ray cluster")
    study.add_argument(
        "--resume", action="store_true", default=None, help="go on with the study in --out"
    )

    table = parser.add_argument_group("with SCORES.csv")
    table.add_argument("--methods", metavar="COLUMN", help="what to compare (default: method)")
    table.add_argument(
        "--blocks", type=_names, metavar="COLUMNS", help="what to rank within (default: dataset)"
    )
    for flag in ("--higher-is-better", "--lower-is-better"):
        table.add_argument(flag, type=_names, metavar="NAMES", help="for metrics of your own")


def run(args: argparse.Namespace) -> None:
    first, *others = args.sources
    for source in args.sources:
        if not source.exists():
            raise InputError(f"{source} does not exist. Check the path.")
        if others and not source.is_dir():
            raise InputError(f"{source} is a file. Give one file, or result folders only.")
    if args.resume and args.out is None:
        raise InputError("--resume needs the folder of the study. Name it with --out.")
    out = lasting(args.out or Path("runs") / time.strftime("compare-%Y%m%d-%H%M%S"))

    if first.is_dir():
        from search.compare import compare_results

        _refuse(args, _STUDY_FLAGS + _TABLE_FLAGS, "result folders")
        summary = compare_results(args.sources, metric=args.metric, out=out)
    elif first.suffix.lower() in (".yaml", ".yml"):
        summary = _run_config(first, args, out)
    else:
        summary = _compare_table(first, args, out)
    for metric, entry in summary.items():
        print(f"{metric}: {entry['conclusion']}", *entry["notes"], sep="\n  ")
    print(f"Wrote {out}")


def _run_config(path: Path, args: argparse.Namespace, out: Path) -> dict[str, Any]:
    from search.compare import run_study
    from search.settings.config import read_yaml

    _refuse(args, _TABLE_FLAGS, "a study")
    options = {"workers": args.workers, "address": args.address, "resume": bool(args.resume)}
    if "experiment" not in read_yaml(path):
        return run_study(path, metric=args.metric, out=out, **options)

    from search.paper import run_experiment

    _refuse(args, ("metric",), "the paper's experiment")
    comparisons = run_experiment(path, out=out, **options)["comparisons"]
    return {
        f"{metric}, {analysis}": entry
        for analysis, summary in comparisons.items()
        for metric, entry in summary.items()
    }


def _compare_table(path: Path, args: argparse.Namespace, out: Path) -> dict[str, Any]:
    from search.compare import compare_scores, read_scores

    _refuse(args, _STUDY_FLAGS, "a table of scores")
    higher, lower = args.higher_is_better or [], args.lower_is_better or []
    if both := set(higher) & set(lower):
        raise InputError(f"{both.pop()!r} follows both --higher-is-better and --lower-is-better.")
    methods, blocks = args.methods or "method", args.blocks or ["dataset"]
    table, notes = read_scores(path, [methods, *blocks])
    return compare_scores(
        table,
        methods=methods,
        blocks=blocks,
        notes=notes,
        metric=args.metric,
        out=out,
        greater_is_better={name: name in higher for name in higher + lower},
    )


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], source: str) -> None:
    for flag in flags:
        if getattr(args, flag) is not None:
            raise InputError(f"--{flag.replace('_', '-')} does not apply to {source}. Remove it.")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
