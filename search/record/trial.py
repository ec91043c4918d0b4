"""The records of a search: what was proposed, and how it ended."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from mlhl.params import Params, fit_params

__all__ = ["Proposal", "Trial", "fit_key", "key_of"]


def key_of(params: Mapping[str, Any]) -> str:
    """Return a short name for some parameters, the same in every process and release."""
    return hashlib.sha256(json.dumps(params, sort_keys=True).encode()).hexdigest()[:16]


def fit_key(params: Mapping[str, Any]) -> str:
    """Return the name of the low-level fit that the parameters need."""
    return key_of(fit_params(params))


@dataclass(frozen=True)
class Proposal:
    """A setting to try. Where ``params`` lacks ``lam`` or ``tau``, a sweep finds it."""

    serial: int
    params: Params

    @cached_property
    def fit(self) -> str:
        """The name of its low-level fit."""
        return fit_key(self.params)


@dataclass(frozen=True)
class Trial:
    """How a proposal ended. Trials are numbered from 0 in the order in which they end."""

    number: int
    serial: int
    params: Params
    #: A trial becomes stale when a change in the code makes its score wrong.
    state: Literal["complete", "pruned", "failed", "stale"]
    #: The searched metric on each fold that ran, and every metric's mean over the folds.
    fold_scores: list[float] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    score: float | None = None
    #: The time that this trial caused, and the part of it that went into a new low-level fit.
    seconds: float = 0.0
    fit_seconds: float = 0.0
    #: Seconds of the search until it ended, and the time of day.
    elapsed: float = 0.0
    timestamp: float = 0.0
    error: str | None = None
    details: str | None = None
    #: Whether the failure was that of the low-level fit, which other proposals may share.
    fit_failed: bool = False
    #: Under ``max_latency``, the seconds that each part takes for one row. A trial that is too
    #: slow is pruned, and keeps its ``scores``.
    latency: dict[str, float] = field(default_factory=dict)

    @property
    def stopped_early(self) -> bool:
        """Whether it was pruned for the scores of its first folds."""
        return self.state == "pruned" and not self.latency

    @property
    def drops_fit(self) -> bool:
        """Whether its fit failed or was pruned, so that no other trial can use it."""
        return self.fit_failed or self.stopped_early

    @cached_property
    def fit(self) -> str:
        """The name of its low-level fit."""
        return fit_key(self.params)
