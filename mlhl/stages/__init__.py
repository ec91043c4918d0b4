"""Units of work that run on a worker, once, and are shared by every trial that needs them."""

from mlhl.stages._stage import Receipt, Stage, run

__all__ = ["Receipt", "Stage", "run"]
