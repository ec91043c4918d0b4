"""Estimate a setting's latency from its parts, each of which is fitted and timed only once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import joblib
from sklearn.pipeline import Pipeline

from mlhl.errors import InputError
from mlhl.latency import model_latency, part_latency, reading_latency, single_rows
from mlhl.params import Params
from mlhl.recipes import Recipes
from mlhl.stages import Stage
from mlhl.typing import Estimator, Table
from search.execute.executor import Executor
from search.record.trial import Trial, fit_key

__all__ = ["Stopwatch", "over_limit", "refuse_if_all_slow"]

#: With the number of binary digits of ``k``, these decide roughly how long the graphs take.
_GRAPH_SPEED = ("graph", "distance", "graph_text", "insertion")


class Stopwatch:
    """Names the stages that time a setting's levels on the workers.

    Parameters
    ----------
    limit : float
        The seconds in which a model must answer one row.
    recipes : Recipes
    executor : Executor
    X : table
        Raw rows, some of which are timed.
    n_labels : int
    fit : callable
        ``fit(pipeline, params)`` names the stage that fits a level on one fold. ``params`` is
        None for the graphs.
    """

    def __init__(
        self,
        limit: float,
        recipes: Recipes,
        executor: Executor,
        *,
        X: Table,
        n_labels: int,
        fit: Callable[[Estimator, Params | None], Stage],
    ) -> None:
        self._limit, self._recipes, self._fit = limit, recipes, fit
        self._raw, reader = single_rows(X), recipes.reader()
        self._reading = reading_latency(reader, self._raw, n_labels)
        if self._reading > limit:
            cause = "Reading and embedding" if recipes.embedder else "Reading"
            effect = over_limit(1000 * self._reading, 1000 * limit)
            raise InputError(f"{cause} alone {effect} Raise --max-latency.")
        read = [reader.transform(row) for row in self._raw]
        self._rows = executor.constant(joblib.hash(read), read)
        self._stages: dict[Any, Stage] = {}

    def stages(self, params: Params) -> list[Stage]:
        """Return the stages that give the seconds of the low level, and of the graphs if any."""
        if (low := fit_key(params)) not in self._stages:
            self._stages[low] = self._timed(self._recipes.low_level(params), params)
        if params["graph"] == "none":
            return [self._stages[low]]
        high = *map(params.get, _GRAPH_SPEED), params["k"].bit_length()
        if high not in self._stages:
            self._stages[high] = self._timed(self._recipes.high_level(params), None)
        return [self._stages[low], self._stages[high]]

    def _timed(self, pipeline: Estimator, params: Params | None) -> Stage:
        return Stage(part_latency, self._fit(pipeline, params), self._rows)

    def judged(self, outcome: Mapping[str, Any], seconds: Sequence[float]) -> dict[str, Any]:
        """Add the results of `stages` to a complete trial's fields, and prune it if it is slow."""
        low_level, graphs = seconds[0], sum(seconds[1:])
        # At lam = 0 the graphs are never asked.
        alone = self._reading + low_level
        total = alone + graphs if outcome["params"]["lam"] else alone
        timed = {
            **outcome,
            "scores": outcome["scores"] | {"latency_ms": 1000 * total},
            "latency": {"reading": self._reading, "low_level": low_level, "graphs": graphs},
        }
        if total <= self._limit:
            return timed
        error = f"Too slow: it {over_limit(1000 * total, 1000 * self._limit)}"
        pruned = {"state": "pruned", "score": None, "fit_failed": alone > self._limit}
        return timed | pruned | {"error": error}

    def measure(self, model: Pipeline) -> dict[str, float]:
        """Time a whole model in this process, and return the ``latency`` of ``result.json``."""
        seconds = model_latency(model, self._raw, self._limit)
        return {"ms": 1000 * seconds, "max_ms": 1000 * self._limit}


def over_limit(ms: float, max_ms: float) -> str:
    """Return the end of a sentence about something that is too slow."""
    return f"takes {ms:.4g} ms for one row, and the limit is {max_ms:g} ms."


def refuse_if_all_slow(trials: Sequence[Trial]) -> None:
    """Explain a search with no complete trial, if the limit is the cause."""
    if slow := [trial for trial in trials if "latency_ms" in trial.scores]:
        best = min(slow, key=lambda trial: trial.scores["latency_ms"])
        raise InputError(
            f"No trial met --max-latency. The quickest, {best.params['low_level']}, takes "
            f"{best.scores['latency_ms']:.4g} ms for one row. Start again with a higher limit and "
            "another --out, or try more models with --resume and a larger budget."
        )
