"""Rows to predict on are read as the training rows were, and each gets one answer."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mlhl.data import Schema, conform, load_dataset, read_rows, take_rows
from mlhl.errors import InputError

TEXT = "text,tags\nfirst row here,a\nsecond row there,b\nthird row here,a|b\n"
BARE = "first row here\t0,2\tk1\nsecond row, there\t1\tk2\nthird row here\t2\tk3\n"


def rows_of(path, schema, **options):
    return pd.concat(pd.DataFrame(X) for X, _ in read_rows(path, schema, **options))


def test_the_decimal_mark_is_that_of_training(cases):
    data = load_dataset(cases / "decimal-train.csv", labels="tags")
    assert data.X["preis"].tolist() == [1250.5, 980.25, 2300] * 2
    assert rows_of(cases / "decimal-predict.csv", data.schema)["preis"].tolist() == [2300]
    records = [
        {"preis": cell, "ort": "", "aktiv": "", "stufe": 1} for cell in ("2.300", 1.125, 2.5)
    ]
    assert conform(records, data.schema)["preis"].tolist() == [2300, 1.125, 2.5]


def test_a_file_with_the_other_mark_is_read_only_where_that_is_certain(save):
    schema = load_dataset(save("a,b,y\n0.5,7,1\n1.25,8,0\n"), labels="y").schema
    assert rows_of(save("a;b\n0,5;12\n"), schema).to_numpy().tolist() == [[0.5, 12]]
    doubtful = save("a;b\n0,5;1.200\n")
    with pytest.raises(InputError, match=r"row 2, column 'b': '1\.200' may have.*--decimal"):
        rows_of(doubtful, schema)
    assert rows_of(doubtful, schema, decimal=",").to_numpy().tolist() == [[0.5, 1200]]


def test_a_mark_that_training_never_showed_is_not_guessed(save):
    schema = load_dataset(save("a,y\n5,1\n7,0\n"), labels="y").schema
    assert rows_of(save("a\n1.234\n"), schema)[0].tolist() == [1.234]
    with pytest.raises(InputError, match="--decimal"):
        rows_of(save("a\n1,234\n"), schema)


def test_the_order_of_a_date_is_that_of_training(save):
    schema = load_dataset(save("day,y\n25/12/2023,1\n01/02/2024,0\n"), labels="y").schema
    path = save("day\n03/04/2024\n2024-04-03\n")
    assert rows_of(path, schema)["day"].tolist() == [pd.Timestamp("2024-04-03")] * 2
    assert rows_of(path, schema, date_order="mdy")["day"].dt.month.tolist() == [3, 4]
    with pytest.raises(InputError, match=r"'12/25/2024' is not a date with the day first"):
        rows_of(save("day\n12/25/2024\n"), schema)
    iso = load_dataset(save("day,y\n2023-12-25,1\n2024-02-01,0\n"), labels="y").schema
    with pytest.raises(InputError, match=r"'03/04/2024' does not show.*--date-order"):
        rows_of(save("day\n25/04/2024\n03/04/2024\n"), iso)


def test_another_unit_is_refused(cases):
    schema = load_dataset(cases / "units.csv", labels="tags").schema
    assert (
        conform({"x": [0] * 3, "duration": ["95 mins", "95min", 95]}, schema)[:, 1].tolist()
        == [95] * 3
    )
    with pytest.raises(InputError, match="'2 h' is not a number in min"):
        conform({"x": 0, "duration": "2 h"}, schema)


@pytest.mark.parametrize("name", ["one-column.csv", "one-column-semicolons.csv"])
def test_a_file_of_one_column(name, cases, save, train, predict):
    model = train(load_dataset(save(TEXT), labels="tags"))
    expected = pd.read_csv(cases / name)
    assert len(expected) == 3
    assert_allclose(predict(model, cases / name), model.predict_proba(expected))


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n,\n3,4\n", "a,b\n\n1,2\n  \n,\n3,4\n,\n\n", 'a\n1\n""\n \nNA\n', "a,b\n"]
)
def test_rows_are_counted_as_pandas_counts_them(text, save):
    expected = pd.read_csv(save(text))
    schema = Schema(tuple(expected), ("number",) * expected.shape[1])
    assert_array_equal(rows_of(save(text), schema), expected.to_numpy(float))


def test_a_header_of_numbers_is_the_header(save):
    schema = load_dataset(save("400,410,420,y\n0.5,1,2,1\n3,4,5,0\n"), labels="y").schema
    assert rows_of(save("420,400,410\n3,1,2\n"), schema).to_numpy().tolist() == [[1, 2, 3]]


def test_categories_match_in_any_letter_case(cases, train, predict):
    model = train(load_dataset(cases / "customers.csv", labels="tags", ignore="!*"))
    answers = predict(model, cases / "customers.csv")
    assert (answers[["berlin", "smokes"]] > 0.5).sum().tolist() == [64, 83]
    assert_array_equal(predict(model, cases / "customers-other-case.csv"), answers)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pa.record_batch])
def test_any_librarys_frame_is_matched_by_name(frame, save, train):
    model = train(load_dataset(save("a,b,y\n0,5,1\n1,3,0\n2,1,0\n"), labels="y"))
    rows = frame({"extra": ["p", "q"], "b": [5.0, 1.0], "a": [0.0, 2.0]})
    assert_array_equal(model.predict_proba(rows), model.predict_proba([[0, 5], [2, 1]]))
    assert conform(take_rows(rows, np.array([1])), model.schema).tolist() == [[2, 1]]
    assert Schema.infer(rows, frame({"p": [0, 1]})).label_names == ("p",)


def test_a_frame_without_rows_in_memory_is_refused():
    with pytest.raises(InputError, match="LazyFrame"):
        conform(pl.LazyFrame({"a": [1]}), Schema(("a",), ("number",)))


def test_names_match_in_another_letter_case(save):
    schema = load_dataset(save("unit_price,b,y\n0,5,1\n1,3,0\n"), labels="y").schema
    assert rows_of(save("B,Unit Price\n1,2\n"), schema).to_numpy().tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (BARE, "new.tsv"),
        ("first row here\tk1\nsecond row, there\tk2\nthird row here\tk3\n", "new.tsv"),
        ("first row here\nsecond row, there\nthird row here\n", "new.tsv"),
        ("first row here\nsecond row, there\nthird row here\n", "new.txt"),
        ("x0\nfirst row here\nsecond row, there\nthird row here\n", "new.csv"),
    ],
)
def test_training_without_a_header_holds_for_new_files(text, name, save):
    data = load_dataset(save(BARE, "train.tsv"), labels="x1", ignore="x2", header=False)
    assert data.X["x0"].tolist() == ["first row here", "second row, there", "third row here"]
    pd.testing.assert_frame_equal(rows_of(save(text, name), data.schema), data.X)


def test_pandas_numbered_columns_match_in_any_order(save):
    data = load_dataset(save("1,0.5,7\n0,1.5,8\n"), labels="x0")
    frame = pd.read_csv(save("1,0.5,7\n0,1.5,8\n"), header=None)
    for rows in (frame, frame[[2, 1]], frame[[1, 2]].to_numpy()):
        assert_array_equal(conform(rows, data.schema), data.X)


def test_a_file_without_a_header_for_a_model_with_names(save):
    data = load_dataset(save(TEXT), labels="tags")
    bare = save(TEXT.partition("\n")[2])
    assert_array_equal(load_dataset(bare, schema=data.schema, header=False).Y, data.Y)
    with pytest.raises(InputError, match="no column 'text'"):
        rows_of(bare, data.schema)


def test_lines_without_labels_for_a_model_of_fasttext(save):
    schema = load_dataset(save("__label__a red fox\n__label__b old hill\n", "t.txt")).schema
    lines = save('text, "and more\n\nup; down\n\n', "new.txt")
    assert rows_of(lines, schema, header=False)["text"].tolist() == [
        'text, "and more',
        "",
        "up; down",
    ]
    assert rows_of(save("a, b\nc, d\n", "new.txt"), schema)["text"].tolist() == ["a, b", "c, d"]
    assert rows_of(save("id,text\n1,red fox\n"), schema)["text"].tolist() == ["red fox"]


def test_a_record_may_lack_the_keys_that_training_records_lacked(save, train, predict):
    records = [{"x": 1, "note": "a", "user": {"age": 5}, "y": 1}, {"x": 2, "user": None, "y": 0}]
    lines = [json.dumps(record) for record in records]
    model = train(load_dataset(save("\n".join(lines), "rows.jsonl"), labels="y"))
    assert model.schema.feature_names == ("x", "note", "user.age")
    alone = [predict(model, save(line, "one.jsonl")) for line in lines]
    assert_allclose(pd.concat(alone), model.predict_proba(records))
    assert load_dataset(save(lines[0], "a.jsonl"), labels="y", ignore="user").feature_names == [
        "x",
        "note",
    ]
    with pytest.raises(InputError, match="no column 'x'"):
        model.predict({"note": "a"})


def test_any_column_can_be_named_in_any_option(cases, train, predict):
    labels = "жанр: рок,a/b [x],50% <off>"
    data = load_dataset(cases / "odd-names.csv", labels=labels, kind="вес, кг=category")
    assert (data.label_names, data.schema.kinds[0]) == (labels.split(","), "category")
    data = load_dataset(cases / "odd-names.csv", labels=labels, ignore='вес, кг,[a].{b}:"c"')
    assert data.feature_names == ["幅\n(cm)"]
    kept = predict(train(data), cases / "odd-names.csv", "--keep", "幅\n(cm),вес, кг")
    assert kept.iloc[0, :2].to_dict() == {"幅\n(cm)": 0.64, "вес, кг": 0.13}


def test_labels_with_commas_in_their_names(save):
    path = save('x,"Food, Drink","Art, old",!z,a=b\n1,0,1,5,7\n2,1,0,6,8\n')
    for labels in ("Food, Drink,Art, old", ["Food, Drink", "Art, old"]):
        data = load_dataset(path, labels=labels, ignore="!z", kind="a=b=category,x=text")
        assert data.label_names == ["Food, Drink", "Art, old"]
        assert (data.feature_names, data.schema.kinds) == (["x", "a=b"], ("text", "category"))


def test_a_file_without_rows_gets_a_header_alone(cases, save, train, predict, tmp_path):
    model = train(load_dataset(cases / "dates.parquet", labels="y_*"))
    rows = pd.read_parquet(cases / "dates.parquet")[:0]
    rows.to_parquet(tmp_path / "rows.parquet")
    for path in (save(rows), save("[]", "rows.json"), tmp_path / "rows.parquet"):
        assert predict(model, path).to_dict("list") == {"y_late": [], "y_u": []}


def test_read_rows_can_be_changed_and_share_nothing_with_their_source(cases):
    rows = pd.read_parquet(cases / "dates.parquet")[["u", "seen"]]
    before, X = rows.copy(), conform(rows, Schema.infer(rows))
    X.iloc[0] = X.iloc[1]
    pd.testing.assert_frame_equal(rows, before)
    assert X.iloc[0].tolist() == before.iloc[1].tolist()
