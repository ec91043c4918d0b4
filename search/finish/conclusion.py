"""End a search with a model: the winner's or, if that fails, the next best."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from sklearn.pipeline import Pipeline

from mlhl.blend import BlendClassifier
from mlhl.data import take_rows
from mlhl.errors import InputError, is_full_disk
from mlhl.lowlevel import LOW_LEVELS
from mlhl.typing import Estimator
from search.evaluate.rows import Rows
from search.evaluate.setup import Setup
from search.evaluate.stopwatch import over_limit
from search.evaluate.workbench import Workbench
from search.finish.answers import Answers, answer
from search.finish.cautions import cautions
from search.finish.refit import RefitError, refit
from search.finish.results import publish
from search.finish.saving import load_writers, why_unsavable, write_model
from search.finish.verdict import judge
from search.finish.winner import Winner, best_blend, single
from search.record.folder import write_json
from search.record.history import Fit, History
from search.record.trial import Trial
from search.report import describe_low_level
from search.settings.credentials import redact

__all__ = ["Conclusion"]

#: A model whose final fits have failed so often gives way to the other models.
_FAILURES_PER_MODEL = 3
_MOST_NOTES = 5

type Struck = Callable[[Trial], bool]


class Timing(Protocol):
    """Says what a time budget allows in the final fit of some members."""

    def affordable_rows(self, members: Mapping[Fit, float]) -> dict[Fit, int]:
        """Return the rows for each member, given with its weight, that has no time for all."""

    def spare(self, members: Collection[Fit]) -> float:
        """Return the seconds that further fits may take."""


class _Unusable(Exception):
    """A candidate gave no model. ``struck`` tells the trials that would fare no better."""

    def __init__(self, message: str, struck: Struck | None, *, in_fit: bool = False) -> None:
        super().__init__(redact(message).partition("\n")[0].rstrip(".") + ".")
        self.struck, self.in_fit = struck, in_fit


class Conclusion:
    """Chooses, refits, tests and publishes.

    Parameters
    ----------
    setup : Setup
    bench : Workbench
    history : History
    limit : float
        The seconds after which a part of the final fit is stopped.
    clock : callable
        Gives the seconds that the search has taken.
    importance : dict or None
        Each parameter's, for the report. With None, only ``result.json`` is written.
    timing : Timing, optional
        Without it, each member is fitted on all rows, with one seed.
    """

    def __init__(
        self,
        setup: Setup,
        bench: Workbench,
        history: History,
        *,
        limit: float,
        clock: Callable[[], float],
        importance: dict[str, float] | None,
        timing: Timing | None = None,
    ) -> None:
        self._setup, self._bench, self._history = setup, bench, history
        self._limit, self._clock, self._importance = limit, clock, importance
        self._files, self._timing = importance is not None, timing
        self._failures: list[_Unusable] = []

    def run(self, pool: list[Fit]) -> Pipeline:
        """Return the model, after writing its result. ``pool`` holds the fits to blend."""
        for row_sets in self._row_sets():
            for failure in self._failures:
                if failure.in_fit:  # With fewer rows it may work.
                    failure.struck = lambda trial: False
            while ranked := self._candidates():
                left = {trial.fit for trial in ranked}
                blends = self._setup.config.ensemble and all(f.struck for f in self._failures)
                members = [fit for fit in pool if blends and fit.key in left]
                try:
                    return self._deliver(self._choose(ranked, members), row_sets)
                except _Unusable as failure:
                    self._failures.append(failure)
        raise InputError(
            f"No trial gave a model. {self._failures[0]}\nThe trials are stored, and --resume "
            "tries again."
        )

    def _row_sets(self) -> Iterator[list[Rows]]:
        """Yield the rows of the tested model and of the exported one, then ever fewer."""
        problem, (X, Y) = self._setup.problem, self._setup.problem.train
        if Y.shape[0] < problem.final[1].shape[0]:
            yield [(X, Y), (problem.data.X, problem.data.Y)]
        yield [(X, Y)]
        rows = max((train for train, _ in problem.splits.pairs), key=len)
        yield [(take_rows(X, rows), Y[rows])]

    def _candidates(self) -> list[Trial]:
        ranked, failed = self._history.ranked(), Counter[str]()
        for failure in self._failures:
            if struck := failure.struck:
                failed.update({trial.params["low_level"] for trial in filter(struck, ranked)})
                ranked = [trial for trial in ranked if not struck(trial)]
        return [t for t in ranked if failed[t.params["low_level"]] < _FAILURES_PER_MODEL] or ranked

    def _choose(self, ranked: list[Trial], pool: list[Fit]) -> Winner:
        blend = best_blend(self._bench, ranked, pool)
        with _blaming(ranked[0], "scored again"):
            return blend or single(self._bench, ranked[0])

    def _deliver(self, winner: Winner, row_sets: list[Rows]) -> Pipeline:
        setup, bench, history = self._setup, self._bench, self._history
        problem = setup.problem
        trial = None if winner.ensemble() else winner.members[0]
        most_rows, spare = self._allowance(winner)
        try:
            models = refit(
                bench,
                winner,
                row_sets,
                aside=problem.aside,
                limit=self._limit,
                most_rows=most_rows,
                spare=spare,
                meanwhile=load_writers if self._files else lambda: None,
            )
        except RefitError as error:
            raise self._unfitted(error, winner) from error
        with _blaming(trial, "timed"):
            latency = bench.stopwatch and bench.stopwatch.measure(models[-1])
        if latency and latency["ms"] > latency["max_ms"]:
            raise _too_slow(trial, latency)
        with bench.folder.staging() as new:
            if self._files:
                self._check_own_members(winner, models[-1])
                with _blaming(trial, "saved"):
                    write_model(setup.task, setup.problem.data, winner, models[-1], new / "model")
            with _blaming(trial, "used on the test rows"):
                tested = problem.test and answer(bench, models[0], problem.test)
            by_key = self._answers_by_key(winner, most_rows)
            verdict = judge(setup, bench, history, winner, tested, by_key, models[-1])
            n_rows = row_sets[-1][1].shape[0]
            verdict.result.update(
                cautions=list(cautions(problem, verdict.result, verdict.scored.Y)),
                fallbacks=[*self._fallbacks(n_rows), *_cut_short(winner, most_rows, n_rows)],
                final_fits=_final_fits(winner, models[-1], most_rows, n_rows),
                latency=latency,
                run_id=None,
                seconds=self._clock(),
            )
            write_json(new / "result.json", verdict.result)
            if self._importance is not None:
                publish(
                    new,
                    problem,
                    bench,
                    history,
                    winner,
                    verdict,
                    model=models[-1],
                    tested=tested,
                    importance=self._importance,
                )
        return models[-1]

    def _allowance(self, winner: Winner) -> tuple[dict[str, int], Callable[[], float] | None]:
        """Return the most rows for some members' fits, and the time for further seeds."""
        if (timing := self._timing) is None:
            return {}, None
        config, fits = self._setup.config, (self._history.fits[t.fit] for t in winner.members)
        members = dict(zip(fits, winner.mixture.weights, strict=True))
        most_rows = {fit.key: rows for fit, rows in timing.affordable_rows(members).items()}
        repeats = config.ensemble and not (
            config.trials or config.max_latency or self._setup.problem.by_key
        )
        return most_rows, partial(timing.spare, members) if repeats else None

    def _answers_by_key(self, winner: Winner, most_rows: dict[str, int]) -> Answers | None:
        """Fit the winner once more, without some values of a column such as ``patient_id``."""
        if (by_key := self._setup.problem.by_key) is None:
            return None
        try:
            [model] = refit(
                self._bench, winner, [by_key[0]], limit=self._limit, most_rows=most_rows
            )
        except RefitError:  # The column is still named.
            return None
        return answer(self._bench, model, by_key[1])

    def _unfitted(self, error: RefitError, winner: Winner) -> _Unusable:
        member, too_large = error.member, self._setup.space.is_too_large

        def struck(trial: Trial) -> bool:
            if member is None:
                return bool(trial.params["graph"] == winner.params["graph"])
            return trial.fit == member.fit or (too_large(member.params) and too_large(trial.params))

        name = _name(member) if member else f"The {winner.params['graph']} graphs"
        return _Unusable(f"{name} could not be refitted: {error}", struck, in_fit=True)

    def _check_own_members(self, winner: Winner, model: Pipeline) -> None:
        """Saving alone does not show that a user's estimator will load."""
        for trial, estimator in _members(winner, model):
            if trial.params["low_level"] not in LOW_LEVELS:
                rows = self._bench.read(take_rows(self._setup.task.X, slice(1)))
                if cause := why_unsavable(estimator, rows):
                    raise _Unusable(f"{_name(trial)} could not be saved: {cause}", _same_fit(trial))

    def _fallbacks(self, n_rows: int) -> list[str]:
        """Say how the model differs from the one that should have won."""
        notes = list(dict.fromkeys(map(str, self._failures)))
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES} more candidates failed."]
        if n_rows < (n_all := self._setup.problem.final[1].shape[0]):
            return [*notes, f"So the model is fitted on {n_rows:,} of the {n_all:,} rows."]
        return [*notes, "So the model is the next best candidate."] if notes else []


def _members(winner: Winner, model: Pipeline) -> Iterator[tuple[Trial, Estimator]]:
    low = model["hybrid"].low_level_
    return zip(winner.members, low.estimators_ if winner.ensemble() else [low], strict=True)


def _final_fits(
    winner: Winner, model: Pipeline, most_rows: dict[str, int], n_rows: int
) -> list[dict[str, Any]]:
    return [
        {
            "trial": trial.number,
            "rows": min(most_rows.get(trial.fit, n_rows), n_rows),
            "seeds": len(member.estimators_) if isinstance(member, BlendClassifier) else 1,
        }
        for trial, member in _members(winner, model)
    ]


def _cut_short(winner: Winner, most_rows: dict[str, int], n_rows: int) -> list[str]:
    parts = [
        f"{most_rows[trial.fit]:,} for {trial.params['low_level']}"
        for trial in winner.members
        if most_rows.get(trial.fit, n_rows) < n_rows
    ]
    advice = "A longer --time with --resume, or `mlhl refit`, uses more."
    return [f"Of the {n_rows:,} rows, the time allowed {', '.join(parts)}. {advice}"] * bool(parts)


@contextmanager
def _blaming(trial: Trial | None, doing: str) -> Iterator[None]:
    """Take an error for the fault of a trial or, with None, of blending."""
    try:
        yield
    except OSError:  # A full disk is the same for every candidate.
        raise
    except Exception as error:
        if is_full_disk(error):
            raise
        message = f"could not be {doing}: {type(error).__name__}: {error}"
        if trial is None:
            raise _Unusable(f"The blend {message}", None) from error
        same, plain = _same_fit(trial), trial.params["graph"] == "none"
        raise _Unusable(
            f"{_name(trial)} {message}",
            lambda other: same(other) and (plain or other.params["graph"] != "none"),
        ) from error


def _too_slow(trial: Trial | None, latency: dict[str, float]) -> _Unusable:
    """The estimate was too low, so like trials with as high an estimate will be too slow."""
    cause = f"fitted on all rows, {over_limit(latency['ms'], latency['max_ms'])}"
    if trial is None:
        return _Unusable(f"The blend, {cause}", None)

    def struck(other: Trial) -> bool:
        same = other.params["low_level"] == trial.params["low_level"]
        alike = same or min(other.params["lam"], trial.params["lam"]) > 0
        return bool(alike and other.scores["latency_ms"] >= trial.scores["latency_ms"])

    return _Unusable(f"{_name(trial)} {cause}", struck)


def _same_fit(trial: Trial) -> Struck:
    return lambda other: other.fit == trial.fit


def _name(trial: Trial) -> str:
    return f"Trial {trial.number}, {describe_low_level(trial.params)},"
