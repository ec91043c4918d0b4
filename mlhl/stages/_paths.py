"""A trial's path through the stages."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlhl.params import TRAIN_ROWS, weights
from mlhl.recipes import Recipes
from mlhl.stages import _steps
from mlhl.stages._stage import Needs, Stage
from mlhl.typing import Estimator


class Paths:
    """Names the stages that a trial needs, one for each fold.

    The stages are cut from the estimators of ``recipes``, step by step, so they give what a plain
    fit of those estimators gives, and trials whose pipelines start alike share that start.

    Parameters
    ----------
    data : Stage
        Gives the rows as `mlhl.data.Parts`, ``Y`` and the pairs of `mlhl.data.Splits`.
    n_folds : int
    recipes : Recipes
    largest_k : int
        Neighbours are searched once, for this many.
    """

    def __init__(self, data: Stage, n_folds: int, recipes: Recipes, largest_k: int) -> None:
        self._data, self._n_folds = data, n_folds
        self._recipes, self._largest_k = recipes, largest_k
        self._encoded: dict[str, list[Stage]] = {}

    def low_level(self, params: Mapping[str, Any]) -> list[Stage]:
        """Return the stages that give each fold's probabilities ``C``."""
        *steps, model = self._recipes.low_level(params)
        data = self._data
        if size := params.get(TRAIN_ROWS):
            data = Stage(_steps.sample, data, size=size, seed=self._recipes.seed)
        return [*map(Stage(_steps.predict, estimator=model).on, self._through(data, steps))]

    def high_level(self, params: Mapping[str, Any]) -> list[Stage]:
        """Return the stages that give each fold's `mlhl.graphs.Evidence`."""
        *steps, high = self._recipes.high_level(params)
        options = high.get_params()
        search = {name: options[name] for name in ("metric", "neighbours", "random_state")}
        rule = {name: options[name] for name in ("graph", "k", "epsilon", "insertion")}
        find = Stage(_steps.find_neighbours, k=self._largest_k, **search)
        measure = Stage(_steps.measure, measures=sorted(weights(params)), **rule)
        return [measure.on(split, find.on(split)) for split in self._through(self._data, steps)]

    def final_fit(self, rows: Stage, pipeline: Estimator, needs: Needs | None = None) -> Stage:
        """Return the stage that fits one level's pipeline on a `Split`."""
        rows, needs = self._counted(rows, pipeline[0]), needs or Needs()
        return Stage(_steps.fit, rows, estimator=pipeline, threads=needs.cpus).needing(needs)

    def _counted(self, rows: Stage, encoder: Estimator) -> Stage:
        if not (self._recipes.schema and self._recipes.schema.names_of("text")):
            return rows
        return Stage(_steps.count, rows, features=encoder.text_features)

    def _through(self, data: Stage, steps: Sequence[Estimator]) -> list[Stage]:
        encoder, *later = steps
        data = self._counted(data, encoder)
        if (key := Stage(_steps.encode, data, encoder=encoder).key) not in self._encoded:
            self._encoded[key] = [
                Stage(_steps.encode, data, fold=i, encoder=encoder) for i in range(self._n_folds)
            ]
        splits = self._encoded[key]
        for step in later:
            splits = [*map(Stage(_steps.transform, step=step).on, splits)]
        return splits
