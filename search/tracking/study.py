"""Keep the search as an Optuna study, and rank its parameters."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import journal
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from mlhl.errors import InputError
from mlhl.params import fit_params, without_size
from search.record.trial import Trial
from search.settings.credentials import redact
from search.space import Choice, Space
from search.space.optuna_domains import distribution, encode, quiet

__all__ = ["StoredStudy"]

_IMPORTANCE_TRIALS = 500
_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
}


class StoredStudy:
    """The search as an Optuna study, in a journal file or in a database.

    The result folder is the record. The study follows it, and catches up on resume.
    """

    def __init__(
        self, name: str, space: Space, *, maximize: bool, file: Path, url: str | None
    ) -> None:
        self._space, self._url = space, url
        self._direction = StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE
        self.problem: str | None = None
        if url and ("://" not in url or url.count("@") > 1):
            # Not quoted, and not left to the driver: neither would keep this password hidden.
            raise InputError(
                "Begin the study storage's URL with its kind, such as postgresql+psycopg:// or "
                "sqlite:/// and write any @ in its user or password as %40."
            )
        with quiet():
            try:
                self._study = optuna.create_study(
                    storage=url or journal.JournalStorage(_JournalFile(file)),
                    study_name=name,
                    direction=self._direction,
                    load_if_exists=True,
                )
            except Exception as error:
                if url is None:
                    raise
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise InputError(
                    redact(f"Cannot open the study storage {url} ({cause}). Check the URL; ")
                    + "PostgreSQL needs postgresql+psycopg:// and the `cluster` extra."
                ) from None
        self._count = len(self._study.get_trials(deepcopy=False))

    def catch_up(self, trials: Sequence[Trial]) -> None:
        """Add the trials that the study lacks. If its database fails, note it and go on."""
        try:
            while self.problem is None and self._count < len(trials):
                self._study.add_trial(self._frozen(trials[self._count]))
                self._count += 1
        except Exception as error:  # Optuna lets some of the database's own errors through.
            if self._url is None:
                raise
            self.problem = redact(str(error.__cause__ or error).partition("\n")[0])

    def importance(self, trials: Sequence[Trial]) -> dict[str, float]:
        """Return each parameter's share in reaching the best scores, by PED-ANOVA."""
        complete = [trial for trial in trials if trial.score is not None]
        if len({trial.score for trial in complete}) < 5:
            return {}
        with quiet():
            study = optuna.create_study(direction=self._direction)
            study.add_trials(
                map(self._frozen, complete[:: 1 + len(complete) // _IMPORTANCE_TRIALS])
            )
            evaluator = optuna.importance.PedAnovaImportanceEvaluator()
            shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return {name: float(share) for name, share in shares.items() if share > 0}

    def _frozen(self, trial: Trial) -> FrozenTrial:
        # Optuna wants one distribution for each name, and models differ in their ranges.
        model = trial.params["low_level"]
        own = fit_params(trial.params).keys() - {"low_level"}
        domains = {"low_level": Choice(tuple(self._space.models)), **self._space.cheap}
        values, distributions = {}, {}
        for name, value in without_size(trial.params).items():
            domain = self._space.models[model][name] if name in own else domains[name]
            if value in domain:
                key = f"{model}.{name}" if name in own else name
                values[key], distributions[key] = encode(domain, value), distribution(domain)
        frozen = optuna.create_trial(
            state=_STATES.get(trial.state, TrialState.FAIL),
            value=trial.score,
            params=values,
            distributions=distributions,
            user_attrs={"error": trial.error} if trial.error else {},
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.timestamp - trial.seconds)
        frozen.datetime_complete = datetime.fromtimestamp(trial.timestamp)
        return frozen


class _JournalFile(journal.JournalFileBackend):
    """Optuna's journal file, without its lock or its wait for the disk after each trial.

    The folder's lock already keeps other writers out, and a resume adds any trials that were lost.
    """

    def __init__(self, file: Path) -> None:
        super().__init__(str(file))
        self._file = file

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with self._file.open("ab") as stream:
            stream.writelines(json.dumps(log).encode() + b"\n" for log in logs)
