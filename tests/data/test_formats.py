"""The formats other than delimited text."""

import json
from datetime import datetime
from decimal import Decimal

import arff
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mlhl.data import Encoder, load_dataset, read_rows, row_groups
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
LOOSE = "1.5\t'dark red'\tlow\t1\t0\n0 blue  high 0,1,\n{2\t? 0 ?, 1 'a,b',}\n0,blue,low,0,1,\n"


@pytest.fixture
def save(save):
    return lambda text, name="rows.arff": save(text, name)


@pytest.mark.parametrize(
    "rows", [DENSE, SPARSE, MIXED, LOOSE], ids=["dense", "sparse", "mixed", "loose"]
)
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


def test_libsvm_rows_may_lack_labels_or_features(save):
    data = load_dataset(save(" 1:0.5\n \n\n3\n", "rows.txt"))
    assert (data.X.toarray().tolist(), data.Y.tolist()) == ([[0.5], [0], [0]], [[0], [0], [1]])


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


def test_declared_values_stay_as_they_are(save):
    header = (
        "@relation 'r: -c 1'\n@attribute t {None,NA,01,1}\n@attribute c {None NA 01 1}\n@data\n"
    )
    data = load_dataset(save(header + "None,NA\nNA,None\n01,1\n1,01\n1,?\n"))
    assert data.X["c"].cat.codes.tolist() == [1, 0, 3, 2, -1]
    assert dict(zip(data.label_names, data.Y.sum(axis=0), strict=True)) == {
        "01": 1,
        "1": 2,
        "NA": 1,
        "None": 1,
    }


def test_arff_dates_follow_their_pattern(save):
    header = "@relation 'r: -C 1'\n@attribute y {0,1}\n@attribute a date\n"
    header += "@attribute b date \"MM/dd/yy'T'HH\"\n"
    data = load_dataset(save(f"{header}@data\n1,2024-01-02T05:00:00,01/02/24T05\n0,?,?\n"))
    assert data.X.to_numpy().tolist()[0] == [pd.Timestamp("2024-01-02 05:00")] * 2
    with pytest.raises(InputError, match="row 6, column 'b': '25/02/24T05' is not a date"):
        load_dataset(save(f"{header}@data\n1,?,25/02/24T05\n"))


def test_the_extreme_classification_format(save):
    data = load_dataset(save("4 5 4\n0,2 1:0.5 3:1\n 2:1.5\n\n1\n", "train.txt"))
    assert data.X.toarray().tolist() == [[0, 0.5, 0, 1, 0], [0, 0, 1.5, 0, 0], [0] * 5, [0] * 5]
    assert data.Y.tolist() == [[1, 0, 1, 0], [0] * 4, [0] * 4, [0, 1, 0, 0]]
    with pytest.raises(InputError, match="has 1 rows, but its first line says 4"):
        load_dataset(save("4 5 4\n0,2 1:0.5 3:1\n", "train.txt"))


def test_fasttext(save):
    lines = '__label__a __label__1.10 He said, "so\n\nno label, here\nlast __label__NA\r\n'
    data = load_dataset(save(lines, "rows.train"))
    assert data.X["text"].tolist() == ['He said, "so', "no label, here", "last"]
    assert data.label_names == ["1.10", "a", "NA"]
    assert data.Y.tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]


RECORDS = [{"x": 1.125, "code": "038.9", "tags": ["a, b", None]}, {"x": 2, "code": "38.9"}]
LAYOUTS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "indented": "\ufeff" + "\r\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "array": json.dumps(RECORDS),
    "wrapped": json.dumps({"version": 1, "rows": RECORDS}),
    "lists": json.dumps({key: [row.get(key) for row in RECORDS] for key in RECORDS[0]}),
    **{o: pd.DataFrame(RECORDS).to_json(orient=o) for o in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json(layout, save):
    path = save(LAYOUTS[layout], "rows.json")
    data = load_dataset(path, labels="tags")
    assert data.X.to_dict("list") == {"x": [1.125, 2], "code": ["038.9", "38.9"]}
    assert (data.label_names, data.Y.tolist()) == (["a, b"], [[1], [0]])
    ((X, _),) = read_rows(path, data.schema)
    pd.testing.assert_frame_equal(X, data.X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": 1, "y": 0}\n{"x": 2, "y": 1,}', "line 2, character 16 is not JSON"),
        ('{"x": 1, "y": 0}\n\n[2, 1]', "row 3: expected an object"),
        ('{"x": 1, "y": 0}\n\n{"x": 2, "y": 0}\n{"x": 2, "y": 7}', "row 4, column 'y'"),
        ('{"x": "\\ud800", "y": 0}', "half of a character"),
        ("[" * 100_000, "not JSON"),
        ('{"y":' * 700 + "1" + "}" * 700, "nested too deeply"),
    ],
    ids=range(6),
)
def test_mistakes_in_json_are_named(text, message, save):
    with pytest.raises(InputError, match=message):
        load_dataset(save(text, "rows.jsonl"), labels="y")


def test_parquet_stays_typed_in_a_file_and_in_a_folder(tmp_path):
    table = pa.table(
        {
            "region": ["NA", None, "NA", "EU"],
            "code": ["1.1", "1.10", "1.1", "1.10"],
            "extra": [[{"a": 1}], None, [], [{"a": 2}]],
            "tags": [["a, b", None], ["c|d"], None, ["NA"]],
            "part": ["p", "p", "q", "q"],
        }
    )
    pq.write_table(table, tmp_path / "rows.parquet")
    pq.write_to_dataset(table, tmp_path / "folder", ["part"])
    (tmp_path / "folder" / "_SUCCESS").touch()
    for name in ("rows.parquet", "folder"):
        data = load_dataset(tmp_path / name, labels="tags", ignore="extra")
        assert data.X["region"].cat.codes.tolist() == [0, -1, 0, 1]
        assert data.X[["code", "part"]].to_dict("list") == table.select([1, 4]).to_pydict()
        assert data.label_names == ["a, b", "c|d", "NA"]
        assert data.Y.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]]
        assert sum(len(X) for X, _ in read_rows(tmp_path / name, data.schema)) == 4
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no Parquet file"):
        load_dataset(tmp_path / "empty")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (pa.array([Decimal("1.50"), None]), "number"),
        (pa.array([60, 90], pa.duration("s")), "number"),
        (pa.array([b"ab", b"\xff"]), "category"),
        (pa.array([b"0" * 16, b"1" * 16], pa.uuid()), "category"),
        (pa.array([0, 3600], pa.time32("s")), "date"),
        (pa.array([0, 10**18], pa.timestamp("ns", "Europe/Berlin")), "date"),
        (pa.array([[0.5, None], None], pa.list_(pa.float32())), "vector"),
        (pa.array([[True, False], [False, False]]), "vector"),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), "vector"),
        (pa.array([[b"a"], [b"\xff"]]), "list"),
        (pa.array([[{"name": "a"}], []]), "list"),
        (pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64())), "list"),
    ],
    ids=lambda each: str(getattr(each, "type", each)),
)
def test_every_parquet_type_tells_two_rows_apart(cells, kind, tmp_path):
    pq.write_table(pa.table({"c": cells, "y": [0, 1]}), tmp_path / "rows.parquet")
    data = load_dataset(tmp_path / "rows.parquet", labels="y")
    assert data.schema.kinds == (kind,)
    assert row_groups(data.X).tolist() == [0, 1]
    assert np.isfinite(Encoder(data.schema).fit_transform(data.X)).all()


def test_a_workbook_keeps_its_types_and_hides_its_hidden_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "day", "y"], [1.125, datetime(2024, 1, 2), 1], ["0,5", "2024-01-03", 0]):
        book.active.append(row)
    hidden = book.create_sheet("lookup")
    hidden["Z99"], hidden["A1"], hidden.sheet_state = 1, 1, "hidden"
    book.save(tmp_path / "rows.xlsx")
    data = load_dataset(tmp_path / "rows.xlsx", labels="y")
    assert (data.X["x"].tolist(), data.X["day"].dt.day.tolist()) == ([1.125, 0.5], [2, 3])
