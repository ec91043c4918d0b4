"""From a trial's flat parameters to the estimator that they describe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.pipeline import Pipeline

from mlhl.blend import BlendClassifier
from mlhl.data import Encoder, Scaler, Schema
from mlhl.graphs import HighLevelClassifier
from mlhl.hybrid import HybridClassifier
from mlhl.lowlevel import LOW_LEVELS
from mlhl.params import fit_params, weights
from mlhl.rules import ExpectedF1, LabelThresholds, LikeliestClass, LikeliestLabelSet, Rule
from mlhl.spec import ModelSpec
from mlhl.typing import Estimator

__all__ = ["Recipes"]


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
    models : dict of str to ModelSpec
        The low-level models, by name.
    neighbours : {"auto", "exact", "approximate"}
    """

    schema: Schema | None = None
    metric: str = "f1_weighted"
    seed: int = 0
    models: Mapping[str, ModelSpec] = field(default_factory=LOW_LEVELS.copy)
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
        return Pipeline([("encode", _plain(Encoder(self.schema))), ("hybrid", hybrid)])

    def low_level(self, params: Mapping[str, Any]) -> Estimator:
        """Return a flat pipeline over encoded rows, or a blend of such pipelines."""
        settings = fit_params(params)
        name = settings.pop("low_level")
        if name == "blend":
            members = [self.low_level(member) for member in settings["members"]]
            return BlendClassifier(members, random_state=self.seed)
        scale = ("scale", _plain(Scaler(settings.pop("scaling"))))
        model = self.models[name].build(settings, self.seed)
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
        return Pipeline([("scale", _plain(Scaler(params["graph_scaling"]))), ("graphs", graphs)])

    def rule(self, params: Mapping[str, Any]) -> Rule | None:
        """Return the learned decision rule, or None for the one threshold ``tau``."""
        match params["rule"]:
            case "label_thresholds":
                objective = "accuracy" if self.metric.endswith("accuracy") else "f1"
                return LabelThresholds(objective, tau=params["tau"])
            case "label_set":
                return LikeliestLabelSet()
            case "one_class":
                return LikeliestClass()
            case "expected_f1":
                average = self.metric.rpartition("_")[2]
                return ExpectedF1(average if average in ("micro", "samples") else "label")
        return None


def _plain(step: Estimator) -> Estimator:
    """Keep `sklearn.set_config` from asking a step for data frames, which hold no sparse rows."""
    return step.set_output(transform="default")
