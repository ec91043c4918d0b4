"""Turn a setting into stages, and their results into scores."""

import functools
from collections.abc import Mapping
from typing import Any

from mlhl.params import GRAPH_PARAMS, weights
from mlhl.stages import Paths, Stage
from mlhl.typing import Array
from search.evaluate.scoring import Scorer
from search.evaluate.setup import Setup
from search.execute.executor import Executor
from search.record.folder import Folder
from search.record.trial import key_of

__all__ = ["Workbench"]


class Workbench:
    """One search's view of the executor and of the stored fits."""

    def __init__(self, setup: Setup, folder: Folder, executor: Executor) -> None:
        self.setup, self.folder, self.executor = setup, folder, executor
        executor.backend.send_along(setup.modules)
        problem = setup.problem
        X, Y = problem.train
        summary = problem.summary()
        data = executor.constant(summary["hash"] + summary["folds_hash"], (X, Y, problem.folds))
        self.paths = Paths(data, problem.n_folds, setup.recipes, setup.space.largest_k)
        self.scorer = Scorer(Y, problem.folds, setup.metric, setup.recipes, setup.space.cheap)
        self.stored_fit = functools.lru_cache(maxsize=8)(folder.load_fit)
        self._graph_stages: dict[str, list[Stage]] = {}

    def graph_stages(self, params: Mapping[str, Any]) -> list[Stage]:
        """Return the stages of a setting's graphs: none if it has no graph."""
        if params["graph"] == "none":
            return []
        # Naming a stage takes longer than scoring a trial, so the names are kept.
        measured = sorted(weights(params))
        key = key_of({name: params.get(name) for name in GRAPH_PARAMS} | {"measures": measured})
        if key not in self._graph_stages:
            self._graph_stages[key] = self.paths.high_level(params)
        return self._graph_stages[key]

    def high_level(self, params: Mapping[str, Any]) -> Array | None:
        """Return a setting's out-of-fold ``H``, waiting for its graphs."""
        return self.scorer.high_level(params, self.executor.compute(self.graph_stages(params)))
