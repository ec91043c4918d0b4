"""The report of one search: a single HTML page that opens with no network."""

from search.report._bootstrap import (
    Resampled,
    central_interval,
    draw_weights,
    score_interval,
)
from search.report._dependence import dependence_seconds, find_dependence
from search.report._findings import Findings
from search.report._report import restate_time, write_report
from search.report._words import (
    counted,
    describe_low_level,
    describe_winner,
    format_score,
    with_interval,
)

__all__ = [
    "Findings",
    "Resampled",
    "central_interval",
    "counted",
    "dependence_seconds",
    "describe_low_level",
    "describe_winner",
    "draw_weights",
    "find_dependence",
    "format_score",
    "restate_time",
    "score_interval",
    "with_interval",
    "write_report",
]
