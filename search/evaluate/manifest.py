"""``search.json``: what a folder's search is, and whether this run may continue it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from mlhl.data import Embedder, is_named
from mlhl.errors import InputError
from search.evaluate.setup import Setup
from search.record.folder import FORMAT_VERSION, Folder, save_array, write_json
from search.record.history import History
from search.record.provenance import FITTING, code_digest, versions
from search.settings.config import SearchConfig, validate, with_overrides
from search.settings.plugins import import_name

__all__ = ["claim", "continued", "resumed_config", "save_manifest", "stored_config"]

#: Settings that belong to one run of the command, or may hold a password.
_NOT_STORED = ("address", "storage", "out")
#: Settings under which old and new trials would not be comparable.
_FIXED = ("metric", "space", "sampler", "seed", "folds", "holdout", "groups", "neighbours")
#: The same, but an earlier search may not have stored them.
_FIXED_IF_SET = ("order_by", "task", "precision", "max_latency")


def resumed_config(config: SearchConfig, *, has_data: bool, trust: bool) -> SearchConfig:
    """Lay the settings over those stored. A search killed before it stored any starts anew."""
    if config.out is None:
        raise InputError("--resume needs --out, the folder of the search to continue.")
    folder = Folder(config.out)
    if not folder.settings.exists() and (has_data or config.data):
        return config
    return stored_config(folder, config.given(), trust=trust)


def stored_config(folder: Folder, given: Mapping[str, Any], *, trust: bool) -> SearchConfig:
    """Return the settings of the search in ``folder``, with those ``given`` laid over them.

    Anyone may have written the folder, so it chooses no code to run without ``trust``.
    """
    stored = {k: v for k, v in folder.read_settings()["config"].items() if k not in _NOT_STORED}
    if not trust:
        if names := _import_paths({k: v for k, v in stored.items() if k not in given}):
            raise InputError(
                f"The search in {folder.path} imports and runs {', '.join(names)}. If you trust "
                "that code, pass --trust."
            )
        if _import_paths(given):
            stored.pop("modules", None)
    return validate(SearchConfig, with_overrides(stored, given))


def claim(folder: Folder, setup: Setup, *, resume: bool) -> Setup:
    """Make the folder ready for this search, or refuse it and change nothing."""
    if folder.settings.exists() and resume:
        stored, fresh = folder.read_settings(), setup.id
        setup = continued(setup, folder)
        folder.repair()
        if not folder.is_copy_of(stored.get("folder")):
            return setup
        setup = replace(setup, id=fresh)  # So that it has its own MLflow run and study.
    elif not folder.is_empty():
        raise InputError(
            f"{folder.path} already holds a search. Add --resume to continue it, or choose "
            "another --out."
            if folder.settings.exists()
            else f"{folder.path} is not empty. Choose a new folder for --out."
        )
    folder.study.unlink(missing_ok=True)
    return setup


def continued(setup: Setup, folder: Folder) -> Setup:
    """Take on a folder's space and folds, whatever today's defaults, or refuse to."""
    stored = folder.read_settings()
    pinned = stored["identity"].get("embed")
    if pinned and setup.embedder and setup.embedder.source == pinned["source"]:
        setup = replace(setup, embedder=Embedder(**pinned))  # The hub may have a later revision.
    identity = _identity(setup)
    before = dict.fromkeys((*_FIXED_IF_SET, "embed")) | stored["identity"]
    if changes := list(_differences(before, {key: identity[key] for key in before})):
        raise InputError(
            f"Cannot continue {folder.path}, because this changed: {'; '.join(changes)}. "
            "Put it back, or start a new search with another --out."
        )
    repeats = list(np.load(folder.repeats)) if folder.repeats.exists() else []
    return replace(
        setup,
        id=stored["id"],
        name=setup.config.name or stored["name"],
        problem=replace(setup.problem, assignment=np.load(folder.folds), repeats=repeats),
        space=setup.space.restored(stored["space"]),
        first_format=stored["first_format"],
    )


def save_manifest(folder: Folder, setup: Setup, history: History, *, fitting: bool) -> None:
    """Write what a resume needs.

    If this run is ``fitting``, its code becomes the search's, and the journal notes the models
    whose fits other code has made.
    """
    settings = {k: v for k, v in setup.config.given().items() if k not in _NOT_STORED}
    for name in ("data", "test", "validation"):
        if settings.get(name) and not is_named(settings[name]):
            settings[name] = Path(settings[name]).resolve()
    if setup.embedder:
        settings["embed"] = setup.embedder.source
    parts = setup.task.parts.items()
    code = {name: code_digest([*each, setup.metric.own]) for name, each in parts}
    made_with = {"versions": versions(), "code": code}
    if history.fits:
        stored = folder.read_settings()
        before = {name: stored.get(name, {}) for name in made_with}
        upgraded = any(before["versions"].get(name) != versions()[name] for name in FITTING)
        if not fitting:
            made_with = before
        elif models := [m for m in code if upgraded or before["code"].get(m) != code[m]]:
            history.add("outdated", models=models, versions=before["versions"])
    save_array(folder.folds, setup.problem.assignment)
    if setup.problem.repeats:
        save_array(folder.repeats, np.array(setup.problem.repeats))
    else:
        folder.repeats.unlink(missing_ok=True)
    content = {
        "format_version": FORMAT_VERSION,
        "first_format": setup.first_format,
        "id": setup.id,
        "name": setup.name,
        "folder": str(folder.path),
        "experiment": setup.config.experiment,
        "metric": setup.metric.name,
        "config": _plain(settings),
        "identity": _identity(setup),
        "data": setup.problem.summary(),
        "space": setup.space.to_dict(),
        **made_with,
    }
    write_json(folder.settings, content)


def _identity(setup: Setup) -> dict[str, Any]:
    problem, schema = setup.problem, setup.problem.data.schema
    return {
        "data": problem.hashes["data"],
        "test": problem.hashes["test"],
        "label names": list(schema.label_names),
        "text columns": schema.names_of("text"),
        "embed": setup.embedder and asdict(setup.embedder),
        "validation": setup.config.validation is not None,
        **{name: _plain(getattr(setup.config, name)) for name in _FIXED + _FIXED_IF_SET},
        **({"folds": f"the splits {problem.given.digest()}"} if problem.given else {}),
    }


def _import_paths(settings: Mapping[str, Any]) -> list[str]:
    """Return the estimators and the metric that settings name by import path."""
    models, metric = settings.get("space", {}).get("low_level"), settings.get("metric", "")
    given = models.values() if isinstance(models, Mapping) else ()
    names = [str(x["estimator"]) for x in given if isinstance(x, Mapping) and "estimator" in x]
    return [*names, metric] if isinstance(metric, str) and "." in metric else names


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
