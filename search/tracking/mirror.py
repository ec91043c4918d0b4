"""Copy a result folder into MLflow while its search runs. `uploader` starts this as a process.

Every step can be repeated after a crash or an outage without making a second run.
"""

import math
import os
import select
import sys
import time
from collections.abc import Iterator
from typing import Any

from filelock import FileLock

from search.record.folder import Folder, read_json, write_json
from search.record.trial import Trial
from search.settings.environment import collect_less_garbage
from search.tracking._runs import Run, log_values, series, texts
from search.tracking.bulk import can_insert, insert_runs
from search.tracking.registry import Record, log_model
from search.tracking.store import (
    RETRIES,
    TIMEOUT,
    client,
    describe_failure,
    experiment_id,
    limits,
    trials_page,
)

#: The mirror retries by itself, and must not keep the end of a search waiting.
_IMPATIENT = {RETRIES: "0", TIMEOUT: "10"}
_POLL_SECONDS, _RETRY_SECONDS = 1.0, 5.0
#: At the end, a store that has answered before is tried again until it has failed for so long.
_FAILING_SECONDS = 15.0
_BULK = 200
_PARENT = "mlflow.parentRunId"


class Mirror:
    """A parent run for the search, and a child run for each trial, logged in order."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._settings = folder.read_settings()
        self._state = read_json(folder.tracking) if folder.tracking.exists() else {}
        self._experiment = ""
        self._offset = 0
        #: Whether the store may hold runs that ``tracking.json`` does not count.
        self._unsure = True
        self._blanks = _blanks(self._settings["space"])
        self._has_opened = self._has_ended = False
        self._furthest, self._failing_since = (0, 0), math.inf

    def follow(self) -> Iterator[None]:
        """Log the trials that the store lacks, yielding between batches of them."""
        self._open()
        batch, read = [], self._offset
        for event, offset in self._folder.events(self._offset):
            read = offset
            if isinstance(event, Trial) and event.number >= self._state["trials"]:
                batch.append(event)
            if len(batch) == (_BULK if self._in_bulk() else 1):
                self._log(batch)
                batch, self._offset = [], read
                yield
        if batch:
            self._log(batch)
        self._offset = read

    def close(self, status: str) -> None:
        """End the parent run; that of a finished search with its scores, files and model."""
        self._has_ended = True
        self._open()
        run_id, folder, store = self._state["run_id"], self._folder, client()
        # First, so that an upload which fails or is cut off leaves no run running.
        store.set_terminated(run_id, status)
        if status != "FINISHED":
            return
        result = read_json(folder.result)
        best = {f"best.{name}": value for name, value in result["best_params"].items()}
        record, n_trials = Record.of_search(folder), sum(result["trials"].values())
        log_values(run_id, metrics={**record.metrics, "trials": n_trials}, tags=best)
        run = store.get_run(run_id)
        for name in run.data.tags.keys() - texts(best):
            if name.startswith("best."):  # Of an earlier winner.
                store.delete_tag(run_id, name)
        store.log_dict(run_id, result | {"run_id": run_id}, "result.json")
        for name in ("search.json", "report.html", "trials.csv"):
            store.log_artifact(run_id, str(folder.path / name))
        log_model(run, folder.model, record, lambda *files: self._save(uploading=files))
        self._save()

    def stumble(self, error: Exception) -> bool:
        """Note a failure, and tell whether another try is worth a wait at the end of the search.

        The next `follow` first checks what reached the store.
        """
        self._experiment, self._unsure = "", True
        self._save(error=describe_failure(error))
        self._failing_since = min(self._failing_since, time.monotonic())
        return self._has_opened and time.monotonic() < self._failing_since + _FAILING_SECONDS

    def _open(self) -> None:
        if self._experiment:
            return
        settings, store = self._settings, client()
        data, identity = settings["data"], settings["identity"]
        experiment = experiment_id(settings["experiment"])
        run_id = self._own_run(experiment)
        if run_id is None:
            tags = {"mlhl.search": settings["id"], "mlhl.folder": str(self._folder.path)}
            parts = (settings["name"], data["name"], settings["metric"], f"seed {identity['seed']}")
            name = ", ".join(dict.fromkeys(parts))
            run_id = store.create_run(experiment, run_name=name, tags=tags).info.run_id
        if run_id != self._state.get("run_id"):
            self._state, self._offset = {"run_id": run_id, "trials": 0}, 0
        self._save(bulk=can_insert())
        if not self._has_ended:
            store.update_run(run_id, status="RUNNING")
        params = {name: identity[name] for name in ("sampler", "seed", "folds")}
        params |= {"metric": settings["metric"], "data": data["name"], "data_hash": data["hash"]}
        # A run's parameters can never change, so what a resume may change is a tag.
        tags = {f"version.{name}": each for name, each in settings["versions"].items()}
        tags |= {f"config.{name}": each for name, each in settings["config"].items()}
        tags |= {"mlhl.folder": self._folder.path, "mlhl.opened": int(time.time() * 1000)}
        logged = store.get_run(run_id).data.params
        log_values(run_id, params={k: v for k, v in params.items() if k not in logged}, tags=tags)
        self._save(page=trials_page(experiment, run_id))
        self._experiment, self._has_opened = experiment, True

    def _own_run(self, experiment: str) -> str | None:
        """Return the search's run, unless that belongs to a folder of which this is a copy."""
        runs = _find(experiment, {"mlhl.search": self._settings["id"]})
        runs.sort(key=lambda run: run.info.run_id != self._state.get("run_id"))
        own = (run for run in runs if not self._folder.is_copy_of(run.data.tags.get("mlhl.folder")))
        return next((str(run.info.run_id) for run in own), None)

    def _log(self, trials: list[Trial]) -> None:
        runs = [self._as_run(trial) for trial in trials]
        if self._in_bulk():
            insert_runs(self._experiment, runs)
        else:
            self._log_by_client(*runs)
        self._save(trials=trials[-1].number + 1)

    def _log_by_client(self, run: Run) -> None:
        """Write a run, or complete it if an earlier attempt left it in the store."""
        store = client()
        identity = {name: run.tags[name] for name in (_PARENT, "mlhl.trial")}
        if not (found := _find(self._experiment, identity) if self._unsure else []):
            self._unsure = False
            found = [store.create_run(self._experiment, run.start, run.tags, run.name)]
        run_id = found[0].info.run_id
        log_values(run_id, params=run.params, metrics=run.metrics, timestamp=run.end)
        store.set_terminated(run_id, run.status, run.end)

    def _in_bulk(self) -> bool:
        return self._state["bulk"] and not self._unsure

    def _as_run(self, trial: Trial) -> Run:
        # The UI's table shows no metric until asked to, and its address cannot ask.
        outcome = trial.state if trial.score is None else f"{trial.score:.4f}"
        name = f"{outcome} #{trial.number} {trial.params['low_level']}"
        if trial.params["graph"] != "none":
            name += f" + {trial.params['graph']}"
        params = self._blanks | {k: v for k, v in trial.params.items() if v is not None}
        metrics: dict[str, Any] = {f"cv_{name}": value for name, value in trial.scores.items()}
        metrics |= {
            "trial": trial.number,
            "seconds": trial.seconds,
            "fold_score": trial.fold_scores,
        }
        if trial.score is not None:
            metrics["cv_score"] = trial.score
        tags = {_PARENT: self._state["run_id"], "mlhl.trial": trial.number}
        tags |= {"mlhl.folder": self._folder.path, "mlhl.state": trial.state}
        settings = self._settings
        tags |= {"search": settings["name"], "data": settings["data"]["name"]}
        tags["metric"] = settings["metric"]
        if trial.error:
            tags |= {"error": trial.error, "traceback": (trial.details or "")[-4000:]}
        status, end = "FAILED" if trial.error else "FINISHED", int(1000 * trial.timestamp)
        start = end - int(1000 * trial.seconds)
        return Run(name, status, start, end, texts(params), series(metrics), texts(tags))

    def _save(self, **changes: Any) -> None:
        self._state |= {"error": None, "uploading": None, **changes}
        reached = self._state.get("trials", 0), (self._state["uploading"] or (0,))[0]
        if reached > self._furthest:
            self._furthest, self._failing_since = reached, math.inf
        write_json(self._folder.tracking, self._state)


def _blanks(space: dict[str, Any]) -> dict[str, str]:
    """Return what stands for each parameter in a trial that lacks it.

    The UI's parallel coordinates drop a run that has no number, or NaN, on a numeric axis.
    """
    blanks = {}
    for domains in (space["cheap"], *space["models"].values()):
        for name, spec in domains.items():
            numeric = isinstance(spec, dict) or all(
                type(x) in (int, float, type(None)) for x in spec
            )
            blanks[name] = "0" if numeric else "none"
    return blanks


def _find(experiment: str, tags: dict[str, str]) -> list[Any]:
    query = " and ".join(f"tags.`{name}` = '{value}'" for name, value in tags.items())
    return list(client().search_runs([experiment], query))


class _Search:
    """The search's side of standard input: a status when it ends, then the end of the file."""

    def __init__(self) -> None:
        self.status: str | None = None
        self.gone = False

    def listen(self, timeout: float = 0) -> None:
        """Take in what the search has said, waiting up to ``timeout`` seconds for it."""
        if select.select([sys.stdin], [], [], timeout)[0]:
            said = os.read(sys.stdin.fileno(), 100).decode()
            self.status, self.gone = self.status or said or "KILLED", not said


def main(folder: Folder) -> int:
    """Mirror until the search ends, and return 0 unless the store failed."""
    # The mirror of a killed search may still be closing its run.
    with limits(_IMPATIENT), FileLock(folder.path / ".tracking.lock"):
        mirror, search = Mirror(folder), _Search()
        closed = False
        while True:
            status, failure = search.status, None
            try:
                if status and not closed:  # Before any trials, for which there may be no time.
                    mirror.close(status)
                    closed = True
            except Exception as error:
                failure = error  # The trials may arrive though the files do not.
            next_try = time.monotonic() + (_RETRY_SECONDS if failure else math.inf)
            try:
                for _ in mirror.follow():
                    search.listen()
                    if search.gone or search.status != status or time.monotonic() > next_try:
                        break
            except Exception as error:
                failure = error
            hopeful = failure is not None and mirror.stumble(failure)
            if status and (not hopeful or search.gone):
                return int(failure is not None)
            if status or not search.status:
                search.listen(_RETRY_SECONDS if failure and not status else _POLL_SECONDS)


if __name__ == "__main__":
    collect_less_garbage()
    sys.exit(main(Folder(sys.argv[1])))
