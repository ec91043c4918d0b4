"""Show what is understood of a data file: its rows, columns and labels."""

import argparse
from inspect import signature
from typing import TYPE_CHECKING, Any

from mlhl.errors import listing
from search.cli.reading import add_column_options, add_file_options

if TYPE_CHECKING:
    from mlhl.data import Dataset

#: A label on fewer rows cannot be in each of the usual five folds.
RARE = 5
#: Longer lists of labels are cut.
LISTED = 60
#: Of the columns that took any decision, no more are shown.
MOST_COLUMNS = 500
#: Longer examples are cut.
EXAMPLE = 28


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("data", metavar="DATA", help="a data file or a named set")
    add_column_options(parser)
    add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    """Print the description."""
    from mlhl.data import LabelError, load_dataset

    accepted = signature(load_dataset).parameters
    options = {name: value for name, value in vars(args).items() if name in accepted}
    try:
        data = load_dataset(args.data, **options)
    except LabelError as error:
        _print(_features(error.data), _columns(error.data), _notes(error.data))
        raise
    _print(_overview(data), _features(data), _columns(data), _labels(data), _notes(data))


def _print(*sections: list[str]) -> None:
    print("\n\n".join("\n".join(map(_printable, lines)) for lines in sections if lines))


def _notes(data: Dataset) -> list[str]:
    notes = data.notes + data.cautions
    return ["Notes", *(f"  {note}" for note in notes)] if notes else []


def _printable(line: str) -> str:
    """Escape what a terminal would act on, since names come from the file."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _overview(data: Dataset) -> list[str]:
    from mlhl.base import known_cells, positives
    from mlhl.data import count_distinct

    n_rows, n_labels = data.Y.shape
    on, known = positives(data.Y), known_cells(data.Y)
    per_row, n_known = on.getnnz(axis=1), data.Y.size if known is None else known.sum()
    facts = {
        "Cardinality": f"{per_row.mean():.3f} labels a row",
        "Density": f"{on.nnz / n_known:.3f}",
        "Label sets": f"{count_distinct(on.astype(float)):,}",
        "Rows without a label": f"{(per_row == 0).sum():,}",
        "Repeated rows": f"{n_rows - count_distinct(data.X):,}",
    }
    if known is not None:
        facts["Unknown label cells"] = f"{1 - known.mean():.1%}"
    if data.groups is not None:
        facts["Groups"] = f"{data.groups.max() + 1:,}"
    title = f"{data.name}: {n_rows:,} rows, {data.X.shape[1]:,} features, {n_labels:,} labels"
    return [title, *(f"  {name:<22}{value}" for name, value in facts.items())]


def _features(data: Dataset) -> list[str]:
    lines = ["Features (sparse)" if data.schema.layout == "sparse" else "Features"]
    for kind in dict.fromkeys(data.schema.kinds):
        names = data.schema.names_of(kind)
        lines.append(f"  {kind:<9}{len(names):>7,}  {listing(names)}")
    return lines


def _columns(data: Dataset) -> list[str]:
    """Show how each column is read. Of a wide table's plain numbers, only the first are shown."""
    import numpy as np
    from scipy import sparse

    schema = data.schema
    shown = {*[*schema.rich, *schema.readings][:MOST_COLUMNS], *schema.floats[:LISTED]}
    head = data.X[:20].toarray() if sparse.issparse(data.X) else data.X[:20]
    rows = [("Column", "Kind", "Example", "Read as", "")]
    for j, (name, kind) in enumerate(zip(schema.feature_names, schema.kinds, strict=True)):
        if name in shown:
            cells = head[:, j] if isinstance(head, np.ndarray) else head[name]
            read = list(map(_show, cells))
            written = data.written.get(name, read)
            # The most telling example is a filled cell that reading has changed.
            row = max(range(len(written)), key=lambda i: (bool(read[i]), read[i] != written[i]))
            reading = schema.rich.get(name) or schema.number(name)
            rows.append((name, kind, _cut(written[row]), _cut(read[row]), reading.describe()))
    lines = _aligned([tuple(map(_printable, row)) for row in rows])
    if n_more := len(schema.feature_names) - len(shown):
        lines.append(f"  and {n_more:,} more")
    if schema.decimal == ",":
        lines.append("  The decimal mark is a comma.")
    return lines


def _show(value: Any) -> str:
    import pandas as pd

    if isinstance(value, list):
        items = [repr(item) if isinstance(item, str) else _show(item) for item in value[:EXAMPLE]]
        return f"[{', '.join(items)}]" if any(items) else ""
    if pd.isna(value):
        return ""
    return f"{value:.15g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _cut(text: str) -> str:
    return text if len(text) <= EXAMPLE else f"{text[: EXAMPLE - 3]}..."


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)]
        for row in rows
    )
    return [f"  {'  '.join(cells)}".rstrip() for cells in padded]


def _labels(data: Dataset) -> list[str]:
    from mlhl.base import label_counts, label_shares

    sums = label_counts(data.Y).tolist()
    counts = sorted(zip(data.label_names, sums, strict=True), key=lambda pair: -pair[1])
    shares = dict(zip(data.label_names, label_shares(data.Y), strict=True))
    width = max(len(name) for name, _ in counts[:LISTED])
    lines, schema = ["Labels"], data.schema
    if schema.tag_column:
        form = "a 0 or 1 for each" if schema.multi_hot else "tags"
        form = "classes" if schema.task == "single" else form
        cut = f", split at {schema.tag_separator!r}" if schema.tag_separator else ""
        lines = [f"Labels ({form} in {schema.tag_column!r}{cut})"]
    lines += [f"  {name:<{width}}{n:>10,}{shares[name]:>8.1%}" for name, n in counts[:LISTED]]
    if len(counts) > LISTED:
        lines.append(f"  and {len(counts) - LISTED:,} more")
    if rare := [name for name, n in counts if n < RARE]:
        lines.append(f"  Rare (fewer than {RARE} rows): {listing(rare)}")
    return lines
