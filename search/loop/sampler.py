"""Draw parameters with Optuna's samplers."""

from collections.abc import Mapping
from typing import Any

import optuna
from optuna import distributions as dist
from optuna.trial import FrozenTrial, TrialState

from mlhl.params import Params
from search.space import Domain
from search.space.optuna_domains import decode, distribution, encode, quiet

__all__ = ["Sampler"]

#: A sampler learns from its best and its latest trials only, so that its cost does not grow.
KEPT_BEST, KEPT_LATEST = 30, 90


class Sampler:
    """Draws from some domains, by TPE or at random, to maximise the values it is told.

    A draw depends only on its seed and on what has been told, so a resumed search goes on
    as if it had never stopped.
    """

    def __init__(self, kind: str, domains: Mapping[str, Domain], *, n_random: int) -> None:
        self._kind, self._domains, self._n_random = kind, domains, n_random
        self._distributions = {name: distribution(each) for name, each in domains.items()}
        self._told: list[FrozenTrial] = []
        self._study: optuna.Study | None = None

    def ask(self, seed: int, *, at_random: bool = False) -> Params:
        """Return a value for each domain."""
        with quiet():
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
        return {name: decode(self._domains[name], value) for name, value in trial.params.items()}

    def tell(self, params: Mapping[str, Any], value: float) -> None:
        """Learn a result. A parameter that had no effect counts as the middle of its domain."""
        values = {
            name: encode(domain, domain.nearest(params.get(name)))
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
