"""Write commands.md from the parser and python.md from the docstrings.

Usage: python docs/reference.py
"""

import argparse
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mlhl
import search
from search.cli import make_parser

NAMES = [
    *(f"search.{name}" for name in search.__all__),
    *(f"mlhl.{name}" for name in mlhl.__all__),
    *(f"mlhl.calibrators.{name}" for name in ("ClassCalibrator", "LabelCalibrator")),
    *(
        f"mlhl.data.{name}"
        for name in (
            "Dataset",
            "Embedder",
            "Encoder",
            "Reader",
            "Scaler",
            "assign_folds",
            "hold_out",
        )
    ),
    "mlhl.errors.InputError",
    *(f"mlhl.export.{name}" for name in ("Model", "save_model")),
    *(
        f"mlhl.lowlevel.{name}"
        for name in (
            "BoostedTrees",
            "LabelTree",
            "LinearClassifier",
            "NetworkClassifier",
            "low_level_defaults",
            "make_low_level",
        )
    ),
    *(
        f"mlhl.rules.{name}"
        for name in ("ExpectedF1", "LabelThresholds", "LikeliestClass", "LikeliestLabelSet")
    ),
    "mlhl.shape.Shape",
    "search.compare.compare_scores",
    "search.tracking.models.write_mlflow_model",
]
_MADE = "<!-- Written by docs/reference.py. Change the source, and run that. -->"


def commands() -> Iterator[str]:
    """Yield the paragraphs of commands.md."""
    yield from (_MADE, "# Commands")
    yield "Use this page to look up a command's options. `mlhl COMMAND --help` prints the same."
    [group] = [a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    for name, command in group.choices.items():
        yield from (f"## `mlhl {name}`", command.description)
        rows = ["| Argument | Meaning |", "|---|---|"]
        for action in command._actions[1:]:
            choices = "|".join(action.choices or ())
            value = "" if action.nargs == 0 else action.metavar or choices or action.dest.upper()
            usage = f"{', '.join(action.option_strings)} {value}".strip()
            cells = f"`{usage}`", action.help[0].upper() + action.help[1:]
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        yield "\n".join(rows)
        yield from (each.description for each in command._action_groups if each.description)


def python() -> Iterator[str]:
    """Yield the paragraphs of python.md."""
    yield from (_MADE, "# Python reference")
    yield "Use this page to look up the parameters and results of a class or function."
    for name in NAMES:
        thing = pkgutil.resolve_name(name)
        yield f"## `{name}`"
        if not (inspect.isclass(thing) and issubclass(thing, Exception)):
            yield f"```text\n{_signature(thing)}\n```"
        yield from _sections(inspect.getdoc(thing))
        if methods := list(_methods(thing)) if inspect.isclass(thing) else []:
            yield from ("**Methods**", "\n".join(methods))


def _signature(thing: Any) -> str:
    plain = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    text = f"{thing.__name__}{inspect.Signature(plain)}"
    return textwrap.fill(text, 96, subsequent_indent="    ")


def _sections(docstring: str) -> Iterator[str]:
    """Turn a docstring in NumPy's style into Markdown."""
    summary, *rest = re.split(r"\n+(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    yield summary
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield f"```pycon\n{body}\n```"
        elif title in ("References", "Notes"):
            yield body
        else:
            yield re.sub(r"^(\S.*?)(?: : (.*))?$", _item, body, flags=re.M).replace(
                "\n    ", "\n  "
            )


def _item(match: re.Match[str]) -> str:
    return f"- `{match[1]}`" + (f" ({match[2]})" if match[2] else "")


def _methods(kind: type) -> Iterator[str]:
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if method.__module__.startswith(("mlhl", "search")) and not name.startswith("_"):
            summary = inspect.getdoc(method).partition("\n")[0].replace("``", "`")
            yield f"- `{_signature(method)}`: {summary}"


def pages() -> dict[Path, str]:
    """Return the text that each page should have."""
    makers = commands, python
    return {Path(__file__).with_name(f"{f.__name__}.md"): "\n\n".join(f()) + "\n" for f in makers}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
