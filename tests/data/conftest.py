import io
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mlhl import BinaryRelevance
from mlhl.data import Encoder
from mlhl.export import Model, save_model
from search.cli import main


@pytest.fixture(scope="session")
def cases():
    """The folder of small, generated files that each show one difficulty."""
    return Path(__file__).with_name("cases")


@pytest.fixture
def save(tmp_path):
    def save(content, name="rows.csv"):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def train():
    """Fit a linear model on a data set."""

    def train(data):
        steps = (
            Encoder(data.schema),
            BinaryRelevance(LogisticRegression(alpha=1 / 30, max_iter=300)),
        )
        return Model(make_pipeline(*steps).fit(data.X, data.Y), data.schema)

    return train


@pytest.fixture
def predict(tmp_path_factory, capsys):
    """Store a model, and return the probabilities that ``mlhl predict`` gives for a file."""
    folders = {}

    def predict(model, path, *options):
        if model not in folders:
            save_model(model, folders.setdefault(model, tmp_path_factory.mktemp("model")))
        status = main(["predict", str(folders[model]), str(path), "--proba", *options])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return pd.read_csv(io.StringIO(printed.out))

    return predict
