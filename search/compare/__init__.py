"""Compare methods across data sets: significance tests, tables and diagrams."""

from search.compare._comparison import compare_scores

__all__ = ["compare_scores"]
