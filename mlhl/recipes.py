"""From a trial's flat parameters to the estimator that they describe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mlhl.blend import BlendClassifier
from mlhl.data import Embedder, Encoder, Reader, Scaler, Schema, TreeEncoder
from mlhl.graphs import HighLevelClassifier
from mlhl.hybrid import HybridClassifier
from mlhl.lowlevel import LOW_LEVELS
from mlhl.params import TEXT_PARAMS, fit_params, weights, without_size
from mlhl.promise import PrecisionThresholds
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
    embedder : Embedder or None
    promise : PrecisionThresholds or None
        The rule named ``"precision"``.
    """

    schema: Schema | None = None
    metric: str = "f1_weighted"
    seed: int = 0
    models: Mapping[str, ModelSpec] = field(default_factory=LOW_LEVELS.copy)
    neighbours: str = "auto"
    embedder: Embedder | None = None
    promise: PrecisionThresholds | None = None

    def reader(self) -> Reader:
        """Return the first step, from raw rows to what both levels take."""
        return Reader(self.schema, self.embedder)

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
        return Pipeline([("encode", self.reader()), ("hybrid", hybrid)])

    def low_level(self, params: Mapping[str, Any]) -> Estimator:
        """Return a flat pipeline that starts with an encoder, or a blend of such pipelines."""
        settings = without_size(fit_params(params))
        name = settings.pop("low_level")
        if name == "blend":
            members = [self.low_level(member) for member in settings["members"]]
            stack = settings.get("stack", False)
            return BlendClassifier(
                members, per_label=self.weighs_labels_alike, stack=stack, random_state=self.seed
            )
        spec, scaling = self.models[name], settings.pop("scaling")
        text = {key: settings.pop(key) for key in TEXT_PARAMS if key in settings}
        if spec.takes_tree_rows:
            steps = [("encode", _plain(TreeEncoder(**text)))]
        else:
            steps = _preparation(Encoder(**text), scaling)
        model = spec.build(settings, self.seed)
        return Pipeline(
            steps + (model.steps if isinstance(model, Pipeline) else [("model", model)])
        )

    @property
    def weighs_labels_alike(self) -> bool:
        """Whether a rare label counts as much in the metric as a common one."""
        return self.metric.endswith("_macro")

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
        encoder = Encoder(text_features=params.get("graph_text", "words"))
        return Pipeline([*_preparation(encoder, params["graph_scaling"]), ("graphs", graphs)])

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
            case "precision":
                promise: Rule = clone(self.promise)
                return promise
            case "expected_f1":
                average = self.metric.rpartition("_")[2]
                return ExpectedF1(average if average in ("micro", "samples") else "label")
        return None


def _preparation(encoder: Encoder, scaling: str) -> list[tuple[str, Estimator]]:
    scale = [] if scaling == "none" else [("scale", _plain(Scaler(scaling)))]
    return [("encode", _plain(encoder)), *scale]


def _plain(step: Estimator) -> Estimator:
    """Keep `sklearn.set_config` from asking a step for data frames, which hold no sparse rows."""
    return step.set_output(transform="default")
