"""Compare methods across data sets: significance tests, tables and diagrams."""

from search.compare._comparison import compare_scores
from search.compare._results import compare_results
from search.compare._scores_file import read_scores
from search.compare._study import run_study

__all__ = ["compare_results", "compare_scores", "read_scores", "run_study"]
