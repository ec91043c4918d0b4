"""From a trial's flat parameters to the estimator that they describe."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlhl.blend import BlendClassifier
from mlhl.data import Encoder, Scaler, Schema
from mlhl.graphs import HighLevelClassifier
from mlhl.hybrid import HybridClassifier
from mlhl.lowlevel import BinaryRelevance, ClassifierChain, LabelPowerset, make_low_level
from mlhl.params import OWN_PREFIX, Params, fit_params, weights
from mlhl.rules import ExpectedF1, LabelThresholds, LikeliestLabelSet, Rule
from mlhl.typing import Estimator

__all__ = ["STRATEGIES", "Recipes"]

STRATEGIES: dict[str, Callable[[Estimator], Estimator]] = {
    "br": BinaryRelevance,
    "cc": ClassifierChain,
    "lp": LabelPowerset,
    "multilabel": lambda estimator: estimator,
}


@dataclass(frozen=True)
class Recipes:
    """Builds unfitted estimators from parameters, for one search.

    Parameters
    ----------
    schema : Schema or None
        The data's columns.
    metric : str
        The searched metric, which learned rules aim at.
    seed : int
    own : dict
        A user's own models by name, each an estimator and a key of `STRATEGIES`.
    neighbours : {"auto", "exact", "approximate"}
    """

    schema: Schema | None = None
    metric: str = "f1_weighted"
    seed: int = 0
    own: Mapping[str, tuple[Estimator, str]] = field(default_factory=dict)
    neighbours: str = "auto"

    def model(self, params: Mapping[str, Any]) -> Pipeline:
        """Return the whole model, from raw rows to labels."""
        hybrid = HybridClassifier(
            self.low_level(params),
            self.high_level(params),
            lam=params["lam"],
            tau=params["tau"],
            rule=self.rule(params),
            random_state=self.seed,
        )
        return Pipeline([("encode", Encoder(self.schema)), ("hybrid", hybrid)])

    def low_level(self, params: Mapping[str, Any]) -> Estimator:
        """Return a flat pipeline over encoded rows, or a blend of such pipelines."""
        settings = fit_params(params)
        name = settings.pop("low_level")
        if name == "blend":
            members = [self.low_level(member) for member in settings["members"]]
            return BlendClassifier(members, random_state=self.seed)
        scale = ("scale", Scaler(settings.pop("scaling")))
        if name in self.own:
            return Pipeline([scale, ("model", self._own_model(name, settings))])
        model = make_low_level(name, settings, self.seed)
        return Pipeline(
            [scale, *(model.steps if isinstance(model, Pipeline) else [("model", model)])]
        )

    def high_level(self, params: Mapping[str, Any]) -> Estimator:
        """Return the graphs' pipeline, or None if the parameters ask for no graph."""
        if params["graph"] == "none":
            return None
        graphs = HighLevelClassifier(
            **{name: params[name] for name in ("graph", "k", "insertion", "unlinked")},
            epsilon=params.get("epsilon", 0.0),
            metric=params["distance"],
            weights=weights(params),
            neighbours=self.neighbours,
            random_state=self.seed,
        )
        return Pipeline([("scale", Scaler(params["graph_scaling"])), ("graphs", graphs)])

    def rule(self, params: Mapping[str, Any]) -> Rule | None:
        """Return the learned decision rule, or None for the one threshold ``tau``."""
        match params["rule"]:
            case "label_thresholds":
                objective = "accuracy" if self.metric.endswith("accuracy") else "f1"
                return LabelThresholds(objective, tau=params["tau"])
            case "label_set":
                return LikeliestLabelSet()
            case "expected_f1":
                average = self.metric.rpartition("_")[2]
                return ExpectedF1(average if average in ("micro", "samples") else "label")
        return None

    def _own_model(self, name: str, settings: Params) -> Estimator:
        template, strategy = self.own[name]
        estimator = clone(template)
        unseeded = {
            key: self.seed
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        }
        chosen = {key.removeprefix(OWN_PREFIX): value for key, value in settings.items()}
        estimator.set_params(**(unseeded | chosen))
        return STRATEGIES[strategy](estimator)
