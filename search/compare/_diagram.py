"""The critical difference diagram."""

import io
import warnings

import pandas as pd

from search.compare._statistics import Outcome
from search.report.page import ACCENT, INK, figure_style, svg_bytes

#: Fonts for the scripts that Matplotlib's own lacks. A PDF needs one of them installed.
_CJK_FONTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}


def draw_diagram(outcome: Outcome) -> tuple[dict[str, bytes], bool]:
    """Return the diagram as an SVG and a PDF file, and whether the PDF has every character."""
    import scikit_posthocs
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names
    from matplotlib.ticker import MaxNLocator

    ranks = pd.Series(outcome.mean_ranks)
    # The library puts a bar over the methods that no p-value separates.
    p_values = pd.DataFrame(1.0, index=ranks.index, columns=ranks.index)
    for better, worse in outcome.differences:
        p_values.loc[better, worse] = p_values.loc[worse, better] = 0.0
    fonts = ["DejaVu Sans", *sorted(_CJK_FONTS.intersection(get_font_names())), "sans-serif"]
    with figure_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        scikit_posthocs.critical_difference_diagram(
            ranks,
            p_values,
            ax=axes,
            label_fmt_left="{label} ({rank:.2f})\N{NO-BREAK SPACE}",
            label_fmt_right="\N{NO-BREAK SPACE}({rank:.2f}) {label}",
            label_props={"fontfamily": fonts},
            elbow_props={"color": INK, "linewidth": 0.8},
            marker_props={"s": 12},
            crossbar_props={"color": ACCENT, "linewidth": 3},
            text_h_margin=0.06 * len(ranks),
        )
        # The library would draw the critical difference across the numbers of the axis.
        length = outcome.critical_difference or 0
        axes.plot([1, 1 + length], [1.5, 1.5], "|-", color=INK, linewidth=1)
        axes.text(1 + length / 2, 1.9, f"critical difference {length:.3f}", ha="center")
        axes.update_datalim([(len(ranks), 0)])
        axes.autoscale_view()
        axes.spines["top"].set(visible=True, bounds=(1, len(ranks)))
        ticks = MaxNLocator(integer=True).tick_values(1, len(ranks))
        axes.set_xticks([tick for tick in ticks if 1 <= tick <= len(ranks)])
        bottom, top = axes.get_ylim()
        figure.set_size_inches(5, 0.24 * (top - bottom))
        pdf = io.BytesIO()
        figure.savefig(pdf, format="pdf", bbox_inches="tight", metadata={"CreationDate": None})
        files = {"svg": svg_bytes(figure, bbox_inches="tight"), "pdf": pdf.getvalue()}
    return files, not any("Glyph" in str(warning.message) for warning in caught)
