"""Where a file is cut into chunks changes neither its rows nor whether it is refused."""

import json
import os
import sys
import threading
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlhl import load_dataset
from mlhl.data import read_rows, stack_rows
from mlhl.errors import InputError


def read(path, schema, **options):
    parts = list(read_rows(path, schema, **options))
    X, kept = (pd.DataFrame(reduce(stack_rows, each)) for each in zip(*parts, strict=True))
    return pd.concat([X.astype(str), kept], axis=1), len(parts)


@pytest.fixture
def points(save):
    return load_dataset(save("a,b,y\n0.5,7,1\n1.25,8,0\n", "train.csv"), labels="y").schema


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize("rows", ["1;1.200\n0,5;3\n", "0,5;3\n1;1.200\n"])
def test_a_doubtful_number_is_refused_wherever_the_other_mark_is(rows, chunk_rows, points, save):
    with pytest.raises(InputError, match=r"column 'b': '1\.200' may have"):
        read(save(f"a;b\n{rows}"), points, chunk_rows=chunk_rows)


def test_a_pipe_can_be_looked_through_again(points, tmp_path):
    os.mkfifo(pipe := tmp_path / "rows.csv")
    threading.Thread(target=pipe.write_text, args=["a;b\n1;2\n0,5;3\n"], daemon=True).start()
    assert read(pipe, points, chunk_rows=1)[0].to_numpy(float).tolist() == [[1, 2], [0.5, 3]]


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_a_schema_without_a_mark_takes_that_of_the_whole_file(chunk_rows, points, save):
    schema, file = replace(points, decimal="undecided"), save("a;b\n1;1.200\n0,5;3\n")
    assert read(file, schema, chunk_rows=chunk_rows)[0].to_numpy(float)[0, 1] == 1200


@pytest.mark.parametrize("name", ["censored", "dates", "units", "customers"])
def test_rows_read_one_by_one_are_the_same(name, cases, save):
    file = cases / f"{name}.csv"
    schema = load_dataset(file, labels=pd.read_csv(file).columns[-1]).schema
    file = save("".join(file.read_text().splitlines(keepends=True)[:40]))
    assert_frame_equal(read(file, schema, chunk_rows=1)[0], read(file, schema)[0])


def test_json_lines_in_parts_have_the_columns_and_lines_of_the_whole(save, monkeypatch):
    records = [{"n": i, "user": {"plan": "ab"[i % 2]}, "y": i % 2} for i in range(30)]
    schema = load_dataset(save(json.dumps(records), "train.json"), labels="y", ignore="!n").schema
    records[:9] = [{"user": None}] * 9
    records[-1] |= {"id": "last", "n": "7"}
    file = save("\ufeff" + "\r\n\n".join(map(json.dumps, records)), "rows.jsonl")
    whole, n_parts = read(file, schema, keep="i*")
    monkeypatch.setattr("mlhl.data._files.json._BLOCK_BYTES", 50)
    in_parts, more_parts = read(file, schema, keep="i*")
    assert n_parts == 1 < more_parts
    assert_frame_equal(in_parts, whole)
    file.write_bytes(file.read_bytes().replace(b'"7"', b'"seven"'))
    with pytest.raises(InputError, match="row 59, column 'n'"):
        read(file, schema)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"line 59, character \d+ is not JSON"):
        read(file, schema)


def test_a_parquet_folder_in_parts_has_all_its_columns(points, tmp_path):
    for name, cells in {"b=1": {"a": [1, 2]}, "b=2": {"a": [0.5], "id": ["x"]}}.items():
        (tmp_path / "rows" / name).mkdir(parents=True)
        pd.DataFrame(cells).to_parquet(tmp_path / "rows" / name / "0.parquet")
    rows = read(tmp_path / "rows", points, keep="id")[0].to_numpy().tolist()
    assert rows == [["1.0", "1.0", ""], ["2.0", "1.0", ""], ["0.5", "2.0", "x"]]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's account of the memory")
@pytest.mark.parametrize(("name", "delimiter"), [("rows.csv", ","), ("rows.tsv", "\t")])
def test_a_long_file_does_not_stay_in_memory(name, delimiter, points, save):
    line = f'0.5,7,"{"x" * 1000}"\n'
    file = save(f"a,b,note\n{line * 30_000}".replace(",", delimiter), name)

    def megabytes():
        mapping = Path("/proc/self/smaps").read_text().partition(str(file))[2]
        return int(mapping.partition("Rss:")[2].split()[0]) / 1000

    assert np.max([megabytes() for _ in read_rows(file, points)]) < 15
