"""The experiment of Resende and Carneiro, *High-Level Classification for Multi-Label Learning*."""

from search.paper._experiment import run_experiment

__all__ = ["run_experiment"]
