"""A row's labels in one column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mlhl.data import load_dataset
from mlhl.errors import InputError


def tags_of(data):
    return [{name for name, on in zip(data.label_names, row, strict=True) if on} for row in data.Y]


@pytest.fixture
def read(save):
    def read(*cells, **options):
        frame = pd.DataFrame({"x": np.arange(len(cells)) + 0.5, "tags": cells})
        return load_dataset(save(frame), labels="tags", **options)

    return read


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("codes", {"1.1": 2, "1.10": 2, "2.3": 2, "038.9": 1, "38.9": 1, "250.0": 1, "250.00": 1}),
        ("na", {"NA": 4, "EU": 2, "APAC": 1}),
        ("with-comma", {"Food, Drink": 2, "Art": 2}),
        ("tuple", {"action": 2, "drama": 2}),
        ("numpy", {"Soul": 37, "Folk Rock": 29, "Jazz": 29}),
    ],
)
def test_cases(name, counts, cases):
    data = load_dataset(cases / f"tags-{name}.csv", labels="tags")
    assert dict(zip(data.label_names, data.Y.sum(axis=0), strict=True)) == counts


def test_tags_between_spaces(cases):
    assert "--tag-separator" in load_dataset(cases / "tags-spaces.csv", labels="tags").notes[0]
    data = load_dataset(cases / "tags-spaces.csv", labels="tags", tag_separator=" ")
    assert tags_of(data) == [{"python", "pandas"}, {"python"}, {"java", "spring"}, {"pandas"}]


WRITERS = {
    "Python list": ["['a, b', \"c's\"]", "['é 🙂']", "[]"],
    "Python set": ["{'a, b', \"c's\"}", "frozenset({'é 🙂'})", "set()"],
    "Python tuple": ["('a, b', \"c's\")", "('é 🙂',)", "()"],
    "Python with a null": ["['a, b', None, \"c's\"]", "['é 🙂', nan]", "[None]"],
    "NumPy": ["['a, b'\n \"c's\"]", "['é 🙂' None]", "[]"],
    "NumPy's repr": ["array(['a, b', \"c's\"], dtype='<U4')", "array(['é 🙂'], dtype=object)", ""],
    "NumPy's strings": ["[np.str_('a, b'), np.str_(\"c's\")]", "[np.str_('é 🙂')]", "[]"],
    "JSON": ['["a, b","c\'s"]', '["\\u00e9 \\ud83d\\ude42", null]', "null"],
    "R": ['c("a, b", "c\'s", NA)', "é 🙂", "character(0)"],
    "PostgreSQL": ['{"a, b",c\'s}', '{"é 🙂",NULL}', "{}"],
    "quoted": ['"a, b",c\'s', "é 🙂", "N/A"],
    "bars": ["|a, b|c's|", "é 🙂", ""],
    "angle brackets": ["<a, b><c's>", "<é 🙂>", "<NA>"],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_list_however_it_was_written(writer, read):
    assert tags_of(read(*WRITERS[writer])) == [{"a, b", "c's"}, {"é 🙂"}, set()]


@pytest.mark.parametrize("cells", [["[1 2]", "[10]"], ["c(1, 2)", "10"], ["{1,2}", "{10}"]])
def test_lists_of_numbered_tags(cells, read):
    assert tags_of(read(*cells)) == [{"1", "2"}, {"10"}]


def test_brackets_inside_tags_are_not_a_list(read):
    cells = "[bug]|[ui]", "(none)", "rock (live)|jazz"
    assert tags_of(read(*cells)) == [{"[bug]", "[ui]"}, {"(none)"}, {"rock (live)", "jazz"}]


def test_a_list_that_numpy_shortened_is_refused(read):
    with pytest.raises(InputError, match=r"row 3.*shortened"):
        read("[1 2]", str(np.arange(2000)))


def test_letter_case_counts_only_if_a_row_has_both(read):
    assert read("CO|pop", "Pop", "pop.", "Co").label_names == ["CO", "pop"]
    assert tags_of(read("CO|Co", "CO", "Co")) == [{"CO", "Co"}, {"CO"}, {"Co"}]


def test_a_word_for_nothing_is_a_tag_only_beside_another(read):
    train = read("NA", "null", "EU|NA", "None")
    assert tags_of(train) == [{"NA"}, set(), {"EU", "NA"}, set()]
    assert tags_of(read("NA", "null", schema=train.schema)) == [{"NA"}, set()]
    assert tags_of(read("['NA']", "['EU']")) == [{"NA"}, {"EU"}]


def test_a_test_file_has_the_tags_of_training(read):
    schema = read("1.1|Food, Drink", "3|1.1", "Food, Drink").schema
    test = read("Food, Drink", "1.10", "3.0", "3;1.1", schema=schema)
    assert tags_of(test) == [{"Food, Drink"}, set(), {"3"}, {"3", "1.1"}]
    assert "'1.10'" in test.notes[0]


def test_a_separator_that_training_did_not_show(read):
    schema = read("['a', 'b']", "['a']").schema
    test = read("a, new", "b|a", "['a, new']", schema=schema)
    assert tags_of(test) == [{"a"}, {"a", "b"}, set()]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_vector_of_flags(suffix, cases):
    data = load_dataset(cases / f"multi-hot.{suffix}", labels="labels")
    assert data.Y.shape == (60, 5)
    assert data.Y[:2].tolist() == [[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]]
    assert_array_equal(load_dataset(cases / "multi-hot.csv", schema=data.schema).Y, data.Y)


@pytest.mark.parametrize(
    "cells",
    [
        ("[0. 1. 1.]", "[1. 0. 0.]"),
        ("0,1,1", "1,0,0"),
        ("0 1 1", "1 0 0"),
        ("0|1|1", "1|0|0"),
        ("011", "100"),
        ("[False, True, True]", "[ True False False]"),
        ("{f,t,t}", "c(1, 0, 0)"),
    ],
)
def test_a_vector_of_flags_however_it_was_written(cells, read):
    assert read(*cells).Y.tolist() == [[0, 1, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    ("cell", "problem"),
    [("[1, 0]", "does not have 3"), ("[0, 2, 0]", "not a list of 0 and 1")],
)
def test_a_wrong_vector_of_flags(cell, problem, read):
    with pytest.raises(InputError, match=f"row 6.*{problem}"):
        read(*["[0, 1, 1]"] * 4, cell)


def test_an_empty_cell_among_vectors_of_flags_is_unknown(read):
    assert_array_equal(read(*["[0, 1, 1]"] * 4, "").Y[3:], [[0, 1, 1], [np.nan] * 3])


def test_tags_that_are_numbered_0_and_1_are_no_vector(read):
    assert tags_of(read("[0]", "[0, 1]", "[1]", "[]")) == [{"0"}, {"0", "1"}, {"1"}, set()]
