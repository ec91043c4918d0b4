"""What to try next.

A new low-level fit opens with a few cheap trials, and the best fits get more. Every choice is a
function of the seed and of the proposals and trials so far, which is all that a resume replays.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mlhl.params import Params, fit_params
from mlhl.shape import Shape
from search.loop.sampler import Sampler
from search.record.trial import Proposal, Trial, fit_key, key_of
from search.space import Choice, Space

__all__ = ["Fit", "GridPlanner", "Planner"]

#: While there are new fits to try, cheap trials get this share of the time and so many for a fit.
CHEAP_SHARE, CHEAP_PER_FIT = 0.15, 10
#: After this many entries of the portfolio, every other fit tunes a promising model.
PORTFOLIO_LEAD = 6
#: One cheap trial in this many takes ``lam`` and ``tau`` from Optuna; a sweep finds the others'.
DRAWN_EVERY = 4
_DRAWS = 30


@dataclass(eq=False)
class Fit:
    """One low-level fit, and what its trials have shown."""

    params: Params
    proposals: int = 0
    cost: float | None = None
    #: Fits are compared on their first trial, before some get more chances than others.
    first: Trial | None = None
    value: float = -math.inf
    dropped: bool = False

    @property
    def ended(self) -> bool:
        """Whether a trial has told its outcome."""
        return self.cost is not None


@dataclass(eq=False)
class _Model:
    """One low-level model, with all of its fits."""

    sampler: Sampler
    #: How many settings it has, or 0 if a range makes them countless.
    n_settings: int
    fits: list[Fit] = field(default_factory=list)

    @property
    def value(self) -> float:
        return max((fit.value for fit in self.fits), default=-math.inf)

    @property
    def is_used_up(self) -> bool:
        return 0 < self.n_settings <= len(self.fits)


class Planner:
    """Proposes settings from a space, spending time where it expects the most gain.

    Parameters
    ----------
    space : Space
    shape : Shape
    sampler : {"tpe", "random"}
    sign : int
        Scores times this are maximised.
    seed, n_folds, slots : int
    timed : bool
        Whether measured times may steer the plan. Without them it repeats exactly.
    """

    def __init__(
        self,
        space: Space,
        shape: Shape,
        *,
        sampler: str,
        sign: int,
        seed: int,
        n_folds: int,
        slots: int,
        timed: bool,
    ) -> None:
        self.fits: dict[str, Fit] = {}
        self.best: Trial | None = None
        self._space, self._shape, self._sampler = space, shape, sampler
        self._sign, self._seed, self._n_folds, self._timed = sign, seed, n_folds, timed
        self._models = {
            name: _Model(
                Sampler(sampler, domains, n_random=3),
                math.prod(len(each.values) for each in domains.values()),
            )
            for name, domains in space.models.items()
        }
        kinds = tuple(kind for kind in space.cheap["graph"].values if kind != "none")
        self._cheap = Sampler(
            sampler, space.cheap | {"graph": Choice(kinds or ("none",))}, n_random=10
        )
        self._best_graph: Trial | None = None
        self._proposed: set[str] = set()
        self._serial = 0
        # The driver scores every trial, so with many workers each fit gets fewer.
        self._per_fit = min(CHEAP_PER_FIT, max(5, 320 // max(slots, 1)))
        self._cheap_costs = Counter[str]()
        self._portfolio = space.portfolio()

    def propose(self, affordable: float) -> Proposal | None:
        """Return a new setting, whose fit should cost at most ``affordable`` seconds."""
        for params in self._candidates(affordable):
            if not self._graphs_are_affordable(affordable):
                params = self._space.essential(params | {"graph": "none"})
            if key_of(params) not in self._proposed:
                return Proposal(self._serial, params)
        return None

    def note(self, proposal: Proposal) -> None:
        """Remember that a setting was proposed."""
        self._serial = proposal.serial + 1
        self._proposed.add(key_of(proposal.params))
        if proposal.fit not in self.fits:
            self.fits[proposal.fit] = Fit(fit_params(proposal.params))
            self._models[proposal.params["low_level"]].fits.append(self.fits[proposal.fit])
        self.fits[proposal.fit].proposals += 1

    def tell(self, trial: Trial) -> None:
        """Learn from a trial."""
        fit = self.fits[trial.fit]
        self._proposed.add(key_of(trial.params))
        if not fit.ended:
            whole = trial.fit_seconds * self._n_folds / (len(trial.fold_scores) or self._n_folds)
            fit.cost = whole if self._timed else self._modelled(fit.params)
        fit.dropped |= trial.drops_fit
        self._cheap_costs.update(
            trials=1, milliseconds=int(1000 * (trial.seconds - trial.fit_seconds))
        )
        if trial.state == "pruned":
            self._rank(fit, self._projected(trial.fold_scores))
        if trial.score is None:
            return
        value = self._value(trial)
        if fit.first is None:
            fit.first = trial
            self._rank(fit, value)
        if value > self._value(self.best):
            self.best = trial
        if trial.params["graph"] != "none" or self._space.cheap["graph"].values == ("none",):
            self._cheap.tell(trial.params, value)
            if value > self._value(self._best_graph):
                self._best_graph = trial

    def _rank(self, fit: Fit, value: float) -> None:
        fit.value = value
        self._models[fit.params["low_level"]].sampler.tell(fit.params, value)

    def _projected(self, fold_scores: list[float]) -> float:
        """Return a pruned fit's value, were it as far behind the best on all folds as on these."""
        leader = max((fit.first for fit in self.fits.values() if fit.first), key=self._value)
        gaps = np.subtract(leader.fold_scores[: len(fold_scores)], fold_scores)
        gaps = gaps[~np.isnan(gaps)]  # A user's metric may be undefined on a fold.
        behind = self._sign * float(gaps.sum()) / max(len(gaps), 1)
        return self._value(leader) - max(behind, 0)

    def _value(self, trial: Trial | None) -> float:
        return -math.inf if trial is None or trial.score is None else self._sign * trial.score

    def _candidates(self, affordable: float) -> Iterator[Params]:
        """Yield settings in order of preference."""
        rng = np.random.default_rng([self._seed, self._serial])
        latest = next(reversed(self.fits.values()), None)
        if latest and not latest.dropped:
            yield from self._openings(latest.params)[latest.proposals :]
        if self.best and self._cheap_is_due():
            yield from self._follow_ups(rng)
        for fit in self._new_fits(rng, affordable):
            if fit_key(fit) not in self.fits:
                yield from self._openings(fit)
        yield from self._follow_ups(rng)

    def _openings(self, fit: Params) -> list[Params]:
        """Return a fit's first trials: each rule with no graph, then the best graph so far."""
        cheap = self._space.cheap
        graph = dict(self._best_graph.params) if self._best_graph else {}
        plain = {"graph": "none"} if "none" in cheap["graph"] else graph
        settings = [plain | {"rule": rule} for rule in cheap["rule"].values]
        settings.append(graph | {"rule": "tau"})
        # On large data even these take seconds, and then only the first fit gets them all.
        if self.fits and fit_key(fit) != next(iter(self.fits)) and not self._cheap_is_affordable():
            settings = settings[:1]
        return [self._space.for_sweep(fit | self._space.cheap_start(each)) for each in settings]

    def _follow_ups(self, rng: np.random.Generator) -> Iterator[Params]:
        """Yield draws of the cheap parameters, mostly on the best fits."""
        ranked = sorted((f for f in self.fits.values() if not f.dropped), key=lambda f: -f.value)
        for attempt in range(_DRAWS * len(ranked[:10])):
            # Repeats mean that the best fits are used up, so look at all of them.
            rank = (
                rng.integers(len(ranked)) if attempt else min(rng.geometric(0.5), len(ranked)) - 1
            )
            drawn = self._cheap.ask(int(rng.integers(2**32)), at_random=attempt > 0)
            params = ranked[rank].params | drawn
            yield (
                self._space.for_sweep(params)
                if self._serial % DRAWN_EVERY
                else self._space.essential(params)
            )

    def _graphs_are_affordable(self, affordable: float) -> bool:
        """Whether the neighbour search that all graphs share is done, required or cheap enough."""
        if self._best_graph or "none" not in self._space.cheap["graph"]:
            return True
        return self._n_folds * (0.005 + self._shape.neighbour_seconds()) <= affordable

    def _cheap_is_due(self) -> bool:
        ended = sum(fit.ended for fit in self.fits.values())
        opened = sum(min(fit.proposals, 4) for fit in self.fits.values() if not fit.ended)
        return self._serial - opened < self._per_fit * ended and self._cheap_is_affordable()

    def _cheap_is_affordable(self) -> bool:
        if not self._timed:
            return True
        each = self._cheap_costs["milliseconds"] / 1000 / max(self._cheap_costs["trials"], 1)
        return each * self._serial < 2 + CHEAP_SHARE * sum(
            fit.cost or 0 for fit in self.fits.values()
        )

    def _new_fits(self, rng: np.random.Generator, affordable: float) -> Iterator[Params]:
        untried = [fit for fit in self._portfolio if fit_key(fit) not in self.fits]
        starts = [fit for fit in untried if self._expected(fit) <= affordable]
        if self._sampler == "tpe" and (len(self.fits) < PORTFOLIO_LEAD or len(self.fits) % 2):
            yield from starts
        for name in self._by_promise(rng):
            model = self._models[name]
            for attempt in range(0 if model.is_used_up else _DRAWS):
                drawn = model.sampler.ask(int(rng.integers(2**32)), at_random=attempt > 0)
                fit = self._space.essential({"low_level": name, **drawn})
                if self._expected(fit) <= affordable:
                    yield fit
                if model.n_settings == 1:
                    break
        yield from starts
        # A fit that may not end in time is better than idle workers, and any is better than none.
        desperate = all(fit.dropped for fit in self.fits.values())
        for fit in sorted(untried, key=self._expected):
            if desperate or self._expected(fit) <= 2 * affordable:
                yield fit

    def _by_promise(self, rng: np.random.Generator) -> list[str]:
        """Order the models so that each one's share of the time follows its chance to win."""
        if self._sampler == "random" or self.best is None:
            return list(rng.permutation(list(self._models)).tolist())
        best = max(model.value for model in self._models.values())
        noise = max(float(np.nanstd(self.best.fold_scores)) / 2, 0.005 * abs(best), 1e-9)

        def debt(model: _Model) -> float:
            spent = sum(0.5 + (fit.cost or self._expected(fit.params)) for fit in model.fits)
            stalled = len(model.fits) - int(np.argmax([fit.value for fit in model.fits]))
            return math.log(spent * (4 + stalled)) + (best - model.value) / noise

        scored = {name: model for name, model in self._models.items() if model.value > -math.inf}
        return sorted(scored, key=lambda name: debt(scored[name]))

    def _modelled(self, fit: Params) -> float:
        return self._n_folds * (
            self._space.specs[fit["low_level"]].seconds(self._shape, fit)
            or 0.005 + self._shape.labels * self._shape.linear_seconds
        )

    def _expected(self, fit: Params) -> float:
        """Return the modelled cost, corrected by what the model's latest fits really took."""
        if self._space.is_too_large(fit):
            return math.inf
        known = [each for each in self._models[fit["low_level"]].fits if each.cost][-3:]
        ratios = [(each.cost or 0) / self._modelled(each.params) for each in known]
        return self._modelled(fit) * max(float(np.median(ratios)) if ratios else 1.0, 0.01)


class GridPlanner(Planner):
    """Proposes every setting of a finite space once, in order, whatever it costs."""

    _grid: Iterator[Params] | None = None

    def _graphs_are_affordable(self, affordable: float) -> bool:
        return True

    def _candidates(self, affordable: float) -> Iterator[Params]:
        self._grid = self._grid or self._space.every_setting()
        # Not `yield from`, which would close the grid when the caller stops at its first find.
        for params in self._grid:
            fit = self.fits.get(fit_key(params))
            if not (fit and fit.dropped):
                yield params
