import io

import numpy as np
import pandas as pd
import pytest

from search.record.tables import write_csv


def written(frame, **options):
    write_csv(frame, file := io.StringIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize("rows", [slice(None), slice(0)])
@pytest.mark.parametrize("columns", [slice(None), slice(0, 1), slice(3, 4)])
@pytest.mark.parametrize("header", [True, False])
def test_cells_are_written_as_pandas_writes_them(rows, columns, header):
    frame = pd.DataFrame(
        {
            "a,b": ['say "no"', "two\r\nlines", None, "", " 東京"],
            "count": [1, -2, 3, 2**60, 0],
            "flag": np.int8([0, 1, 0, 1, 1]),
            "share": [1.0, -0.1, np.nan, 1 / 3, -np.inf],
            7: np.float32([0.1, 2, 3, 4, -5]),
            "mixed": [1, 1.0, None, (2, 3), True],
            "switch": [True, False, True, True, False],
            "kind": pd.Categorical(["x", "y", None, "x", "x"]),
        }
    ).iloc[rows, columns]
    assert written(frame, header=header) == frame.to_csv(index=False, header=header)


def test_only_what_a_spreadsheet_would_run_is_marked():
    formulas, others = ["=1", " +a", "\xa0@b", "-1-1", "\tc", "-5\n"], ["-5", "-1.5e3", "a=b"]
    text = written(pd.DataFrame({"=name": formulas + others}))
    cells = pd.read_csv(io.StringIO(text), dtype=str)["'=name"].tolist()
    assert cells == [f"'{cell}" for cell in formulas] + others
