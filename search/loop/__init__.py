"""Proposing and running trials until the budget is spent."""
