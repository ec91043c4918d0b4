"""Turn a setting into stages, and their results into scores."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from mlhl.data import Parts, Splits, take_rows
from mlhl.errors import InputError
from mlhl.objective import Metric
from mlhl.params import GRAPH_PARAMS, TRAIN_ROWS, Params, weights
from mlhl.recipes import Recipes
from mlhl.scoring import Scorer, score_trial
from mlhl.stages import Needs, Paths, Split, Stage, embed, packed, sampled
from mlhl.typing import Array, Estimator, Table
from search.evaluate.stopwatch import Stopwatch
from search.execute.backend import StageError
from search.execute.executor import Executor
from search.record.folder import Folder
from search.record.history import POOL_SIZE
from search.record.trial import key_of
from search.settings.config import SearchConfig
from search.settings.plugins import own_modules, top_modules
from search.space import Space

__all__ = ["Task", "Workbench"]

_TEXTS_PER_STAGE = 1000


@dataclass(frozen=True, eq=False)
class Task:
    """All that the trials may know. The test rows are not among it."""

    config: SearchConfig
    metric: Metric
    space: Space
    recipes: Recipes
    X: Table
    #: It may be sparse.
    Y: Table
    splits: Splits
    #: A name for the content of the three.
    key: str
    #: The rows of each fit that the winner will get.
    refits: list[int]
    #: The group of each scored row, if any has several.
    groups: Array | None = None

    @functools.cached_property
    def parts(self) -> dict[str, list[Any]]:
        """Each model's factory, and an estimator that it makes."""
        space = self.space
        return {
            name: [space.specs[name].factory, self.recipes.low_level(space.start(name, {}))]
            for name in space.models
        }

    @functools.cached_property
    def modules(self) -> list[ModuleType]:
        """The user's own modules, which travel with the stages and with the model."""
        return own_modules(top_modules(part for each in self.parts.values() for part in each))


class Workbench:
    """One search's view of the executor and of the stored fits.

    The rows stay with the executor until the `Executor.scope` ends in which this is made.
    """

    def __init__(self, task: Task, folder: Folder, executor: Executor) -> None:
        self.task, self.folder, self.executor = task, folder, executor
        executor.backend.send_along(task.modules)
        self._embeddings: dict[str, Array] = {}
        data = executor.constant(task.key, (self.read(task.X), packed(task.Y), task.splits.pairs))
        self.paths = Paths(data, len(task.splits), task.recipes, task.space.largest_k)
        grid = task.space.sweep_grid(coarse=bool(task.metric.own))  # A user's is not compiled.
        self.scorer = Scorer(task.Y, task.splits, task.metric, task.recipes, grid, task.groups)
        self.stored_fit = functools.lru_cache(maxsize=POOL_SIZE + 2)(folder.load_fit)
        self._graph_stages: dict[str, list[Stage]] = {}
        self._first_fold = functools.cache(self._share_first_fold)

    @functools.cached_property
    def stopwatch(self) -> Stopwatch | None:
        """Times settings and models, if the latency has a limit."""
        task, n_labels = self.task, self.task.Y.shape[1]
        if (limit := task.config.max_latency) is None:
            return None
        return Stopwatch(
            limit, task.recipes, self.executor, X=task.X, n_labels=n_labels, fit=self._fold_fit
        )

    def _fold_fit(self, pipeline: Estimator, params: Params | None) -> Stage:
        rows = self._first_fold(params.get(TRAIN_ROWS) if params else None)
        return self.paths.final_fit(rows, pipeline, self.needs(params) if params else None)

    def _share_first_fold(self, size: int | None) -> Stage:
        task, rows = self.task, self.task.splits.pairs[0][0]
        rows = sampled(rows, size or len(rows), task.recipes.seed)
        split = Split(self.read(take_rows(task.X, rows)), packed(task.Y[rows]), None)
        return self.executor.constant(f"{len(rows)} rows of {task.key}, {task.recipes.seed}", split)

    def read(self, X: Table) -> Parts:
        """Return rows as the first step of the model gives them. The workers embed them."""
        return self.task.recipes.reader().transform(X, self._embed)

    def _embed(self, texts: list[str]) -> Array:
        # Texts of like length need little padding.
        new = sorted((text for text in texts if text not in self._embeddings), key=len)
        parts = [new[i : i + _TEXTS_PER_STAGE] for i in range(0, len(new), _TEXTS_PER_STAGE)]
        embedder, needs = self.task.recipes.embedder, Needs(gpus=1)
        stages = [Stage(embed, texts=part, embedder=embedder).needing(needs) for part in parts]
        try:
            for stage, rows in self.executor.as_completed(reversed(stages)):
                self._embeddings.update(zip(stage.params["texts"], rows, strict=True))
        except StageError as error:
            raise InputError(f"The texts could not be embedded: {error}") from error
        return np.array([self._embeddings[text] for text in texts])

    def needs(self, params: Params, cpus: int = 1) -> Needs:
        """Return what one fit asks of a worker, if it may have up to ``cpus``."""
        spec = self.task.space.specs[params["low_level"]]
        memory = spec.bytes_needed(self.task.space.shape, params)
        return Needs(memory, cpus if spec.threaded else 1, spec.gpus)

    def fit_stages(self, params: Params) -> list[Stage]:
        """Return the stages of a setting's low-level fit, one for each fold."""
        return [stage.needing(self.needs(params)) for stage in self.paths.low_level(params)]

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

    def scoring_stage(self, params: Params, C: Array) -> Stage:
        """Return the stage that scores a setting on a worker."""
        return Stage(
            score_trial, self._shared_scorer, *self.graph_stages(params), params=params, C=C
        )

    @functools.cached_property
    def _shared_scorer(self) -> Stage:
        return self.executor.constant(f"scorer of {self.folder.path}", self.scorer)

    def high_level(self, params: Mapping[str, Any]) -> Array | None:
        """Return a setting's out-of-fold ``H``, waiting for its graphs."""
        return self.scorer.high_level(params, self.executor.compute(self.graph_stages(params)))
