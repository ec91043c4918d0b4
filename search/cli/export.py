"""Export the model of a search or of one trial, to a folder or to MLflow's registry."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="DIR|RUN_ID", help="a result folder, or the run of a search or a trial"
    )
    parser.add_argument(
        "--to", type=Path, metavar="DIR", help="a new folder (default without --register: model)"
    )
    parser.add_argument("--register", metavar="NAME", help="add a version to this registered model")
    parser.add_argument("--alias", help="point this alias at the new version")
    parser.add_argument(
        "--from",
        dest="folder",
        type=Path,
        metavar="DIR",
        help="where the run's result folder is now, if it has been moved",
    )
    parser.add_argument(
        "--trust", action="store_true", help="accept a model that holds a class of your own"
    )


def _show_upload(done: int, total: int) -> None:
    """Keep one line current on a terminal, and print every tenth file elsewhere."""
    line = f"Uploading the model to MLflow: file {done + 1} of {total}."
    if sys.stderr.isatty():
        print(line, end="\r" if done + 1 < total else "\n", file=sys.stderr, flush=True)
    elif done % 10 == 0:
        print(line, file=sys.stderr)


def run(args: argparse.Namespace) -> None:
    from search.export import export_model

    to = Path("model") if args.to is None and args.register is None else args.to
    uri = export_model(
        args.source,
        to=to,
        register=args.register,
        alias=args.alias,
        folder=args.folder,
        trust=args.trust,
        on_file=_show_upload,
    )
    if to is not None:
        print(f"Wrote {to}")
    if uri is not None:
        print(f"Registered {uri}")
