"""Turning columns that have been read into the matrix that a model takes."""
