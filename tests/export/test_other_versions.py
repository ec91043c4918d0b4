"""A model that another scikit-learn or skops saved loads, or its error names the versions."""

import io
import json
import zipfile
from importlib import metadata

import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from mlhl import load_model
from mlhl.errors import InputError
from mlhl.export import save_model

#: What a release may change, as a text in the stored estimator and the text in its place.
CHANGES = {
    "an attribute": ('"coef_"', '"weights_"'),
    "a module": ("sklearn.linear_model._logistic", "sklearn.linear_model._gone"),
    "a class": ('"LogisticRegression"', '"LogitRegression"'),
    "the protocol": ('"NdArrayNode"', '"NewArrayNode"'),
}


def pretend(folder, versions):
    manifest = json.loads((folder / "mlhl.json").read_text())
    (folder / "mlhl.json").write_text(json.dumps(manifest | {"versions": versions}))


def rewrite(folder, old, new):
    with pa.input_stream(file := folder / "estimator.skops.zst") as stream:
        stored, result = zipfile.ZipFile(io.BytesIO(stream.read())), io.BytesIO()
    assert old.encode() in stored.read("schema.json")
    with zipfile.ZipFile(result, "w") as changed:
        for name in stored.namelist():
            changed.writestr(name, stored.read(name).replace(old.encode(), new.encode()))
    with pa.output_stream(file) as stream:
        stream.write(result.getvalue())


def test_a_model_that_works_loads(model, shop, tmp_path):
    save_model(model, tmp_path)
    pretend(tmp_path, {"scikit-learn": "0.9", "skops": "9.0"})
    assert_frame_equal(load_model(tmp_path).predict_proba(shop.X), model.predict_proba(shop.X))


@pytest.mark.parametrize("trust", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_model_that_does_not_names_both_versions(change, trust, model, tmp_path):
    save_model(model, tmp_path)
    pretend(tmp_path, {"scikit-learn": "0.9", "skops": metadata.version("skops")})
    rewrite(tmp_path, *CHANGES[change])
    with pytest.raises(InputError, match=r"`pip install scikit-learn==0\.9`") as caught:
        load_model(tmp_path, trust=trust)
    assert f"has scikit-learn {metadata.version('scikit-learn')}." in str(caught.value)


def test_an_earlier_models_versions_are_in_its_requirements(model, tmp_path):
    save_model(model, tmp_path)
    pretend(tmp_path, {})
    rewrite(tmp_path, *CHANGES["the protocol"])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path)
    (tmp_path / "requirements.txt").write_text("mlflow==3.19\nskops==9.0\n")
    with pytest.raises(InputError, match=r"saved with skops 9\.0,"):
        load_model(tmp_path)


def test_a_users_class_still_needs_trust(own, tmp_path):
    save_model(own.model, tmp_path / "model")
    pretend(tmp_path / "model", {"skops": "9.0"})
    with pytest.raises(InputError, match="--trust"):
        load_model(tmp_path / "model")
