"""Deciding how each column is read, and reading it that way."""
