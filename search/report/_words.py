"""The winner of a search, in words."""

from collections.abc import Mapping
from typing import Any

_GRAPH_PARAMETERS = ("k", "epsilon", "distance", "graph_scaling", "insertion", "unlinked")
_OTHER_PARAMETERS = ("low_level", "scaling", "graph", "lam", "tau", "rule")


def describe_winner(result: Mapping[str, Any]) -> str:
    """Say in a few sentences what the winner of a search is.

    Parameters
    ----------
    result : dict
        The content of ``result.json``.

    Examples
    --------
    >>> params = {"low_level": "br-svm", "C": 2.0, "lam": 0.0, "tau": 0.35}
    >>> print(describe_winner({"best_params": params}))  # doctest: +NORMALIZE_WHITESPACE
    The winner is br-svm (C = 2). It does not use the label graphs (lam = 0).
    A label is predicted where its score is at least 0.35.
    """
    params = result["best_params"]
    if ensemble := result.get("ensemble"):
        members = [f"{m['weight']:.0%} {_low_level(m['params'])}" for m in ensemble["members"]]
        model = f"a blend of {len(members)} models: {'; '.join(members)}"
    else:
        model = _low_level(params)
    return f"The winner is {model}. {_high_level(params)} {_rule(params)}"


def format_value(value: Any) -> str:
    """Write a parameter's value briefly."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def _settings(params: Mapping[str, Any], names: list[str]) -> str:
    listed = ", ".join(f"{name} = {format_value(params[name])}" for name in names)
    return f" ({listed})" if listed else ""


def _low_level(params: Mapping[str, Any]) -> str:
    shared = _GRAPH_PARAMETERS + _OTHER_PARAMETERS
    own = [name for name in params if name not in shared and not name.startswith("weight_")]
    scaling = params.get("scaling", "none")
    scaled = "" if scaling == "none" else f" with {scaling} scaling"
    return f"{params['low_level']}{_settings(params, own)}{scaled}"


def _high_level(params: Mapping[str, Any]) -> str:
    if not params.get("lam"):
        return "It does not use the label graphs (lam = 0)."
    shown = [name for name in ("k", "epsilon", "distance") if name in params]
    return (
        f"The {params['graph']} label graphs{_settings(params, shown)} supply "
        f"{100 * params['lam']:.3g}% of each label's score."
    )


def _rule(params: Mapping[str, Any]) -> str:
    return f"A label is predicted where its score is at least {format_value(params['tau'])}."
