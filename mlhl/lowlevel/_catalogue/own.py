"""A user's own scikit-learn estimator as a low-level model."""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from mlhl.lowlevel._per_label import BinaryRelevance, ClassifierChain
from mlhl.lowlevel._powerset import LabelPowerset, too_many_sets
from mlhl.params import OWN_PREFIX
from mlhl.spec import ModelSpec, Parameter
from mlhl.typing import Estimator

STRATEGIES: dict[str, Callable[[Estimator], Estimator]] = {
    "br": BinaryRelevance,
    "cc": ClassifierChain,
    "lp": LabelPowerset,
    # As one step, since a pipeline's own steps may be any that scikit-learn accepts.
    "multilabel": lambda estimator: Pipeline([("model", estimator)]),
}


def estimator_spec(estimator: Estimator, strategy: str, names: Iterable[str]) -> ModelSpec:
    """Describe an estimator, of which the parameters ``names`` are searched as ``model__NAME``.

    ``strategy`` is "br", "cc" or "lp" for a single-label classifier, and else "multilabel".
    """
    known = estimator.get_params()
    unseeded = [name for name, x in known.items() if name.endswith("random_state") and x is None]
    parameters = {OWN_PREFIX + name: Parameter(known.get(name)) for name in names}

    def factory(seed: int | None, **params: Any) -> Estimator:
        chosen = {name.removeprefix(OWN_PREFIX): value for name, value in params.items()}
        model = clone(estimator)
        model.set_params(**dict.fromkeys(unseeded, seed) | chosen)
        return STRATEGIES[strategy](model)

    return ModelSpec(
        factory=factory,
        parameters=parameters,
        # None is in the middle of each range that the user gave, or else its first value.
        starts=lambda shape: {0: dict.fromkeys(parameters)},
        refuses=lambda shape, params: (
            strategy == "lp" and too_many_sets(shape.final_rows, shape.final_sets)
        ),
        takes_sparse=strategy == "multilabel" or get_tags(estimator).input_tags.sparse,
        takes_unknown=strategy == "br",
    )
