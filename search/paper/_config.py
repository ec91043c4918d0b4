"""The experiment's settings, and the grid that they span."""

from collections.abc import Callable
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, model_validator

from mlhl import paper
from mlhl.typing import Array


def _distinct[T](values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("a value is repeated")
    return values


type Axis[T] = Annotated[list[T], Field(min_length=1), AfterValidator(_distinct)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Shares = Annotated[Axis[Annotated[float, Field(ge=0, le=1)]], AfterValidator(sorted)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Habits(_Strict):
    """What the printed baselines need and a search never does. Neither has a default."""

    standardise_test_by_itself: bool
    mlknn_counts_self: bool


class _Forest(_Strict):
    n_estimators: Axis[PositiveInt]


class _SVM(_Strict):
    kernel: Axis[Literal["linear", "rbf"]]
    C: Axis[Positive]


class _MLkNN(_Strict):
    n_neighbors: Axis[PositiveInt]


class _LowLevels(_Strict):
    nb: bool = False
    rf: _Forest | None = None
    svm: _SVM | None = None
    mlknn: _MLkNN | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not any(dict(self).values()):
            raise ValueError("name at least one of nb, rf, svm and mlknn")
        return self


class Family(NamedTuple):
    """Low-level settings that one stage fits together, in the order of its result."""

    function: Callable[..., Array]
    params: dict[str, Any]
    settings: list[dict[str, Any]]
    cost: float  # Rough, and only to order the stages.


class PaperConfig(_Strict):
    """The settings of ``configs/paper.yaml``, which describes each."""

    experiment: Literal["high-level-multi-label"]
    datasets: Axis[Literal["birds", "emotions", "scene", "yeast"]]
    metrics: Axis[Literal["hamming_accuracy", "subset_accuracy", "f1_weighted"]]
    printed: str
    habits: Habits
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**32)
    low_levels: _LowLevels
    graph: Axis[Literal["knn", "knn+en", "sknn", "sknn+en", "dknn"]]
    k: Axis[PositiveInt]
    epsilon: Axis[Positive]
    weights: dict[Literal["assortativity", "clustering", "degree"], Positive] = Field(min_length=1)
    lam: Shares
    tau: Shares
    control_tau: Shares

    def graphs(self) -> list[dict[str, Any]]:
        """Return every graph setting; only the radius graphs have an ``epsilon``."""
        radii = [{"epsilon": epsilon} for epsilon in self.epsilon]
        return [
            {"graph": graph, "k": k, **radius}
            for graph, k in product(self.graph, self.k)
            for radius in (radii if graph.endswith("+en") else [{}])
        ]

    def families(self) -> list[Family]:
        """Return the low-level families, in the order of the paper's tables."""
        chosen, found = self.low_levels, []
        if chosen.nb:
            found.append(Family(paper.naive_bayes, {}, _cross(low_level=["br-nb", "cc-nb"]), 1))
        if chosen.rf:
            sizes = chosen.rf.n_estimators
            settings = _cross(low_level=["br-rf", "cc-rf"], n_estimators=sizes)
            found.append(Family(paper.forests, {"sizes": sizes, "seed": self.seed}, settings, 100))
        if chosen.svm:
            kernels, Cs = chosen.svm.kernel, chosen.svm.C
            settings = _cross(low_level=["br-svm", "cc-svm"], kernel=kernels, C=Cs)
            found.append(Family(paper.svms, {"kernels": kernels, "Cs": Cs}, settings, 40))
        if chosen.mlknn:
            ks = chosen.mlknn.n_neighbors
            params = {"ks": ks, "include_self": self.habits.mlknn_counts_self}
            found.append(
                Family(paper.mlknn, params, _cross(low_level=["mlknn"], n_neighbors=ks), 1)
            )
        return found


def _cross(**axes: list[Any]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
