"""Getting cells out of delimited text: quotes, headers, encodings and line numbers."""

import re

import numpy as np
import pandas as pd
import pytest

from mlhl.data import load_dataset, read_rows
from mlhl.data._files import quotes
from mlhl.errors import InputError


def test_quotes_are_text_in_a_tsv_that_does_not_use_them(cases):
    texts = load_dataset(cases / "quote-open.tsv", labels="tags").X["text"].tolist()
    assert (len(texts), texts[0], texts[3]) == (5, '"I love it', 'he is 6 feet 2"')
    texts = load_dataset(cases / "quote-inside.tsv", labels="tags").X["text"].tolist()
    assert texts == ['"Hello" she said', "so sad today"]


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("text", ['she said "hi" there', "two\nlines here", "a\ttab, here"])
def test_quotes_enclose_cells_otherwise(text, delimiter, save):
    frame = pd.DataFrame({"text": [text, "plain words"], "tags": ["a", "b"]})
    data = load_dataset(save(frame.to_csv(sep=delimiter, index=False), "rows.tsv"), labels="tags")
    assert data.X["text"].tolist() == [text, "plain words"]


@pytest.mark.parametrize(
    "rows",
    ['a,"open to the end\nb,next row\n', 'a,"Hello" she said\n', 'a,"an \\"odd\\" escape"\n'],
)
def test_a_wrong_quote_in_a_csv_is_refused(rows, save):
    with pytest.raises(InputError, match=r"row 3: .*quotation marks"):
        load_dataset(save(f'tags,text\nb,a 5" disk\n{rows}'), labels="tags")


@pytest.mark.parametrize("name", ["rows.tsv", "rows.txt"])
def test_tabs_win_over_the_commas_of_the_text(name, save):
    data = load_dataset(
        save("yes, it is, so\t0\nno, not, so\t1\n", name), labels="x1", header=False
    )
    assert data.X["x0"].tolist() == ["yes, it is, so", "no, not, so"]


def test_decimal_commas_without_a_header(save):
    assert load_dataset(save("1,5;2,5;1\n0,5;3,5;0\n"), labels="x2").X.tolist() == [
        [1.5, 2.5],
        [0.5, 3.5],
    ]


def test_a_repeated_header_is_no_row(cases):
    data = load_dataset(cases / "header-twice.csv", labels="tags")
    assert (data.label_names, len(data.Y)) == (["a", "b"], 5)


@pytest.mark.parametrize("labels", [None, "x1", "emotion", "27"])
def test_a_missing_header_is_named_with_the_way_on(labels, save):
    path = save(
        "what a fine day this is\t27\nand I like it a lot\t3,27\nit was all so very sad\t27\n",
        "rows.tsv",
    )
    with pytest.raises(InputError, match="--no-header") as refusal:
        load_dataset(path, labels=labels)
    assert "fine day" not in str(refusal.value)
    assert load_dataset(path, labels="x1", header=False).Y.tolist() == [[0, 1], [1, 1], [0, 1]]


def test_a_header_of_numbers_on_request(save):
    assert load_dataset(save("400,410,7\n1,2,0\n"), labels="7", header=True).X.tolist() == [[1, 2]]


@pytest.mark.parametrize("size", [200_000, 9_000_000])
@pytest.mark.parametrize("before", [0, 200])
def test_a_long_cell(size, before, save):
    texts = [*["a few words"] * before, "word, " * (size // 6) + "end", "more words"]
    data = load_dataset(save(pd.DataFrame({"t": texts, "y": 1})), labels="y", text="t")
    assert data.X["t"].tolist() == texts


@pytest.mark.parametrize("before", [0, 3000])
@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_another_encoding_is_refused_by_line_or_read_by_name(name, before, save):
    frame = pd.DataFrame({"city": [*["Bonn"] * before, "Köln"], "y": 1})
    is_csv = name.endswith("csv")
    text = (
        frame.to_csv(index=False)
        if is_csv
        else frame.to_json(orient="records", lines=True, force_ascii=False)
    )
    with pytest.raises(InputError, match=rf"line {before + 1 + is_csv} is not UTF-8.*--encoding"):
        load_dataset(save(text.encode("cp1252"), name), labels="y")
    for encoding in ("cp1252", "utf-16"):
        data = load_dataset(save(text.encode(encoding), name), labels="y", encoding=encoding)
        assert data.X["city"].iloc[-1] == "Köln"
    with pytest.raises(InputError, match="Unknown encoding 'base64'"):
        load_dataset(save(text, name), labels="y", encoding="base64")


@pytest.mark.parametrize("end", ["", ","])
def test_an_error_names_the_line_past_blank_and_broken_ones(end, save):
    schema = load_dataset(save("x,t,y\n1,a b,1\n"), labels="y").schema
    path = save(f'Title\n\nx,t,y\n1,"two\nlines",1{end}\n\nx,t,y\n,,\noops,c d,0\n')
    with pytest.raises(InputError, match="row 9, column 'x'"):
        load_dataset(path, schema=schema)
    with pytest.raises(InputError, match="row 9, column 'x'"):
        list(read_rows(path, schema, chunk_rows=1))


def test_a_row_of_totals_is_not_trained_on(save):
    data = load_dataset(save("shop,sold,tags\nA,1,p\nB,2,q\nTotal,3,\n,,\n"), labels="tags")
    assert data.X["shop"].tolist() == ["A", "B"]
    assert "totals" in data.notes[0]


def test_a_tsv_may_mix_quoted_cells_and_inches(save):
    path = save('text\ty\n"say ""hi"" now"\t1\na 5" disk\t0\n', "rows.tsv")
    assert load_dataset(path, labels="y").X["text"].tolist() == ['say "hi" now', 'a 5" disk']


def test_a_header_with_pandas_index_is_no_title(save):
    data = load_dataset(save(",y\n0,1\n1,0\n"), labels="y")
    assert (data.feature_names, data.Y.tolist()) == (["Unnamed: 0"], [[1], [0]])


def test_lines_inside_a_cell_do_not_choose_the_delimiter(save):
    texts = ["\n".join(f"step {i}\tfailed" for i in range(30 + n)) for n in range(6)]
    frame = pd.DataFrame({"n": 0.5, "log": texts, "y": 1})
    assert load_dataset(save(frame), labels="y").X["log"].tolist() == texts


def test_a_first_row_with_gaps_is_no_title(save):
    schema = load_dataset(save("a,b,c,y\n1,2,3,0\n"), labels="y").schema
    ((X, _),) = read_rows(save("7,,\n1,2,3\n4,5,6\n"), schema)
    assert X[:, 0].tolist() == [7, 1, 4]


@pytest.mark.parametrize("block", [1, 7, 64, 2**19])
def test_the_check_of_quotes_agrees_with_the_grammar(block, monkeypatch):
    monkeypatch.setattr(quotes, "_BLOCK", block)
    rng, seen = np.random.default_rng(block), set()
    cells, weights = (
        ["a", "", '"a,b"', '"a""b"', '""', '"a\nb"', 'a"', '"a', '"a"b'],
        [30] * 5 + [2, 1, 1, 1],
    )
    for _ in range(150):
        chosen = rng.choice(cells, rng.integers(1, 50), p=np.divide(weights, sum(weights)))
        text = "".join(cell + rng.choice([",", "\n", "\r\n"]) for cell in chosen[:-1]) + chosen[-1]
        expected = quotes.Quotes.LOOSE
        for kind, inside in (("LINES", '[^"]'), ("CELLS", '[^"\r\n]'), ("NONE", None)):
            cell = rf'(?:(?:"{inside}*+")++|[^",\r\n]*+)' if inside else '[^",\r\n]*+'
            if re.fullmatch(rf"{cell}(?:[,\r\n]{cell})*+", text):
                expected = quotes.Quotes[kind]
        assert quotes.find_quotes(text.encode(), 0, ",") is expected, text
        seen.add(expected)
    assert len(seen) >= 3


def test_line_breaks_in_cells_far_into_a_file(save):
    texts = ["one line, no more"] * 200_000 + ["three\nshort\nlines of text"] * 300_000
    path = save(pd.DataFrame({"t": texts, "y": 1}))
    data = load_dataset(path, labels="y", text="t")
    assert data.X["t"].tolist() == texts
    assert [text for X, _ in read_rows(path, data.schema) for text in X["t"]] == texts
