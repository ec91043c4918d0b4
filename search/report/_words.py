"""The winner of a search, in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mlhl.params import OWN_PREFIX, fit_params, weights

_RULES = {
    "tau": "A label is predicted where its score is at least {tau}.",
    "label_thresholds": "Each label has a threshold of its own, shrunk towards {tau}.",
    "label_set": "It predicts the likeliest of the label sets seen in training.",
    "expected_f1": "It predicts the labels that give the highest expected F1.",
}


def describe_winner(result: Mapping[str, Any]) -> str:
    """Say in a few sentences what the winner of a search is.

    Parameters
    ----------
    result : dict
        The content of ``result.json``.

    Examples
    --------
    >>> params = {"low_level": "br-svm", "C": 2.0, "lam": 0.0, "tau": 0.35, "rule": "tau"}
    >>> print(describe_winner({"best_params": params}))  # doctest: +NORMALIZE_WHITESPACE
    The winner is br-svm (C = 2). It does not use the label graphs (lam = 0).
    A label is predicted where its score is at least 0.35.
    """
    params = result["best_params"]
    ensemble = result.get("ensemble")
    model = _blend(ensemble["members"]) if ensemble else describe_low_level(params)
    rule = _RULES[params["rule"]].format(tau=format_value(params["tau"]))
    return f"The winner is {model}. {_high_level(params)} {rule}"


def format_value(value: Any) -> str:
    """Write a parameter's value briefly."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "auto" if value is None else str(value)


def _in_brackets(params: Mapping[str, Any]) -> str:
    listed = [f"{name.removeprefix(OWN_PREFIX)} = {format_value(x)}" for name, x in params.items()]
    return f" ({', '.join(listed)})" if listed else ""


def _blend(members: Sequence[Mapping[str, Any]]) -> str:
    shares: defaultdict[str, float] = defaultdict(float)
    for member in members:
        shares[member["params"]["low_level"]] += member["weight"]
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    listed = ", ".join(f"{shares[name]:.0%} {name}" for name in ranked)
    return f"a blend of {len(members)} models ({listed})"


def describe_low_level(params: Mapping[str, Any]) -> str:
    """Name a low-level model with its settings."""
    own = fit_params(params)
    name, scaling = own.pop("low_level"), own.pop("scaling", "none")
    return f"{name}{_in_brackets(own)}" + ("" if scaling == "none" else f" with {scaling} scaling")


def _high_level(params: Mapping[str, Any]) -> str:
    if not params.get("lam"):
        return "It does not use the label graphs (lam = 0)."
    shown = {name: params[name] for name in ("k", "epsilon", "distance") if name in params}
    measures = weights(params)
    # The vote needs no graph, so a reader should not credit the network measures with its part.
    vote = measures["vote"] / sum(measures.values()) if measures.get("vote") else 0
    return (
        f"The {params['graph']} label graphs{_in_brackets(shown)} have {100 * params['lam']:.3g}% "
        "of the weight in each label's score"
        + (f", and {vote:.0%} of that is the plain vote of the neighbours." if vote else ".")
    )
