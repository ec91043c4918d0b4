"""Time saving, loading and serving a model, against MLflow's scikit-learn flavour.

Both sides store the same fitted estimator with skops, and both are given their requirements.

    python benchmarks/serving.py [--trees 200]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from common import print_table, seconds
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from mlhl import BinaryRelevance, BlendClassifier, HybridClassifier, load_dataset, load_model
from mlhl.data import Dataset, Encoder
from mlhl.export import Model
from mlhl.lowlevel import make_low_level
from search.tracking import mlflow_module
from search.tracking.models import write_mlflow_model


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / 1e6


def compare(model: Model, data: Dataset, scratch: Path) -> dict[str, tuple[float, float]]:
    """Return our figure and the peer's for each step."""
    mlflow = mlflow_module()
    ours, peer = scratch / "ours", scratch / "peer"
    trusted = skops.io.get_untrusted_types(data=skops.io.dumps(model.estimator))
    rows = pd.DataFrame(data.X, columns=data.feature_names)

    def save_peer() -> None:
        mlflow.sklearn.save_model(
            model.estimator,
            peer,
            pip_requirements=["scikit-learn"],
            signature=mlflow.models.infer_signature(rows),
            skops_trusted_types=trusted,
        )

    def one_row(folder: Path) -> float:
        served = mlflow.pyfunc.load_model(str(folder))
        return 1000 * seconds(lambda: served.predict(rows[:1]), 10)

    return {
        "save, s": (
            seconds(lambda: write_mlflow_model(model, ours), 1),
            seconds(save_peer, 1),
        ),
        "load, s": (
            seconds(lambda: load_model(ours), 1),
            seconds(lambda: mlflow.sklearn.load_model(str(peer)), 1),
        ),
        "folder, MB": (megabytes(ours), megabytes(peer)),
        "one row through pyfunc, ms": (one_row(ours), one_row(peer)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=200, help="in each forest")
    trees = parser.parse_args().trees
    data = load_dataset("emotions", split="train")
    forests = [
        make_low_level(name, {"n_estimators": trees}, 0).fit(data.X, data.Y)
        for name in ("br-rf", "extra-trees", "forest")
    ]
    own = BinaryRelevance(RandomForestClassifier(trees, random_state=0))
    low_levels = {
        "blend of three forests": BlendClassifier([]).assemble(
            data.X, data.Y, forests, np.array([0.4, 0.3, 0.3])
        ),
        "a scikit-learn forest for each label": own.fit(data.X, data.Y),
    }
    mlflow_module().sklearn.get_default_pip_requirements()  # Imports are not timed.
    rows = []
    for name, low_level in low_levels.items():
        hybrid = HybridClassifier(lam=0).assemble(data.X, data.Y, low_level, None, None)
        estimator = Pipeline([("encode", Encoder(data.schema).fit(data.X)), ("hybrid", hybrid)])
        with tempfile.TemporaryDirectory() as scratch:
            figures = compare(Model(estimator, data.schema), data, Path(scratch))
        for step, (ours, peer) in figures.items():
            rows.append([name, step, f"{ours:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}×"])
    print_table(["Model, on emotions", "Step", "mlhl", "mlflow.sklearn", "Ratio"], rows)


if __name__ == "__main__":
    main()
