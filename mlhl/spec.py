"""The description of a low-level model, which is all that a search knows about it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mlhl.errors import InputError, suggest
from mlhl.params import TEXT_PARAMS, TRAIN_ROWS, Params, fit_params
from mlhl.shape import Shape
from mlhl.typing import Estimator

__all__ = [
    "AMOUNT",
    "COUNT",
    "MAX_CELLS",
    "POSITIVE",
    "SWITCH",
    "Limit",
    "ModelSpec",
    "Parameter",
    "is_number",
    "log_range",
]

#: The most cells in a dense matrix that a model makes from smaller input: 400 MB of float64.
MAX_CELLS = 50_000_000


def is_number(value: Any) -> bool:
    """Tell whether ``value`` is a finite int or float, and not True or False."""
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def log_range(low: float, high: float) -> dict[str, Any]:
    """Return a range that is searched on a logarithmic scale."""
    return {"low": low, "high": high, "log": True}


class Limit(NamedTuple):
    """What a parameter may be: in words, and as a test. With ``real``, 2 is read as 2.0."""

    words: str
    allows: Callable[[Any], bool]
    real: bool = False


POSITIVE = Limit("a number above 0", lambda x: is_number(x) and x > 0, real=True)
AMOUNT = Limit("a number of at least 0", lambda x: is_number(x) and x >= 0, real=True)
SWITCH = Limit("true or false", lambda x: isinstance(x, bool))
COUNT = Limit("a whole number of at least 1", lambda x: type(x) is int and x >= 1)


@dataclass(frozen=True)
class Parameter:
    """One hyperparameter.

    Parameters
    ----------
    default : object
        Its value where it is not searched, and where a search starts.
    search : list, dict or callable, default=None
        What is searched unless the config says otherwise, written as in a config: a list, or
        ``{"low": ..., "high": ...}``. A callable makes that from the `Shape`. None fixes it.
    allowed : tuple of str or Limit, default=None
        A config that asks for anything else is refused.
    matters : callable, default=None
        Tells from the other parameters whether this one has any effect.
    """

    default: Any
    search: Any = None
    allowed: tuple[str, ...] | Limit | None = None
    matters: Callable[[Params], bool] | None = None


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """A low-level model: how to build it, what to try, what it costs and what it needs.

    Parameters
    ----------
    factory : callable
        ``factory(random_state, **parameters)`` returns an unfitted multi-label estimator with
        ``predict_proba``. If that is a pipeline, trials share the output of equal leading steps.
    parameters : dict of str to Parameter, default={}
    starts : callable, default=None
        Gives, for a `Shape`, the settings to try first. Each is under its place in the order of
        all models' starts, where ours are above 0. None puts the defaults at place 0. A model
        with no start is searched only if the config lists it.
    scale_free : bool, default=False
        Whether scaling the features changes nothing, so that no scaling is searched.
    text_features : tuple of str, default=("words", "embedding")
        Those of `mlhl.data.Encoder` that are searched where the data allows, the likeliest first.
    takes_tree_rows : bool, default=False
        Whether it gets `mlhl.data.TreeRows`, with codes for categories and NaN for empty cells.
    cost : callable, default=None
        ``cost(shape, parameters)`` estimates the seconds of one fit on one core. The order of
        magnitude is enough. A model without one is always tried once.
    refuses : callable, default=None
        ``refuses(shape, parameters)`` tells whether the final fit would be too large.
    memory : callable, default=None
        ``memory(shape, parameters)`` estimates the bytes that a fit needs besides its rows.
    threaded : bool, default=False
        Whether a fit gains from the threads of ``joblib.parallel_config``.
    gpus : int, default=0
        The GPUs that a fit asks for, where the cluster has any.
    gains_from_seeds : bool, default=False
        Whether the mean of fits with several seeds is better than one, and so worth spare time.
    takes_sparse : bool, default=True
        False if it makes sparse rows dense, which is done up to 50 million cells.
    takes_unknown : bool, default=False
        Whether its labels may hold NaN. If not, it is left out of a search on such data.
    takes_many_labels : bool, default=False
        Whether a label cell costs it only about a byte. If not, a built-in model is left out of the
        default search of more than 100 million cells.
    default_for : tuple of str, default=("multilabel", "single")
        The tasks on which a built-in model is searched unless the config lists the models.
    packages : tuple of str, default=()
        What it needs installed besides mlhl. An exported model pins them.
    stored_types : tuple of str, default=()
        The dotted names of other libraries' types in a fitted model. Those of the built-in models
        load without ``trust``.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from mlhl import BinaryRelevance
    >>> balanced = ModelSpec(
    ...     factory=lambda seed, C: BinaryRelevance(
    ...         LogisticRegression(alpha=1 / C, class_weight="balanced")
    ...     ),
    ...     parameters={"C": Parameter(1.0, log_range(0.01, 100.0), POSITIVE)},
    ...     cost=lambda shape, params: shape.labels * shape.linear_seconds,
    ... )
    >>> balanced.build({"C": 4.0}, random_state=0).estimator.alpha
    0.25
    """

    factory: Callable[..., Estimator]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    starts: Callable[[Shape], Mapping[float, Params]] | None = None
    scale_free: bool = False
    text_features: tuple[str, ...] = ("words", "embedding")
    takes_tree_rows: bool = False
    cost: Callable[[Shape, Params], float] | None = None
    refuses: Callable[[Shape, Params], bool] | None = None
    memory: Callable[[Shape, Params], float] | None = None
    threaded: bool = False
    gpus: int = 0
    gains_from_seeds: bool = False
    takes_sparse: bool = True
    takes_unknown: bool = False
    takes_many_labels: bool = False
    default_for: tuple[str, ...] = ("multilabel", "single")
    packages: tuple[str, ...] = ()
    stored_types: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        free = fit_params(self.parameters).keys() - {
            "low_level",
            "scaling",
            "members",
            "stack",
            TRAIN_ROWS,
            *TEXT_PARAMS,
        }
        if taken := [name for name in self.parameters if name not in free]:
            raise InputError(f"The search has a parameter {taken[0]!r} itself. Rename the model's.")

    def __repr__(self) -> str:
        # With no address in it, since a resumed search compares it with the stored one.
        return f"ModelSpec({', '.join(self.parameters)})"

    @property
    def defaults(self) -> Params:
        """Each parameter's default."""
        return {name: parameter.default for name, parameter in self.parameters.items()}

    def build(self, params: Mapping[str, Any], random_state: int | None) -> Estimator:
        """Return an unfitted estimator, with the defaults for what ``params`` leaves out."""
        for name in params:
            if name not in self.parameters:
                hint = suggest(name, self.parameters) if self.parameters else "It takes none."
                raise InputError(f"The model has no parameter {name!r}. {hint}")
        return self.factory(random_state, **self.defaults | dict(params))

    def seconds(self, shape: Shape, params: Params) -> float | None:
        """Estimate the time of one fit, if the model has a ``cost``."""
        shape = _as_fitted(shape, params)
        known = replace(shape, rows=math.ceil(shape.rows * shape.known_share))
        return self.cost and 0.005 + self.cost(known, self.defaults | params)

    def bytes_needed(self, shape: Shape, params: Params) -> int:
        """Estimate the memory of one fit, with a few copies of its rows."""
        shape = _as_fitted(shape, params)
        own = self.memory(shape, self.defaults | params) if self.memory else 0
        return int(own + shape.rows * (32 * shape.width + shape.labels))

    def is_too_large(self, shape: Shape, params: Params) -> bool:
        """Tell whether the final fit would be refused, even if the smaller folds were not."""
        shape = shape.encoded_as(params.get("text_features"))
        if shape.sparse and not self.takes_sparse and shape.final_rows * shape.features > MAX_CELLS:
            return True
        return self.refuses is not None and self.refuses(shape, self.defaults | params)


def _as_fitted(shape: Shape, params: Params) -> Shape:
    shape = replace(shape, rows=params.get(TRAIN_ROWS, shape.rows))
    return shape.encoded_as(params.get("text_features"))
