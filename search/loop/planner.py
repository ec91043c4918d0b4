"""What to try next.

A new low-level fit gets a few first trials, and the best fits get more. A trial on a fit that
exists is called cheap. Every choice is a function of the seed and of the history, so a resumed
search goes on as if it had never stopped.
"""

import functools
import math
import statistics
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from mlhl.params import Params
from search.loop.ladder import Ladder
from search.loop.sampler import Sampler
from search.record.history import Fit, History
from search.record.trial import Trial, fit_key
from search.space import Choice, Space

__all__ = ["FEW_WORKERS", "AdaptivePlanner", "GridPlanner", "Planner"]

#: While there are new fits to try, cheap trials get this share of the time and so many for a fit.
CHEAP_SHARE, CHEAP_PER_FIT = 0.15, 10
#: After this many entries of the portfolio, every other fit tunes a promising model.
PORTFOLIO_LEAD = 6
#: Later entries seldom win, so each waits until it costs at most this share of the fits so far.
LATE_SHARE = 0.15
#: Graphs add less than another model does, so they get this share of what a fit may take.
GRAPH_SHARE = 0.25
#: The same share for a fit on the lowest rung, if there are higher ones.
SAMPLE_SHARE = 0.25
#: One cheap trial in this many takes ``lam`` and ``tau`` from Optuna; a sweep finds the others'.
DRAWN_EVERY = 4
_DRAWS = 30
#: With more workers than this, the driver's time is scarcer than theirs.
FEW_WORKERS = 8
#: Many workers get proposals faster than results come in, so up to so many are drawn at once.
_MOST_DRAWS = 8


class Planner(Protocol):
    """Chooses settings. It reads the history, which its caller keeps up to date."""

    def ask(self, affordable: float) -> Params | None:
        """Return an untried setting, whose fit should cost at most ``affordable`` seconds."""

    def tell(self, trial: Trial) -> None:
        """Learn from a trial that has entered the history."""


class GridPlanner:
    """Proposes every setting of a finite space once, in order, whatever it costs."""

    def __init__(self, space: Space, history: History) -> None:
        self._grid, self._history = space.every_setting(), history

    def ask(self, affordable: float) -> Params | None:
        for params in self._grid:
            fit = self._history.fits.get(fit_key(params))
            if not (self._history.has_tried(params) or (fit and fit.dropped)):
                return params
        return None

    def tell(self, trial: Trial) -> None:
        pass


class AdaptivePlanner:
    """Spends the time where it expects the most gain.

    Parameters
    ----------
    space : Space
    history : History
    ladder : Ladder
        Settings are drawn, and models compared, on its lowest rung.
    sampler : {"tpe", "random"}
    seed, n_folds, slots : int
    timed : bool
        Whether measured times may steer the plan. Without them it repeats exactly.
    slowness : callable, optional
        Gives the factor on the stated cost of a model that has not been timed.
    """

    def __init__(
        self,
        space: Space,
        history: History,
        ladder: Ladder,
        *,
        sampler: str,
        seed: int,
        n_folds: int,
        slots: int,
        timed: bool,
        slowness: Callable[[], float] = lambda: 1.0,
    ) -> None:
        self._space, self._history, self._fits = space, history, history.fits
        self._kind, self._seed, self._n_folds, self._timed = sampler, seed, n_folds, timed
        self._slowness = slowness
        crowd = max(slots / FEW_WORKERS, 1)
        batch = min(math.ceil(crowd), _MOST_DRAWS)
        new_sampler = functools.partial(Sampler, sampler, seed=seed, batch=batch)
        self._samplers = {name: new_sampler(x, n_random=3) for name, x in space.models.items()}
        kinds = tuple(kind for kind in space.cheap["graph"].values if kind != "none")
        self._cheap = new_sampler(space.cheap | {"graph": Choice(kinds or ("none",))}, n_random=10)
        self._ladder, self._portfolio = ladder, [*map(ladder.first, space.portfolio())]
        #: A model that states no cost counts as a typical one of those that do.
        self._typical_seconds = float(
            np.median([*filter(None, map(space.seconds, self._portfolio))] or [1])
        )
        self._best_graph: Trial | None = None
        # Every trial takes some of the driver's time, so with many workers each fit gets fewer.
        self._per_fit = min(CHEAP_PER_FIT, max(2, int(16 / crowd)))
        self._cheap_seconds = 0.0
        self._stated = functools.cache(lambda fit: self._modelled(fit.params))
        self._forecasts: dict[Fit, float] = {}
        for trial in history.trials:
            self.tell(trial)

    def ask(self, affordable: float) -> Params | None:
        for params in self._candidates(affordable):
            if not self._graphs_are_affordable(affordable):
                params = self._space.essential(params | {"graph": "none"})
            if not self._history.has_tried(params):
                return params
        return None

    def tell(self, trial: Trial) -> None:
        if self._best_graph or trial.params["graph"] == "none":  # The first graph also compiles.
            self._cheap_seconds += trial.seconds - trial.fit_seconds
        fit, value = self._fits[trial.fit], self._history.value(trial)
        if self._ladder.is_first(fit) and (trial is fit.first or trial.state == "pruned"):
            self._samplers[fit.model].tell(fit.params, fit.value)
        no_graphs = self._space.cheap["graph"].values == ("none",)
        if trial.score is not None and (no_graphs or trial.params["graph"] != "none"):
            self._cheap.tell(trial.params, value)
            if value > self._history.value(self._best_graph):
                self._best_graph = trial

    def _candidates(self, affordable: float) -> Iterator[Params]:
        """Yield settings in order of preference."""
        rng = np.random.default_rng([self._seed, self._history.n_proposed])
        latest = next(reversed(self._fits.values()), None)
        if latest and not latest.dropped:
            yield from self._first_trials(latest.params)[latest.proposals :]
        if self._history.best and self._cheap_is_due():
            yield from self._follow_ups(rng)
        for fit in self._new_fits(rng, affordable):
            if fit_key(fit) not in self._fits:
                yield from self._first_trials(fit)
        yield from self._follow_ups(rng)

    def _first_trials(self, fit: Params) -> list[Params]:
        """Return a fit's first trials: each rule with no graph, then the best graph so far."""
        cheap = self._space.cheap
        graph = dict(self._best_graph.params) if self._best_graph else {}
        plain = {"graph": "none"} if "none" in cheap["graph"] else graph
        settings = [plain | {"rule": rule} for rule in cheap["rule"].values]
        settings.append(graph | {"rule": "tau"})
        # On large data even these take seconds, and then only the first fit gets them all.
        is_first = not self._fits or fit_key(fit) == next(iter(self._fits))
        if not is_first:
            settings = settings[: self._per_fit // 2 if self._cheap_is_affordable() else 1]
        return [self._space.for_sweep(fit | self._space.cheap_start(each)) for each in settings]

    def _follow_ups(self, rng: np.random.Generator) -> Iterator[Params]:
        """Yield draws of the cheap parameters, mostly on the best fits."""
        ranked = sorted((f for f in self._fits.values() if not f.dropped), key=lambda f: -f.value)
        turn, seed = self._history.n_proposed - len(self._fits), int(rng.integers(2**31))
        # A draw takes longer than finding that it is a repeat, so the fits share them.
        draw = functools.cache(lambda n: self._cheap.ask(seed + n, turn, at_random=n > 0))
        for attempt in range(_DRAWS * len(ranked[:10])):
            # Repeats mean that the best fits are used up, so look at all of them.
            rank = (
                rng.integers(len(ranked)) if attempt else min(rng.geometric(0.5), len(ranked)) - 1
            )
            params = ranked[rank].params | draw(attempt % _DRAWS)
            swept = self._history.n_proposed % DRAWN_EVERY
            yield self._space.for_sweep(params) if swept else self._space.essential(params)

    def _graphs_are_affordable(self, affordable: float) -> bool:
        """Whether the neighbour search that all graphs share is done, required or cheap enough."""
        if self._best_graph or "none" not in self._space.cheap["graph"]:
            return True
        seconds = self._slowness() * self._n_folds * self._space.shape.graph_seconds
        return seconds <= GRAPH_SHARE * affordable

    def _cheap_is_due(self) -> bool:
        ended = sum(fit.ended for fit in self._fits.values())
        waiting = sum(min(fit.proposals, 4) for fit in self._fits.values() if not fit.ended)
        below_quota = self._history.n_proposed - waiting < self._per_fit * ended
        return below_quota and self._cheap_is_affordable()

    def _cheap_is_affordable(self) -> bool:
        if not self._timed:
            return True
        each = self._cheap_seconds / max(len(self._history.trials), 1)
        fitting = sum(fit.seconds or 0 for fit in self._fits.values())
        return each * self._history.n_proposed < 2 + CHEAP_SHARE * fitting

    def _new_fits(self, rng: np.random.Generator, affordable: float) -> Iterator[Params]:
        yield from (fit for fit in self._ladder.promotions() if self._expected(fit) <= affordable)
        if self._ladder.rungs[0]:  # A slow fit on a sample would hold up the promotions.
            affordable *= SAMPLE_SHARE
        untried = [fit for fit in self._portfolio if fit_key(fit) not in self._fits]
        starts = [fit for fit in untried if self._expected(fit) <= affordable]
        if self._kind == "tpe" and len(self._fits) < PORTFOLIO_LEAD:
            yield from starts
        elif self._kind == "tpe" and len(self._fits) % 2:
            allowance = 2 + LATE_SHARE * sum(map(self._spent, self._fits.values()))
            yield from (fit for fit in starts if self._expected(fit) <= allowance)
        for name in self._by_promise(rng):
            # This is 0 if a range makes the settings countless.
            n_settings = math.prod(len(each.values) for each in self._space.models[name].values())
            used_up = 0 < n_settings <= len(self._first_rung(name))
            for attempt in range(0 if used_up else 1 if n_settings == 1 else _DRAWS):
                seed, turn = int(rng.integers(2**32)), len(self._history.by_model[name])
                drawn = self._samplers[name].ask(seed, turn, at_random=attempt > 0)
                fit = self._ladder.first(self._space.essential({"low_level": name, **drawn}))
                if self._expected(fit) <= affordable:
                    yield fit
        yield from starts
        # A fit that may not end in time is better than idle workers, and any is better than none.
        desperate = all(fit.dropped for fit in self._fits.values())
        for fit in sorted(untried, key=self._expected):
            if desperate or self._expected(fit) <= 2 * affordable:
                yield fit

    def _by_promise(self, rng: np.random.Generator) -> list[str]:
        """Order the models so that each one's share of the time follows its chance to win."""
        history = self._history
        if self._kind == "random" or history.best is None:
            return list(rng.permutation(list(self._samplers)).tolist())
        values = {
            name: max((fit.value for fit in self._first_rung(name)), default=-math.inf)
            for name in self._samplers
        }
        best = max(values.values())
        noise = max(float(np.nanstd(history.best.fold_scores)) / 2, 0.005 * abs(best), 1e-9)

        def debt(name: str) -> float:
            fits = self._first_rung(name)
            spent = sum(0.5 + self._spent(fit) for fit in fits)
            stalled = len(fits) - int(np.argmax([fit.value for fit in fits]))
            return math.log(spent * (4 + stalled)) + (best - values[name]) / noise

        return sorted((name for name in values if values[name] > -math.inf), key=debt)

    def _first_rung(self, model: str) -> list[Fit]:
        return [*filter(self._ladder.is_first, self._history.by_model[model])]

    def _spent(self, fit: Fit) -> float:
        if fit.ended and not self._timed:
            return self._stated(fit)
        if not fit.seconds and fit not in self._forecasts:
            self._forecasts[fit] = self._expected(fit.params)
        return fit.seconds or self._forecasts[fit]

    def _modelled(self, fit: Params) -> float:
        return self._n_folds * (self._space.seconds(fit) or self._typical_seconds)

    def _expected(self, fit: Params) -> float:
        """Return the modelled cost, corrected by what the model's latest fits really took."""
        if self._space.is_too_large(fit):
            return math.inf
        fits = self._history.by_model[fit["low_level"]] if self._timed else []
        known = [(each.seconds, each) for each in fits if each.seconds][-3:]
        if not known and self._space.seconds(fit) is None:
            return 0.0  # Nothing speaks against it until it has been timed.
        ratios = [seconds / self._stated(each) for seconds, each in known]
        return self._modelled(fit) * max(statistics.median(ratios or [self._slowness()]), 0.01)
