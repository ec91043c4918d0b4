"""The fits and trials of a search so far. It is a function of the journal, and writes to it."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mlhl.params import TRAIN_ROWS, Params, fit_params, without_size
from search.record.folder import Folder
from search.record.trial import Proposal, Trial, key_of

__all__ = ["Fit", "History"]

#: The blend chooses from this many fits, with only a few of any one model so that they differ.
POOL_SIZE, POOL_PER_MODEL = 12, 3


@dataclass(eq=False)
class Fit:
    """One setting of a low-level model, and what its trials have shown."""

    key: str
    params: Params
    proposals: int = 0
    #: The workers' time for all folds, once a trial has told how the fit ended.
    seconds: float | None = None
    #: Fits are compared on their first trial, before some get more chances than others.
    first: Trial | None = None
    #: Greater is better.
    value: float = -math.inf
    #: Whether it failed or was pruned.
    dropped: bool = False
    #: Whether other code made it, and it has not been checked since.
    outdated: bool = False

    @cached_property
    def setting(self) -> str:
        """A name that the fits of one setting on all sizes share."""
        return key_of(without_size(self.params))

    @property
    def model(self) -> str:
        """The name of its low-level model."""
        return str(self.params["low_level"])

    @property
    def rows(self) -> int | None:
        """The size of the sample that it trains on, or None for all rows of a fold."""
        return self.params.get(TRAIN_ROWS)

    @property
    def ended(self) -> bool:
        """Whether a trial has told its outcome."""
        return self.seconds is not None


class History:
    """What has been proposed in a result folder, and how it ended.

    Parameters
    ----------
    folder : Folder
    sign : int
        Scores times this are maximised.
    n_folds : int

    Attributes
    ----------
    trials : list of Trial
    fits : dict of str to Fit
        In the order in which they were proposed. ``by_model`` holds the same.
    best : Trial or None
    n_proposed : int
    n_counted : int
        The trials that are not stale, and so count against the budget.
    endings : list of dict
        The journal's ``finished`` events.
    n_tested : int
        How often the test rows have been scored.
    """

    def __init__(self, folder: Folder, sign: int, n_folds: int) -> None:
        self._folder, self._sign, self._n_folds = folder, sign, n_folds
        self.trials: list[Trial] = []
        self.fits: dict[str, Fit] = {}
        self.by_model: defaultdict[str, list[Fit]] = defaultdict(list)
        self.best: Trial | None = None
        self.n_proposed = self.n_counted = self.n_tested = 0
        self.endings: list[dict[str, Any]] = []
        #: What each stored fit took, until its first trial is charged with it.
        self.uncharged: dict[str, float] = {}
        self._proposals: dict[int, Proposal] = {}
        self._open: dict[int, Proposal] = {}
        self._tried: set[str] = set()
        for event, _ in folder.events():
            self._learn(event)

    def add(self, event: Proposal | Trial | str, **values: Any) -> None:
        """Write a proposal, a trial or a named event to the journal, and learn from it."""
        self._folder.append(event, **values)
        self._learn({"event": event, **values} if isinstance(event, str) else event)

    def value(self, trial: Trial | None) -> float:
        """Return a trial's score such that greater is better; minus infinity if it has none."""
        return -math.inf if trial is None or trial.score is None else self._sign * trial.score

    def ranked(self) -> list[Trial]:
        """Return the complete trials, best first. Of equals, the earlier comes first."""
        return sorted((t for t in self.trials if t.score is not None), key=lambda t: -self.value(t))

    def has_tried(self, params: Params) -> bool:
        """Tell whether a proposal or a trial had these parameters."""
        return key_of(params) in self._tried

    def unfinished(self) -> list[Proposal]:
        """Return the proposals that lack a trial. Those of a dropped fit need none."""
        return list(self._open.values())

    def pool(self) -> list[Fit]:
        """Return the fits that the blend may choose from, best first.

        A setting that was tried on several sizes is there with the largest. A model has its best
        fit there, and then those of the least log loss. By score alone, a long search would fill
        its places with lucky neighbours of one setting.
        """
        complete = [fit for fit in self.fits.values() if fit.first]
        largest = {fit.setting: fit for fit in complete}  # Promotions come later.
        ranked = sorted(largest.values(), key=lambda fit: -fit.value)
        taken = set[Fit]()
        for model in self.by_model:
            own = [fit for fit in ranked if fit.model == model]
            taken.update(own[:1], sorted(own[1:], key=_log_loss)[: POOL_PER_MODEL - 1])
        return [fit for fit in ranked if fit in taken][:POOL_SIZE]

    def fit_to_beat(self, model: str) -> Fit | None:
        """Return the worst fit of ``model`` in the `pool`, or of all, if those fill it."""
        pool = self.pool()
        if len(same := [fit for fit in pool if fit.model == model]) == POOL_PER_MODEL:
            return same[-1]
        return pool[-1] if len(pool) == POOL_SIZE else None

    @property
    def elapsed(self) -> float:
        """The seconds that the search has taken, to its last trial or result."""
        endings = (ending["elapsed"] for ending in self.endings)
        return float(max([0, *endings, *(trial.elapsed for trial in self.trials)]))

    def _learn(self, event: Any) -> None:
        match event:
            case Proposal():
                self._learn_proposal(event)
            case Trial():
                self._learn_trial(event)
            case {"event": "fitted"}:
                self.uncharged[event["fit"]] = event["seconds"]
            case {"event": "outdated"}:
                for fit in self.fits.values():
                    fit.outdated |= fit.model in event["models"]
            case {"event": "rechecked"}:
                self._forget(set(event["stale"]))
            case {"event": "tested"}:
                self.n_tested += 1
            case {"event": "finished"}:
                self.endings.append(event)

    def _learn_proposal(self, proposal: Proposal) -> None:
        self.n_proposed = proposal.serial + 1
        self._proposals[proposal.serial] = self._open[proposal.serial] = proposal
        self._tried.add(key_of(proposal.params))
        if proposal.fit not in self.fits:
            self.fits[proposal.fit] = fit = Fit(proposal.fit, fit_params(proposal.params))
            self.by_model[fit.model].append(fit)
        self.fits[proposal.fit].proposals += 1

    def _learn_trial(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.n_counted += 1
        del self._open[trial.serial]
        self._tried.add(key_of(trial.params))
        self.uncharged.pop(trial.fit, None)
        fit = self.fits[trial.fit]
        if not fit.ended:
            folds_run = len(trial.fold_scores) or self._n_folds
            fit.seconds = trial.fit_seconds * self._n_folds / folds_run
        fit.dropped |= trial.drops_fit
        if trial.stopped_early:
            fit.value = self._projected(trial.fold_scores)
        elif trial.score is not None and fit.first is None:
            fit.first, fit.value = trial, self.value(trial)
        if self.value(trial) > self.value(self.best):
            self.best = trial

    def _forget(self, stale: set[str]) -> None:
        """Take the scores from these fits' trials, and open their proposals again, best first."""
        void = [trial for trial in self.trials if trial.fit in stale and trial.state != "stale"]
        for trial in sorted(void, key=lambda trial: -self.value(trial)):
            self._open[trial.serial] = self._proposals[trial.serial]
            self.trials[trial.number] = replace(
                trial, state="stale", score=None, scores={}, fold_scores=[], fit_failed=False
            )
        self.n_counted -= len(void)
        for fit in self.fits.values():
            fit.outdated = False
            if fit.key in stale:
                fit.seconds, fit.first, fit.value, fit.dropped = None, None, -math.inf, False
        self.best = next(iter(self.ranked()), None)

    def _projected(self, fold_scores: list[float]) -> float:
        """Estimate a pruned fit's value: the best fit's, less its mean lag on the folds it ran."""
        leader = max((fit.first for fit in self.fits.values() if fit.first), key=self.value)
        gaps = np.subtract(leader.fold_scores[: len(fold_scores)], fold_scores)
        gaps = gaps[~np.isnan(gaps)]  # A user's metric may be undefined on a fold.
        behind = self._sign * float(gaps.sum()) / max(len(gaps), 1)
        return self.value(leader) - max(behind, 0)


def _log_loss(fit: Fit) -> float:
    return fit.first.scores.get("log_loss", math.inf) if fit.first else math.inf
