"""The rows of a search, their splits, and the score of a setting."""
