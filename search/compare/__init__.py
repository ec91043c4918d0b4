"""Compare methods across data sets."""
