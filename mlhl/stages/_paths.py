"""A trial's path through the stages."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlhl.data import Encoder
from mlhl.params import weights
from mlhl.recipes import Recipes
from mlhl.stages import _steps
from mlhl.stages._stage import Stage
from mlhl.typing import Estimator


class Paths:
    """Names the stages that a trial needs, one for each fold.

    The stages are cut from the estimators of ``recipes``, step by step, so they give what a plain
    fit of those estimators gives, and trials whose pipelines start alike share that start.

    Parameters
    ----------
    data : Stage
        Gives ``X``, ``Y`` and the pairs of `mlhl.data.Splits`.
    n_folds : int
    recipes : Recipes
    largest_k : int
        Neighbours are searched once, for this many.
    """

    def __init__(self, data: Stage, n_folds: int, recipes: Recipes, largest_k: int) -> None:
        self._recipes = recipes
        self._largest_k = largest_k
        encoder = Encoder(recipes.schema)
        self._folds = [Stage(_steps.encode, data, fold=i, encoder=encoder) for i in range(n_folds)]

    def low_level(self, params: Mapping[str, Any]) -> list[Stage]:
        """Return the stages that give each fold's probabilities ``C``."""
        *steps, model = self._recipes.low_level(params)
        return [Stage(_steps.predict, split, estimator=model) for split in self._through(steps)]

    def high_level(self, params: Mapping[str, Any]) -> list[Stage]:
        """Return the stages that give each fold's `mlhl.graphs.Evidence`."""
        *steps, high = self._recipes.high_level(params)
        options = high.get_params()
        search = {name: options[name] for name in ("metric", "neighbours", "random_state")}
        rule = {name: options[name] for name in ("graph", "k", "epsilon", "insertion")}
        return [
            Stage(
                _steps.measure,
                split,
                Stage(_steps.find_neighbours, split, k=self._largest_k, **search),
                measures=sorted(weights(params)),
                **rule,
            )
            for split in self._through(steps)
        ]

    def _through(self, steps: Sequence[Estimator]) -> list[Stage]:
        splits = self._folds
        for step in steps:
            splits = [Stage(_steps.transform, split, step=step) for split in splits]
        return splits
