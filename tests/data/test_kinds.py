"""What is made of a column's cells."""

import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from mlhl.data import Dataset, Encoder, Schema, load_dataset, take_rows
from mlhl.errors import InputError


@pytest.fixture
def read(save):
    def read(cells, **options):
        n = len(cells)
        frame = pd.DataFrame({"c": cells, "x": "k", "y": np.arange(n) % 2})
        return load_dataset(save(frame), labels="y", **options)

    return read


@pytest.fixture(scope="session")
def auc(train):
    """Train on three quarters of a data set, and return the worst label's AUC on the rest."""

    def auc(data):
        held = np.arange(len(data.Y)) % 4 == 0
        model = train(Dataset(take_rows(data.X, ~held), data.Y[~held], data.schema, ""))
        scores = model.predict_proba(take_rows(data.X, held))
        return np.min(roc_auc_score(data.Y[held], scores, average=None))

    return auc


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "-7"], [1234.5, 1234, -7]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1 234,5", "1'234"], [1234.5, 1234]),
        (["12,34,567.5", "1e3", "−2"], [1234567.5, 1000, -2]),
        (["(1,200.50)", "30.25-", "-$5", "$6"], [-1200.5, -30.25, -5, 6]),
        (["(1,200.50)", "(7)"], [-1200.5, -7]),
        (["12,5 %", "50%", "\N{FULLWIDTH DIGIT SEVEN}"], [0.125, 0.5, 7]),
        (["1.234", "2.345", "10.001"], [1.234, 2.345, 10.001]),
        (["1500", "1.200", "12"], [1500, 1.2, 12]),
        (["90 min", "120min", "45"], [90, 120, 45]),
        (["36,6 °C", "40 °C", "n/a"], [36.6, 40, np.nan]),
    ],
)
def test_numbers(cells, values, read):
    assert_allclose(read(cells).X["c"], values)


def test_points_that_may_separate_thousands(cases, read):
    with pytest.raises(InputError, match=r"row 3, column 'km': '1\.200' may have.*--decimal"):
        load_dataset(cases / "thousands-dot.csv", labels="tags")
    with pytest.raises(InputError, match="--decimal"):
        read(["950", "1.200", "12.500"])
    data = load_dataset(cases / "thousands-dot.csv", labels="tags", decimal=",")
    assert data.X.ravel().tolist() == [950, 1200, 12500, 800]
    with pytest.raises(InputError, match=r"'1\.5' does not fit --decimal ,"):
        read(["1.5", "2"], decimal=",")


def test_each_column_has_its_own_mark_and_a_doubtful_one_follows_the_others(save):
    assert load_dataset(save("a;b;y\n0,5;1.200;1\n"), labels="y").X.tolist() == [[0.5, 1200]]
    assert load_dataset(save("a;b;y\n0,5;52.52;1\n"), labels="y").X.tolist() == [[0.5, 52.52]]
    with pytest.raises(InputError, match=r"column 'c'.*--decimal"):
        load_dataset(save("a;b;c;y\n0,5;52.52;1.200;1\n"), labels="y")


def test_units_and_bounds_are_numbers(cases, read):
    data = load_dataset(cases / "units.csv", labels="tags")
    assert data.X[:3, 1].tolist() == [190, 181, 91]
    assert load_dataset(cases / "censored.csv", labels="tags").schema.kinds == ("number",) * 2
    data = read(["<5", "76,9", "≥ 200", "1,125", "10+", ""])
    assert data.schema.kinds[0] == "number"
    assert data.X["c"].tolist() == ["<5", "76.9", ">200", "1.1250", ">10", ""]
    encoded = Encoder(data.schema).fit_transform(data.X)
    assert encoded[:5].tolist() == [[5, 1, 0], [76.9, 0, 0], [200, 0, 1], [1.125, 0, 0], [10, 0, 1]]


def test_a_multiplier_or_a_second_currency_is_not_dropped(read):
    assert read(["950", "1.5k", "2k"]).X["c"].tolist() == ["950", "1.5 k", "2 k"]
    data = read(["$950", "$1.5k", "$2k"])
    assert Encoder(data.schema).fit_transform(data.X)[1].tolist() == [1.5, 950, 0]
    assert read(["$5", "€5", "$6"]).X["c"].tolist() == ["5 $", "5 €", "6 $"]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-02-13", "2024/2/13", "20240213", "13/02/2024", "2/13/2024", "13.02.2024"),
        *("13.2.2024", "13.02.24", "2/13/24", "13-Feb-24", "13 February 2024", "13FEB2024"),
        *("Feb 13, 2024", "Tuesday, February 13th, 2024", "2024年2月13日", " 2024-02-13 "),
        *("13. Februar 2024", "13 févr. 2024", "13 de febrero de 2024"),
    ],
)
def test_days(cell, read):
    assert read([cell, cell, None]).X["c"].tolist() == [pd.Timestamp("2024-02-13")] * 2 + [pd.NaT]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-02-13 15:04:05", "2024-02-13T15:04:05.000Z", "2024-02-13T20:34:05+05:30"),
        *("2024-02-13 10:04:05 -0500", "2/13/2024 3:04:05 PM", "13.02.2024, 15:04:05"),
        *("Tue, 13 Feb 2024 15:04:05 GMT", "Tue Feb 13 16:04:05 +0100 2024"),
        *("2024-02-13 16:04:05+01", "Feb 13, 2024 at 3:04:05pm", "Tue Feb 13 07:04:05 PST 2024"),
    ],
)
def test_instants(cell, read):
    assert read([cell, cell]).X["c"].tolist() == [pd.Timestamp("2024-02-13 15:04:05")] * 2


def test_times_of_day_and_months(read):
    assert read(["12:15 am", "9 PM", "23:59"]).X["c"].dt.strftime("%H:%M").tolist() == [
        *("00:15", "21:00", "23:59")
    ]
    assert read(["2024-03", "Mar 2024", "03/2024"]).X["c"].eq(pd.Timestamp("2024-03-01")).all()


def test_numbers_as_dates_on_request(read):
    cells = [1707782400, 1707782400000, 45335, 20240213]
    assert read(cells).schema.kinds[0] == "number"
    assert read(cells, kind="c=date").X["c"].eq(pd.Timestamp("2024-02-13")).all()


def test_numbers_are_dates_if_their_name_says_so(save):
    path = save("orderDate,created_at,days,time,y\n45335,1707782400,45335,45335,1\n")
    data = load_dataset(path, labels="y")
    assert data.schema.kinds == ("date", "date", "number", "number")
    assert data.X.iloc[0, :2].tolist() == [pd.Timestamp("2024-02-13")] * 2
    assert Schema.infer(pd.read_csv(path).iloc[:, :4]).kinds == data.schema.kinds


def test_dates_are_dates_in_every_format(cases):
    text, typed = (load_dataset(cases / f"dates.{s}", labels="y_*") for s in ("csv", "parquet"))
    assert text.schema.kinds == ("number", "date", "date")
    pd.testing.assert_frame_equal(typed.X[text.feature_names], text.X)


def test_a_date_that_does_not_show_its_order(read, save):
    cells = ["01/02/2024", "03/02/2024"]
    with pytest.raises(InputError, match=r"row 2.*'01/02/2024'.*day.*month.*--date-order"):
        read(cells)
    assert read(cells, date_order="mdy").X["c"].dt.month.tolist() == [1, 3]
    assert read([*cells, "25/02/2024"]).X["c"].dt.month.tolist() == [2, 2, 2]
    assert read(cells, kind="c=category").X["c"].tolist() == cells
    both = load_dataset(save("a,b,y\n01/02/2024,02/25/2024,1\n"), labels="y")
    assert both.X["a"].dt.month.tolist() == [1]
    with pytest.raises(InputError, match="--date-order"):
        read(["22-10-08", "23-01-15"])


def test_a_wrong_date_is_named(read):
    with pytest.raises(InputError, match=r"row 7.*'2024-02-30' is not a date"):
        read([f"2024-02-{day}" for day in range(25, 31)])
    with pytest.raises(InputError, match="is not a date with the"):
        read(["25/01/2024", "26/01/2024", "27/01/2024", "28/01/2024", "01/29/2024"])


@pytest.mark.parametrize(
    "cells",
    [
        ["[0.5, -1, 2]", "[1, 2.5, 3]"],
        ["[ 0.5 -1.\n  2. ]", "[1.  2.5 3. ]"],
        ["0.5 -1 2", "1 2.5 3"],
        ["0,5;-1;2", "1;2,5;3"],
        ["(0.5, -1, 2)", "{1,2.5,3}"],
    ],
)
def test_vectors(cells, read):
    assert read(cells).X["c"].tolist() == [[0.5, -1, 2], [1, 2.5, 3]]


def test_a_typed_vector_is_numbers(cases, read):
    data = load_dataset(cases / "vector.parquet", labels="y_*")
    stored = np.stack(pd.read_parquet(cases / "vector.parquet")["vec"])
    assert_array_equal(Encoder(data.schema).fit_transform(data.X), stored)
    with pytest.raises(InputError, match=r"row 4.*does not have 2 numbers"):
        read(["[0.5, 1]", "[0.5, 2]", "[0.5]"])


def test_a_code_can_be_called_a_category(cases, read):
    assert load_dataset(cases / "zip.csv", labels="tags", kind="zip=number").X[0, 1] == 10115
    assert read([10115, 80331]).schema.kinds[0] == "number"
    assert read([10115, 80331], kind="c=category").X["c"].tolist() == ["10115", "80331"]
    data = load_dataset(cases / "zip.csv", labels="tags", kind={"zip": "category"})
    assert data.X["zip"][:2].tolist() == ["10115", "80331"]
    with pytest.raises(InputError, match="Did you mean 'category'"):
        load_dataset(cases / "zip.csv", labels="tags", kind="zip=categorical")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["038.9", "38.9", "38.9", "250.0", "250.00"], ["038.9", "38.9", "250.0", "250.00"]),
        (["CO", "Co", "CO", "Co"], ["CO", "Co"]),
        (["Berlin", "BERLIN", "Berlin ", "berlin.", "yes", "Yes", "yes"], ["Berlin", "yes"]),
    ],
)
def test_categories_are_distinct_where_the_file_shows_it(cells, values, read):
    assert read(cells).X["c"].cat.categories.tolist() == values


def test_hundreds_of_categories_decide_a_label(save, auc):
    codes = np.arange(4000) // 10
    frame = pd.DataFrame({"shop": [f"s{code}" for code in codes], "y": codes * 7 % 3 == 0})
    assert auc(load_dataset(save(frame), labels="y")) == 1


def test_an_identifier_with_a_gap_is_left_out(cases):
    assert load_dataset(cases / "id-blank.csv", labels="tags").feature_names == ["x"]


def generated(make, n=200):
    rng = np.random.default_rng(0)
    return [make(rng, i) for i in range(n)]


def letters(rng, alphabet, n):
    return "".join(rng.choice(list(alphabet), n))


FRAGMENTS = ["C", "CC", "c1ccccc1", "C(=O)O", "N", "O", "Cl", "[N+](=O)[O-]", "C#N"]
NAMES = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di") for last in ("Lee", "Roe", "Orr")]
COLUMNS = {
    "smiles": ("text", lambda r, i: "".join(r.choice(FRAGMENTS, r.integers(3, 9)))),
    "repeated smiles": ("text", lambda r, i: "CC(=O)" + "".join(r.choice(FRAGMENTS, 2))),
    "chains": ("text", lambda r, i: letters(r, "CNOS", r.integers(4, 12))),
    "queries": (
        "text",
        lambda r, i: " ".join(letters(r, "abcdefgh", 4) for _ in range(1 + (i % 3 == 0))),
    ),
    "drives": ("category", lambda r, i: r.choice(["2WD", "4WD"])),
    "dna": ("text", lambda r, i: letters(r, "ACGT", 30)),
    "chinese": ("text", lambda r, i: letters(r, "我们今天天气很好学生老师电脑", 12)),
    "prose": ("text", lambda r, i: f"well, {letters(r, 'abc ', 40)} it was not as good as that"),
    "chat": ("text", lambda r, i: r.choice(["yes, ", "", ""]) + f"stop card {i}"),
    "keywords": ("list", lambda r, i: ", ".join(r.choice(NAMES, 3)).lower()),
    "cast": ("list", lambda r, i: ", ".join(r.choice(NAMES, r.integers(1, 4)))),
    "items": ("list", lambda r, i: str(r.integers(0, 50, r.integers(1, 6)).tolist())),
    "cities": ("category", lambda r, i: r.choice(["北京", "上海", "Food, Drink", "New York"])),
    "zips": ("category", lambda r, i: r.choice(["01067", "10115", "80331"])),
    "seats": ("category", lambda r, i: f"{r.integers(1, 9)}{letters(r, 'ACDF', 1)}"),
    "versions": ("category", lambda r, i: f"1.{r.integers(1, 4)}.{r.integers(10, 13)}"),
    "lap times": ("category", lambda r, i: f"{r.integers(21, 29)}:{r.choice([15, 30])}"),
    "fractions": ("category", lambda r, i: r.choice(["1/2", "3/4", "7/10"])),
    "ranges": ("category", lambda r, i: r.choice(["18-25", "26-64", "65+"])),
    "uuids": (None, lambda r, i: uuid.UUID(bytes=r.bytes(16))),
    "keys": (None, lambda r, i: letters(r, "abcdefghijklmnopqrstuvwxyz0123456789", 7)),
    "numbered": (None, lambda r, i: f"ORDER/{i**3}"),
    "addresses": (None, lambda r, i: f"{letters(r, 'abcdefg', r.integers(5, 14))}@example.org"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_kinds(name, read):
    kind, make = COLUMNS[name]
    schema = read(generated(make)).schema
    assert dict(zip(schema.feature_names, schema.kinds, strict=True)).get("c") == kind


def test_a_column_of_mostly_numbers_is_noted(read):
    data = read(generated(lambda r, i: i % 40 + 0.5 if i % 3 else "low"))
    assert "'c' is read as category, though most of its cells are numbers" in data.notes[0]


def test_hindi_scores_as_it_does_in_latin_letters(cases, auc):
    names = "hindi.csv", "hindi-in-latin.csv"
    assert [auc(load_dataset(cases / name, labels="y_*")) for name in names] == [1, 1]


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("C C++ C# R Go", " "),
        ("🙂 😡 🇫🇷 🇫🇮 ❤️", " "),
        ("电脑 电话 天气 学生 老师", ""),
        ("ねこ いぬ コーヒー 東京 です", ""),
        ("แมว สุนัข กาแฟ น้ำ บ้าน", ""),
        ("كِتَاب مدرسة بيت ماء قلم", " "),
        ("C(=O)O c1ccccc1 [N+] Cl CO", ""),
    ],
)
def test_no_script_is_lost(words, space, save, auc):
    words = words.split()
    rows = generated(lambda r, i: r.choice(words, r.integers(4, 9)).tolist(), 300)
    frame = pd.DataFrame({"text": map(space.join, rows)})
    frame[["y0", "y1"]] = [[word in row for word in words[:2]] for row in rows]
    data = load_dataset(save(frame), labels="y?")
    assert data.schema.kinds == ("text",)
    assert auc(data) > 0.99
