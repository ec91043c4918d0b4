import json
import shutil
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.dummy import DummyRegressor

import mlhl
from mlhl.errors import InputError
from mlhl.export import Model, load_model
from search.tracking import client, log_run, mlflow_module
from search.tracking.models import MAX_SIGNATURE_COLUMNS, write_mlflow_model
from search.tracking.registry import find_run, log_model


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        yield folder


@pytest.fixture(scope="module")
def written(model, shop, store):
    (store / "pyproject.toml").write_text("[project]\nname = 'private'\n")
    (store / "uv.lock").touch()
    write_mlflow_model(model, store / "written")
    return store / "written"


def load_pyfunc(uri):
    before = list(sys.path)
    try:
        return mlflow_module().pyfunc.load_model(str(uri))
    finally:
        sys.path[:] = before  # MLflow puts the bundled code first, and leaves it there.


@pytest.fixture(scope="module")
def pyfunc(written):
    return load_pyfunc(written)


def test_it_answers_with_labels_or_probabilities(pyfunc, model, shop):
    assert_frame_equal(pyfunc.predict(shop.X), model.predict(shop.X))
    assert_frame_equal(pyfunc.predict(shop.X, {"proba": True}), model.predict_proba(shop.X))
    assert_frame_equal(pyfunc.predict(shop.X, {"tags": True, "top": 0}), model.predict_tags(shop.X))
    assert_frame_equal(pyfunc.predict(shop.X, {"top": 2}), model.predict_top(shop.X, 2))
    assert isinstance(pyfunc.get_raw_model(), Model)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.iloc[:, ::-1].assign(extra=1),
        lambda X: X.astype({"price": np.int64}),
        lambda X: X.astype({"colour": "category"}),
        lambda X: X.convert_dtypes(),
        lambda X: X.astype(object),
        lambda X: X.to_dict("records"),
        lambda X: X.rename(columns={"price": " price", "note": "NOTE"}),
        lambda X: X.to_numpy(),
    ],
    ids=[
        "reordered",
        "integers",
        "categorical",
        "nullable",
        "objects",
        "records",
        "names",
        "array",
    ],
)
def test_the_form_of_a_frame_does_not_matter(change, pyfunc, model, shop):
    answer = pyfunc.predict(change(shop.X), {"proba": True})
    assert_frame_equal(answer, model.predict_proba(shop.X))


@pytest.mark.parametrize("cells", [{"colour": "mauve"}, {"colour": 7}, *[
    dict.fromkeys(["price", "weight", "colour", "note"], empty) for empty in (None, np.nan)
]])  # fmt: skip
def test_unseen_and_empty_cells_are_accepted(cells, pyfunc, model, shop):
    row = shop.X.head(1).assign(**cells)
    answer = pyfunc.predict(row, {"proba": True})
    assert np.isfinite(answer).all(axis=None)
    assert_frame_equal(answer, model.predict_proba(row))


def test_bad_rows_are_named(pyfunc, shop):
    with pytest.raises(mlflow_module().MlflowException, match="has no column 'note'"):
        pyfunc.predict(shop.X.drop(columns="note"))
    with pytest.raises(mlflow_module().MlflowException, match=r"price.*cheap"):
        pyfunc.predict(shop.X.assign(price="cheap"))


@pytest.mark.parametrize(
    "params",
    [
        {"threshold": 0.9},
        {"proba": True, "Proba": 1},
        {"proba": "no"},
        {"top": True},
        {"top": [1, [2]]},
        {"top": 4},
        {"top": 2, "tags": True},
    ],
)
def test_a_parameter_that_is_not_honoured_is_refused(params, pyfunc, shop):
    with pytest.raises(mlflow_module().MlflowException, match=list(params)[-1]):
        pyfunc.predict(shop.X, params)


@pytest.mark.usefixtures("pyfunc")
def test_the_requests_of_other_models_are_checked_by_mlflow(tmp_path):
    mlflow, rows = mlflow_module(), pd.DataFrame({"a": [1.0, 2.0]})
    signature = mlflow.models.infer_signature(rows)
    mlflow.sklearn.save_model(
        DummyRegressor().fit(rows, rows["a"]), tmp_path, pip_requirements=[], signature=signature
    )
    other = load_pyfunc(tmp_path)
    assert list(other.predict(rows, {"threshold": 0.9})) == [1.5, 1.5]
    with pytest.raises(mlflow.MlflowException, match="missing inputs"):
        other.predict(rows.rename(columns=str.upper))


@pytest.mark.parametrize("release", [None, "0.2.10", metadata.version("mlhl"), "10.0.0"])
def test_only_a_later_mlhl_stands_in_for_a_models_own(release, written, model, shop, tmp_path):
    copy = shutil.copytree(written, tmp_path / "model")
    (copy / "code/mlhl/hybrid.py").write_text("# Another version.")
    described = mlflow_module().models.Model.load(copy)
    described.metadata = release and {"mlhl_version": release}
    described.save(copy / "MLmodel")
    if release in (None, "0.2.10"):
        assert_frame_equal(load_pyfunc(copy).predict(shop.X), model.predict(shop.X))
    else:
        with pytest.raises(InputError, match="has imported another version of mlhl"):
            load_pyfunc(copy)


def test_another_version_of_a_users_module_is_refused(own, shop, tmp_path):
    write_mlflow_model(own.model, tmp_path / "model", code_paths=[own.file])
    assert len(load_pyfunc(tmp_path / "model").predict(shop.X)) == len(shop.X)
    (tmp_path / "model/code/my_models.py").write_text(own.file.read_text().replace("mean", "max"))
    with pytest.raises(InputError, match="another version of my_models"):
        load_pyfunc(tmp_path / "model")


def test_it_has_a_signature_and_an_example(pyfunc, written, shop):
    signature = pyfunc.metadata.signature
    assert signature.inputs.input_names() == list(shop.X.columns)
    assert signature.outputs.input_names() == list(shop.Y.columns)
    outputs = mlflow_module().types.DataType.integer
    assert set(signature.outputs.input_types()) == {outputs}
    assert all(np.can_cast(each, outputs.to_numpy()) for each in pyfunc.predict(shop.X).dtypes)
    assert pyfunc.predict(pyfunc.input_example).shape == (1, shop.Y.shape[1])
    body = (written / "serving_input_example.json").read_text()
    assert len(json.loads(body, parse_constant=pytest.fail)["dataframe_split"]["data"]) == 1


def test_the_folder_holds_nothing_of_this_machine(written, store):
    files = [file for file in written.rglob("*") if file.is_file()]
    assert written / "code" / "mlhl" / "hybrid.py" in files
    assert not [file for file in files if file.suffix in (".pyc", ".nbi", ".pkl", ".lock", ".toml")]
    for place in (store, Path(mlhl.__file__).parent, sys.prefix):
        assert not [file for file in files if str(place).encode() in file.read_bytes()]


def test_requirements_are_pinned_and_leave_out_the_search(written):
    pins = dict(line.split("==") for line in (written / "requirements.txt").read_text().split())
    assert pins["numpy"] == np.__version__
    assert {"mlflow", "numba", "scikit-learn", "skops"} <= pins.keys()
    assert not {"mlhl", "optuna", "ray"} & pins.keys()


@pytest.mark.parametrize("width", [5, MAX_SIGNATURE_COLUMNS + 1])
def test_a_sparse_model_takes_matrices_arrays_and_frames(width, fit, tmp_path):
    X = sparse.random(30, width, density=0.3, format="csr", rng=0)
    model = fit(X, X[:, :2].toarray() > 0, lam=0)
    write_mlflow_model(model, tmp_path)
    pyfunc = load_pyfunc(tmp_path)
    frame = pd.DataFrame(X.toarray(), columns=model.schema.feature_names).iloc[:, ::-1]
    for rows in (X, X.toarray(), frame):
        assert_frame_equal(pyfunc.predict(rows, {"proba": True}), model.predict_proba(X))
    assert len(pyfunc.predict(pyfunc.input_example)) == 1


def test_a_users_module_travels_with_the_model(own, shop, tmp_path):
    write_mlflow_model(own.model, tmp_path / "model", code_paths=[own.file])
    own.file.unlink()
    del sys.modules["my_models"]
    answer = load_pyfunc(tmp_path / "model").predict(shop.X, {"proba": True})
    assert_frame_equal(answer, own.model.predict_proba(shop.X))


def test_a_run_holds_its_latest_model_once(written, fit, shop, tmp_path):
    run_id = log_run("search")
    assert log_model(find_run(run_id), written) == log_model(find_run(run_id), written)
    assert len(client().get_run(run_id).outputs.model_outputs) == 1
    write_mlflow_model(fit(shop.X, shop.Y[["red"]], lam=0), tmp_path)
    log_model(find_run(run_id), tmp_path)
    assert list(load_pyfunc(f"runs:/{run_id}/model").predict(shop.X)) == ["red"]


def test_a_run_is_exported_without_its_folder(written, command, model, tmp_path):
    run_id = log_run("search")
    log_model(find_run(run_id), written)
    command("export", run_id, "--to", tmp_path / "out")
    assert load_model(tmp_path / "out").schema == model.schema
    assert (tmp_path / "out" / "MLmodel").read_text() == (written / "MLmodel").read_text()


def test_an_alias_follows_the_registered_version(written, command, model, shop, capsys):
    command("export", written, "--register", "shop")
    command("export", written, "--register", "shop", "--alias", "champion")
    printed = capsys.readouterr()
    assert "Uploading the model to MLflow: file 11 of " in printed.err
    assert printed.out.split()[1::2] == ["models:/shop/1", "models:/shop@champion"]
    assert int(client().get_model_version_by_alias("shop", "champion").version) == 2
    assert_frame_equal(load_pyfunc("models:/shop@champion").predict(shop.X), model.predict(shop.X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("written --to written", "exists already"),
        ("written --to uv.lock", "exists already"),
        ("written --alias champion", "--register"),
        ("written --register a/b", "registry refused"),
        ("written --register refused --alias latest", "registry refused"),
        ("absent", "neither a folder nor"),
        ("0" * 32, "neither a folder nor"),
        (". --to out", "no model in"),
    ],
)
def test_mistakes_are_named(arguments, message, written, command):
    with pytest.raises(InputError, match=message):
        command("export", *arguments.split())
    assert not client().search_model_versions("name = 'refused'")


def test_exporting_a_class_of_the_users_needs_trust(own, shop, command, tmp_path):
    write_mlflow_model(own.model, tmp_path / "model", code_paths=[own.file])
    with pytest.raises(InputError, match="--trust"):
        command("export", tmp_path, "--to", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    command("export", tmp_path, "--to", tmp_path / "out", "--trust")
    assert (tmp_path / "out" / "code" / "my_models.py").is_file()
