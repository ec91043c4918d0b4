"""CSV files as people save them, and what is made of their columns."""

import bz2
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mlhl.data import Schema, load_dataset, read_rows, read_table
from mlhl.errors import InputError

CLEAN = "size,colour,a,b\n1.5,dark red,1,0\n2000.25,blue,0,1\n,blue,1,1\n"
SEMICOLONS = CLEAN.replace(",", ";")


def assert_clean(data):
    assert (data.feature_names, data.label_names) == (["size", "colour"], ["a", "b"])
    assert data.schema.kinds == ("number", "category")
    assert_array_equal(data.X["size"], [1.5, 2000.25, np.nan])
    assert data.X["colour"].tolist() == ["dark red", "blue", "blue"]
    assert data.Y.tolist() == [[1, 0], [0, 1], [1, 1]]
    assert data.Y.dtype == np.int8


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped with points": SEMICOLONS.replace(".", ",").replace("2000", "2.000"),
    "grouped with commas": CLEAN.replace("2000.25", '"$2,000.25"'),
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Stock list\n\n" + CLEAN,
    "padded title": "Stock, March;;;\n;;;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "no-break space": CLEAN.replace("dark red", "dark\xa0red"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "label words": CLEAN.replace(",1,0", ",YES,no").replace(",0,1", ",False,tRUE"),
    "label floats": CLEAN.replace(",1,0", ",1.0,0.0"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces around quotes": CLEAN.replace("dark red", '  "dark red" '),
    "delimiter after the data only": CLEAN.replace("0\n", "0,\n").replace("1\n", "1,\n"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "two files joined": CLEAN.replace("\n,", "\n\ufeffsize,colour,a,b\n,"),
    "missing word": CLEAN.replace("\n,", "\nN/A,"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(save, name):
    assert_clean(load_dataset(save(VARIANTS[name]), labels="a,b"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2)])
def test_compression(save, suffix, module):
    data = load_dataset(save(module.compress(CLEAN.encode()), f"rows.csv.{suffix}"), labels="?")
    assert_clean(data)
    assert data.name == "rows"


def test_parquet_and_excel(save, tmp_path):
    frame = pd.read_csv(save(CLEAN)).astype({"a": bool})
    frame.to_parquet(tmp_path / "rows.parquet")
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        pd.DataFrame({"Cover": []}).to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="stock", index=False, startrow=2)
    assert_clean(load_dataset(tmp_path / "rows.parquet", labels=["b", "a"]))
    data = load_dataset(tmp_path / "rows.xlsx", labels="a,b")
    assert_clean(data)
    assert "'stock'" in data.notes[0]


MISTAKES = {
    "row 3, column 'a': 'maybe' is not a label": CLEAN.replace("blue,0", "blue,maybe"),
    "row 3, column 'a': '2' is not a label": CLEAN.replace("blue,0", "blue,2"),
    "row 4, column 'a': '7' is not a label": "\n" + CLEAN.replace("blue,0", "blue,7"),
    "row 3 has 3 cells": CLEAN.replace("blue,0,1", "blue,0"),
    "row 3 has 5 cells": CLEAN.replace("blue,0,1", "sky,blue,0,1"),
    "row 2: .* quotation marks": CLEAN.replace("dark", '"dark'),
    "row 2, column 'size': the number is infinite": CLEAN.replace("1.5", "inf"),
    "'1,234' may have a decimal comma": "size;a;b\n1,234;0;1\n5;1;0\n",
    "'1,5' does not fit the other numbers": SEMICOLONS.replace("1.5", "1,5"),
    "row 6, column 'x': '5x' is not a number": "x,a,b\n1,0,1\n2,0,1\n3,1,0\n4,1,0\n5x,1,0\n",
    "two columns named 'size'": CLEAN.replace("colour", "size"),
    "not UTF-8": CLEAN.replace("red", "réd").encode("cp1252"),
    "Save it as UTF-8": CLEAN.encode("utf-16-le"),
    "no rows": "size,a,b\n",
    "is empty": "",
    "no column 'a'. Did you mean 'aa'": CLEAN.replace(",a,", ",aa,"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(save, message):
    with pytest.raises(InputError, match=rf"rows\.csv.*{message}"):
        load_dataset(save(MISTAKES[message]), labels="a,b")


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "parquet", "xlsx", "npz", "arff", "svm"])
def test_a_file_that_is_not_what_its_name_says(save, suffix):
    with pytest.raises(InputError, match=r"rows\."):
        load_dataset(save(CLEAN, f"rows.{suffix}"), labels="a,b")


def test_labels_must_be_given(save):
    with pytest.raises(InputError, match=r"--labels.*could be labels: 'a', 'b'"):
        load_dataset(save(CLEAN))


def test_a_single_label_with_a_typo_is_not_a_column_of_tags(save):
    assert load_dataset(save(CLEAN), labels="a").Y.tolist() == [[1], [0], [1]]
    with pytest.raises(InputError, match="'yse' is not a label"):
        load_dataset(save("x,y\n1,yes\n2,no\n3,yse\n"), labels="y")


@pytest.mark.parametrize("cell", ["jazz,Pop", "pop; jazz;", "jazz|pop", "['jazz', 'pop']"])
def test_tags(save, cell):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "tags": ["pop", cell, None, "jazz"]})
    data = load_dataset(save(frame), labels="tags")
    assert data.label_names == ["jazz", "pop"]
    assert data.Y.tolist() == [[0, 1], [1, 1], [0, 0], [1, 0]]


def test_parquet_lists_are_tags_and_long_identifiers_stay_exact(tmp_path):
    path = tmp_path / "rows.parquet"
    keys = pd.array([2**60 + 1, None], dtype="Int64")
    pd.DataFrame({"key": keys, "tags": [["b", "a, c"], []]}).to_parquet(path)
    data = load_dataset(path, labels="tags")
    assert (data.label_names, data.Y.tolist()) == (["a, c", "b"], [[1, 1], [0, 0]])
    assert np.isnan(data.X[1, 0])
    ((_, kept),) = read_rows(path, data.schema, keep="key")
    assert kept["key"].tolist() == [str(2**60 + 1), ""]


def test_a_test_file_is_read_as_the_training_file_was(save):
    train = load_dataset(save("code,x,tags\nA,1,p|q\n7,2,q\n"), labels="tags")
    schema = Schema.from_dict(json.loads(json.dumps(train.schema.to_dict())))
    assert schema == train.schema
    test = load_dataset(save("tags,extra,x,code\nq|new,0,5,7.0\n"), schema=schema)
    assert test.X.to_numpy().tolist() == [["7", 5.0]]
    assert test.Y.tolist() == [[0, 1]]
    assert "'new'" in test.notes[0]


def test_a_file_without_a_header_loses_no_row(save):
    data = load_dataset(save("1,0,0.5,7\n0,1,0.25,8\n"), labels="x0,x1")
    assert data.X.tolist() == [[0.5, 7], [0.25, 8]]
    for rows in ("0,0,3,4\n", "3,4\n"):
        ((X, _),) = read_rows(save(rows), data.schema)
        assert X.tolist() == [[3, 4]]


@pytest.fixture
def items():
    rng = np.random.default_rng(0)
    words = np.array(["red", "fox", "runs", "over", "the", "old", "stone", "bridge"])
    a = np.arange(40) % 2
    return pd.DataFrame(
        {
            "rank": rng.permutation(40) + 1,
            "sku": [f"K{i}" for i in range(40)],
            "user_id": rng.choice(10**9, 40),
            "votes": rng.choice(10**6, 40, replace=False),
            "shop": rng.choice(["north side", "south", "west"], 40),
            "about": [" ".join(rng.choice(words, 6)) for _ in range(40)],
            "unused": None,
            "leak": np.where(a, "off", "on"),
            "tag_a": a,
            "tag_never": 0,
            "tag_always": 1,
        }
    )


def test_column_kinds_and_notes(save, items):
    data = load_dataset(save(items), labels="tag_*")
    assert data.feature_names == ["votes", "shop", "about"]
    assert data.schema.kinds == ("number", "category", "text")
    notes = "\n".join(data.notes)
    assert "identifiers: 'rank', 'sku', 'user_id'" in notes
    assert "empty: 'unused'" in notes
    assert "'leak' copies 'tag_a'" in notes
    assert notes.count("'tag_never'") == notes.count("'tag_always'") == 1


def test_copies_among_numbers_and_of_the_tags_are_noted(save, items):
    numbers = items[["votes", "tag_a"]].assign(twin=5 - 2 * items["tag_a"])
    assert "'twin' copies 'tag_a'" in load_dataset(save(numbers), labels="tag_a").notes[0]
    tagged = items[["votes"]].assign(tags=items["shop"] + "|x", again=items["shop"] + "|x")
    assert "'again' copies the labels" in load_dataset(save(tagged), labels="tags").notes[0]


def test_overrides_and_groups(save, items):
    data = load_dataset(
        save(items), labels="tag_*", ignore="leak,ab*,!rank", text="sku", groups="shop"
    )
    assert data.feature_names == ["rank", "sku", "votes"]
    assert data.schema.kinds == ("number", "text", "number")
    assert_array_equal(data.groups, pd.factorize(items["shop"])[0])


def test_rows_are_streamed_and_kept_columns_are_verbatim(save):
    schema = load_dataset(save(CLEAN), labels="a,b").schema
    path = save("key,colour,size\n007,blue,1\nNA,pink,2\n1.50,,3\n4,blue,oops\n")
    chunks = read_rows(path, schema, keep=["key"], chunk_rows=3)
    X, kept = next(chunks)
    assert X["size"].tolist() == [1, 2, 3]
    assert kept["key"].tolist() == ["007", "NA", "1.50"]
    with pytest.raises(InputError, match="row 5, column 'size'"):
        next(chunks)


def test_a_single_column_is_not_cut_at_a_stray_mark(save):
    schema = Schema(("about",), ("text",), layout="frame")
    ((X, _),) = read_rows(save("about\nred fox\nup; down\nold bridge\n"), schema)
    assert X["about"].tolist() == ["red fox", "up; down", "old bridge"]


@pytest.mark.parametrize("cell", ["<0.5", "0.5+", "0.5 s"])
def test_a_table_of_scores_takes_bare_numbers_only(cell, save):
    with pytest.raises(InputError, match=r"row 3, column 'score'.*is not a number"):
        read_table(save(f"method,score\na,0.25\nb,{cell}\n"), "score".__eq__)
