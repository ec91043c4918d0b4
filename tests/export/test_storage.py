import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from mlhl import BinaryRelevance, BlendClassifier, HighLevelClassifier, MLkNN
from mlhl.data import SCALINGS, Scaler, load_dataset
from mlhl.errors import InputError
from mlhl.export import FORMAT_VERSION, Model, load_model, save_model
from mlhl.export._packing import pack, unpack
from mlhl.graphs import GRAPHS, MEASURES
from mlhl.lowlevel import LOW_LEVELS, make_low_level
from mlhl.rules import ExpectedF1, LabelThresholds, LikeliestLabelSet

LAYOUTS = {"dense": np.asarray, "sparse": sparse.csr_matrix}


@pytest.fixture(scope="module")
def numbers():
    X = np.random.default_rng(0).normal(size=(50, 10)).clip(0)
    return X, (X[:, :3] > 0.3).astype(int)


def assert_survives(model, X, folder):
    assert save_model(model, folder) == []
    loaded = load_model(folder)
    assert_frame_equal(loaded.predict_proba(X), model.predict_proba(X), check_exact=True)
    assert_frame_equal(loaded.predict(X), model.predict(X))
    return loaded


def archive_names(folder):
    with pa.input_stream(folder / "estimator.skops.zst") as stream:
        return zipfile.ZipFile(io.BytesIO(stream.read())).namelist()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", LOW_LEVELS)
def test_every_low_level_model_loads_without_trust(name, layout, numbers, fit, tmp_path):
    X, Y = LAYOUTS[layout](numbers[0]), numbers[1]
    assert_survives(fit(X, Y, make_low_level(name, {}, 0), lam=0), X, tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scaling", SCALINGS)
def test_every_scaling_loads(scaling, layout, numbers, fit, tmp_path):
    X, Y = LAYOUTS[layout](numbers[0]), numbers[1]
    assert_survives(fit(X, Y, make_pipeline(Scaler(scaling), MLkNN()), lam=0), X, tmp_path)


@pytest.mark.parametrize("graph", GRAPHS)
def test_every_graph_loads(graph, shop, fit, tmp_path):
    high = HighLevelClassifier(graph=graph, weights=dict.fromkeys(MEASURES, 1.0))
    model = fit(shop.X, shop.Y, high_level=make_pipeline(Scaler("standard"), high))
    assert_survives(model, shop.X, tmp_path)


@pytest.mark.parametrize("rule", [LabelThresholds(), ExpectedF1(), LikeliestLabelSet()], ids=repr)
def test_a_blend_loads_with_every_rule(rule, shop, fit, tmp_path):
    members = [make_low_level(name, {}, 0) for name in ("kernel-ridge", "br-nb")]
    model = fit(shop.X, shop.Y, BlendClassifier(members, cv=2), lam=0, rule=rule, cv=2)
    assert_survives(model, shop.X, tmp_path)


@pytest.mark.parametrize(
    "low_level",
    [
        ExtraTreesClassifier(10, random_state=0),
        BinaryRelevance(RandomForestClassifier(10, random_state=0)),
        BinaryRelevance(GradientBoostingClassifier(n_estimators=10, random_state=0)),
        BinaryRelevance(CalibratedClassifierCV(SVC(), cv=2)),
        KNeighborsClassifier(algorithm="brute"),
    ],
    ids=repr,
)
def test_scikit_learn_models_load(low_level, numbers, fit, tmp_path):
    assert_survives(fit(*numbers, low_level, lam=0), numbers[0], tmp_path)


@pytest.mark.parametrize(
    "low_level",
    [RandomForestClassifier(100), BinaryRelevance(HistGradientBoostingClassifier(max_iter=50))],
    ids=repr,
)
def test_trees_do_not_get_a_file_each(low_level, numbers, fit, tmp_path):
    save_model(fit(*numbers, low_level, lam=0), tmp_path)
    assert len(archive_names(tmp_path)) < 100


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 2**70, 0.1, float("inf"), "é\ud800", ""],
        tuple("abcdefgh"),
        {str(i): np.int64(i) for i in range(9)},
        {(i, "a"): [i] * i for i in range(9)},
        [np.arange(i, dtype=np.int16) for i in range(9)],
        [np.zeros((2, i)) for i in range(9)],
        [np.array([1], dtype=dtype) for dtype in "bhilfdBH"],
        [np.array(i) for i in range(9)],
        [[] for _ in range(9)],
        [1, np.float32(2), [3], (4,), {}, None, "7", 8.0],
    ],
)
def test_packing_keeps_values_and_types(value):
    assert repr(unpack(pack(value))) == repr(value)


def test_a_tuned_threshold_holds_after_export(fit, tmp_path):
    X, Y = np.zeros((20, 1)), (np.arange(20) < 6).astype(int).reshape(-1, 1)
    model = fit(X, Y, lam=0, rule=LabelThresholds())
    model.estimator["hybrid"].rule_.thresholds_[:] = 0.2
    loaded = assert_survives(model, X, tmp_path)
    assert loaded.predict_proba(X[:1]).iloc[0, 0] == pytest.approx(0.3, abs=0.01)
    assert model.predict(X[:1]).iloc[0, 0] == loaded.predict(X[:1]).iloc[0, 0] == 1


def test_rows_are_matched_by_name_and_keep_their_index(model, shop):
    rows = shop.X.iloc[[5, 3]]
    answer = model.predict_proba(rows.iloc[:, ::-1].assign(extra="x"))
    assert_frame_equal(answer, model.predict_proba(shop.X).iloc[[5, 3]])
    assert list(answer.columns) == ["dear", "red", "garden"]
    with pytest.raises(InputError, match="colour"):
        model.predict(rows.drop(columns="colour"))


def test_no_rows_give_no_rows(model, shop):
    assert model.predict(shop.X.iloc[:0]).shape == (0, 3)


def test_a_result_folder_stands_for_its_model(model, tmp_path):
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path).schema == model.schema
    with pytest.raises(InputError, match="no model in"):
        load_model(tmp_path / "elsewhere")


def test_a_model_is_not_overwritten(model, tmp_path):
    save_model(model, tmp_path)
    with pytest.raises(InputError, match="already holds"):
        save_model(model, tmp_path)


def test_a_later_format_is_refused(model, tmp_path):
    save_model(model, tmp_path)
    (tmp_path / "mlhl.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade mlhl"):
        load_model(tmp_path)


@pytest.mark.parametrize("name", ["mlhl.json", "estimator.skops.zst"])
@pytest.mark.parametrize("size", [0, 100])
def test_a_truncated_file_is_reported(name, size, model, tmp_path):
    save_model(model, tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:size])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path)


def test_a_class_of_the_users_needs_trust(own, shop, tmp_path):
    folder = tmp_path / "model"
    assert save_model(own.model, folder) == ["my_models.Shares"]
    for trust in ((), False, ["my_models.Other"]):
        with pytest.raises(InputError, match=r"my_models\.Shares.*--trust"):
            load_model(folder, trust=trust)
    for trust in (True, ["my_models.Shares"]):
        loaded = load_model(folder, trust=trust)
        assert_frame_equal(loaded.predict_proba(shop.X), own.model.predict_proba(shop.X))


@pytest.mark.parametrize("function", [load_dataset, shutil.which, pd.DataFrame])
def test_a_function_needs_trust_even_if_it_is_ours(function, model, tmp_path):
    save_model(Model(FunctionTransformer(function), model.schema), tmp_path)
    with pytest.raises(InputError, match=function.__name__):
        load_model(tmp_path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_stored_by_an_earlier_release_answers_as_it_did(version):
    folder = Path(__file__).with_name("stored") / f"format-{version}"
    model, rows = load_model(folder), pd.read_csv(folder / "answers.csv")
    for answer in (model.predict(rows), model.predict_proba(rows).add_prefix("p_")):
        assert_frame_equal(answer, rows[answer.columns], check_dtype=False)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("stored/*-columns/*")), ids=lambda path: path.name
)
def test_a_stored_model_reads_a_file_as_it_did(folder, command, tmp_path):
    """``answers.csv`` is what the release that stored the model wrote for ``rows.csv``."""
    save_model(load_model(folder), tmp_path / "again")
    for model in (folder, tmp_path / "again"):
        command("predict", model, folder / "rows.csv", "--proba", "--out", tmp_path / "out.csv")
        answers = (pd.read_csv(path) for path in (tmp_path / "out.csv", folder / "answers.csv"))
        # N-grams are weighted in single precision, which processors round differently.
        assert_frame_equal(*answers, rtol=1e-4 if folder.name == "n-grams" else 1e-12)


def test_a_model_of_format_1_reads_lists_and_records_as_it_did():
    """It took them for categories, spelled as Python prints them."""
    folder = Path(__file__).with_name("stored") / "format-1-objects"
    rows = pd.read_json(folder / "rows.jsonl", lines=True)
    assert_frame_equal(load_model(folder).predict_proba(rows), pd.read_csv(folder / "answers.csv"))


def test_skops_is_imported_without_pytorch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    code = (
        "import sys, mlhl.export; mlhl.export.skops_io().dumps(1); assert all(sys.modules.values())"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
