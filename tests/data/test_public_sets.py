"""The named sets, where they come from, and the other public files."""

import functools
import http.server
import threading

import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mlhl.data import _named, load_dataset, read_rows
from mlhl.errors import InputError

SHAPES = {
    "bibtex": (4880, 2515, 1836, 159),
    "birds": (322, 323, 260, 19),
    "emotions": (391, 202, 72, 6),
    "enron": (1123, 579, 1001, 53),
    "flags": (129, 65, 19, 7),
    "genbase": (463, 199, 1185, 27),
    "medical": (333, 645, 1449, 45),
    "scene": (1211, 1196, 294, 6),
    "tmc2007-500": (21519, 7077, 500, 22),
    "yeast": (1500, 917, 103, 14),
}


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """An empty cache, and a folder on loopback in place of the Mulan repository."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(_named, "MULAN_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("HOME", str(tmp_path))
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", SHAPES)
def test_named_sets(data_dir, name):
    n_train, n_test, n_features, n_labels = SHAPES[name]
    train, test, both = (load_dataset(name, split=split) for split in ("train", "test", None))
    assert (train.X.shape, test.Y.shape) == ((n_train, n_features), (n_test, n_labels))
    assert train.schema == test.schema == both.schema
    assert both.X.shape[0] == n_train + n_test
    assert_array_equal(both.Y[n_train:], test.Y)
    assert sparse.issparse(both.X) == (name in ("bibtex", "enron", "medical", "tmc2007-500"))


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_packaged_yeast_is_the_published_one(data_dir, monkeypatch, split):
    published = load_dataset("yeast", split=split)
    monkeypatch.delenv("MLHL_DATA")
    packaged = load_dataset("yeast", split=split)
    assert packaged.schema == published.schema
    assert_array_equal(packaged.X, published.X)
    assert_array_equal(packaged.Y, published.Y)


def test_a_download_is_cached(data_dir, served, monkeypatch):
    monkeypatch.delenv("MLHL_DATA")
    (served / "flags").symlink_to(data_dir.resolve() / "flags")
    assert load_dataset("flags").Y.shape == (194, 7)
    (served / "flags").unlink()
    assert load_dataset("flags").Y.shape == (194, 7)


def test_a_missing_or_altered_download_is_refused(served, monkeypatch):
    monkeypatch.delenv("MLHL_DATA", raising=False)
    with pytest.raises(InputError, match=r"404.*MLHL_DATA"):
        load_dataset("flags")
    (served / "flags").mkdir()
    (served / "flags" / "flags-train.arff").write_text("altered")
    with pytest.raises(InputError, match="SHA256"):
        load_dataset("flags")


def test_a_misspelt_name():
    with pytest.raises(InputError, match="Did you mean 'yeast'"):
        load_dataset("yaest")


@pytest.mark.parametrize(
    ("file", "labels", "shape"),
    [
        ("formats/Music.arff", None, (592, 71, 6)),
        ("formats/Imdb.arff.bz2", None, (120919, 1001, 28)),
        ("formats/VirusPseAAC.arff", None, (207, 440, 6)),
        ("formats/music.csv", "*-*", (593, 72, 6)),
        ("wisconsin/breast-cancer-wisconsin.data", "x10", (699, 9, 2)),
    ],
)
def test_other_files(data_dir, file, labels, shape):
    data = load_dataset(data_dir / file, labels=labels)
    assert (*data.X.shape, data.Y.shape[1]) == shape


def test_libsvm_scene_has_the_labels_of_the_arff(data_dir):
    data, twin = (
        load_dataset(data_dir / "formats/scene_train.bz2"),
        load_dataset("scene", split="train"),
    )
    assert data.X.shape == twin.X.shape
    assert_array_equal(data.Y, twin.Y)


def test_movies_need_no_flag_but_the_labels(data_dir):
    data = load_dataset(data_dir / "formats/IMDB-Movie-Data.csv", labels="Genre")
    assert data.schema.names_of("text") == ["Title", "Description", "Director"]
    assert data.schema.names_of("list") == ["Actors"]
    assert len(data.schema.names_of("number")) == 6
    assert data.notes == ["Left out as identifiers: 'Rank'."]
    assert data.Y.shape == (1000, 20)


@pytest.mark.parametrize(
    ("train", "test", "options", "shape"),
    [
        ("goemotions/train.tsv", "test.tsv", {"labels": "x1", "header": False}, (43410, 5427, 28)),
        ("banking/train.jsonl", "test.jsonl", {"labels": "intents"}, (1658, 413, 48)),
        ("cooking/cooking.train", "cooking.valid", {}, (12404, 3000, 735)),
    ],
)
def test_texts_with_tags(data_dir, train, test, options, shape):
    data, path = load_dataset(data_dir / train, **options), (data_dir / train).with_name(test)
    assert data.schema.kinds == ("text",)
    assert (len(data.Y), *load_dataset(path, schema=data.schema).Y.shape) == shape
    assert sum(len(X) for X, _ in read_rows(path, data.schema)) == shape[1]


def test_netflix_has_most_kinds(data_dir):
    schema = load_dataset(data_dir / "netflix/netflix_titles.csv.gz", labels="listed_in").schema
    assert {kind: schema.names_of(kind) for kind in schema.kinds} == {
        "category": ["type", "rating"],
        "text": ["title", "description"],
        "list": ["director", "cast", "country"],
        "date": ["date_added"],
        "number": ["release_year", "duration"],
    }


def test_files_that_cannot_be_trained_on(data_dir):
    with pytest.raises(InputError, match="A label has two values"):
        load_dataset(data_dir / "formats/solar_flare.arff")
    unlabelled = data_dir / "formats/Music_missing_classes.arff"
    with pytest.raises(InputError, match="no label that is known"):
        load_dataset(unlabelled)
    music = load_dataset(data_dir / "formats/Music.arff")
    ((X, _),) = read_rows(unlabelled, music.schema)
    assert_array_equal(X, music.X)
