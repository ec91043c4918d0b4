"""Draw parameters with Optuna's TPE, or at random."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import optuna
from optuna import distributions as dist
from optuna.trial import FrozenTrial, TrialState

from mlhl.params import Params
from mlhl.typing import Array
from search.space import Domain
from search.space.optuna_domains import decode, distribution, encode, quiet

__all__ = ["Sampler"]

#: A sampler learns from its best and its latest trials only, so that its cost does not grow.
KEPT_BEST, KEPT_LATEST = 30, 90
#: A draw is the most promising of so many, as by Optuna's default.
_CANDIDATES = 24


class Sampler:
    """Draws from some domains, by TPE or at random, to maximise the values it is told.

    A draw depends only on its arguments and on what has been told, so a resumed search goes on
    as if it had never stopped. With a ``batch`` above 1, TPE learns from so many results at a
    time, and each of its fits serves so many turns.
    """

    def __init__(
        self, kind: str, domains: Mapping[str, Domain], *, n_random: int, seed: int, batch: int = 1
    ) -> None:
        self._kind, self._domains, self._n_random = kind, domains, n_random
        self._seed, self._batch = seed, batch
        self._distributions = {name: distribution(each) for name, each in domains.items()}
        self._told: list[FrozenTrial] = []
        self._waiting: list[FrozenTrial] = []
        self._n_lessons = 0
        self._study: optuna.Study | None = None
        self._batch_of = functools.lru_cache(maxsize=1)(self._draw_batch)

    def ask(self, seed: int, turn: int, *, at_random: bool = False) -> Params:
        """Return a value for each domain. ``turn`` counts the draws that have been used."""
        if at_random or self._kind == "random" or len(self._told) < self._n_random:
            rng = np.random.default_rng(seed)
            return {name: domain.draw(rng) for name, domain in self._domains.items()}
        if self._batch > 1:
            draws = self._batch_of(self._n_lessons, turn // self._batch)
            return draws[turn % len(draws)]
        return self._draw(_FixedSpaceTPE(self._distributions, seed))

    def _draw_batch(self, *when: int) -> list[Params]:
        seed = int(np.random.default_rng([self._seed, *when]).integers(2**32))
        sampler = _FixedSpaceTPE(self._distributions, seed, self._batch)
        best = self._draw(sampler)
        return [best | self._decoded(each) for each in sampler.winners] or [best]

    def _draw(self, sampler: optuna.samplers.BaseSampler) -> Params:
        with quiet():
            if self._study is None:
                self._study = optuna.create_study(direction="maximize")
                self._study.add_trials(self._told)
            self._study.sampler = sampler
            trial = self._study.ask(self._distributions)
            # What is run may differ from the draw, so its result comes back as a new trial.
            self._study.tell(trial, state=TrialState.FAIL)
        return self._decoded(trial.params)

    def _decoded(self, values: Mapping[str, Any]) -> Params:
        return {name: decode(self._domains[name], value) for name, value in values.items()}

    def tell(self, params: Mapping[str, Any], value: float) -> None:
        """Learn a result. A parameter that had no effect counts as the middle of its domain."""
        values = {
            name: encode(domain, domain.nearest(params.get(name)))
            for name, domain in self._domains.items()
        }
        trial = optuna.create_trial(params=values, distributions=self._distributions, value=value)
        self._waiting.append(trial)
        if len(self._waiting) < self._batch:
            return
        new, self._waiting = self._waiting, []
        self._told, self._n_lessons = self._told + new, self._n_lessons + 1
        if len(self._told) > KEPT_BEST + 2 * KEPT_LATEST:
            older = sorted(self._told[:-KEPT_LATEST], key=lambda each: each.values[0])
            self._told = older[-KEPT_BEST:] + self._told[-KEPT_LATEST:]
            self._study = None
        elif self._study is not None:
            self._study.add_trials(new)


class _FixedSpaceTPE(optuna.samplers.TPESampler):
    """TPE that is given its space. Inferring it from all trials takes as long as a draw.

    It rates the candidates of ``batch`` draws at once, and keeps each draw's best in ``winners``.
    """

    def __init__(
        self, space: Mapping[str, dist.BaseDistribution], seed: int, batch: int = 1
    ) -> None:
        super().__init__(
            seed=seed,
            n_startup_trials=0,
            n_ei_candidates=_CANDIDATES * batch,
            multivariate=True,
            constant_liar=False,
        )
        self._space = {name: space[name] for name in sorted(space) if not space[name].single()}
        self.winners: list[Params] = []

    def _compute_acquisition_func(self, samples: dict[str, Array], *densities: Any) -> Array:
        promise = super()._compute_acquisition_func(samples, *densities)
        by_draw = promise.reshape(-1, _CANDIDATES)
        self.winners = [
            {name: self._space[name].to_external_repr(x[at].item()) for name, x in samples.items()}
            for at in by_draw.argmax(axis=1) + _CANDIDATES * np.arange(len(by_draw))
        ]
        return promise

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, dist.BaseDistribution]:
        return self._space
