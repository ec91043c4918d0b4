"""The values that one parameter may take."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mlhl.errors import InputError, check_keys
from mlhl.spec import is_number

MAX_STEPS = 10_000


@dataclass(frozen=True)
class Choice:
    """One of some values. A single value fixes the parameter."""

    values: tuple[Any, ...]

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    def nearest(self, value: Any) -> Any:
        """Return ``value`` if it is allowed, and otherwise the first choice."""
        equal = [each for each in self.values if each == value] or [self.values[0]]
        # 1 equals 1.0 and True, yet a parameter such as max_features tells them apart.
        return next((each for each in equal if type(each) is type(value)), equal[0])

    def draw(self, rng: np.random.Generator) -> Any:
        """Return a value at random."""
        return self.values[rng.integers(len(self.values))]

    def spec(self) -> Any:
        """Return the domain as a config writes it."""
        return list(self.values)


@dataclass(frozen=True)
class Range:
    """A number between two bounds, both included. Integer bounds give integers."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def integer(self) -> bool:
        """Whether the values are whole numbers."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def values(self) -> Sequence[float]:
        """Every value, or none if the range is continuous."""
        if self.integer:
            return range(int(self.low), int(self.high) + 1, int(self.step or 1))
        if not self.step:
            return ()
        count = math.floor((self.high - self.low) / self.step + 1e-8) + 1
        digits = max(12, 9 - math.floor(math.log10(self.step)))  # 3 × 0.1 is 0.3.
        return [round(self.low + i * self.step, digits) for i in range(count)]

    def __contains__(self, value: Any) -> bool:
        return is_number(value) and self.nearest(value) == value

    def nearest(self, value: Any) -> float:
        """Return the allowed value nearest to ``value``; the middle one if that is no number."""
        if not is_number(value):
            value = math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2
        if self.step:
            return min(self.values, key=lambda allowed: abs(allowed - value))
        # Three digits read well, and let trials share stages.
        rounded: float = round(value) if self.integer else float(f"{value:.3g}")
        return min(max(rounded, self.low), self.high)

    def draw(self, rng: np.random.Generator) -> float:
        """Return a value at random. Each bound gets its whole share of what rounds to it."""
        margin = (self.step or self.integer) / 2
        ends = self.low - margin, self.high + margin
        value = math.exp(rng.uniform(*np.log(ends))) if self.log else rng.uniform(*ends)
        return self.nearest(value)

    def spec(self) -> Any:
        """Return the domain as a config writes it."""
        return asdict(self)


type Domain = Choice | Range


def parse_domain(spec: Any, where: str, *, real: bool = False) -> Domain:
    """Read a value, a list of values or a range. With ``real``, whole numbers become floats."""

    def number(value: Any) -> Any:
        return float(value) if real and is_number(value) else value

    spec = _plain(spec, where)
    if not isinstance(spec, Mapping):
        values = [number(value) for value in (spec if isinstance(spec, list) else [spec])]
        if not values:
            raise InputError(f"{where} has no values. List some, or leave the key out.")
        return Choice(tuple({json.dumps(value): value for value in values}.values()))
    check_keys(spec, ("low", "high", "log", "step"), where)
    low, high, step = (number(spec.get(key)) for key in ("low", "high", "step"))
    log = spec.get("log", False)
    if not (is_number(low) and is_number(high) and low <= high):
        raise InputError(f"{where} needs numbers `low` and `high`, in that order; got {spec}.")
    if not isinstance(log, bool) or (log and (low <= 0 or step is not None)):
        raise InputError(f"{where}: `log: true` needs a low above 0 and no step; got {spec}.")
    if step is not None and not (is_number(step) and step > 0 and high - low <= step * MAX_STEPS):
        raise InputError(f"{where}: step must be above 0 and give at most {MAX_STEPS:,} values.")
    if any(isinstance(value, float) for value in (low, high, step)):
        low, high = float(low), float(high)
    if step:
        steps = Range(low, high, step=step).values
        low, high = steps[0], steps[-1]
    return Choice((low,)) if low == high else Range(low, high, log, step)


def _plain(spec: Any, where: str) -> Any:
    """Return ``spec`` as JSON would give it back, since trials are stored so."""

    def convert(value: Any) -> Any:
        if isinstance(value, range):
            return list(value)
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise InputError(f"{where} may hold numbers, text, lists and null; got {value!r}.")

    return json.loads(json.dumps(spec, default=convert))
