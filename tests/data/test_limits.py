"""Inputs past a limit are refused without taking the memory that they ask for."""

import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlhl.data import _limits, load_dataset
from mlhl.errors import InputError

CAPPED = """
import resource, sys
import psutil
from mlhl.data import load_dataset
from mlhl.errors import InputError

cap = psutil.Process().memory_info().data + 2**29
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in sys.argv[1:]:
    try:
        load_dataset(path, labels="labels")
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_oversized_files_under_a_memory_cap(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 65)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 3)
    (tmp_path / "wide.svm").write_text("1 2000000000:1\n")
    (tmp_path / "tags.csv").write_text("x,labels\n" + "".join(f"1,t{i}\n" for i in range(10_001)))
    pq.write_table(pa.table({"labels": np.zeros(5_000_001, bool)}), tmp_path / "long.parquet")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "labels"
    book.save(tmp_path / "corner.xlsx")
    reasons = {
        "bomb.csv.gz": "more than 1,073,741,824 bytes",
        "line.csv.gz": "characters in a line",
        "wide.svm": "more than 1,000,000 columns",
        "tags.csv": "more than 10,000 labels",
        "long.parquet": "more than 5,000,000 rows",
        "corner.xlsx": "Cell limit exceeded",
    }
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *reasons], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    for message, (name, reason) in zip(run.stdout.splitlines(), reasons.items(), strict=True):
        assert message.startswith(name)
        assert reason in message


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "rows.npz", X=np.zeros((1000, 100)), Y=np.zeros((1000, 1)))
    monkeypatch.setitem(_limits.LIMITS, "bytes when decompressed", 100_000)
    with pytest.raises(InputError, match="bytes when decompressed"):
        load_dataset(tmp_path / "rows.npz")
