"""Formats with a row's labels and features on one line: fastText, and multi-label LIBSVM.

The Extreme Classification Repository's files are LIBSVM below a line of three counts.
"""

import io
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlhl.data._cells import Column, as_text
from mlhl.data._files.request import Request
from mlhl.data._limits import check_limit
from mlhl.data._sheet import Sheet, made_up_names
from mlhl.errors import InputError

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_LIBSVM_ROW = re.compile(r"([\d,.+-]++(?!:))?(\s*+\d++:[\d.eE+-]++)*+\s*+(#.*)?")
_COUNTS = re.compile(r"(\d{1,12})\s+(\d{1,12})\s+(\d{1,12})")
_TAGS = pa.list_(pa.string())


def is_fasttext(head: Sequence[str]) -> bool:
    """Tell whether filled lines carry fastText's labels, and are not the rows of a table."""
    first = "".join(head[:1])
    # A first line of one word is a header, above labels that only keep fastText's prefix.
    others = head[1:] if " " in first else []
    return bool(_LABEL.search(first)) or any(line.startswith("__label__") for line in others)


def is_libsvm(head: Sequence[str]) -> bool:
    """Tell whether filled lines are LIBSVM's, with or without the line of counts."""
    rows = head[1:] if head and _COUNTS.fullmatch(head[0]) else head
    first = next((i for i, line in enumerate(rows) if ":" in line), None)
    return first is not None and all(map(_LIBSVM_ROW.fullmatch, rows[: first + 1]))


def _rows(lines: Iterable[str], source: str, *, keep_blank: bool) -> tuple[list[int], list[str]]:
    """Return the lines that are rows, and their numbers. Blank lines at the end are none."""
    numbers, rows = [], []
    for number, line in enumerate(lines, 1):
        # One space is what stands between no labels and no features.
        if (row := line.rstrip("\r\n")).strip() or row == " " or keep_blank:
            numbers.append(number)
            rows.append(row)
            check_limit(source, "rows", len(rows) - 1)
    while rows and not rows[-1]:
        del numbers[-1], rows[-1]
    return numbers, rows


def read_fasttext(lines: Iterable[str], source: str, request: Request) -> Sheet:
    """Read lines into the columns ``text`` and ``labels``. A line need have no label."""
    numbers, rows = _rows(lines, source, keep_blank=request.streaming)
    columns = {
        "text": Column(pa.array([_LABEL.sub("", row).strip() for row in rows], pa.large_string())),
        "labels": Column(pa.array(map(_LABEL.findall, rows), _TAGS)),
    }
    if not len(columns["labels"].cells.values):
        del columns["labels"]
    labels = list(columns)[1:]
    return Sheet(
        source, list(columns), len(rows), None, columns, numbers.__getitem__, labels, form="lines"
    )


def read_libsvm(lines: Iterable[str], source: str, request: Request) -> Sheet:
    """Read sparse rows. A column is named by its index as written, which may start at 0 or 1."""
    from sklearn.datasets import load_svmlight_file

    lines = [line for line in lines if not line.lstrip().startswith("#")]
    counts = _COUNTS.fullmatch(lines[0].strip()) if lines else None
    n_rows, n_features, n_labels = map(int, counts.groups()) if counts else (0, 0, 0)
    check_limit(source, "labels", n_labels)
    if counts:
        rows = [*lines[1 : n_rows + 1], *filter(str.strip, lines[n_rows + 1 :])]
        numbers = list(range(2, len(rows) + 2))
        if len(rows) != n_rows:
            raise InputError(
                f"{source} has {len(rows):,} rows, but its first line says {n_rows:,}."
            )
    else:
        numbers, rows = _rows(lines, source, keep_blank=request.streaming)
    # scikit-learn would skip a row that has neither labels nor features.
    text = "\n".join(row.strip() or "0:0" for row in rows)
    try:
        X, tags = load_svmlight_file(io.BytesIO(text.encode()), multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{source} is not multi-label LIBSVM ({error}). Rows look like '0,4 1:0.5 7:1'."
        ) from error
    X.eliminate_zeros()
    known = (int(name) + 1 for name in request.features if name.isdecimal())
    width = max([X.shape[1], n_features, *known])
    check_limit(source, "columns", width)
    from_zero = n_features >= width or "0" in request.features or (X.indices == 0).any()
    X.resize(X.shape[0], width + 1)
    first = 0 if from_zero else 1
    listed = pa.array([list(map(as_text, row)) for row in tags], _TAGS)
    found = np.unique(listed.values.to_numpy(zero_copy_only=False))
    declared = made_up_names("", n_labels)
    return Sheet(
        source,
        [*made_up_names("", width)[first:], "labels"],
        X.shape[0],
        sparse.csr_matrix(X[:, first:]),
        {"labels": Column(listed)},
        numbers.__getitem__,
        ["labels"],
        declared if declared and set(found) <= set(declared) else None,
    )
