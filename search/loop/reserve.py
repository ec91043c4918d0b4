"""How much of a time budget the end of a search needs, and what still fits in it."""

import functools
import time
from collections.abc import Callable, Collection, Mapping

from mlhl.blend import blend_weights
from mlhl.metrics import LABEL_RANKING
from mlhl.params import TRAIN_ROWS
from mlhl.stacking import can_stack
from search.evaluate.workbench import Workbench
from search.loop.budget import Budget
from search.record.history import POOL_SIZE, Fit, History
from search.report import dependence_seconds

__all__ = ["Reserve"]

#: Judging and writing take so long, and more for each test cell, row, feature value and trial.
#: These are seconds at a `Budget.slowness` of 1.
_FINISH_SECONDS, _PER_CELL, _PER_ROW, _PER_VALUE, _PER_TRIAL = 3.0, 5e-7, 4e-6, 2e-8, 1e-4
#: A metric that ranks each label's rows does so again in every resample.
_RANKING_FACTOR = 3
#: Without files there is only the judging, which is this share of that.
_JUDGING_SHARE = 0.3
#: Beside the final fit, the driver imports the writers and calibrates each scored cell.
_IMPORT_SECONDS, _PER_CALIBRATED = 1.2, 4e-7
#: Unless its model knows better, a fit's time grows as this power of its rows.
_GROWTH = 1.5
#: Up to this factor, it grows at least as its rows do.
_LEAST_GROWTH = 2.0
#: A final fit also encodes its rows, which trials share, and its parts do not end together.
_MARGIN = 1.2
#: Training on a row takes at least as long as predicting so many.
_TRAINING_COST = 1.4
#: But a model may train on a row's few labels, and takes this long to answer for each of all.
_PER_ANSWER = 1.5e-7
#: No member is left out of the blend, and no row, to save less than this.
_GRACE_SECONDS = 4.0
#: Beyond this share of the budget, more trials gain more than a blend's further members.
_BLEND_SHARE = 0.25
#: After trials on samples, up to this share of the time for fits goes to one on more rows.
_ROWS_SHARE = 0.5
#: A final fit that is too slow loses this share of its rows at a time.
_CUT = 0.1


class Reserve:
    """Estimates from the history what the final fit, the test and the writing will take.

    ``upload_seconds`` gives the time that so many trials still need to reach MLflow,
    ``n_test`` is the number of test rows, and ``files`` whether a model and a report are written.
    """

    def __init__(
        self,
        bench: Workbench,
        history: History,
        budget: Budget,
        upload_seconds: Callable[[int], float],
        n_test: int,
        *,
        files: bool = True,
    ) -> None:
        self._bench, self._task, self._history = bench, bench.task, history
        self._budget, self._upload_seconds = budget, upload_seconds
        self._at = functools.lru_cache(maxsize=1)(self._estimate)
        self._members = functools.lru_cache(maxsize=POOL_SIZE)(self._find_members)
        pairs = self._task.splits.pairs
        self._fold_rows = sum(len(train) for train, _ in pairs) // len(pairs)
        self._at_start, self._files = budget.left, files
        self._scored_rows, self._n_test = len(bench.scorer.Y) / len(pairs), n_test

    def __call__(self) -> float:
        """Return the seconds to keep free. They are worked out at most twice a second."""
        return self._at(int(2 * time.monotonic())) if self._budget.timed else 0.0

    def affordable_pool(self) -> list[Fit]:
        """Return the blend's pool, less its dearest members while there is no time to refit them.

        A slow fit that ends just before the trials stop can need more than was set aside.
        """
        others = self._choosing_seconds() + self._writing_seconds()
        return self._pool_within(max(self._budget.left - others, 0) + _GRACE_SECONDS)

    def affordable_rows(self, members: Mapping[Fit, float]) -> dict[Fit, int]:
        """Return the rows for each member whose final fit has no time for all of them.

        The slowest for its weight gives way first, and none gets fewer rows than its trial had.
        """
        seconds = max(self._budget.left - self._writing_seconds(), 0) + _GRACE_SECONDS
        most, n_train = dict[Fit, int](), self._task.splits.n_rows
        samples = [fit for fit in members if fit.rows]
        while samples and self._refit_seconds(members, most) > seconds:
            fit = max(samples, key=lambda x: sum(self._stage_seconds(x, most)) / members[x])
            most[fit] = max(int(most[fit] * (1 - _CUT)), fit.rows or 0) if fit in most else n_train
            if most[fit] == fit.rows:
                samples.remove(fit)
        return most

    def spare(self, members: Collection[Fit]) -> float:
        """Return the seconds that are left beyond testing these members and writing the result."""
        left = 0 if self._budget.interrupted else self._budget.left
        return left - self._writing_seconds() - self._test_seconds(members)

    def _pool_within(self, seconds: float) -> list[Fit]:
        pool = self._history.pool()
        while len(members := self._members(*pool)) > 1 and self._least_seconds(members) > seconds:
            pool.remove(max(members, key=lambda fit: (fit.seconds or 0) / members[fit]))
        return pool

    def _estimate(self, _: int) -> float:
        history, seconds = self._history, self._budget.seconds
        best = [history.fits[history.best.fit]] if history.best else []
        fixed = self._choosing_seconds() + self._writing_seconds()
        for_rows = _ROWS_SHARE * (self._at_start - fixed)
        fitting = max(
            max(self._least_seconds(fits), min(self._refit_seconds(fits, {}), for_rows))
            for fits in (self._members(*self._pool_within(_BLEND_SHARE * seconds)), best)
        )
        return max(fixed + fitting, self._upload_seconds(len(history.trials)))

    def _find_members(self, *pool: Fit) -> dict[Fit, float]:
        """Return the fits that would get a weight in the blend, with that weight."""
        bench = self._bench
        if not (pool and self._task.config.ensemble):
            return {}
        probas = [bench.stored_fit(fit.key) for fit in pool]
        weights = blend_weights(
            probas, bench.scorer.Y, per_label=self._task.recipes.weighs_labels_alike
        )
        return {fit: weight for fit, weight in zip(pool, weights, strict=True) if weight}

    def _least_seconds(self, members: Collection[Fit]) -> float:
        """Return the time of a final fit in which those tried on a sample get no more rows."""
        return self._refit_seconds(members, {fit: fit.rows for fit in members if fit.rows})

    def _refit_seconds(self, members: Collection[Fit], most: Mapping[Fit, int]) -> float:
        """Return the time to fit these and the graphs on the training rows and on all, and test."""
        graphs = self._graph_seconds()
        stages = [graphs * (rows / self._fold_rows) ** _GROWTH for rows in self._task.refits]
        stages += [seconds for fit in members for seconds in self._stage_seconds(fit, most)]
        calibrating = _PER_CALIBRATED * self._bench.scorer.Y.size
        stages.append(self._budget.slowness() * (_IMPORT_SECONDS * self._files + calibrating))
        fitting = max(sum(stages) / max(self._bench.executor.backend.slots(), 1), *stages)
        return float(_MARGIN * fitting + self._test_seconds(members))

    def _stage_seconds(self, fit: Fit, most: Mapping[Fit, int]) -> list[float]:
        """Return the time of each of a member's final fits. With fewer rows, one serves for all."""
        space, rows = self._task.space, fit.rows or self._fold_rows

        def growth(more: int) -> float:
            now, then = (space.seconds(fit.params | {TRAIN_ROWS: n}) for n in (rows, more))
            if not (now and then):
                return float((more / rows) ** _GROWTH)
            # On few rows a model's stated cost is mostly a constant, which it may overstate.
            return max(min(more / rows, _LEAST_GROWTH), then / now)

        sizes = [most[fit]] if fit in most else self._task.refits
        return [(fit.seconds or 0) / len(self._task.splits) * growth(size) for size in sizes]

    def _test_seconds(self, members: Collection[Fit]) -> float:
        """Return the time in which the driver predicts the test rows."""
        parts = [((fit.seconds or 0) / len(self._task.splits), fit.rows) for fit in members]
        for_inputs = sum(
            seconds / (self._scored_rows + _TRAINING_COST * (rows or self._fold_rows))
            for seconds, rows in (*parts, (self._graph_seconds(), None))
        )
        for_labels = len(members) * self._task.space.shape.labels * _PER_ANSWER
        return self._n_test * (for_inputs + self._budget.slowness() * for_labels)

    def _choosing_seconds(self) -> float:
        """The blend and the stack are scored under each rule, with a graph and without."""
        by_rule: dict[str, float] = {}
        for trial in self._history.trials:  # The quickest counts, since the first also compiles.
            if trial.scores and trial.params["graph"] == "none":
                rule, seconds = trial.params["rule"], trial.seconds - trial.fit_seconds
                by_rule[rule] = min(by_rule.get(rule, seconds), seconds)
        turns = 1
        if self._task.config.ensemble:
            kinds = 2 if self._graph_seconds() else 1
            turns += kinds * (3 if can_stack(self._bench.scorer.Y) else 1)
        return turns * sum(by_rule.values())

    def _writing_seconds(self) -> float:
        shape = self._task.space.shape
        per_cell = _PER_CELL * (_RANKING_FACTOR if self._task.metric.name in LABEL_RANKING else 1)
        work = (
            _FINISH_SECONDS
            + per_cell * (self._n_test + len(self._bench.scorer.Y)) * shape.labels
            + (_PER_ROW + _PER_VALUE * shape.width) * shape.final_rows
            + _PER_TRIAL * len(self._history.trials)
        )
        if not self._files:
            return self._budget.slowness() * work * _JUDGING_SHARE
        return self._budget.slowness() * work + dependence_seconds(self._budget.seconds)

    def _graph_seconds(self) -> float:
        """Return what the slowest graphs took on one fold, their neighbour search included."""
        trials = (t for t in self._history.trials if t.scores and t.params["graph"] != "none")
        return max((t.seconds - t.fit_seconds for t in trials), default=0) / len(self._task.splits)
