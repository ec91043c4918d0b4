"""Show what is understood of a data file: its rows, columns and labels."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlhl.data import Dataset

#: A label on fewer rows cannot be in each of the usual five folds.
RARE = 5
#: Longer lists of labels are cut.
LISTED = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("data", metavar="DATA", help="a data file or a named set")
    parser.add_argument(
        "--labels", metavar="SPEC", help="label columns (names or globs), or one column of tags"
    )
    parser.add_argument("--ignore", metavar="SPEC", help="columns to leave out; !NAME keeps one")
    parser.add_argument("--text", metavar="SPEC", help="columns to read as free text")
    parser.add_argument("--groups", metavar="COLUMN", help="rows that must share a fold")


def run(args: argparse.Namespace) -> None:
    """Print the description."""
    from mlhl.data import load_dataset

    data = load_dataset(
        args.data, labels=args.labels, ignore=args.ignore, text=args.text, groups=args.groups
    )
    lines = [*_overview(data), "", *_features(data), "", *_labels(data)]
    if data.notes:
        lines += ["", "Notes", *(f"  {note}" for note in data.notes)]
    print("\n".join(map(_printable, lines)))


def _printable(line: str) -> str:
    """Escape what a terminal would act on, since names come from the file."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _overview(data: "Dataset") -> list[str]:
    from mlhl.data import row_groups

    n_rows, n_labels = data.Y.shape
    per_row = data.Y.sum(axis=1)
    facts = {
        "Cardinality": f"{per_row.mean():.3f} labels a row",
        "Density": f"{data.Y.mean():.3f}",
        "Label sets": f"{row_groups(data.Y).max() + 1:,}",
        "Rows without a label": f"{(per_row == 0).sum():,}",
        "Repeated rows": f"{n_rows - row_groups(data.X).max() - 1:,}",
    }
    if data.groups is not None:
        facts["Groups"] = f"{data.groups.max() + 1:,}"
    title = f"{data.name}: {n_rows:,} rows, {data.X.shape[1]:,} features, {n_labels:,} labels"
    return [title, *(f"  {name:<22}{value}" for name, value in facts.items())]


def _features(data: "Dataset") -> list[str]:
    from mlhl.data import listing

    lines = ["Features (sparse)" if data.schema.layout == "sparse" else "Features"]
    for kind in dict.fromkeys(data.schema.kinds):
        names = data.schema.names_of(kind)
        lines.append(f"  {kind:<9}{len(names):>7,}  {listing(names)}")
    return lines


def _labels(data: "Dataset") -> list[str]:
    from mlhl.data import listing

    counts = sorted(
        zip(data.label_names, data.Y.sum(axis=0).tolist(), strict=True), key=lambda pair: -pair[1]
    )
    width = max(len(name) for name, _ in counts[:LISTED])
    tags = data.schema.tag_column
    lines = [f"Labels (tags in {tags!r})" if tags else "Labels"]
    lines += [f"  {name:<{width}}{n:>10,}{n / len(data.Y):>8.1%}" for name, n in counts[:LISTED]]
    if len(counts) > LISTED:
        lines.append(f"  and {len(counts) - LISTED:,} more")
    if rare := [name for name, n in counts if n < RARE]:
        lines.append(f"  Rare (fewer than {RARE} rows): {listing(rare)}")
    return lines
