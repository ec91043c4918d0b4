"""The settings of a search."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mlhl.errors import InputError, suggest
from search.settings.yaml_file import read_yaml

__all__ = [
    "COLUMN_OPTIONS",
    "FILE_OPTIONS",
    "SearchConfig",
    "beside",
    "load_config",
    "read_yaml",
    "validate",
    "with_overrides",
]


DEFAULT_SECONDS = 300.0
_TYPE_NAME = re.compile(r"str|bool|callable|(list|dict)\[.*\]")
_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return _not_a_switch(value)
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", value.lower())
    if not match or match[2] not in _UNITS:
        raise ValueError("write a time such as 90s, 10m or 2h")
    return float(match[1]) * _UNITS[match[2]]


def _latency(value: Any) -> Any:
    """Ask for a unit wherever a number of milliseconds would pass as seconds."""
    if isinstance(value, int | str) and not re.fullmatch(r"[\d.\s]+m?s\s*", str(value).lower()):
        raise ValueError("write a time with its unit, such as 5ms or 0.2s")
    return _seconds(value)


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):  # YAML reads yes and on as True, which would count as 1.
        raise ValueError("write a number")
    return value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, allow_inf_nan=False)]
Latency = Annotated[float, BeforeValidator(_latency), Field(gt=0, allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Text = Annotated[str, BeforeValidator(lambda x: str(x) if isinstance(x, Path) else x)]
Columns = str | list[str] | None
#: YAML reads a column's name such as 2024 as a number.
Name = Annotated[str, BeforeValidator(lambda x: x if x is None else str(x))]
#: The settings that say how a file is written, and those that say which column is what.
FILE_OPTIONS = ("encoding", "header", "decimal", "date_order", "tag_separator", "blank_labels")
COLUMN_OPTIONS = ("labels", "ignore", "text", "groups", "kind", "task", "order_by")


class SearchConfig(BaseModel):
    """Everything that a search can be told. ``docs/config.md`` describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: Text | None = None
    test: Text | None = None
    validation: Text | None = None
    labels: Columns = None
    ignore: Columns = None
    text: Columns = None
    groups: str | None = None
    kind: dict[Name, str] | str | list[str] | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    tag_separator: str | None = None
    task: Literal["multilabel", "single"] | None = None
    blank_labels: Literal["zero", "unknown"] | None = None
    order_by: Name | None = None
    holdout: float = Field(0.2, ge=0, le=0.5)
    folds: Whole = Field(5, ge=2, le=100)

    metric: str | Callable[..., float] | None = None
    precision: float | None = Field(None, gt=0, lt=1)
    max_latency: Latency | None = None
    space: dict[str, Any] = {}
    embed: bool | Text = False
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    ensemble: bool = True
    prune: bool = True
    neighbours: Literal["auto", "exact", "approximate"] = "auto"
    seed: Whole = Field(0, ge=0, lt=2**32)

    trials: Whole | None = Field(None, ge=1)
    time: Seconds | None = None
    trial_time: Seconds | None = None

    address: str | None = None
    workers: Whole | None = Field(None, ge=0)
    cpus_per_task: Whole = Field(1, ge=1)
    cache_mb: Whole | None = Field(None, ge=1)

    out: Path | None = None
    name: str | None = None
    experiment: str | None = Field(None, min_length=1)
    tracking: bool = True
    storage: str | None = None
    #: Where a user's own modules are looked for. `load_config` sets it to the config's folder.
    modules: Path | None = None

    @property
    def seconds(self) -> float | None:
        """The time budget, which has a default only if there is no trial budget."""
        return self.time or (None if self.trials else DEFAULT_SECONDS)

    def pick(self, *names: str) -> dict[str, Any]:
        """Return some settings by name."""
        return {name: getattr(self, name) for name in names}

    def given(self) -> dict[str, Any]:
        """Return the settings that were set, not left to their defaults."""
        return self.pick(*sorted(self.model_fields_set))


def load_config(path: Path, overrides: Mapping[str, Any]) -> SearchConfig:
    """Read a config file, whose paths are relative to itself. ``overrides`` win over it."""
    settings = read_yaml(path)
    for name in ("data", "test", "validation"):
        if isinstance(settings.get(name), str):
            settings[name] = beside(path, settings[name])
    if isinstance(embed := settings.get("embed"), str) and (path.parent / embed).is_dir():
        settings["embed"] = path.parent / embed
    settings["modules"] = (path.parent / str(settings.get("modules", "."))).resolve()
    return validate(SearchConfig, with_overrides(settings, overrides))


def with_overrides(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings. A budget of either kind replaces the old budget of both kinds."""
    budget = ("trials", "time")
    replaced = budget if any(overrides.get(name) for name in budget) else ()
    return {key: value for key, value in settings.items() if key not in replaced} | dict(overrides)


def beside(config: Path, source: str) -> str:
    """Return the data source that ``source`` means inside the file ``config``."""
    from mlhl.data import is_named

    return source if is_named(source) else str(config.parent / Path(source).expanduser())


def validate[Model: BaseModel](model: type[Model], settings: Mapping[str, Any]) -> Model:
    """Build a pydantic model, or raise an `InputError` with a line for each bad setting."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        lines = {problem["loc"][:1]: _explain(model, problem) for problem in error.errors()[::-1]}
        raise InputError("\n".join(reversed(lines.values()))) from None


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    # pydantic adds the name of each alternative type to the path.
    path = [str(part) for part in problem["loc"] if not _TYPE_NAME.fullmatch(str(part))]
    where, value = ".".join(path), problem["input"]
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting {where!r}. {suggest(path[-1], _keys(model))}"
    if problem["type"] == "missing":
        return f"The setting {where!r} is missing."
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {cause[0].lower()}{cause[1:]}; got {value!r:.80}." if where else cause


def _keys(annotation: Any) -> list[str]:
    """Return the field names of a model and of the models inside it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(key for each in fields.values() for key in _keys(each.annotation))]
    return [key for argument in get_args(annotation) for key in _keys(argument)]
