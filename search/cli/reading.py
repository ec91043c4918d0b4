"""The options that say how a data file is read, which several commands share."""

import argparse


def add_file_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Declare the options that say how a file is written, and return their group."""
    group = parser.add_argument_group("how the file is written")
    add = group.add_argument
    add("--encoding", metavar="NAME", help="of a text file, such as cp1252 (default: utf-8)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds the names; without them, columns are x0, x1, ...",
    )
    add("--decimal", choices=".,", metavar=".|,", help="the decimal mark")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/2024")
    return group


def add_label_options(group: argparse._ArgumentGroup) -> None:
    """Declare the options that say how a file's labels are written."""
    group.add_argument("--tag-separator", metavar="S", help="what stands between a row's tags")
    group.add_argument(
        "--blank-labels",
        choices=["zero", "unknown"],
        help="what an empty label cell is (default: by the data)",
    )


def add_column_options(parser: argparse.ArgumentParser) -> None:
    """Declare the options that say which column of a training file is what."""
    group = parser.add_argument_group(
        "the columns", "COLUMNS are names or globs, separated by commas or given one by one."
    )
    for flag, text in {
        "--labels": "the label columns, or one column of tags",
        "--ignore": "columns to leave out; !NAME keeps one",
        "--text": "short for --kind COLUMNS=text",
    }.items():
        group.add_argument(flag, metavar="COLUMNS", action="append", help=text)
    group.add_argument(
        "--kind",
        metavar="COLUMNS=KIND",
        action="append",
        help="read columns as number, category, text, date, vector or list",
    )
    group.add_argument("--groups", metavar="COLUMN", help="rows with equal cells here share a fold")
    group.add_argument(
        "--order-by", metavar="COLUMN", help="score on the rows that are latest here"
    )
    group.add_argument(
        "--task",
        choices=["multilabel", "single"],
        help="single: one class a row (default: by the data)",
    )
    add_label_options(group)
