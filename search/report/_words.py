"""The winner of a search, in words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlhl.metrics import greater_is_better
from mlhl.params import OWN_PREFIX, fit_params, weights, without_size

_RULES = {
    "tau": "A label is predicted where its score is at least {tau}.",
    "label_thresholds": "Each label has a threshold of its own, shrunk towards {tau}.",
    "label_set": "It predicts the likeliest of the label sets seen in training.",
    "one_class": "It predicts each row's likeliest class.",
    "precision": "Each label has a threshold of its own.",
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
    model += ", stacked so that each label sees the others' scores" if params.get("stack") else ""
    rule = _RULES[params["rule"]].format(tau=format_value(params["tau"]))
    return " ".join([f"The winner is {model}.", _high_level(params), rule, *_promises(result)])


def _promises(result: Mapping[str, Any]) -> Iterator[str]:
    if promise := result.get("promise"):
        yield (
            f"With {promise['confidence']:.0%} confidence for each label, at least "
            f"{100 * promise['precision']:g}% of the rows that get it have it. Of all rows, "
            f"{promise['labelled_share']:.0%} get some label."
        )
    if latency := result.get("latency"):
        yield (
            f"It answers one row in {format_value(latency['ms'])} ms, and the limit is "
            f"{format_value(latency['max_ms'])} ms."
        )


def warn_of_no_gain(result: Mapping[str, Any]) -> str | None:
    """Return a sentence if the rows do not show that the winner beats the trivial predictor."""
    figures = result.get("headline") or result.get("out_of_fold")
    if not figures or None in figures["lead_interval"] or not figures["lead_interval"][0] <= 0:
        return None
    high = figures["lead_interval"][1]
    ahead = high > 0 and (figures["score"] > figures["trivial"]) == greater_is_better(
        result["metric"]
    )
    doubt = (
        ": its lead is within chance" if ahead and figures["score"] != figures["trivial"] else ""
    )
    return f"The winner is no better than the trivial predictor, which ignores the features{doubt}."


def decimals(figures: Mapping[str, Any] | None) -> int:
    """Return how many decimals of a score its interval justifies."""
    if not figures or None in figures["interval"]:
        return 4
    low, high = figures["interval"]
    return min(max(math.ceil(math.log10(6 / (high - low))), 2), 4) if high > low else 4


def with_interval(figures: Mapping[str, Any]) -> str:
    """Write a score with its interval.

    >>> with_interval({"score": 0.6667, "interval": [0.31, 0.94]})
    '0.67 (95% interval 0.31 to 0.94)'
    """
    score, low, high = (
        format_score(x, decimals(figures)) for x in (figures["score"], *figures["interval"])
    )
    return f"{score} (95% interval {low} to {high})"


def format_score(score: float | None, places: int) -> str:
    """Write a score, or a dash if it is undefined."""
    return "-" if score is None or math.isnan(score) else f"{score:z.{places}f}"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun.

    >>> counted(1, "trial"), counted(1200, "trial"), counted(2, "class")
    ('1 trial', '1,200 trials', '2 classes')
    """
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def format_value(value: Any) -> str:
    """Write a parameter's value briefly."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    return "auto" if value is None else str(value)


def _in_brackets(params: Mapping[str, Any]) -> str:
    listed = [f"{name.removeprefix(OWN_PREFIX)} = {format_value(x)}" for name, x in params.items()]
    return f" ({', '.join(listed)})" if listed else ""


def _blend(members: Sequence[Mapping[str, Any]]) -> str:
    if len(members) == 1:
        return describe_low_level(members[0]["params"])
    shares: defaultdict[str, float] = defaultdict(float)
    for member in members:
        shares[member["params"]["low_level"]] += member["weight"]
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    listed = ", ".join(f"{shares[name]:.0%} {name}" for name in ranked)
    return f"a blend of {counted(len(members), 'model')} ({listed})"


def describe_low_level(params: Mapping[str, Any]) -> str:
    """Name a low-level model with its settings."""
    own = without_size(fit_params(params))
    name, scaling = own.pop("low_level"), own.pop("scaling", "none")
    return f"{name}{_in_brackets(own)}" + ("" if scaling == "none" else f" with {scaling} scaling")


def _high_level(params: Mapping[str, Any]) -> str:
    if not params.get("lam"):
        return "It does not use the label graphs (lam = 0)."
    shown = {
        name: params[name] for name in ("k", "epsilon", "distance", "graph_text") if name in params
    }
    measures = weights(params)
    # The vote needs no graph, so a reader should not credit the network measures with its part.
    vote = measures["vote"] / sum(measures.values()) if measures.get("vote") else 0
    return (
        f"The {params['graph']} label graphs{_in_brackets(shown)} have {100 * params['lam']:.3g}% "
        "of the weight in each label's score"
        + (f", and {vote:.0%} of that is the plain vote of the neighbours." if vote else ".")
    )
