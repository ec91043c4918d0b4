"""The report's charts. No label name enters a figure: the page sets those as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlhl.metrics import greater_is_better
from mlhl.typing import Array
from search.report.page import ACCENT, data_uri, figure_style, svg_bytes

_MARK, _PALE = "#f26a3d", "#9fb3bd"
#: In inches: small enough that the text stays legible when a phone shrinks the chart.
_SIZE = (4.4, 3.0)
_MAX_DOTS = 1000
_MAX_VERTICES = 160


def progress_chart(complete: pd.DataFrame, metric: str) -> str:
    """Draw the complete trials' scores against time, under the best so far."""
    from matplotlib.figure import Figure

    trials = complete.sort_values("elapsed")
    elapsed, scores = trials["elapsed"], trials["score"]
    greater = greater_is_better(metric)
    best = scores.cummax() if greater else scores.cummin()
    dots = slice(None, None, 1 + (len(trials) - 1) // _MAX_DOTS)
    with figure_style():
        figure = Figure(figsize=_SIZE)
        axes = figure.add_axes((0.19, 0.15, 0.78, 0.75))
        axes.plot(elapsed.iloc[dots], scores.iloc[dots], ".", ms=3, c=_PALE, label="trial")
        axes.step(elapsed, best, where="post", color=ACCENT, linewidth=2, label="best so far")
        # A few very bad trials would flatten the part of the chart that matters.
        low, high = scores.quantile([0.1, 1.0] if greater else [0.0, 0.9])
        if high > low:
            axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        axes.locator_params(nbins=6)
        axes.set(xlabel="seconds", ylabel=f"cross-validation {metric}")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        return data_uri(svg_bytes(figure))


def surface_chart(
    surface: tuple[Array, Array, Array], metric: str, params: Mapping[str, Any]
) -> str:
    """Draw the cross-validation score over ``lam`` and ``tau``, and mark the winner."""
    from matplotlib.figure import Figure

    # A cell takes its size from its neighbours, so a fixed value needs a twin.
    lams, taus = (x if len(x) > 1 else x + np.array([-0.005, 0.005]) for x in surface[:2])
    scores = np.broadcast_to(surface[2], (len(lams), len(taus)))
    greater = greater_is_better(metric)
    # All the colours go to the better half, where the choice is made.
    low, high = np.nanquantile(scores, [0.5, 1.0] if greater else [0.0, 0.5])
    with figure_style():
        figure = Figure(figsize=_SIZE)
        axes = figure.add_axes((0.13, 0.15, 0.63, 0.75))
        mesh = axes.pcolormesh(
            taus,
            lams,
            scores,
            shading="nearest",
            cmap="YlGnBu" if greater else "YlGnBu_r",
            vmin=low,
            vmax=high,
            rasterized=True,
        )
        if params["rule"] == "tau":
            axes.plot(params["tau"], params["lam"], "o", ms=9, mfc="none", mec=_MARK, mew=2)
        else:
            axes.axhline(params["lam"], color=_MARK, linestyle="--")
        axes.set(xlabel="tau (threshold)", ylabel="lam (share of the label graphs)")
        bar = figure.add_axes((0.79, 0.15, 0.03, 0.75))
        figure.colorbar(mesh, cax=bar, extend="min" if greater else "max", label=metric)
        return data_uri(svg_bytes(figure, dpi=150))


def latency_chart(trials: pd.DataFrame, result: Mapping[str, Any]) -> str:
    """Draw the trials' scores against their estimated latency, with the limit and the winner."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    metric, latency = result["metric"], result["latency"]
    timed = trials.dropna(subset="cv_latency_ms")
    with figure_style():
        figure = Figure(figsize=_SIZE)
        axes = figure.add_axes((0.19, 0.15, 0.78, 0.75), xscale="log")
        for state, name, colour in (("complete", "trial", ACCENT), ("pruned", "too slow", _PALE)):
            dots = timed[timed["state"] == state]
            if len(dots := dots.iloc[:: 1 + len(dots) // _MAX_DOTS]):
                axes.plot(dots["cv_latency_ms"], dots[f"cv_{metric}"], ".", c=colour, label=name)
        ring: dict[str, Any] = {"ms": 9, "mfc": "none", "mec": _MARK, "mew": 2}
        axes.plot(latency["ms"], result["cv_score"], "o", label="winner", **ring)
        axes.axvline(latency["max_ms"], color=_MARK, linestyle="--", label="limit")
        # However narrow the range, it has two round numbers.
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.6, high * 1.6)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel="milliseconds for one row", ylabel=f"cross-validation {metric}")
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        axes.legend(ncols=4, columnspacing=0.8, handletextpad=0.3, **place)
        return data_uri(svg_bytes(figure))


def graph_drawing(graph: Any) -> dict[str, Any]:
    """Lay out a label graph in a 200 × 200 square, as SVG path data for edges and vertices."""
    if graph.vcount() > _MAX_VERTICES:
        # A random sample of vertices would keep almost no edge, so take connected patches.
        components = sorted(graph.connected_components(), key=len, reverse=True)
        kept: list[int] = []
        while len(kept) < _MAX_VERTICES:
            kept += graph.bfs(components.pop(0)[0])[0]
        graph = graph.induced_subgraph(kept[:_MAX_VERTICES])
    start = np.random.default_rng(0).uniform(-5, 5, (graph.vcount(), 2))
    xy = np.array(graph.layout_fruchterman_reingold(seed=start.tolist(), niter=150).coords)
    xy -= (xy.min(axis=0) + xy.max(axis=0)) / 2
    points = [f"{x:.0f} {y:.0f}" for x, y in 100 + 94 * xy / (np.abs(xy).max() or 1)]
    return {
        "shown": graph.vcount(),
        "edges": "".join(f"M{points[a]}L{points[b]}" for a, b in graph.get_edgelist()),
        "vertices": "".join(f"M{point}h0" for point in points),
    }
