"""The Optuna adapter: draw parameters, keep the study, and rank the parameters."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna import distributions as dist
from optuna.storages import journal
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from mlhl.errors import InputError
from mlhl.params import Params, fit_params
from search.record.trial import Trial
from search.settings.credentials import redact
from search.space import Choice, Domain, Space

__all__ = ["Sampler", "StoredStudy"]

#: A sampler learns from its best and its latest trials only, so that its cost does not grow.
KEPT_BEST, KEPT_LATEST = 30, 90
_IMPORTANCE_TRIALS = 500
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Sampler:
    """Draws from some domains, by TPE or at random, to maximise the values it is told.

    A draw depends only on its seed and on what has been told, so a resumed search goes on
    as if it had never stopped.
    """

    def __init__(self, kind: str, domains: Mapping[str, Domain], *, n_random: int) -> None:
        self._kind, self._domains, self._n_random = kind, domains, n_random
        self._distributions = {name: _distribution(each) for name, each in domains.items()}
        self._told: list[FrozenTrial] = []
        self._study: optuna.Study | None = None

    def ask(self, seed: int, *, at_random: bool = False) -> Params:
        """Return a value for each domain."""
        with _quiet():
            if self._study is None:
                self._study = optuna.create_study(direction="maximize")
                self._study.add_trials(self._told)
            self._study.sampler = (
                optuna.samplers.RandomSampler(seed)
                if at_random or self._kind == "random"
                else _FixedSpaceTPE(self._distributions, seed, self._n_random)
            )
            trial = self._study.ask(self._distributions)
            # What is run may differ from the draw, so its result comes back as a new trial.
            self._study.tell(trial, state=TrialState.FAIL)
        return {name: _decode(self._domains[name], value) for name, value in trial.params.items()}

    def tell(self, params: Mapping[str, Any], value: float) -> None:
        """Learn a result. A parameter that had no effect counts as the middle of its domain."""
        values = {
            name: _encode(domain.nearest(params.get(name)))
            for name, domain in self._domains.items()
        }
        trial = optuna.create_trial(params=values, distributions=self._distributions, value=value)
        self._told.append(trial)
        if len(self._told) > KEPT_BEST + 2 * KEPT_LATEST:
            older = sorted(self._told[:-KEPT_LATEST], key=lambda each: each.values[0])
            self._told = older[-KEPT_BEST:] + self._told[-KEPT_LATEST:]
            self._study = None
        elif self._study is not None:
            self._study.add_trial(trial)


class _FixedSpaceTPE(optuna.samplers.TPESampler):
    """TPE that is given its space. Inferring it from all trials takes as long as a draw."""

    def __init__(self, space: Mapping[str, dist.BaseDistribution], seed: int, n_random: int):
        super().__init__(
            seed=seed, n_startup_trials=n_random, multivariate=True, constant_liar=False
        )
        self._space = {name: space[name] for name in sorted(space) if not space[name].single()}

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, dist.BaseDistribution]:
        return self._space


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
        with _quiet():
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
        with _quiet():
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
        for name, value in trial.params.items():
            domain = self._space.models[model][name] if name in own else domains[name]
            if value in domain:
                key = f"{model}.{name}" if name in own else name
                values[key], distributions[key] = _encode(value), _distribution(domain)
        frozen = optuna.create_trial(
            state=_STATES[trial.state],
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


def _distribution(domain: Domain) -> dist.BaseDistribution:
    if isinstance(domain, Choice):
        return dist.CategoricalDistribution([_encode(value) for value in domain.values])
    if domain.integer:
        return dist.IntDistribution(
            int(domain.low), int(domain.high), domain.log, int(domain.step or 1)
        )
    return dist.FloatDistribution(domain.low, domain.high, domain.log, domain.step)


def _encode(value: Any) -> Any:
    """Optuna's choices are scalars."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def _decode(domain: Domain, value: Any) -> Any:
    if isinstance(domain, Choice):
        return next(each for each in domain.values if _encode(each) == value)
    return domain.nearest(value)


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
