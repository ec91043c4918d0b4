"""ARFF, LIBSVM and NPZ."""

import arff
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mlhl.data import load_dataset, read_rows
from mlhl.errors import InputError

HEADER = """@relation 'shop: -C -2'
@attribute size numeric
@attribute colour {blue, "dark red", 'a,b'}
@attribute level {low,high}
@attribute a {0,1}
@attribute b {1,0}
@data
"""
DENSE = "1.5,\"dark red\",low,1,0\n0, blue ,high,0,1 % a remark\n?,'a,b',?,0,1\n0,blue,low,0,1\n"
SPARSE = "{0 1.5, 1 \"dark red\", 3 1, 4 0}\n{2 high}\n% a remark\n{2 ?,0 ?,1 'a,b'}\n{}\n"
MIXED = "1.5,'dark red',low,1,0\n{2 high}\n?,'a,b',?,0,1\n{ }\n"


@pytest.fixture
def save(tmp_path):
    def save(text, name="rows.arff"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("rows", [DENSE, SPARSE, MIXED], ids=["dense", "sparse", "mixed"])
def test_sparse_rows_equal_dense_ones_and_omit_the_first_value(save, rows):
    data = load_dataset(save(HEADER + rows))
    expected = {
        "size": [1.5, 0, np.nan, 0],
        "colour": pd.Categorical(["dark red", "blue", "a,b", "blue"], ["blue", "dark red", "a,b"]),
        "level": pd.Categorical(["low", "high", None, "low"], ["low", "high"]),
    }
    pd.testing.assert_frame_equal(data.X, pd.DataFrame(expected))
    assert data.Y.tolist() == [[1, 0], [0, 1], [0, 1], [0, 1]]


def test_comments_and_quoted_names(save):
    data = load_dataset(
        save(
            "@RELATION 'songs: -C 1' % not -C 2\n"
            "@ATTRIBUTE 'Swainson\\'s Thrush'\t{0,1} % a label\n"
            '@attribute "50% {of} it" REAL%remark\n'
            "@attribute words string\n@DATA\n1,2,'it\\'s 5%, \"no\" more'\n0,3,?\n"
        )
    )
    assert data.label_names == ["Swainson's Thrush"]
    assert data.feature_names == ["50% {of} it", "words"]
    assert data.X["words"].tolist() == ['it\'s 5%, "no" more', ""]


def test_the_xml_beside_a_split_wins_and_columns_keep_their_order(save):
    save('<labels xmlns="urn:x"><label name="b"><label name="a"/></label></labels>', "x.xml")
    data = load_dataset(save(HEADER.replace("-C -2", "-C 2") + DENSE, "x-train.arff"))
    assert data.label_names == ["a", "b"]


def test_xml_entities_are_refused(save):
    save('<!DOCTYPE labels [<!ENTITY e "a">]><labels><label name="&e;"/></labels>', "rows.xml")
    with pytest.raises(InputError, match="entities"):
        load_dataset(save(HEADER + DENSE))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,pink,low,0,1", ", column 'colour': 'pink' is not among the declared"),
        ("x,blue,low,0,1", ", column 'size': 'x' is not a number"),
        ("1,blue,low,2,1", ", column 'a': '2' is not a label"),
        ("1,blue,low,?,1", ", column 'a': the label is missing"),
        ("1,blue,low,0", ": expected 5 values"),
        ("{5 1}", ": an index is past the last"),
        ("{0 1,0 2}", ": an index occurs twice"),
        ("{-1 1}", ": a sparse row"),
        ("{0}", ": a sparse row"),
        ("{0 1", ": a sparse row"),
    ],
)
def test_mistakes_are_named(save, row, message):
    with pytest.raises(InputError, match=rf"rows\.arff, row 12{message}"):
        load_dataset(save(HEADER + DENSE + row))


@pytest.mark.parametrize("name", ["birds", "emotions", "flags", "medical", "enron"])
def test_cells_equal_those_of_liac_arff(data_dir, name):
    path = data_dir / name / f"{name}-train.arff"
    data = load_dataset(path)
    peer = arff.loads(path.read_text().replace("\\'", ""), encode_nominal=True)
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    if isinstance(X, pd.DataFrame):
        X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    assert_array_equal(np.hstack([X, data.Y]), peer["data"])


def test_libsvm_files_need_not_mention_the_same_columns(save):
    train = load_dataset(save("0,10 1:0.5 3:1\n 2:1.5\n2 1:2 # remark\n", "train.txt"))
    assert train.label_names == ["0", "2", "10"]
    assert train.Y.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert train.X.toarray().tolist() == [[0.5, 0, 1], [0, 1.5, 0], [2, 0, 0]]
    for row in ("2 2:4\n", "2 0:1 2:4 9:1\n"):
        test = load_dataset(save(row, "test.svm"), schema=train.schema)
        assert (test.X.toarray().tolist(), test.Y.tolist()) == ([[0, 4, 0]], [[0, 1, 0]])


def test_npz(tmp_path):
    path, X, Y = tmp_path / "rows.npz", np.arange(6.0).reshape(3, 2), np.eye(3, 2, dtype=bool)
    np.savez(path, X=X, Y=Y, label_names=["a", "b"])
    data = load_dataset(path)
    assert_array_equal(data.X, X)
    assert_array_equal(data.Y, Y)
    assert data.label_names == ["a", "b"]

    sparse.save_npz(path, sparse.csr_matrix(X))
    ((rows, _),) = read_rows(path, data.schema)
    assert_array_equal(rows, X)

    np.savez(path, X=np.hstack([X, X]), Y=Y, label_names=["a", "b"])
    with pytest.raises(InputError, match="has 4 features"):
        load_dataset(path, schema=data.schema)

    np.savez(path, X=X.astype(object), Y=Y)
    with pytest.raises(InputError, match="allow_pickle"):
        load_dataset(path)
