"""Random tables, written in every format and spelling, come back as they were.

A model of one of them then gives each row the same answer, however the row reaches it.
"""

import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from mlhl.data import conform, load_dataset, read_rows

N_ROWS = 48
KINDS = {
    "amount": "number",
    "count": "number",
    "level, mg": "number",
    "code": "category",
    "when": "date",
    "vector": "vector",
    "cast": "list",
    "текст": "text",
}
TAGS = ["1.1", "1.10", "Food, Drink", "NA", "naïve"]
NAMES = ["Ann Lee", "Bo O'Roe", "Cy Orr", "Dí Paz", "Ed Fox"]
WORDS = [
    "red",
    "fox,",
    '"old"',
    "hill;",
    "C++",
    "पानी",
    "東京都",
    "🙂",
    "it's",
    "a|b",
    "x\ny",
    "5%",
]


def random_table(rng):
    """Return rows of Python values, with None for an empty cell."""

    def some(items, least):
        return rng.choice(items, rng.integers(least, 4), replace=False).tolist()

    rows = [
        {
            "amount": round(rng.normal(0, 3000), int(rng.integers(4))),
            "count": int(rng.integers(5000)),
            "level, mg": f"<{rng.integers(1, 4)}"
            if rng.random() < 0.2
            else round(9 * rng.random(), 2),
            "code": str(rng.choice(["038.9", "38.9", "007", "V10", "Köln"])),
            "when": pd.Timestamp(int(rng.integers(15e8, 17e8)), unit="s").to_pydatetime(),
            "vector": rng.normal(size=3).round(3).tolist(),
            "cast": some(NAMES, 1),
            "текст": " ".join(rng.choice(WORDS, rng.integers(8, 14))),
            "tags": some(TAGS, 0),
        }
        for _ in range(N_ROWS)
    ]
    for row in rows:
        row |= {name: None for name in KINDS if rng.random() < 0.08}
    return rows


def spelled(rows, rng):
    """Return the rows as text, in one random style."""
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    point, thousands = pick((".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0"))
    date = pick(
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M:%S"),
        *("%m/%d/%y %I:%M:%S %p", "%b %d, %Y %H:%M:%S", "%a, %d %B %Y %H:%M:%S +0000"),
    )
    names = pick(
        *(str, json.dumps, "|".join, "; ".join),
        lambda items: str(tuple(items)),
        lambda items: str(np.array(items)),
        lambda items: "{" + ",".join(f'"{item}"' for item in items) + "}",
        lambda items: "c(" + ", ".join(f'"{item}"' for item in items) + ")",
    )
    vector = pick(str, lambda v: str(np.array(v)), lambda v: " ".join(map(str, v)))
    empty = pick("", "NA", "null")

    def cell(name, value):
        if value is None:
            return empty
        if isinstance(value, int | float):
            return f"{value:,}".translate({ord("."): point, ord(","): thousands})
        if isinstance(value, list):
            return vector(value) if name == "vector" else names(value)
        return value.strftime(date) if name == "when" else value

    return pd.DataFrame([{name: cell(name, value) for name, value in row.items()} for row in rows])


def as_arrow(rows):
    name = "level, mg"  # A typed column cannot hold both numbers and text.
    return pa.Table.from_pylist([r if r[name] is None else r | {name: str(r[name])} for r in rows])


def write_delimited(rows, rng, path, header=True):
    options = {"sep": rng.choice(list(",;\t|")), "quoting": int(rng.integers(2)), "header": header}
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "gb18030"])
    end = rng.choice(["\n", "\r\n"])
    spelled(rows, rng).to_csv(path, index=False, encoding=encoding, lineterminator=end, **options)
    return {} if "utf-8" in encoding else {"encoding": encoding}


def write_json(rows, rng, path):
    records = [{key: value for key, value in row.items() if value is not None} for row in rows]
    options = {"default": str, "ensure_ascii": rng.random() < 0.5}
    lines = [json.dumps(record, **options) for record in (records if rng.random() < 0.5 else rows)]
    path.write_text(
        "\n".join(lines) if path.suffix == ".jsonl" else f"[{','.join(lines)}]", "utf-8"
    )


def write_parquet(rows, rng, path):
    if path.suffix:
        return pq.write_table(as_arrow(rows), path, row_group_size=7)
    path.mkdir()
    for start in range(0, len(rows), 20):
        pq.write_table(as_arrow(rows[start : start + 20]), path / f"part-{start:03}.parquet")
    return None


def write_workbook(rows, rng, path):
    book = openpyxl.Workbook()
    book.active.append(list(rows[0]))
    for row in rows:
        book.active.append([str(v) if isinstance(v, list) else v for v in row.values()])
    book.save(path)


def write_arff(rows, rng, path):
    def quoted(value):
        return "?" if value is None else json.dumps(str(value), ensure_ascii=False)

    codes = ",".join(map(quoted, {row["code"]: 0 for row in rows if row["code"]}))
    types = {"amount": "real", "count": "integer", "code": f"{{{codes}}}"}
    types["when"] = "date 'yyyy-MM-dd HH:mm:ss'"
    header = [f"@attribute '{name}' {types.get(name, 'string')}" for name in rows[0]]
    data = [rng.choice([",", ", ", "\t"]).join(map(quoted, row.values())) for row in rows]
    path.write_text("\n".join(["@relation r", *header, "@data", *data]), "utf-8")


WRITERS = {
    **dict.fromkeys(["rows.csv", "rows.csv.gz", "rows.txt"], write_delimited),
    **dict.fromkeys(["rows.json", "rows.jsonl"], write_json),
    **dict.fromkeys(["rows.parquet", "folder"], write_parquet),
    "rows.xlsx": write_workbook,
    "rows.arff": write_arff,
}


def assert_is_table(X, rows):
    for name, kind in KINDS.items():
        read = [None if cell is pd.NaT or cell != cell else cell for cell in X[name]]
        expected = [row[name] for row in rows]
        if name == "level, mg":
            read = [cell if "<" in cell else float(cell) if cell else None for cell in read]
        elif kind == "vector":
            read = [None if np.isnan(cell).all() else cell for cell in read]
        elif kind in ("list", "text"):
            read = [cell or None for cell in read]
        assert read == expected, name


def tags_of(data):
    return [{data.label_names[j] for j in row.nonzero()[0]} for row in data.Y]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", WRITERS)
def test_a_table_comes_back_and_each_row_has_one_answer(name, seed, tmp_path, train):
    rng = np.random.default_rng([seed, *name.encode()])
    rows = random_table(rng)
    options = WRITERS[name](rows, rng, tmp_path / name) or {}
    data = load_dataset(tmp_path / name, labels="tags", **options)
    assert dict(zip(data.feature_names, data.schema.kinds, strict=True)) == KINDS
    assert_is_table(data.X, rows)
    assert tags_of(data) == [set(row["tags"]) for row in rows]
    assert_is_table(conform(data.X, data.schema), rows)

    model = train(data)
    expected = model.predict_proba(data.X).to_numpy()
    assert np.ptp(expected, axis=0).min() > 0.2
    for size in (1, 11):
        chunks = read_rows(tmp_path / name, data.schema, chunk_rows=size, **options)
        assert_allclose(np.vstack([model.predict_proba(X) for X, _ in chunks]), expected)

    order = rng.permutation(list(rows[0])).tolist()
    shuffled = [{key: row[key] for key in order} for row in rows]
    table = as_arrow(shuffled)
    for X in (shuffled, pd.DataFrame(shuffled), table, table.to_pandas(), pl.from_arrow(table)):
        assert_allclose(model.predict_proba(X), expected)
    assert_allclose(np.vstack([model.predict_proba([row]) for row in shuffled[:12]]), expected[:12])
    for other in ("new.jsonl", "new.xlsx"):
        WRITERS[other.replace("new", "rows")](shuffled, rng, tmp_path / other)
        ((X, _),) = read_rows(tmp_path / other, data.schema)
        assert_allclose(model.predict_proba(X), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_table_comes_back_without_its_header(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = random_table(rng)
    options = write_delimited(rows, rng, tmp_path / "rows.csv", header=False)
    data = load_dataset(tmp_path / "rows.csv", labels="x8", header=False, **options)
    ((X, _),) = read_rows(tmp_path / "rows.csv", data.schema, **options)
    for frame in (data.X, X):
        assert_is_table(frame.set_axis(list(KINDS), axis=1), rows)
    assert tags_of(data) == [set(row["tags"]) for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_lines_and_sparse_rows_come_back(seed, save):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(30, 9)) * (rng.random((30, 9)) < 0.3)).round(3)
    Y = rng.random((30, 4)) < 0.4
    X[0], tags = 1, [list(map(str, row.nonzero()[0])) for row in Y]
    pairs = [" ".join(f"{j}:{row[j]}" for j in row.nonzero()[0]) for row in X]
    lines = "".join(f"{','.join(t)} {p}\n" for t, p in zip(tags, pairs, strict=True))
    for text in (lines, f"30 9 4\n{lines}"):
        data = load_dataset(save(text, "rows.txt"))
        assert (data.X.toarray().tolist(), data.Y.tolist()) == (X.tolist(), Y.tolist())

    texts = [" ".join(rng.choice(WORDS, 9)).replace("\n", "\t") for _ in Y]
    prefixed = ([f"__label__{tag}" for tag in each] for each in tags)
    lines = "".join(f"{' '.join(p)} {text}\n" for p, text in zip(prefixed, texts, strict=True))
    data = load_dataset(save(lines, "rows.txt"))
    assert (data.X["text"].tolist(), data.Y.tolist()) == (texts, Y.tolist())
