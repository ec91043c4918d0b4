"""How the winner differs from a baseline, in words."""

from collections.abc import Mapping
from typing import Any

from mlhl.metrics import RANKING, greater_is_better
from mlhl.params import ONE_CLASS, PROMISE


def verdict(metric: str, low: float, high: float) -> str:
    """Judge the winner by the interval of its score minus a baseline's."""
    if low > 0 or high < 0:
        return "better than" if (low > 0) == greater_is_better(metric) else "worse than"
    return "level with" if low == high else "not clearly different from"


def describe_gap(metric: str, gap: float, low: float, high: float) -> str:
    """Write the winner's score minus a baseline's, and its interval, with words for the signs.

    >>> describe_gap("log_loss", -4.383, -4.6, -4.1)
    'Its log_loss is 4.383 lower (95% interval 4.100 to 4.600).'
    >>> describe_gap("lrap", -0.0002, -0.01, 0.008)
    'Its lrap is less than 0.001 lower (95% interval 0.010 lower to 0.008 higher).'
    """
    if gap == low == high == 0:
        return f"Its {metric} is the same on every resample of the rows."
    if gap * low > 0 and gap * high > 0:
        ends = [_size(end) for end in sorted((low, high), key=abs)]
    else:
        ends = [_signed(end) if end else "no gap" for end in (low, high)]
    size = _signed(gap) if gap else "the same"
    return f"Its {metric} is {size} (95% interval {ends[0]} to {ends[1]})."


def describe_causes(params: Mapping[str, Any], metric: str, *, held_out: bool) -> str:
    """Say what the winner has that its low level alone lacks, of what can move the metric."""
    causes = ["the label graphs"] if params.get("lam") else []
    if metric in RANKING:
        # Out-of-fold scores are judged before calibration.
        causes += ["the winner's calibration"] if held_out else []
    elif params["rule"] not in (ONE_CLASS, PROMISE):
        causes.append("the threshold" if params["rule"] == "tau" else "the decision rule")
    if not causes:
        return "The winner gives the label graphs no weight, so the two are the same model."
    if len(causes) == 2:
        return f"A gap may come from {causes[0]}, from {causes[1]}, or from both."
    unused = "" if params.get("lam") else "The winner does not use the label graphs. "
    return f"{unused}Any gap comes from {causes[0]}."


def _size(gap: float) -> str:
    return "less than 0.001" if abs(gap) < 0.0005 else f"{abs(gap):.3f}"


def _signed(gap: float) -> str:
    return f"{_size(gap)} {'higher' if gap > 0 else 'lower'}"
