"""What a search is: its settings, data and space, checked against the folder that it continues."""

import json
import platform
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlhl.data import Dataset, Schema, is_named
from mlhl.errors import InputError
from mlhl.export import describe_as_format_1
from mlhl.recipes import Recipes
from mlhl.shape import Shape
from mlhl.typing import Table
from search.evaluate.rows import Problem
from search.evaluate.workbench import Task
from search.record.folder import FORMAT_VERSION, Folder, save_array, write_json
from search.record.history import History
from search.settings.config import SearchConfig, validate, with_overrides
from search.settings.metric import Metric
from search.settings.plugins import import_name
from search.space import Space, named_models

__all__ = ["Setup", "earlier_schema", "stored_config"]

_LIBRARIES = ("mlhl", "scikit-learn", "numpy", "numba", "igraph", "ray", "optuna", "mlflow")
#: Settings that belong to one run of the command, or may hold a password.
_NOT_STORED = ("address", "storage", "out")
#: Settings under which old and new trials would not be comparable.
_FIXED = ("metric", "space", "sampler", "seed", "folds", "holdout", "groups", "neighbours")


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
    #: The format in which the search began, whose rules its data is read by.
    first_format: int = FORMAT_VERSION

    @classmethod
    def new(
        cls, config: SearchConfig, data: Dataset | None = None, folder: Folder | None = None
    ) -> Self:
        """Read the data and build the space. This raises for every mistake in the settings.

        ``folder`` is that of the search to be continued, if any.
        """
        metric = Metric.of(config.metric, config.modules)
        models = named_models(config.space, config.modules)
        earlier = None
        if folder and data is None and config.data and not is_named(config.data):
            options = config.pick("labels", "ignore", "text", "groups")
            earlier = earlier_schema(folder, Path(config.data), **options)
        problem = Problem.load(config, data, earlier)
        schema = problem.data.schema
        rows, final_rows = len(problem.splits.pairs[0][0]), len(problem.data.Y)
        shape = Shape.of(*problem.train, schema, rows=rows, final_rows=final_rows)
        space = Space.build(config.space, models, metric.name, shape, grid=config.sampler == "grid")
        name = config.name or (config.out.resolve().name if config.out else problem.data.name)
        return cls(uuid.uuid4().hex, name, config, problem, metric, space)

    def continuing(self, folder: Folder) -> Self:
        """Take on a folder's space and folds, whatever today's defaults, or refuse to."""
        stored = folder.read_settings()
        identity = self._identity()
        if changes := list(
            _differences(stored["identity"], {key: identity[key] for key in stored["identity"]})
        ):
            raise InputError(
                f"Cannot continue {folder.path}, because this changed: {'; '.join(changes)}. "
                "Put it back, or start a new search with another --out."
            )
        problem = replace(self.problem, assignment=np.load(folder.folds))
        name, space = self.config.name or stored["name"], self.space.restored(stored["space"])
        return replace(
            self,
            id=stored["id"],
            name=name,
            problem=problem,
            space=space,
            first_format=_first_format(stored),
        )

    def save(self, folder: Folder) -> None:
        """Write what a resume needs."""
        settings = {k: v for k, v in self.config.given().items() if k not in _NOT_STORED}
        for name in ("data", "test", "validation"):
            if settings.get(name) and not is_named(settings[name]):
                settings[name] = Path(settings[name]).resolve()
        versions = {name: metadata.version(name) for name in _LIBRARIES}
        save_array(folder.folds, self.problem.assignment)
        content = {
            "format_version": FORMAT_VERSION,
            "first_format": self.first_format,
            "id": self.id,
            "name": self.name,
            "experiment": self.config.experiment,
            "metric": self.metric.name,
            "config": _plain(settings),
            "identity": self._identity(),
            "data": self.problem.summary(),
            "space": self.space.to_dict(),
            "versions": {"python": platform.python_version(), **versions},
        }
        write_json(folder.settings, content)

    @cached_property
    def task(self) -> Task:
        """What the trials may know."""
        config, problem, summary = self.config, self.problem, self.problem.summary()
        recipes = Recipes(
            problem.data.schema, self.metric.name, config.seed, self.space.specs, config.neighbours
        )
        key = summary["hash"] + summary["folds_hash"]
        return Task(config, self.metric, self.space, recipes, *problem.train, problem.splits, key)

    def history(self, folder: Folder) -> History:
        """Read what the folder's journal holds."""
        return History(folder, self.metric.sign, len(self.problem.splits))

    def _identity(self) -> dict[str, Any]:
        schema = self.problem.data.schema
        return {
            "data": self.problem.hashes["data"],
            "test": self.problem.hashes["test"],
            "label names": list(schema.label_names),
            "text columns": schema.names_of("text"),
            "validation": self.config.validation is not None,
            **{name: _plain(getattr(self.config, name)) for name in _FIXED},
        }


def stored_config(folder: Folder, overrides: Mapping[str, Any]) -> SearchConfig:
    """Return the settings of the search in ``folder``, with ``overrides`` laid over them."""
    return validate(SearchConfig, with_overrides(folder.read_settings()["config"], overrides))


def earlier_schema(folder: Folder, source: Path | Table, **options: Any) -> Schema | None:
    """Return the schema of a search that began in format 1, or None for any other.

    Its trials were scored on the columns as that format read them, so it keeps reading them so.
    ``options`` are those that chose a file's columns.
    """
    if not folder.settings.exists() or _first_format(stored := folder.read_settings()) > 1:
        return None
    identity = stored["identity"]
    return describe_as_format_1(
        source, identity["text columns"], identity["label names"], **options
    )


def _first_format(stored: Mapping[str, Any]) -> int:
    return int(stored.get("first_format", 1))


def _plain(value: Any) -> Any:
    """Return settings as JSON holds them. Classes and functions become their import paths."""

    def describe(thing: Any) -> Any:
        if isinstance(thing, np.ndarray | np.generic | range):
            return np.asarray(thing).tolist()
        return import_name(thing) if hasattr(thing, "__qualname__") else str(thing)

    return json.loads(json.dumps(value, default=describe))


def _differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{where}.{key}" if where else key
            yield from _differences(old.get(key, "not set"), new.get(key, "not set"), inner)
    elif old != new:
        content = where in ("data", "test")
        yield f"the rows of the {where} file" if content else f"{where} (was {old}, is now {new})"
