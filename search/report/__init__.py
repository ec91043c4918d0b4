"""The report of one search: a single HTML page that opens with no network."""

from search.report._bootstrap import bootstrap_interval
from search.report._findings import Findings
from search.report._report import write_report
from search.report._words import describe_winner

__all__ = ["Findings", "bootstrap_interval", "describe_winner", "write_report"]
