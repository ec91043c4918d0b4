"""The search as a scikit-learn estimator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mlhl.base import MetaClassifier, check_labels, label_sets
from mlhl.data import Dataset, Schema, Splits, conform, constant_labels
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
from search.settings.metric import Metric
from search.space import named_models

__all__ = ["MultiLabelSearchCV"]


class MultiLabelSearchCV(MetaClassifier):
    """Find the best multi-label model by cross-validation, and refit it on all rows.

    Like scikit-learn's searches it holds out no test rows, so `best_score_` is too high as an
    estimate for new rows: call `score` on rows of your own.

    Parameters
    ----------
    space : dict, default=None
        As ``space`` in a config. None searches the default space.
    metric : str or callable, default="f1_weighted"
        One of `mlhl.metrics.METRICS`, a scikit-learn scorer, or ``function(Y, predicted)``.
    n_trials : int, default=None
    time : float or str, default=None
        Seconds, or text such as ``"10m"``. With neither budget the search takes 5 minutes.
    cv : int, splitter or iterable, default=5
        A number of stratified folds, in which groups and copies of a row stay together; a
        scikit-learn splitter; or pairs of training and test indices.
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

    Attributes
    ----------
    best_estimator_ : Pipeline
        The winner, from raw rows to labels.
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
        metric: str | Callable[..., float] = "f1_weighted",
        n_trials: int | None = None,
        time: float | str | None = None,
        cv: Any = 5,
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
    ) -> None:
        self.space = space
        self.metric = metric
        self.n_trials = n_trials
        self.time = time
        self.cv = cv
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

    def fit(self, X: Table, y: Table, *, groups: Sequence[Any] | None = None) -> Self:
        """Search on ``X`` and the 0/1 matrix ``y``. Rows with equal ``groups`` share a fold.

        A splitter gets ``groups`` as they are. Ctrl-C is raised, and ``out`` keeps the trials.
        """
        X, Y = self._check_fit(X, y)
        schema = None
        if self.resume and self.out:
            schema = earlier_schema(Folder(self.out), X)
        schema = schema or Schema.infer(
            X, y, kind=self.kind, decimal=self.decimal, date_order=self.date_order
        )
        data = Dataset(
            conform(X, schema), Y, schema, "data", None if groups is None else np.asarray(groups)
        )
        data.notes.extend(constant_labels(Y, schema.label_names))
        splits = _splits(self.cv, X, Y, groups)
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
        self.n_splits_ = outcome.result["n_folds"]
        self.result_ = result = outcome.result
        self.best_params_, self.best_score_ = result["best_params"], result["cv_score"]
        self.best_index_ = result["best_trial"]
        self.cv_results_ = _cv_results(outcome.trials, result["metric"], result["n_folds"])
        return self

    def predict(self, X: Table) -> Array:
        """Return the winner's 0 or 1 for each row and label."""
        check_is_fitted(self, "best_estimator_")
        return np.asarray(self.best_estimator_.predict(X))

    def predict_proba(self, X: Table) -> Array:
        """Return the winner's score for each row and label."""
        check_is_fitted(self, "best_estimator_")
        return np.asarray(self.best_estimator_.predict_proba(X))

    def score(self, X: Table, y: Table) -> float:
        """Return the searched metric on these rows. Greater is better: ``log_loss`` is negated."""
        metric = Metric.of(self.metric)
        return metric.sign * metric.score(check_labels(y), self.predict(X), self.predict_proba(X))

    def _stored_winner(self, out: Path | str) -> Any:
        """Load a finished search's model. An estimator that the caller passed in is trusted."""
        models = named_models(self.space or {})
        return load_model(out, trust=not models.keys() <= LOW_LEVELS.keys()).estimator

    def _config(self, out: Path | str, splits: Splits | None) -> SearchConfig:
        same = ("metric", "time", "sampler", "ensemble", "prune", "address", "tracking")
        seed = self.random_state
        return validate(
            SearchConfig,
            {name: getattr(self, name) for name in same}
            | {
                "space": self.space or {},
                "trials": self.n_trials,
                "folds": 5 if splits or self.cv is None else self.cv,
                "holdout": 0,
                "workers": None if self.n_jobs == -1 else self.n_jobs,
                "seed": seed
                if isinstance(seed, int)
                else int(check_random_state(seed).randint(2**31)),
                "out": out,
            },
        )


def _splits(cv: Any, X: Table, Y: Array, groups: Any) -> Splits | None:
    """Return the splits that ``cv`` gives, or None if it is a number of folds."""
    if cv is None or isinstance(cv, Integral):
        return None
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv must be a number of folds, a splitter or index pairs; got {cv!r}.")
    # These take one class for each row, so each label set is one.
    by_class = isinstance(cv, RepeatedStratifiedKFold | StratifiedGroupKFold | StratifiedKFold)
    target = label_sets(Y)[1] if by_class else Y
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
