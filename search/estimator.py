"""The search as a scikit-learn estimator."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mlhl.base import MetaClassifier, check_labels, label_sets
from mlhl.data import Splits, as_dataset
from mlhl.errors import InputError
from mlhl.export import load_model
from mlhl.lowlevel import LOW_LEVELS
from mlhl.metrics import greater_is_better
from mlhl.typing import Array, Table
from search.evaluate.setup import earlier_schema
from search.loop.progress import TerminalProgress
from search.record.folder import Folder
from search.record.scratch import scratch_folder
from search.record.tables import trial_table
from search.record.trial import Trial
from search.run import conduct
from search.settings.config import SearchConfig, validate
from search.settings.metric import find_metric
from search.space import named_models

__all__ = ["MultiLabelSearchCV"]

logger = logging.getLogger("mlhl")

_DATA_OPTIONS = ("kind", "decimal", "date_order", "ignore", "order_by", "task")


class MultiLabelSearchCV(MetaClassifier):
    """Find the best multi-label model by cross-validation, and refit it on all rows.

    Like scikit-learn's searches it holds out no test rows, so `best_score_` is too high as an
    estimate for new rows: call `score` on rows of your own.

    Parameters
    ----------
    space : dict, default=None
        As ``space`` in a config. None searches the default space.
    metric : str or callable, default=None
        One of `mlhl.metrics.METRICS`, a scikit-learn scorer, or ``function(Y, predicted)``.
        None is "f1_weighted" or, with one class a row, "accuracy".
    precision : float between 0 and 1, default=None
        Promise, with 95% confidence for each label, that this share of the rows that get the label
        have it. A third of the rows is set aside to choose the thresholds, and is never fitted on.
        The default metric is then "recall_micro".
    max_latency : str or float, default=None
        The time in which the model must answer one row: text such as ``"5ms"``, or seconds.
    n_trials : int, default=None
    time : float or str, default=None
        Seconds, or text such as ``"10m"``. With neither budget the search takes 5 minutes.
    cv : int, splitter or iterable, default=None
        A number of stratified folds, in which groups and copies of a row stay together; a
        scikit-learn splitter; or pairs of training and test indices. None makes five folds. On
        large data it scores only some of them, and with time to spare it repeats them.
    embed : bool or str, default=False
        Whether to try pretrained embeddings of the texts, or the name or folder of their model.
    sampler : {"tpe", "random", "grid"}, default="tpe"
    ensemble : bool, default=True
        Whether a blend of the best fits may win.
    prune : bool, default=True
        Whether a search with a time budget stops weak fits after two folds.
    n_jobs : int, default=None
        Ray workers. None or -1 uses every CPU, and 0 runs in this process.
    address : str, default=None
        A Ray cluster to join. A Ray that is already started is used and left running.
    out : path, default=None
        A result folder to keep.
    resume : bool, default=False
        Whether to continue the search in ``out``.
    tracking : bool, default=True
        Whether to log to MLflow.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, default=0
    kind : dict, default=None
        Kinds for some columns of a data frame, such as ``{"zip": "category"}``.
    decimal : {".", ","}, default=None
    date_order : {"dmy", "mdy", "ymd"}, default=None
        How to read numbers and dates that are stored as text, if their cells do not show it.
    ignore : str or list of str, default=None
        Columns to leave out besides identifiers and copies of a label. ``"!name"`` keeps one.
    order_by : str, default=None
        A column of dates or numbers. Each fold then trains on earlier rows than it scores.
    task : {"multilabel", "single"}, default=None
        "single" predicts exactly one label a row, and is the default if ``y`` is a vector.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The winner, from raw rows to a 0/1 column for each label or class.
    best_params_ : dict
    best_score_ : float
        The metric itself, as in `cv_results_`, so lower is better for ``log_loss``.
    best_index_ : int or None
        The winner's row of `cv_results_`; None if a blend won.
    cv_results_ : dict of arrays
        One entry for each trial, under scikit-learn's keys, with ``state`` and ``error``.
    n_splits_ : int
    result_ : dict
        The content of ``result.json``.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(n_classes=3, random_state=0)
    >>> found = MultiLabelSearchCV({"low_level": "mlknn"}, n_trials=4, n_jobs=0, tracking=False)
    >>> found.fit(X, Y).predict(X[:2]).shape
    (2, 3)
    """

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        *,
        metric: str | Callable[..., float] | None = None,
        precision: float | None = None,
        max_latency: float | str | None = None,
        n_trials: int | None = None,
        time: float | str | None = None,
        cv: Any = None,
        embed: bool | str = False,
        sampler: str = "tpe",
        ensemble: bool = True,
        prune: bool = True,
        n_jobs: int | None = None,
        address: str | None = None,
        out: Path | str | None = None,
        resume: bool = False,
        tracking: bool = True,
        verbose: bool = False,
        random_state: int | None = 0,
        kind: Mapping[str, str] | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        ignore: str | Sequence[str] | None = None,
        order_by: str | None = None,
        task: str | None = None,
    ) -> None:
        self.space = space
        self.metric = metric
        self.precision = precision
        self.max_latency = max_latency
        self.n_trials = n_trials
        self.time = time
        self.cv = cv
        self.embed = embed
        self.sampler = sampler
        self.ensemble = ensemble
        self.prune = prune
        self.n_jobs = n_jobs
        self.address = address
        self.out = out
        self.resume = resume
        self.tracking = tracking
        self.verbose = verbose
        self.random_state = random_state
        self.kind = kind
        self.decimal = decimal
        self.date_order = date_order
        self.ignore = ignore
        self.order_by = order_by
        self.task = task

    def fit(self, X: Table, y: Table, *, groups: Sequence[Any] | None = None) -> Self:
        """Search on a 0/1 matrix ``y``, in which NaN is unknown, or on a vector of classes.

        Rows with equal ``groups`` share a fold; a splitter gets them as they are. Ctrl-C is
        raised, and ``out`` keeps the trials.
        """
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        validate_data(self, X, skip_check_array=True)
        schema = earlier_schema(Folder(self.out), X) if self.resume and self.out else None
        options = {name: getattr(self, name) for name in _DATA_OPTIONS}
        data = as_dataset(X, y, groups=groups, schema=schema, **options)
        self._learn_labels(X, data.Y)
        if np.ndim(y) == 1:
            self.classes_ = pd.factorize(np.asarray(y), sort=True)[1]
        splits = _splits(self.cv, X, y, data.Y, groups)
        for name in ("order_by", "precision"):
            if splits and getattr(self, name):
                raise InputError(f"{name} makes its own splits, so cv must be a number of folds.")
        if self.precision and np.ndim(y) == 1:
            raise InputError(
                "With precision a row may get no label, so y must be a 0/1 matrix, such as "
                "pandas.get_dummies(y)."
            )
        with nullcontext(self.out) if self.out else scratch_folder() as out:
            outcome = conduct(
                self._config(out, splits),
                data=data,
                splits=splits,
                resume=self.resume,
                progress=TerminalProgress() if self.verbose else None,
                files=self.tracking or self.out is not None,
                abort_on_ctrl_c=True,
            )
            self.best_estimator_ = outcome.estimator or self._stored_winner(out)
        for caution in outcome.result.get("cautions", ()):
            logger.warning(caution)
        self.n_splits_ = outcome.result["n_folds"]
        self.result_ = result = outcome.result
        self.best_params_, self.best_score_ = result["best_params"], result["cv_score"]
        self.best_index_ = result["best_trial"]
        self.cv_results_ = _cv_results(outcome.trials, result["metric"], result["n_folds"])
        return self

    def predict(self, X: Table) -> Array:
        """Return 0 or 1 for each row and label or, if ``y`` was a vector, each row's class."""
        check_is_fitted(self, "best_estimator_")
        on = np.asarray(self.best_estimator_.predict(X))
        return np.asarray(self.classes_[on.argmax(axis=1)]) if self.classes_.ndim == 1 else on

    def predict_proba(self, X: Table) -> Array:
        """Return the calibrated probability of each label or class, for each row."""
        check_is_fitted(self, "best_estimator_")
        return np.asarray(self.best_estimator_.predict_proba(X))

    def score(self, X: Table, y: Table) -> float:
        """Return the searched metric on these rows. Greater is better: ``log_loss`` is negated."""
        proba, on = self.predict_proba(X), self.best_estimator_.predict(X)
        metric = find_metric(self.metric or self.result_["metric"])
        if self.result_.get("task") == "single":
            metric = replace(metric, classes=tuple(self.result_["data"]["label_names"]))
        if self.classes_.ndim == 1:
            known = ~pd.isna(y := np.asarray(y))
            # A class that training lacked gets a column, in which every row is missed.
            codes, classes = pd.factorize(np.concatenate([self.classes_, y[known]]))
            y = codes[self.n_labels_ :, None] == np.arange(len(classes))
            more = [(0, 0), (0, len(classes) - self.n_labels_)]
            on, proba = np.pad(on[known], more), np.pad(proba[known], more)
            metric = metric.with_classes(map(str, classes[self.n_labels_ :]))
        return metric.sign * metric.score(check_labels(y, unknown=True), on, proba)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = tags.classifier_tags.multi_class = True
        return tags

    def _stored_winner(self, out: Path | str) -> Any:
        """Load a finished search's model. An estimator that the caller passed in is trusted."""
        models = named_models(self.space or {})
        return load_model(out, trust=not models.keys() <= LOW_LEVELS.keys()).estimator

    def _config(self, out: Path | str, splits: Splits | None) -> SearchConfig:
        same = (
            "metric",
            "precision",
            "max_latency",
            "time",
            "embed",
            "sampler",
            "ensemble",
            "prune",
            "address",
            "tracking",
            "order_by",
            "task",
        )
        seed = self.random_state
        return validate(
            SearchConfig,
            {name: getattr(self, name) for name in same}
            | {
                "space": self.space or {},
                "trials": self.n_trials,
                **({} if splits or self.cv is None else {"folds": self.cv}),
                "holdout": 0,
                "workers": None if self.n_jobs == -1 else self.n_jobs,
                "seed": seed
                if isinstance(seed, int)
                else int(check_random_state(seed).randint(2**31)),
                "out": out,
            },
        )


def _splits(cv: Any, X: Table, y: Table, Y: Array, groups: Any) -> Splits | None:
    """Return the splits that ``cv`` gives, or None if it is a number of folds."""
    if cv is None or isinstance(cv, Integral):
        return None
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv must be a number of folds, a splitter or index pairs; got {cv!r}.")
    # These take one class for each row, so each label set is one.
    by_class = isinstance(cv, RepeatedStratifiedKFold | StratifiedGroupKFold | StratifiedKFold)
    target = label_sets(Y == 1)[1] if by_class else y
    return Splits(cv.split(X, target, groups) if hasattr(cv, "split") else cv, len(Y))


def _cv_results(trials: Sequence[Trial], metric: str, n_folds: int) -> dict[str, Any]:
    folds = np.array([(trial.fold_scores + [np.nan] * n_folds)[:n_folds] for trial in trials])
    means = np.array([trial.score for trial in trials], dtype=float)
    losses = np.nan_to_num(-means if greater_is_better(metric) else means, nan=np.inf)
    table = trial_table(trials)
    columns = ["state", "error", "seconds", *table.filter(regex="^(param|cv)_")]
    return {
        "params": [trial.params for trial in trials],
        **{name: table[name].to_numpy() for name in columns},
        **{f"split{fold}_test_score": folds[:, fold] for fold in range(n_folds)},
        "mean_test_score": means,
        "std_test_score": folds.std(axis=1),
        "rank_test_score": rankdata(losses, method="min"),
    }
