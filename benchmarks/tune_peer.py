"""The peer of our search: Ray Tune with Optuna and MLflow, as a user would write it.

Usage: python benchmarks/tune_peer.py CONFIG.yaml

Each trial cross-validates our estimators from scratch, on the space and folds of the config.
Prints a line of JSON with each trial's seconds since the start and its score.
"""

import json
import sys
import time
from pathlib import Path

STARTED = time.time()


def objective(params, *, rows, folds, recipes):
    import numpy as np

    from mlhl.data import take_rows
    from mlhl.metrics import score

    (X, Y), scores = rows, []
    for fold in range(folds.max() + 1):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = recipes.model(params).fit(take_rows(X, train), Y[train])
        predicted = model.predict(take_rows(X, test))
        scores.append(score(recipes.metric, Y[test], predicted, predicted))
    return {"score": float(np.mean(scores)), "ended": time.time()}


class Suggest:
    """Our space as Optuna's define-by-run function."""

    def __init__(self, space):
        self.space = space

    def __getstate__(self):
        return {}  # Tune pickles its searcher for a restore that never comes.

    def __call__(self, trial):
        model = trial.suggest_categorical("low_level", list(self.space.models))
        fit = {n: self.one(trial, f"{model}.{n}", d) for n, d in self.space.models[model].items()}
        cheap = {name: self.one(trial, name, each) for name, each in self.space.cheap.items()}
        return {"setting": self.space.essential({"low_level": model, **fit, **cheap})}

    def one(self, trial, name, domain):
        if not hasattr(domain, "low"):
            return trial.suggest_categorical(name, domain.values)
        if domain.integer:
            return trial.suggest_int(name, domain.low, domain.high, log=domain.log)
        return trial.suggest_float(name, domain.low, domain.high, log=domain.log, step=domain.step)


def main(path):
    from search.evaluate.rows import HELD_OUT
    from search.evaluate.setup import Setup
    from search.execute.ray_backend import connect
    from search.settings.config import load_config
    from search.tracking import mlflow_module, tracking_uri

    config = load_config(path, {})
    setup = Setup.new(config)
    mlflow_module()
    with connect(None, None, 1):  # The same private Ray as the product's.
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.search.optuna import OptunaSearch

        shared = {
            "rows": setup.problem.train,
            "folds": setup.problem.assignment[setup.problem.assignment != HELD_OUT],
            "recipes": setup.task.recipes,
        }
        results = tune.Tuner(
            tune.with_parameters(
                lambda drawn, **data: objective(drawn["setting"], **data), **shared
            ),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(Suggest(setup.space), "score", "max", seed=config.seed),
                num_samples=-1,
                time_budget_s=config.seconds,
                reuse_actors=True,
                max_concurrent_trials=2,
            ),
            run_config=tune.RunConfig(
                storage_path=str(Path("tune").resolve()),
                callbacks=[MLflowLoggerCallback(tracking_uri(), experiment_name="tune")],
                verbose=0,
            ),
        ).fit()
        ended = [each.metrics for each in results if each.metrics and "score" in each.metrics]
    print(json.dumps(sorted((each["ended"] - STARTED, each["score"]) for each in ended)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
