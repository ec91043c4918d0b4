"""Run methods × data sets × seeds × metrics as one study, and compare the results."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mlhl.data import NAMED_SETS, is_named
from mlhl.errors import InputError, check_keys, suggest
from search.compare._comparison import refuse_finished
from search.compare._outputs import safe_name
from search.compare._results import compare_results
from search.compare._scores import MAX_METHODS
from search.loop.progress import TerminalProgress
from search.run import conduct, executor_for
from search.settings.config import (
    COLUMN_OPTIONS,
    FILE_OPTIONS,
    SearchConfig,
    beside,
    read_yaml,
    validate,
    with_overrides,
)
from search.settings.metric import find_metric

MAX_SEARCHES = 10_000
_SOURCES = ("data", "test", "validation")
#: What decides the splits, and so must be the same for every method.
_DATA = (*_SOURCES, *COLUMN_OPTIONS, *FILE_OPTIONS, "holdout", "folds")
#: What a method may choose for itself.
_METHOD = ("space", "sampler", "ensemble", "prune", "neighbours", "trials", "time", "trial_time")
#: What the study gives each search.
_OWN = (*_SOURCES, "metric", "seed", "name", "out")


class StudyConfig(BaseModel):
    """A study's file. ``docs/comparing.md`` describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    datasets: list[str | dict[str, Any]] = Field(min_length=1)
    methods: dict[str, dict[str, Any] | None] = Field(min_length=2, max_length=MAX_METHODS)
    seeds: list[int] = Field([0], min_length=1)
    metrics: list[str] = Field(["f1_weighted"], min_length=1)
    search: dict[str, Any] = {}


def run_study(
    path: Path,
    *,
    out: Path,
    metric: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    resume: bool = False,
) -> dict[str, Any]:
    """Run the searches that a YAML file lists, and return the content of ``comparison.json``.

    Each search has a folder under ``out/searches``. ``metric``, ``workers`` and ``address``
    override the file. With ``resume``, finished searches are kept and the others go on.
    """
    study = validate(StudyConfig, read_yaml(path))
    flags = {name: x for name, x in (("workers", workers), ("address", address)) if x is not None}
    searches = _plan(study, path, [metric] if metric else study.metrics, flags, out / "searches")
    if not resume:
        refuse_finished(out)
        if (out / "searches").exists():
            raise InputError(f"{out} already holds a study. Add --resume, or choose another --out.")

    first = next(iter(searches.values()))
    with executor_for(first) as executor:
        for number, config in enumerate(searches.values(), 1):
            progress = TerminalProgress()
            progress.note(f"[{number}/{len(searches)}] {config.name}, seed {config.seed}")
            if config.seconds:  # Or it would get an earlier method's fits in no time.
                executor.empty_cache()
            if conduct(config, executor=executor, resume=resume, progress=progress).interrupted:
                raise KeyboardInterrupt

    return compare_results(list(searches), out=out, replace=resume, tracking=first.tracking)


def _plan(
    study: StudyConfig, path: Path, metrics: list[str], flags: Mapping[str, Any], root: Path
) -> dict[Path, SearchConfig]:
    """Check every search before any runs. Those that can share stages come one after another."""
    check_keys(
        study.search, [key for key in SearchConfig.model_fields if key not in _OWN], "search"
    )
    for method, settings in study.methods.items():
        check_keys(settings or {}, _METHOD, f"methods.{method}")
    modules = (path.parent / str(study.search.get("modules", "."))).resolve()
    for metric in metrics:
        find_metric(metric, modules)
    datasets = [_dataset(entry, path) for entry in study.datasets]
    if len(datasets) * len(study.seeds) * len(study.methods) * len(metrics) > MAX_SEARCHES:
        raise InputError(f"{path} asks for more than {MAX_SEARCHES:,} searches. Split it up.")

    searches = {}
    cells = itertools.product(datasets, study.seeds, study.methods, metrics)
    for (title, dataset), seed, method, metric in cells:
        folder = root / safe_name(title) / safe_name(method) / f"{safe_name(metric)}-seed{seed}"
        if folder in searches:
            raise InputError(f"{path} lists a data set, seed or metric twice. Keep one of each.")
        settings = with_overrides(study.search, study.methods[method] or {})
        own = {"name": method, "metric": metric, "seed": seed, "out": folder, "modules": modules}
        searches[folder] = validate(SearchConfig, {**settings, **dataset, **flags, **own})
    return searches


def _dataset(entry: str | dict[str, Any], path: Path) -> tuple[str, dict[str, Any]]:
    """Return a data set's source as the file gives it, and its settings for a search."""
    settings = {"data": entry} if isinstance(entry, str) else entry
    check_keys(settings, _DATA, "datasets")
    if not settings.get("data"):
        raise InputError(f"datasets: {entry!r} names no data. Add `data: FILE`.")
    sources = {name: beside(path, str(settings[name])) for name in _SOURCES if settings.get(name)}
    for source in sources.values():
        if not (is_named(source) or Path(source).exists()):
            hint = suggest(Path(source).name, NAMED_SETS)
            raise InputError(f"datasets: {source} is neither a file nor a named set. {hint}")
    return str(settings["data"]), settings | sources
