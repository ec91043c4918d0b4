"""Predict the labels of a file's rows with an exported model."""

import argparse
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mlhl.errors import InputError
from search.cli.reading import add_file_options
from search.record.scratch import scratch_folder

if TYPE_CHECKING:
    from mlhl.data import Schema
    from mlhl.typing import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder or a result folder")
    parser.add_argument("data", metavar="DATA", help="a file or a named set; labels are not needed")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.csv", help="where to write (default: standard output)"
    )
    parser.add_argument("--proba", action="store_true", help="write probabilities, not 0 and 1")
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMNS",
        help="columns of DATA to copy to the output, separated by commas",
    )
    parser.add_argument(
        "--split", choices=["train", "test"], help="which part of a named set (default: test)"
    )
    parser.add_argument(
        "--trust", action="store_true", help="load a model that holds a class of your own"
    )
    add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    from mlhl.export import load_model
    from search.record.tables import write_csv

    if args.out is not None:
        _check_destination(args.out, Path(args.data))
    model = load_model(args.model, trust=args.trust)
    labels = model.schema.label_names
    _refuse_labels(args.keep, labels)
    predict = model.predict_proba if args.proba else model.predict
    with _whole_or_nothing(args.out) as file:
        for number, (X, kept) in enumerate(_chunks(args, model.schema)):
            _refuse_labels(kept.columns, labels)
            parts = [part.reset_index(drop=True) for part in (kept, predict(X))]
            write_csv(pd.concat(parts, axis=1), file, header=number == 0)


def _refuse_labels(kept: Iterable[str], labels: Sequence[str]) -> None:
    if clashes := [name for name in kept if name in labels]:
        raise InputError(f"{clashes[0]!r} is a label, so the output has it. Take it out of --keep.")


def _check_destination(out: Path, data: Path) -> None:
    if out.exists() and data.exists() and out.samefile(data):
        raise InputError(f"{out} is the input file. Choose another name for --out.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"Predictions are CSV, so --out must be a file named *.csv; got {out}.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent} to write {out.name} in. Create it.")


def _chunks(args: argparse.Namespace, schema: "Schema") -> "Iterator[tuple[Table, Table]]":
    """Yield the rows to predict, a part at a time, with their kept columns."""
    import pandas as pd

    from mlhl.data import is_named, load_dataset, read_rows

    if not is_named(args.data):
        if args.split is not None:
            raise InputError(f"--split is for named sets, and {args.data} is a file. Leave it out.")
        options = {
            name: vars(args)[name] for name in ("encoding", "header", "decimal", "date_order")
        }
        yield from read_rows(args.data, schema, keep=args.keep, **options)
    elif args.keep:
        raise InputError(f"--keep is for files, and {args.data} is a named set. Leave it out.")
    else:
        yield load_dataset(args.data, split=args.split or "test", schema=schema).X, pd.DataFrame()


@contextmanager
def _whole_or_nothing(out: Path | None) -> Iterator[TextIO]:
    """Give a file whose text reaches ``out``, or standard output, only if the block succeeds."""
    with scratch_folder(out and out.parent) as scratch:
        draft = scratch / "predictions.csv"
        with draft.open("w+", encoding="utf-8", newline="") as file:
            yield file
            if out is None:
                file.seek(0)
                shutil.copyfileobj(file, sys.stdout)
        if out is not None:
            draft.replace(out)
