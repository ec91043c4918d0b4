import json

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlhl.data import SCALINGS, Encoder, Scaler, Schema, conform, load_dataset, take_rows
from mlhl.errors import InputError

ROWS = """size,grade,ok,about,y
1.5,3,TRUE,a red fox on the hill,1
,03,false,the old red bridge,0
4,x,,,1
2,,True,a fox under the bridge,0
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    return tmp_path / "rows.csv"


@pytest.fixture
def data(path):
    return load_dataset(path, labels="y")


def test_rows_are_the_same_from_every_source(path, data):
    encoder = Encoder(data.schema).fit(data.X)
    frame = pd.read_csv(path)
    records = json.loads(frame.to_json(orient="records"))
    records[0]["grade"] = 3.0
    for rows in (frame, frame.iloc[:, ::-1], records, data.X.to_numpy()):
        pd.testing.assert_frame_equal(conform(rows, data.schema), data.X)
        assert (encoder.transform(rows) != encoder.transform(data.X)).nnz == 0


def test_a_row_does_not_depend_on_the_others(data):
    encoder = Encoder(data.schema)
    together = encoder.fit_transform(data.X).toarray()
    alone = [encoder.transform(take_rows(data.X, [i])).toarray()[0] for i in range(4)]
    assert_array_equal(alone, together)


def test_wrong_columns_are_named(data):
    with pytest.raises(InputError, match=r"no column 'size'\. Did you mean 'sise'"):
        conform(data.X.rename(columns={"size": "sise"}), data.schema)
    with pytest.raises(InputError, match="row 0, column 'size': 'big' is not a number"):
        conform(data.X.assign(size="big"), data.schema)
    with pytest.raises(InputError, match=r"has 3 features.* 2 features"):
        conform(np.ones((1, 3)), Schema.infer(np.ones((5, 2)), np.ones((5, 1))))


def test_unseen_and_empty_cells():
    rows = pd.DataFrame({"x": [1, 5, None], "c": ["a", "b", "c"], "same": "k"})
    encoder = Encoder().fit(rows)
    assert encoder.get_feature_names_out().tolist() == ["x", "c=a", "c=b", "c=c"]
    new = [{"x": None, "c": "b", "same": None}, {"x": "7", "c": "new", "same": "other"}]
    assert encoder.transform(new).tolist() == [[3, 0, 1, 0], [7, 0, 0, 0]]


def test_one_record_and_cells_of_mixed_types():
    encoder = Encoder().fit(pd.DataFrame({"c": [True, 1, "a", [1]]}))
    assert encoder.get_feature_names_out().tolist() == ["c=1", "c=True", "c=[1]", "c=a"]
    assert encoder.transform({"c": "true"}).tolist() == [[0, 1, 0, 0]]


def test_no_category_is_cut_off_and_many_are_sparse():
    encoded = Encoder().fit_transform(pd.DataFrame({"c": [f"k{i // 2}" for i in range(5999)]}))
    assert (encoded.shape, encoded.nnz) == ((5999, 3000), 5999)


def test_a_key_in_a_frame_gets_no_columns():
    rows = pd.DataFrame({"x": np.arange(500.0), "key": [f"k{i}" for i in range(500)]})
    assert Encoder().fit_transform(rows).tolist() == rows[["x"]].to_numpy().tolist()


def test_an_unseen_value_of_a_two_valued_column_is_neither():
    encoder = Encoder().fit(pd.DataFrame({"smoker": ["No", "No", "Yes"]}))
    new = pd.DataFrame({"smoker": ["No", "Yes", "sometimes", None]})
    assert encoder.transform(new).ravel().tolist() == [0, 1, 0.5, 0.5]


def test_a_date_is_a_trend_and_its_calendar():
    days = pd.to_datetime(["2024-01-01 00:00", "2024-01-03 06:00", "2024-03-16 18:00", None])
    encoder = Encoder()
    Z = pd.DataFrame(encoder.fit_transform({"d": days}), columns=encoder.get_feature_names_out())
    assert_allclose(Z["d (trend)"][:3], [0, 2.25 / 75.75, 1])
    assert_allclose(Z["d (day)"][:3], [0, 2 / 30, 15 / 30])
    assert_allclose(Z["d (time)"], [0, 0.25, 0.75, 1 / 3])
    assert Z["d (weekday)=Mon"].tolist() == [1, 0, 0, 0]
    assert Z["d (weekday)=Sat"].tolist() == Z["d (month)=3"].tolist() == [0, 0, 1, 0]


def test_each_unit_and_bound_has_its_column():
    rows = pd.DataFrame({"t": ["90 min", "2 Seasons", "1 Season", "<30 min", "60 min"]})
    encoder = Encoder().fit(rows)
    assert encoder.get_feature_names_out().tolist() == [
        *("t (min)", "t (Seasons)", "t (<)", "t (unit)=Seasons")
    ]
    assert encoder.transform(rows[2:4]).tolist() == [[60, 1, 0, 1], [30, 1.5, 1, 0]]


def test_each_name_of_a_list_has_its_column():
    encoder = Encoder().fit(pd.DataFrame({"cast": ["Al Ba, Cy Do", "Cy Do", "Al Ba, Ed Fo", None]}))
    assert encoder.get_feature_names_out().tolist() == ["cast=Al Ba", "cast=Cy Do", "cast=Ed Fo"]
    new = [{"cast": ["Ed Fo", "New One"]}, {"cast": "CY DO,Al Ba"}, {"cast": None}]
    assert encoder.transform(new).tolist() == [[0, 0, 1], [1, 1, 0], [0, 0, 0]]


def test_numbers_beside_text_are_centred_and_about_as_long(data):
    encoder = Encoder(data.schema)
    Z = encoder.fit_transform(data.X)
    assert Z.format == "csr"
    words = [name.startswith("about:") for name in encoder.get_feature_names_out()]
    assert_allclose(np.linalg.norm(Z.toarray()[:, words], axis=1), [1, 1, 0, 1])
    assert_allclose([Z.toarray()[:, 0].mean(), Z.toarray()[:, 0].std()], [0, 1], atol=1e-12)


def test_numeric_input_keeps_its_layout_and_is_not_changed():
    X = np.array([[1, 0], [np.nan, 2], [3, 0]])
    assert Encoder().fit_transform(X).tolist() == [[1, 0], [2, 2], [3, 0]]
    stored = sparse.csr_matrix(X)
    encoder = Encoder().fit(stored)
    assert encoder.transform(X).toarray().tolist() == [[1, 0], [0, 2], [3, 0]]
    assert np.isnan(X).any()
    assert np.isnan(stored.data).any()


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_every_scaling_takes_negative_dense_and_sparse_input(scaling, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.5) * [1, 100, 0, 1]
    Z = Scaler(scaling).fit(layout(X[:20])).transform(layout(X))
    assert sparse.issparse(Z) == (layout is sparse.csr_matrix)
    if sparse.issparse(Z):
        Z = Z.toarray()
        assert (Z * X >= 0).all()
        assert not Z[X == 0].any()
    assert np.isfinite(Z).all()
    if scaling == "tfidf":
        assert_allclose(np.linalg.norm(Z, axis=1), X.any(axis=1))
    elif scaling == "standard" and layout is np.asarray:
        assert_array_equal(Z, StandardScaler().fit(X[:20]).transform(X))


def test_sparse_quantiles_are_signed_ranks():
    scaler = Scaler("quantile").fit(sparse.csr_matrix([[1, 1], [-20, 0], [300, 1], [4000, 0]]))
    Z = scaler.transform(sparse.csr_matrix([[-25, 1], [9999, 0], [0, 0.5]]))
    assert Z.toarray().tolist() == [[-0.5, 1], [1, 0], [0, 0]]


def test_fitted_steps_are_saved_without_pickle(data):
    steps = make_pipeline(Encoder(data.schema), Scaler("quantile")).fit(data.X)
    saved = skops.io.dumps(steps)
    types = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("mlhl.") for name in types)
    loaded = skops.io.loads(saved, trusted=types)
    assert (loaded.transform(data.X) != steps.transform(data.X)).nnz == 0


def test_an_unknown_scaling():
    with pytest.raises(InputError, match="Did you mean 'minmax'"):
        Scaler("min_max").fit([[1.0]])


def expected_failures(estimator):
    reason = "the check takes any class named Scaler for one with a with_mean parameter"
    checks = ("check_estimator_sparse_array", "check_estimator_sparse_matrix")
    return dict.fromkeys(checks, reason) if isinstance(estimator, Scaler) else {}


@parametrize_with_checks(
    [Encoder(), Scaler(), Scaler("quantile")], expected_failed_checks=expected_failures
)
def test_estimator_contract(estimator, check):
    check(estimator)
