"""Domains and their values as Optuna holds them."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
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
    # Optuna counts steps in decimals, where thirds do not add up. `decode` rounds to them anyway.
    low, high, step = (Decimal(str(x)) for x in (domain.low, domain.high, domain.step or 1))
    stepped = domain.step and not (high - low) % step
    return dist.FloatDistribution(
        domain.low, domain.high, domain.log, domain.step if stepped else None
    )


def encode(domain: Domain, value: Any) -> Any:
    """Return a value as a scalar that equals no other choice, as Optuna's choices must."""
    has_twin = isinstance(domain, Choice) and domain.values.count(value) > 1
    return json.dumps(value) if has_twin or isinstance(value, list | dict) else value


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
