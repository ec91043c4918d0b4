"""The report of one search: a single HTML page that opens with no network."""

from search.report._bootstrap import (
    bootstrap_interval,
    central_interval,
    draw_weights,
    resampled_scores,
)
from search.report._findings import Findings
from search.report._report import write_report
from search.report._words import describe_winner

__all__ = [
    "Findings",
    "bootstrap_interval",
    "central_interval",
    "describe_winner",
    "draw_weights",
    "resampled_scores",
    "write_report",
]
