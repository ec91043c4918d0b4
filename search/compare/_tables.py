"""A table of scores with its best cells marked, in Markdown, LaTeX and CSV."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from search.compare._scores import Scores

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[#+-]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # After \\ they would be arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(frozen=True)
class Row:
    """The names of a block, then each method's value as text and whether it is the best."""

    names: list[str]
    cells: list[tuple[str, bool]]


@dataclass(frozen=True)
class Table:
    """Scores ready to print. The last row holds the mean ranks."""

    blocks: list[str]
    methods: list[str]
    rows: list[Row]


def lay_out(scores: Scores, mean_ranks: Mapping[str, float]) -> Table:
    """Round the scores for print, and mark the best of each row."""
    means, blocks = scores.means, list(scores.means.index.names)
    limit = 4 if means.abs().max(axis=None) < 10 else 2
    decimals = next((d for d in range(limit) if means.round(d).equals(means)), limit)
    rows = [
        Row(names, [(f"{x:.{decimals}f}", best) for x, best in zip(values, marks, strict=True)])
        for names, values, marks in zip(
            means.index.to_frame().to_numpy().tolist(), means.to_numpy(), _best(scores), strict=True
        )
    ]
    ranks = [(f"{mean_ranks[m]:.2f}", mean_ranks[m] == min(mean_ranks.values())) for m in means]
    rows.append(Row(["mean rank", *[""] * (len(blocks) - 1)], ranks))
    return Table(blocks, list(means), rows)


def as_frame(scores: Scores) -> pd.DataFrame:
    """Return the unrounded scores, with each row's best methods named in a last column."""
    means = scores.means
    best = pd.Series(["; ".join(means.columns[marks]) for marks in _best(scores)], name="best")
    return pd.concat(
        [means.index.to_frame(index=False), means.reset_index(drop=True), best], axis=1
    )


def as_markdown(table: Table) -> str:
    """Return a Markdown table with the best cells in bold."""
    header, *body = _cells(table, escape_markdown, "**{}**")
    rule = ["---"] * len(table.blocks) + ["---:"] * len(table.methods)
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *body))


def as_latex(table: Table) -> str:
    """Return a ``tabular`` for the booktabs package, with the best cells in bold."""
    header, *body, ranks = (
        rf"{' & '.join(line)} \\" for line in _cells(table, _escape_latex, r"\textbf{{{}}}")
    )
    begin = rf"\begin{{tabular}}{{{'l' * len(table.blocks)}{'r' * len(table.methods)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\midrule", ranks, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def escape_markdown(text: str) -> str:
    """Return text that Markdown shows as it is, on one line."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _best(scores: Scores) -> list[list[bool]]:
    gains = scores.gains.to_numpy()
    return list((gains == np.max(gains, axis=1, keepdims=True)).tolist())


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    body = [
        [*map(escape, row.names), *(bold.format(x) if best else x for x, best in row.cells)]
        for row in table.rows
    ]
    return [[*map(escape, table.blocks + table.methods)], *body]
