"""Templates and figure settings, shared by the search report and the comparison."""

import base64
import functools
import hashlib
import io
import math
import re
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, cast

import jinja2

from search.report._words import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["ACCENT", "INK", "data_uri", "figure_style", "render_page", "svg_bytes"]

ACCENT = "#0f6b73"
INK = "#1d2730"


def render_page(package: str, template: str, *, script: str | None = None, **values: Any) -> str:
    """Fill one of a package's HTML templates. Every value is escaped.

    ``script`` names a file beside the templates. It is put into the page as it is, with no value
    filled in, and the page's content security policy lets no other script run.
    """
    environment = _environment(package)
    loader = cast(jinja2.BaseLoader, environment.loader)
    code = loader.get_source(environment, script)[0] if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return environment.get_template(template).render(values, script=code, script_digest=digest)


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, (package, "search.report"))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "whole": "{:,}".format,
        "counted": counted,
        "signed": _signed,
    }
    return environment


def figure_style() -> AbstractContextManager[None]:
    """Return a context in which to draw and save figures, whatever the user's own settings."""
    import matplotlib.style

    settings = {
        # Names come from users: dollar signs are not mathematics, and the viewer of an SVG
        # file has fonts for more scripts than Matplotlib does.
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "mlhl",
        "pdf.fonttype": 42,
        "font.size": 9,
        "text.color": INK,
        "axes.edgecolor": "#8a96a0",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
    }
    return matplotlib.style.context(["default", settings])


def svg_bytes(figure: Figure, **options: Any) -> bytes:
    """Return a figure as an SVG file. The options go to ``Figure.savefig``."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None}, **options)
    return buffer.getvalue()


def data_uri(svg: bytes) -> str:
    """Return an SVG file as the source of an ``<img>``, inside which nothing can run or load."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _number(value: float | None, spec: str = ".3f") -> str:
    return "–" if value is None or math.isnan(value) else _signed(format(value, spec))


def _signed(number: str) -> str:
    """Give a written number a true minus sign, or no sign if it reads as zero."""
    return number.replace("-", "−") if re.search("[1-9i]", number) else number.lstrip("+-")
