"""What a search is: its settings, its rows and its space."""

import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlhl.base import known_cells
from mlhl.data import DEFAULT_EMBEDDER, Dataset, Embedder, Schema, Splits, is_named
from mlhl.errors import InputError
from mlhl.export import describe_as_format_1
from mlhl.objective import Metric
from mlhl.promise import PrecisionThresholds
from mlhl.recipes import Recipes
from mlhl.shape import Shape
from mlhl.typing import Table
from search.evaluate.repeats import count_repeats
from search.evaluate.rows import Problem
from search.evaluate.workbench import Task
from search.record.folder import FORMAT_VERSION, Folder
from search.record.history import History
from search.settings.config import SearchConfig
from search.settings.metric import DEFAULT_METRICS, find_metric
from search.space import Space, named_models

__all__ = ["Setup", "earlier_schema"]


@dataclass(frozen=True, eq=False)
class Setup:
    """All that stays the same from the first trial to the last."""

    id: str
    #: What the search is called in comparisons and in MLflow.
    name: str
    config: SearchConfig
    problem: Problem
    metric: Metric
    space: Space
    embedder: Embedder | None = None
    #: The format in which the search began, whose rules its data is read by.
    first_format: int = FORMAT_VERSION

    @classmethod
    def new(
        cls,
        config: SearchConfig,
        data: Dataset | None = None,
        splits: Splits | None = None,
        folder: Folder | None = None,
    ) -> Self:
        """Read the data and build the space. This raises for every mistake in the settings.

        ``folder`` is that of the search to be continued, if any.
        """
        metric = find_metric(config.metric or DEFAULT_METRICS["multilabel"], config.modules)
        models = named_models(config.space, config.modules)
        earlier = None
        if folder and data is None and config.data and not is_named(config.data):
            options = config.pick("labels", "ignore", "text", "groups")
            earlier = earlier_schema(folder, Path(config.data), **options)
        if data and splits:
            problem = Problem.with_splits(data, splits).packed()
        else:
            problem = Problem.load(config, data, earlier).packed()
        schema = problem.data.schema
        if config.metric is None:
            metric = find_metric(DEFAULT_METRICS["promise" if config.precision else schema.task])
            config = config.model_copy(update={"metric": metric.name})
        if schema.task == "single":
            metric = replace(metric, classes=schema.label_names)
        metric = replace(metric, promise=_promise(config, problem))
        sizes = [len(train) for train, _ in problem.splits.pairs]
        rows = max(sizes) if splits or problem.by_time else sizes[0]
        shape = Shape.of(
            *problem.train,
            schema,
            rows=rows,
            final_rows=problem.final[1].shape[0],
            embed=bool(config.embed),
        )
        if (known := known_cells(problem.data.Y)) is not None:  # The final fit has all of them.
            shape = replace(shape, known_share=float(known.mean()))
        problem = problem.repeated(count_repeats(config, shape), config.seed)
        grid, promised = config.sampler == "grid", bool(metric.promise)
        space = Space.build(config.space, models, metric.name, shape, grid=grid, promised=promised)
        name = config.name or (config.out.resolve().name if config.out else problem.data.name)
        return cls(uuid.uuid4().hex, name, config, problem, metric, space, _embedder(config, shape))

    @cached_property
    def task(self) -> Task:
        """What the trials may know."""
        config, problem, summary = self.config, self.problem, self.problem.summary()
        recipes = Recipes(
            problem.data.schema,
            self.metric.name,
            config.seed,
            self.space.specs,
            config.neighbours,
            self.embedder,
            self.metric.promise,
        )
        key = summary["hash"] + summary["folds_hash"] + problem.splits.digest()
        key += str(self.embedder or "")
        refits = [*{problem.splits.n_rows, problem.final[1].shape[0]}]
        refits += [problem.by_key[0][1].shape[0]] if problem.by_key else []
        groups = problem.scored_groups
        shared = groups if len(np.unique(groups)) < len(groups) else None
        return Task(
            config,
            self.metric,
            self.space,
            recipes,
            *problem.train,
            problem.splits,
            key,
            refits,
            shared,
        )

    def history(self, folder: Folder) -> History:
        """Read what the folder's journal holds."""
        return History(folder, self.metric.sign, len(self.problem.splits))


def _promise(config: SearchConfig, problem: Problem) -> PrecisionThresholds | None:
    if not (config.precision and problem.aside):
        return None
    if problem.data.schema.task == "single":
        raise InputError(
            "With --precision a row may get no label, but this data has one class in each row. "
            "Add --task multilabel."
        )
    promise = PrecisionThresholds(config.precision, n_rows=len(problem.aside.Y))
    if (most := problem.aside.groups_with_label().max()) < promise.fewest_rows:
        raise InputError(
            f"To promise a precision of {config.precision}, a label needs {promise.fewest_rows:,} "
            f"distinct rows or groups among the {promise.n_rows:,} rows that are set aside, and "
            f"the commonest has {most:,}. Lower --precision, or give more rows."
        )
    return promise


def _embedder(config: SearchConfig, shape: Shape) -> Embedder | None:
    if not config.embed:
        return None
    if "embedding" not in shape.text_features:
        raise InputError(
            "--embed needs a column of text with words, and the data has none. Name one with "
            "--text, or leave out --embed."
        )
    return Embedder.find(DEFAULT_EMBEDDER if config.embed is True else config.embed)


def earlier_schema(folder: Folder, source: Path | Table, **options: Any) -> Schema | None:
    """Return the schema of a search that began in format 1, or None for any other.

    Its trials were scored on the columns as that format read them, so it keeps reading them so.
    ``options`` are those that chose a file's columns.
    """
    if not folder.settings.exists() or (stored := folder.read_settings())["first_format"] > 1:
        return None
    identity = stored["identity"]
    return describe_as_format_1(
        source, identity["text columns"], identity["label names"], **options
    )
