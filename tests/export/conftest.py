import argparse
import importlib
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from mlhl import BinaryRelevance, HybridClassifier
from mlhl.data import Encoder, Schema
from mlhl.export import Model

OWN_MODULE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Shares(ClassifierMixin, BaseEstimator):
    def fit(self, X, Y):
        self.shares_ = np.mean(Y, axis=0)
        return self

    def predict_proba(self, X):
        return np.tile(self.shares_, (X.shape[0], 1))
"""


@pytest.fixture(scope="session")
def shop():
    """Raw rows with numbers, categories, text and empty cells, and labels that depend on each."""
    rng = np.random.default_rng(0)
    n = 80
    topic = rng.choice(["garden", "kitchen"], n)
    filler = ["sturdy", "light", "small", "large", "cheap", "fine", "new", "plain", "tool", "home"]
    X = pd.DataFrame(
        {
            "price": rng.integers(1, 100, n).astype(float),
            "weight": rng.normal(5, 2, n).round(3),
            "colour": rng.choice(["red", "green", "007"], n),
            "note": [" ".join([word, *rng.choice(filler, 9)]) for word in topic],
        }
    )
    Y = pd.DataFrame({"dear": X.price > 50, "red": X.colour == "red", "garden": topic == "garden"})
    X.loc[[1, 9], "weight"] = np.nan
    X.loc[[2, 11], "colour"] = None
    return SimpleNamespace(X=X, Y=Y.astype(int))


@pytest.fixture(scope="session")
def fit():
    """Fit a model of the form that a search exports."""

    def fit(X, Y, low_level=None, **hybrid):
        schema = Schema.infer(X, Y)
        low_level = (
            BinaryRelevance(LogisticRegression(max_iter=1000)) if low_level is None else low_level
        )
        steps = [("encode", Encoder(schema)), ("hybrid", HybridClassifier(low_level, **hybrid))]
        return Model(Pipeline(steps).fit(X, Y), schema)

    return fit


@pytest.fixture(scope="session")
def model(shop, fit):
    return fit(shop.X, shop.Y, lam=0)


@pytest.fixture
def own(shop, fit, tmp_path, monkeypatch):
    """A model that holds a user's class, and the file that defines the class."""
    file = tmp_path / "source" / "my_models.py"
    file.parent.mkdir()
    file.write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(file.parent)
    low_level = importlib.import_module("my_models").Shares()
    yield SimpleNamespace(model=fit(shop.X, shop.Y, low_level, lam=0), file=file)
    sys.modules.pop("my_models", None)


@pytest.fixture(scope="session")
def command():
    """Run one command in this process, letting its error through."""

    def command(name, *arguments):
        module = importlib.import_module(f"search.cli.{name}")
        parser = argparse.ArgumentParser()
        module.add_arguments(parser)
        module.run(parser.parse_args(list(map(str, arguments))))

    return command
