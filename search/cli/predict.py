"""Predict the labels of a file's rows with an exported model."""

import argparse
import shutil
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from mlhl.errors import InputError
from search.cli.reading import add_file_options
from search.record.scratch import scratch_folder

if TYPE_CHECKING:
    from mlhl.data import Schema
    from mlhl.export import Model
    from mlhl.typing import Table

#: So many rows are predicted at a time, or fewer if they would have more probabilities.
_CHUNK_ROWS, _CHUNK_CELLS = 20_000, 4_000_000
#: A file is parsed several chunks at a time, and the writer needs work for that long.
_MOST_WAITING = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder or a result folder")
    parser.add_argument("data", metavar="DATA", help="a file or a named set; labels are not needed")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.csv", help="where to write (default: standard output)"
    )
    form = parser.add_mutually_exclusive_group().add_argument
    form("--proba", action="store_true", help="write probabilities, not 0 and 1")
    form("--tags", action="store_true", help="write one column of label names, joined by |")
    form("--top", type=int, metavar="K", help="write the K likeliest labels and probabilities")
    parser.add_argument(
        "--explain", action="store_true", help="add the words and cells behind each label"
    )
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
    # The answers for no rows check the options before a long file is opened.
    no_rows = pd.DataFrame(columns=list(model.schema.feature_names), dtype=float)
    columns = _answers(args, model, no_rows).columns
    if columns.has_duplicates:
        raise InputError("--explain writes 'reasons', which is a label too. Add --tags or --top.")
    _refuse_clashes(args.keep, columns, model.schema)
    # Spelling out probabilities takes as long as finding them, so it overlaps with later chunks.
    with _whole_or_nothing(args.out) as file, ExitStack() as stack:
        stack.callback((writer := ThreadPoolExecutor(1)).shutdown, cancel_futures=True)
        writing = deque[Future[None]]()
        for number, (X, kept) in enumerate(_chunks(args, model.schema)):
            _refuse_clashes(kept.columns, columns, model.schema)
            parts = [part.reset_index(drop=True) for part in (kept, _answers(args, model, X))]
            writing.append(writer.submit(write_csv, pd.concat(parts, axis=1), file, number == 0))
            if len(writing) > _MOST_WAITING:
                writing.popleft().result()
        for each in writing:
            each.result()


def _answers(args: argparse.Namespace, model: Model, X: Table) -> Table:
    """Return the columns that the options ask for."""
    labels = None
    if args.top is not None:
        answers = model.predict_top(X, args.top)
        if args.explain:
            labels = (
                model.predict_proba(X).rank(axis=1, method="first", ascending=False) <= args.top
            )
    elif args.tags:
        answers = model.predict_tags(X)
    else:
        answers = model.predict_proba(X) if args.proba else model.predict(X)
    if args.explain:
        reasons = _in_words(model.explain(X, labels=labels), model.schema)
        cells = [reasons.get(row, "") for row in answers.index]
        answers.insert(answers.shape[1], "reasons", cells, allow_duplicates=True)
    return answers


def _in_words(reasons: Table, schema: Schema) -> dict[int, str]:
    """Return each row's reasons as one cell, with its likeliest label first."""
    pieces = {*schema.names_of("text"), *schema.names_of("list")}

    def spell(reason: Any) -> str:
        if reason.column in pieces:
            cause = f'"{reason.value}" in {reason.column}'
        else:
            cause = f"{reason.column} = {reason.value or '(empty)'}"
        return f"{cause} ({reason.effect:+.2g})"

    ordered = sorted(reasons.itertuples(), key=lambda each: (each.Index, -round(each.proba, 6)))
    return {
        row: " | ".join(
            f"{label}: {', '.join(map(spell, own))}"
            for label, own in groupby(found, lambda each: each.label)
        )
        for row, found in groupby(ordered, lambda each: each.Index)
    }


def _refuse_clashes(kept: Iterable[str], columns: Any, schema: Schema) -> None:
    if clashes := [name for name in kept if name in columns]:
        what = "a label" if clashes[0] in schema.label_names else "a column of the answers"
        raise InputError(f"{clashes[0]!r} is {what}, so the output has it. Take it out of --keep.")


def _check_destination(out: Path, data: Path) -> None:
    if out.exists() and data.exists() and out.samefile(data):
        raise InputError(f"{out} is the input file. Choose another name for --out.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"Predictions are CSV, so --out must be a file named *.csv; got {out}.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent} to write {out.name} in. Create it.")


def _chunks(args: argparse.Namespace, schema: Schema) -> Iterator[tuple[Table, Table]]:
    """Yield the rows to predict, a part at a time, with their kept columns."""
    import pandas as pd

    from mlhl.data import is_named, load_dataset, read_rows

    if not is_named(args.data):
        if args.split is not None:
            raise InputError(f"--split is for named sets, and {args.data} is a file. Leave it out.")
        options = {
            name: vars(args)[name] for name in ("encoding", "header", "decimal", "date_order")
        }
        n_rows = min(_CHUNK_ROWS, 1 + _CHUNK_CELLS // len(schema.label_names))
        yield from read_rows(args.data, schema, keep=args.keep, chunk_rows=n_rows, **options)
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
