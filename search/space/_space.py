"""The search space: a config's ``space`` laid over the defaults, and checked."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlhl.errors import InputError, check_keys, listing, suggest
from mlhl.graphs import DEFAULT_WEIGHTS
from mlhl.lowlevel import LOW_LEVELS
from mlhl.params import GRAPH_PARAMS, TEXT_PARAMS, WEIGHT_PREFIX, Params, weights
from mlhl.shape import Shape
from mlhl.spec import MAX_CELLS, Limit, ModelSpec, Parameter
from mlhl.typing import Array
from search.space import _shared
from search.space._domains import Choice, Domain, Range, parse_domain
from search.space._models import NamedModel

_SWEPT = {"lam": 11, "tau": 37}


@dataclass(frozen=True)
class Space:
    """The domains of a search.

    Attributes
    ----------
    models : dict
        Each low-level model's domains. A change in any of them needs a new fit.
    cheap : dict
        The domains that all models share, in which a change needs none.
    specs : dict of str to ModelSpec
    cheap_defaults : dict
    shape : Shape
    """

    models: dict[str, dict[str, Domain]]
    cheap: dict[str, Domain]
    specs: dict[str, ModelSpec]
    cheap_defaults: Params
    shape: Shape

    @classmethod
    def build(
        cls,
        given: Mapping[str, Any],
        models: Mapping[str, NamedModel],
        metric: str,
        shape: Shape,
        *,
        grid: bool,
        promised: bool = False,
    ) -> Self:
        """Fill in what ``given`` leaves out. For a grid, that is one value for each parameter."""
        graphs, decision = (
            _shared.graph_parameters(shape),
            _shared.decision_parameters(metric, shape, promised=promised),
        )
        check_keys(
            given, ("low_level", "scaling", *TEXT_PARAMS, *graphs, "weights", *decision), "space"
        )
        if promised and (fixed := [name for name in ("tau", "rule") if name in given]):
            raise InputError(f"--precision sets every threshold, so leave out space.{fixed[0]}.")
        cheap = (
            _shared_domains(graphs, given, "space", grid=grid)
            | _weight_domains(given, grid=grid)
            | _shared_domains(decision, given, "space", grid=grid)
        )
        cheap["graph"] = _graphs_for(cheap["graph"], cheap["lam"])
        measures = {WEIGHT_PREFIX + name: each for name, each in _shared.WEIGHTS.items()}
        space = cls(
            {
                name: _model_domains(name, x, given, shape, grid=grid)
                for name, x in _suitable(models, shape, listed="low_level" in given).items()
            },
            cheap,
            {name: model.spec for name, model in models.items()},
            {name: each.default for name, each in (graphs | measures | decision).items()},
            shape,
        )
        if grid:
            space._check_finite()
        return space

    def to_dict(self) -> dict[str, Any]:
        """Return the domains as plain data."""
        models = {name: _specs(domains) for name, domains in self.models.items()}
        return {"models": models, "cheap": _specs(self.cheap)}

    def restored(self, stored: Mapping[str, Any]) -> Self:
        """Return this space with the domains that `to_dict` gave."""
        models = {name: _parse(each) for name, each in stored["models"].items()}
        return replace(self, models=models, cheap=_parse(stored["cheap"]))

    @property
    def largest_k(self) -> int:
        """The most neighbours that any trial may need."""
        return int(max(_extremes(self.cheap["k"])))

    def sweep_grid(self, *, coarse: bool) -> dict[str, Array]:
        """Return the values of ``lam`` and of ``tau`` that a sweep tries."""
        return {n: _points(self.cheap[n], x // (3 if coarse else 1)) for n, x in _SWEPT.items()}

    def portfolio(self) -> list[Params]:
        """Return the settings that the models ask to start from, in their order."""
        starts = [
            (place, self.start(name, preferred))
            for name in self.models
            for place, preferred in (
                _starts(self.specs[name], self.shape) or {math.inf: {}}
            ).items()
        ]
        return [self.essential(params) for _, params in sorted(starts, key=lambda x: x[0])]

    def start(self, model: str, preferred: Mapping[str, Any]) -> Params:
        """Return the allowed settings of a model that are nearest to ``preferred``."""
        wanted = {**self.specs[model].defaults, **preferred}
        return {"low_level": model, **_nearest(self.models[model], wanted)}

    def cheap_start(self, preferred: Mapping[str, Any]) -> Params:
        """Return the allowed cheap settings that are nearest to ``preferred``."""
        return _nearest(self.cheap, {**self.cheap_defaults, **preferred})

    def seconds(self, params: Params) -> float | None:
        """Estimate the time of one fit, if its model states a cost."""
        return self.specs[params["low_level"]].seconds(self.shape, params)

    def is_too_large(self, params: Params) -> bool:
        """Tell whether the model would refuse the final fit."""
        return self.specs[params["low_level"]].is_too_large(self.shape, params)

    def essential(self, params: Params) -> Params:
        """Drop the parameters that have no effect, so that equal models have equal parameters."""
        spec = self.specs.get(params["low_level"])  # A blend has none.
        own = spec.parameters if spec else {}
        idle = [name for name, each in own.items() if each.matters and not each.matters(params)]
        if not params.get("graph", "").endswith("+en"):
            idle.append("epsilon")
        if params.get("graph") == "none" or (weights(params) and not any(weights(params).values())):
            idle += [*GRAPH_PARAMS[1:], "unlinked"]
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


def _suitable(
    models: Mapping[str, NamedModel], shape: Shape, *, listed: bool
) -> Mapping[str, NamedModel]:
    """Return the default models that suit the labels, or refuse ``listed`` ones that do not."""
    able = {n: x for n, x in models.items() if x.spec.takes_unknown or shape.known_share == 1}
    if not listed:
        task = "single" if shape.single else "multilabel"
        few_labels = shape.final_rows * shape.labels <= 2 * MAX_CELLS
        return {
            name: model
            for name, model in able.items()
            if task in model.spec.default_for
            and (few_labels or model.spec.takes_many_labels)
            and _starts(model.spec, shape)
        }
    if unable := [name for name in models if name not in able]:
        others = ", ".join(name for name, spec in LOW_LEVELS.items() if spec.takes_unknown)
        raise InputError(
            f"Some labels are unknown, which {listing(unable)} cannot take. These can: {others}, "
            "and your own estimator with `strategy: br`."
        )
    return models


def _starts(spec: ModelSpec, shape: Shape) -> Mapping[float, Params]:
    return spec.starts(shape) if spec.starts else {0: {}}


def _nearest(domains: Mapping[str, Domain], wanted: Mapping[str, Any]) -> Params:
    return {name: domain.nearest(wanted.get(name)) for name, domain in domains.items()}


def _model_domains(
    name: str, model: NamedModel, space: Mapping[str, Any], shape: Shape, *, grid: bool
) -> dict[str, Domain]:
    spec, where = model.spec, f"space.low_level.{name}"
    given = {key: x for key, x in {**space, **model.given}.items() if x is not None}
    domains = _shared_domains(_shared.fit_parameters(shape, spec), given, where, grid=grid)
    for key, parameter in spec.parameters.items():
        search = parameter.search(shape) if callable(parameter.search) else parameter.search
        default = [parameter.default] if grid or search is None else search
        domains[key] = _domain(parameter, model.given.get(key, default), f"{where}.{key}")
    return domains


def _shared_domains(
    parameters: Mapping[str, Parameter], given: Mapping[str, Any], where: str, *, grid: bool
) -> dict[str, Domain]:
    domains = {}
    for name, parameter in parameters.items():
        domains[name] = _domain(parameter, given.get(name, parameter.search), f"{where}.{name}")
        if grid and name not in given:
            domains[name] = Choice((domains[name].nearest(parameter.default),))
    return domains


def _weight_domains(space: Mapping[str, Any], *, grid: bool) -> dict[str, Domain]:
    searched = {name: each.search for name, each in _shared.WEIGHTS.items() if each.search}
    given = space.get("weights", DEFAULT_WEIGHTS if grid else searched)
    if not isinstance(given, Mapping):
        raise InputError(f"space.weights must map measures to values; got {given!r}.")
    check_keys(given, _shared.WEIGHTS, "space.weights")
    domains = {
        WEIGHT_PREFIX + name: _domain(_shared.WEIGHTS[name], each, f"space.weights.{name}")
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


def _domain(parameter: Parameter, values: Any, where: str) -> Domain:
    allowed = parameter.allowed
    domain = parse_domain(values, where, real=isinstance(allowed, Limit) and allowed.real)
    for value in _extremes(domain):
        if isinstance(allowed, Limit):
            if not allowed.allows(value):
                raise InputError(f"{where} must be {allowed.words}; got {value!r}.")
        elif allowed and value not in allowed:
            raise InputError(f"{where} cannot be {value!r}. {suggest(str(value), allowed)}")
    return domain


def _points(domain: Domain, count: int) -> Array:
    if isinstance(domain, Range) and not domain.step:
        return np.unique([domain.nearest(x) for x in np.linspace(domain.low, domain.high, count)])
    return np.unique(domain.values)


def _extremes(domain: Domain) -> tuple[Any, ...]:
    return (domain.low, domain.high) if isinstance(domain, Range) else domain.values


def _product(domains: Mapping[str, Domain]) -> Iterator[Params]:
    for values in itertools.product(*(domain.values for domain in domains.values())):
        yield dict(zip(domains, values, strict=True))


def _specs(domains: Mapping[str, Domain]) -> dict[str, Any]:
    return {name: domain.spec() for name, domain in domains.items()}


def _parse(specs: Mapping[str, Any]) -> dict[str, Domain]:
    return {name: parse_domain(spec, name) for name, spec in specs.items()}
