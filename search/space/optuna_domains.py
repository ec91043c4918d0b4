"""Domains and their values as Optuna holds them."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna import distributions as dist

from search.space._domains import Choice, Domain

__all__ = ["decode", "distribution", "encode", "quiet"]


def distribution(domain: Domain) -> dist.BaseDistribution:
    """Return a distribution that holds every encoded value of the domain."""
    if isinstance(domain, Choice):
        return dist.CategoricalDistribution([encode(domain, value) for value in domain.values])
    if domain.integer:
        return dist.IntDistribution(
            int(domain.low), int(domain.high), domain.log, int(domain.step or 1)
        )
    return dist.FloatDistribution(domain.low, domain.high, domain.log, domain.step)


def encode(domain: Domain, value: Any) -> Any:
    """Return a value as a scalar, which Optuna's choices must be."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def decode(domain: Domain, value: Any) -> Any:
    """Return the value that Optuna's stands for."""
    if isinstance(domain, Choice):
        return next(each for each in domain.values if encode(domain, each) == value)
    return domain.nearest(value)


@contextmanager
def quiet() -> Iterator[None]:
    """Keep Optuna's log lines and warnings from the user."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
