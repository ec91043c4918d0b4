"""The low-level models that a config names: built-in ones, and the user's own."""

from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from sklearn.base import clone

from mlhl.errors import InputError, check_keys
from mlhl.lowlevel import LOW_LEVELS, STRATEGIES, estimator_spec
from mlhl.params import OWN_PREFIX, TEXT_PARAMS
from mlhl.spec import ModelSpec
from search.settings.plugins import resolve
from search.space._domains import parse_domain

_ENCODING = ("scaling", *TEXT_PARAMS)


class NamedModel(NamedTuple):
    """A model, and the values that the config gives its parameters and its encoding."""

    spec: ModelSpec
    given: Mapping[str, Any]


def named_models(space: Mapping[str, Any], modules: Path | None = None) -> dict[str, NamedModel]:
    """Read a config's ``space.low_level``. The user's modules are imported from ``modules``."""
    listed = space.get("low_level", list(LOW_LEVELS))
    if not isinstance(listed, Mapping):
        listed = dict.fromkeys(map(str, parse_domain(listed, "space.low_level").values))
    if not listed:
        raise InputError("space.low_level names no model. List some, or leave the key out.")
    return {
        str(name): _model(str(name), {} if given is None else given, modules)
        for name, given in listed.items()
    }


def _model(name: str, given: Any, modules: Path | None) -> NamedModel:
    where = f"space.low_level.{name}"
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must map parameters to values; got {given!r}.")
    given = dict(given)
    if "estimator" not in given:
        check_keys([name], LOW_LEVELS, "space.low_level")
        spec = LOW_LEVELS[name]
    elif name in (*LOW_LEVELS, "blend"):
        raise InputError(f"{name!r} is a built-in model. Give your estimator another name.")
    elif not isinstance(spec := resolve(given.pop("estimator"), modules), ModelSpec):
        return _estimator(spec, given, where)
    check_keys(given, (*spec.parameters, *_ENCODING), where)
    for package in spec.packages:
        if not any(metadata.distributions(name=package)):
            raise InputError(f"{where} needs a package. Install it with: pip install {package}")
    return NamedModel(spec, given)


def _estimator(estimator: Any, given: dict[str, Any], where: str) -> NamedModel:
    try:
        estimator = estimator() if callable(estimator) else estimator
    except TypeError as error:
        raise InputError(f"{where}: the estimator must need no arguments: {error}") from error
    if not (hasattr(estimator, "get_params") and hasattr(estimator, "predict_proba")):
        raise InputError(
            f"{where}: {estimator!r} is not a scikit-learn estimator with predict_proba. "
            "CalibratedClassifierCV adds one."
        )
    try:
        cloudpickle.dumps(estimator)
    except Exception as error:
        raise InputError(f"{where}: the estimator must be picklable, but {error}") from error
    known = ("strategy", *_ENCODING, *estimator.get_params())
    check_keys(
        [key for key in given if key not in known and not _takes(estimator, key)], known, where
    )
    check_keys([strategy := given.pop("strategy", "br")], STRATEGIES, f"{where}.strategy")
    spec = estimator_spec(estimator, strategy, [name for name in given if name not in _ENCODING])
    return NamedModel(
        spec, {name if name in _ENCODING else OWN_PREFIX + name: x for name, x in given.items()}
    )


def _takes(estimator: Any, name: str) -> bool:
    """LightGBM and others take parameters that ``get_params`` does not list until they are set."""
    try:
        clone(estimator).set_params(**{name: None})
    except AttributeError, TypeError, ValueError:
        return False
    return True
