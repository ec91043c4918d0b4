"""End a refit: the winner is that of an earlier search, and only its numbers are learned again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mlhl.blend import Mixture, blend
from mlhl.params import Params, fit_params
from mlhl.stacking import Stacker, can_stack
from mlhl.typing import Array
from search.evaluate.workbench import Workbench
from search.finish.conclusion import Conclusion
from search.finish.winner import Blend, Winner
from search.record.history import Fit
from search.record.trial import Trial, fit_key

__all__ = ["Choice", "Reconclusion"]


@dataclass(frozen=True)
class Choice:
    """What a search chose, without its threshold.

    Attributes
    ----------
    params : dict
    members : list of dict
        The parameters of each low-level fit.
    weights : list of float
    """

    params: Params
    members: list[Params]
    weights: list[float]

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> Self:
        """Read it from the content of ``result.json``."""
        params = {name: value for name, value in result["best_params"].items() if name != "tau"}
        if not result["ensemble"]:
            return cls(params, [fit_params(params)], [1.0])
        members = result["ensemble"]["members"]
        fits = [member["params"] for member in members]
        return cls(params | {"members": fits}, fits, [member["weight"] for member in members])

    def trials(self) -> list[Params]:
        """Return a setting for each member, with the winner's graphs and rule."""
        own = fit_params(self.params)
        shared = {name: value for name, value in self.params.items() if name not in own}
        return [member | shared for member in self.members]

    def blended(self, bench: Workbench, members: list[Trial]) -> Winner:
        """Return the blend of these members' fits, with a new stacker and a new threshold."""
        weights, used = np.array(self.weights), list(range(len(members)))
        stack = self.params.get("stack", False) and can_stack(bench.scorer.Y)

        def learn(probas: list[Array], Y: Array) -> Mixture:
            stacker = Stacker.learn(probas, blend(probas, weights), Y) if stack else None
            return Mixture(used, weights, stacker)

        params = {name: value for name, value in self.params.items() if stack or name != "stack"}
        return Blend(bench, members, learn).scored(params, bench.high_level(params))


class Reconclusion(Conclusion):
    """A `Conclusion` in which an earlier blend need not win again."""

    def __init__(self, choice: Choice, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._choice = choice

    def _choose(self, ranked: list[Trial], pool: list[Fit]) -> Winner:
        firsts = {fit.key: fit.first for fit in pool}
        members = list(filter(None, (firsts.get(fit_key(each)) for each in self._choice.members)))
        if self._choice.params["low_level"] == "blend" and len(members) == len(
            self._choice.members
        ):
            return self._choice.blended(self._bench, members)
        return super()._choose(ranked, [])
