"""A model in service: score it on later rows, and fit it again on them."""
