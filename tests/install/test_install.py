import io
import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline

from mlhl import BlendClassifier, HybridClassifier, load_dataset
from mlhl.data import Encoder
from mlhl.export import Model
from mlhl.lowlevel import make_low_level
from search.tracking.models import write_mlflow_model

pytestmark = pytest.mark.install

PREDICT = """
import importlib.util, sys
import mlflow, pandas

assert not any(map(importlib.util.find_spec, ["mlhl", "optuna", "ray", "search"]))
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(pandas.read_csv("items.csv"), {"proba": True}).to_csv(index=False))
"""


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_copy_searches_beside_a_search_py(source, environment, work, request):
    environment.install(request.getfixturevalue(source))
    (work / "search.py").write_text("raise SystemExit('The search.py of the user was imported.')\n")
    search = ["search", "items.csv", "--labels", "tags", "--trials", "20", "--workers", "2"]
    environment.run("mlhl", *search, "--out", "found", cwd=work)
    result = json.loads((work / "found" / "result.json").read_text())
    assert result["trials"]["failed"] == 0
    assert result["test"]["f1_weighted"] > 0.9
    assert (work / "found" / "report.html").is_file()
    predicted = environment.run("mlhl", "predict", "found", "items.csv", cwd=work)
    assert pd.read_csv(io.StringIO(predicted)).shape == (150, 4)


def test_a_model_loads_from_its_declared_requirements(environment, work, tmp_path):
    data = load_dataset(work / "items.csv", labels="tags")
    members = [make_low_level(name, {}, 0) for name in ("extra-trees", "br-svm", "br-logistic")]
    estimator = make_pipeline(Encoder(data.schema), HybridClassifier(BlendClassifier(members)))
    model = Model(estimator.fit(data.X, data.Y), data.schema)
    write_mlflow_model(model, tmp_path / "written")
    folder = (tmp_path / "written").rename(tmp_path / "moved")
    environment.install("-r", folder / "requirements.txt")
    answer = pd.read_csv(io.StringIO(environment.run("python", "-c", PREDICT, folder, cwd=work)))
    assert_frame_equal(answer, model.predict_proba(data.X), rtol=1e-9)
