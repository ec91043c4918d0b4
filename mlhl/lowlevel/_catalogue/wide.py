"""The models whose cost follows a row's stored values, which suits n-grams and many labels."""

import math
from dataclasses import replace

from mlhl.lowlevel._dual import BLOCK
from mlhl.lowlevel._label_tree import LabelTree
from mlhl.lowlevel._linear import LOSSES, LinearClassifier
from mlhl.lowlevel._network import NetworkClassifier, most_epochs
from mlhl.params import Params
from mlhl.shape import MANY_ROWS, Shape
from mlhl.spec import AMOUNT, COUNT, POSITIVE, Limit, ModelSpec, Parameter, is_number, log_range

_TEXT = ("ngrams", "pairs", "cased", "both", "embedding")
_USUAL_EPOCHS = 12
_C = Limit(f"null or {POSITIVE.words}", lambda x: x is None or POSITIVE.allows(x))
_DROPOUT = Limit("a number from 0 to below 1", lambda x: is_number(x) and 0 <= x < 1, real=True)


def _text_starts(shape: Shape, places: dict[str, float]) -> dict[float, Params]:
    """Return a start for each of these features that the data has or, if none, the first place."""
    if not (offered := [name for name in places if name in shape.text_features]):
        return {min(places.values()): {}}
    return {places[name]: {"text_features": name} for name in offered}


def _block_seconds(shape: Shape) -> float:
    return 0.01 + shape.rows * (2e-6 + 2.2e-7 * shape.width)


def _linear_starts(shape: Shape) -> dict[float, Params]:
    if not shape.sparse:
        return {0.5: {"focus": 0.0}} if shape.labels > 2 * BLOCK else {}
    return _text_starts(shape, {"pairs": 0.1, "both": 0.15, "ngrams": 0.3, "cased": 1.7})


LINEAR = ModelSpec(
    factory=lambda seed, **params: LinearClassifier(random_state=seed, **params),
    parameters={
        "C": Parameter(None, [None, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0], _C),
        "loss": Parameter(LOSSES[0], list(LOSSES), LOSSES),
        "balance": Parameter(0.0, [0.0, 0.25, 0.5], AMOUNT),
        "focus": Parameter(4.0, [4.0, 0.0, 1.0, 16.0], AMOUNT),
    },
    starts=_linear_starts,
    text_features=_TEXT,
    cost=lambda shape, params: (5 + math.ceil(shape.labels / BLOCK)) * _block_seconds(shape),
    memory=lambda shape, params: 4 * BLOCK * (3 * shape.features + 6 * shape.rows),
    threaded=True,
    takes_many_labels=True,
    takes_unknown=True,
)
LABEL_TREE = replace(
    LINEAR,
    factory=lambda seed, **params: LabelTree(
        LinearClassifier(random_state=seed, **params), random_state=seed
    ),
    starts=lambda shape: (
        {0.05 if shape.labels > 1000 else 0.4: {}} if shape.labels > 2 * BLOCK else {}
    ),
    cost=lambda shape, params: 2 * math.log(shape.labels + 1) * _block_seconds(shape),
    takes_unknown=False,
)


def _network_starts(shape: Shape) -> dict[float, Params]:
    if shape.sparse:
        return _text_starts(shape, {"pairs": 0.2, "embedding": 0.25, "both": 0.45, "ngrams": 0.6})
    return {0.2: {"scaling": "standard"}} if shape.rows >= MANY_ROWS else {6.5: {}}


def _network_seconds(shape: Shape, params: Params) -> float:
    rows = max(shape.rows, 1500) * min((most_epochs(shape.rows) + 1) / _USUAL_EPOCHS, 1)
    return float(rows * params["hidden"] * (1e-7 + 5e-9 * shape.width + 1e-9 * shape.labels))


NETWORK = ModelSpec(
    factory=lambda seed, **params: NetworkClassifier(random_state=seed, **params),
    parameters={
        "hidden": Parameter(256, [256, 128, 512], COUNT),
        "learning_rate": Parameter(1.0, log_range(0.4, 3.0), POSITIVE),
        "dropout": Parameter(0.3, {"low": 0.0, "high": 0.7, "step": 0.1}, _DROPOUT),
    },
    starts=_network_starts,
    text_features=_TEXT,
    cost=_network_seconds,
    memory=lambda shape, params: (
        16 * params["hidden"] * (min(shape.features, 30_000) + shape.labels)
    ),
    gains_from_seeds=True,
    takes_many_labels=True,
    takes_unknown=True,
)
