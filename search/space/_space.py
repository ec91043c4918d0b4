"""The search space: a config's ``space`` laid over the defaults, and checked."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mlhl.data import SCALINGS
from mlhl.errors import InputError, check_keys, suggest
from mlhl.graphs import DEFAULT_WEIGHTS, DISTANCES, GRAPHS, INSERTIONS, MEASURES, UNLINKED
from mlhl.lowlevel import LOW_LEVELS, low_level_defaults
from mlhl.params import OWN_PREFIX, RULES, WEIGHT_PREFIX, Params, weights
from mlhl.recipes import STRATEGIES
from mlhl.spikey import CODES
from mlhl.typing import Estimator
from search.settings.plugins import resolve
from search.space import _defaults
from search.space._domains import Choice, Domain, Range, is_number, parse_domain
from search.space._shape import Shape

_CHOICES = {
    "scaling": SCALINGS,
    "graph_scaling": SCALINGS,
    "graph": ("none", *GRAPHS),
    "distance": DISTANCES,
    "knn_distance": DISTANCES,
    "insertion": INSERTIONS,
    "unlinked": UNLINKED,
    "rule": RULES,
    "code": CODES,
    "kernel": ("rbf", "laplacian", "linear"),
}
_Limit = tuple[str, Callable[[Any], bool]]
_POSITIVE: _Limit = ("a number above 0", lambda x: x > 0)
_COUNT: _Limit = ("a whole number of at least 1", lambda x: isinstance(x, int) and x >= 1)
_NUMBERS: dict[str, _Limit] = {
    "lam": ("a number from 0 to 1", lambda x: 0 <= x <= 1),
    "tau": ("a number between 0 and 1", lambda x: 0 < x < 1),
    "k": ("a whole number from 1 to 1000", lambda x: isinstance(x, int) and 1 <= x <= 1000),
    **dict.fromkeys(("epsilon", "weights"), ("a number of at least 0", lambda x: x >= 0)),
    **dict.fromkeys(("C", "gamma", "alpha", "learning_rate"), _POSITIVE),
    **dict.fromkeys(("n_estimators", "n_neighbors", "min_samples_leaf", "max_iter"), _COUNT),
}
_REAL = ("lam", "tau", "epsilon", "weights", "C", "gamma", "alpha", "learning_rate")


@dataclass(frozen=True)
class Space:
    """Each low-level model's domains, and those of the cheap parameters that all models share."""

    models: dict[str, dict[str, Domain]]
    cheap: dict[str, Domain]

    @classmethod
    def build(cls, spec: Mapping[str, Any], metric: str, shape: Shape, *, grid: bool) -> Self:
        """Fill in what ``spec`` leaves out. For a grid, that is one value for each parameter."""
        defaults = _defaults.cheap_ranges(metric, shape)
        check_keys(spec, ("low_level", "scaling", *defaults), "space")
        models = {
            name: _model_domains(name, given, spec, shape, grid=grid)
            for name, given in _models(spec).items()
        }
        cheap: dict[str, Domain] = {}
        for name, default in defaults.items():
            if name == "weights":
                cheap |= _weight_domains(spec.get(name, DEFAULT_WEIGHTS if grid else default))
            elif name in spec:
                cheap[name] = _domain(name, spec[name], f"space.{name}")
            else:
                cheap[name] = _default(name, default, _defaults.START, grid=grid)
        cheap["graph"] = _graphs_for(cheap["graph"], cheap["lam"])
        space = cls(models, cheap)
        if grid:
            space._check_finite()
        return space

    def spec(self) -> dict[str, Any]:
        """Return the space as plain data, for `from_spec`."""
        models = {name: _specs(domains) for name, domains in self.models.items()}
        return {"models": models, "cheap": _specs(self.cheap)}

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> Self:
        """Read what `spec` wrote."""
        return cls(
            {name: _parse(each) for name, each in spec["models"].items()}, _parse(spec["cheap"])
        )

    @property
    def largest_k(self) -> int:
        """The most neighbours that any trial may need."""
        return int(max(_extremes(self.cheap["k"])))

    def start(self, model: str, preferred: Mapping[str, Any]) -> Params:
        """Return the allowed settings of a model that are nearest to ``preferred``."""
        wanted = {**(low_level_defaults(model) if model in LOW_LEVELS else {}), **preferred}
        return {"low_level": model, **nearest(self.models[model], wanted)}

    def cheap_start(self, preferred: Mapping[str, Any]) -> Params:
        """Return the allowed cheap settings that are nearest to ``preferred``."""
        return nearest(self.cheap, {**_defaults.START, **preferred})

    @staticmethod
    def essential(params: Mapping[str, Any]) -> Params:
        """Drop the parameters that have no effect, so that equal models have equal parameters."""
        idle = []
        if params.get("kernel") == "linear":
            idle.append("gamma")
        if params.get("pca") is False:
            idle.append("n_components")
        if not params.get("graph", "").endswith("+en"):
            idle.append("epsilon")
        if params.get("graph") == "none" or (weights(params) and not any(weights(params).values())):
            idle += ["k", "epsilon", "distance", "graph_scaling", "insertion", "unlinked"]
            idle += [name for name in params if name.startswith(WEIGHT_PREFIX)]
            params = {**params, "graph": "none", "lam": 0.0}
        return {name: value for name, value in params.items() if name not in idle}

    def for_sweep(self, params: Mapping[str, Any]) -> Params:
        """Return the `essential` parameters, leaving a continuous ``lam`` or ``tau`` to a sweep."""
        free = [name for name in ("lam", "tau") if not self.cheap[name].values]
        return self.essential({name: value for name, value in params.items() if name not in free})

    def every_setting(self) -> Iterator[Params]:
        """Yield the grid, with the settings of one fit together. Some may be repeated."""
        for model, domains in self.models.items():
            for fit in _product(domains):
                for cheap in _product(self.cheap):
                    yield self.essential({"low_level": model, **fit, **cheap})

    def _check_finite(self) -> None:
        for domains in (self.cheap, *self.models.values()):
            for name, domain in domains.items():
                if not domain.values:
                    raise InputError(f"The grid sampler needs a list or a step for {name}.")


def own_models(spec: Mapping[str, Any], modules: Path | None) -> dict[str, tuple[Estimator, str]]:
    """Return the user's own estimators in ``spec``, each with its strategy, by name."""
    found = {}
    for name, given in _models(spec).items():
        if "estimator" not in given:
            continue
        where = f"space.low_level.{name}"
        estimator = resolve(given["estimator"], modules)
        try:
            estimator = estimator() if callable(estimator) else estimator
        except TypeError as error:
            raise InputError(f"{where}: the estimator must need no arguments: {error}") from error
        if not (hasattr(estimator, "get_params") and hasattr(estimator, "predict_proba")):
            raise InputError(
                f"{where}: {estimator!r} is not a scikit-learn estimator with predict_proba. "
                "CalibratedClassifierCV adds one."
            )
        check_keys(given, ("estimator", "strategy", "scaling", *estimator.get_params()), where)
        strategy = given.get("strategy", "br")
        check_keys([strategy], STRATEGIES, f"{where}.strategy")
        found[name] = estimator, strategy
    return found


def nearest(domains: Mapping[str, Domain], wanted: Mapping[str, Any]) -> Params:
    return {name: domain.nearest(wanted.get(name)) for name, domain in domains.items()}


def _models(spec: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    given = spec.get("low_level", list(_defaults.RANGES))
    if not isinstance(given, Mapping):
        given = dict.fromkeys(map(str, parse_domain(given, "space.low_level").values))
    models: dict[str, Any] = {
        str(name): {} if each is None else each for name, each in given.items()
    }
    if not models:
        raise InputError("space.low_level names no model. List some, or leave the key out.")
    for name, each in models.items():
        if not isinstance(each, Mapping):
            raise InputError(f"space.low_level.{name} must map parameters to values; got {each!r}.")
        if "estimator" not in each:
            check_keys([name], LOW_LEVELS, "space.low_level")
        elif name in (*LOW_LEVELS, "blend"):
            raise InputError(f"{name!r} is a built-in model. Give your estimator another name.")
    return models


def _model_domains(
    model: str, given: Mapping[str, Any], spec: Mapping[str, Any], shape: Shape, *, grid: bool
) -> dict[str, Domain]:
    where = f"space.low_level.{model}"
    scaling = given.get("scaling", spec.get("scaling"))
    domains = {
        "scaling": _default("scaling", _defaults.scalings(model, shape), {}, grid=grid)
        if scaling is None
        else _domain("scaling", scaling, f"{where}.scaling")
    }
    given = {name: each for name, each in given.items() if name != "scaling"}
    if "estimator" in given:
        return domains | {
            OWN_PREFIX + name: parse_domain(each, f"{where}.{name}")
            for name, each in given.items()
            if name not in ("estimator", "strategy")
        }
    known = low_level_defaults(model)
    check_keys(given, (*known, "scaling"), where)
    for name, value in known.items():
        if name in given:
            domains[name] = _domain(name, given[name], f"{where}.{name}")
        else:
            domains[name] = parse_domain(
                value if grid else _defaults.ranges(model, shape)[name], name
            )
    return domains


def _weight_domains(given: Any) -> dict[str, Domain]:
    if not isinstance(given, Mapping):
        raise InputError(f"space.weights must map measures to values; got {given!r}.")
    check_keys(given, MEASURES, "space.weights")
    domains = {
        WEIGHT_PREFIX + name: _domain("weights", each, f"space.weights.{name}")
        for name, each in given.items()
    }
    if not any(max(_extremes(domain)) for domain in domains.values()):
        raise InputError("space.weights must allow a weight above 0.")
    return domains


def _graphs_for(graphs: Domain, lam: Domain) -> Domain:
    """Make the graphs agree with ``lam``: no graph means ``lam = 0``, and the reverse."""
    if max(_extremes(lam)) == 0:
        return Choice(("none",))
    return Choice(tuple(kind for kind in graphs.values if kind != "none" or 0 in lam) or ("none",))


def _default(name: str, spec: Any, start: Mapping[str, Any], *, grid: bool) -> Domain:
    domain = parse_domain(spec, name)
    return Choice((domain.nearest(start.get(name)),)) if grid else domain


def _domain(name: str, spec: Any, where: str) -> Domain:
    domain = parse_domain(spec, where, real=name in _REAL)
    for value in _extremes(domain):
        if name in _CHOICES and value not in _CHOICES[name]:
            raise InputError(f"{where} cannot be {value!r}. {suggest(str(value), _CHOICES[name])}")
        if name in _NUMBERS and not (is_number(value) and _NUMBERS[name][1](value)):
            raise InputError(f"{where} must be {_NUMBERS[name][0]}; got {value!r}.")
    return domain


def _extremes(domain: Domain) -> tuple[Any, ...]:
    return (domain.low, domain.high) if isinstance(domain, Range) else domain.values


def _product(domains: Mapping[str, Domain]) -> Iterator[Params]:
    for values in itertools.product(*(domain.values for domain in domains.values())):
        yield dict(zip(domains, values, strict=True))


def _specs(domains: Mapping[str, Domain]) -> dict[str, Any]:
    return {name: domain.spec() for name, domain in domains.items()}


def _parse(specs: Mapping[str, Any]) -> dict[str, Domain]:
    return {name: parse_domain(spec, name) for name, spec in specs.items()}
