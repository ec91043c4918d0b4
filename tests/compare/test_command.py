import gc
import json
import shutil
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import make_multilabel_classification

from search.cli import main
from search.execute.backend import LocalBackend

CONFIGS = Path(__file__).parents[2] / "configs"
STUDY = {
    "datasets": [{"data": f"{name}.csv", "labels": "y*"} for name in ("one", "two", "three")],
    "search": {"trials": 2, "folds": 3, "ensemble": False, "workers": 0, "tracking": False},
    "methods": {
        "plain": {"space": {"low_level": ["br-nb"], "graph": ["none"]}},
        "graphs": {"space": {"low_level": ["br-nb"], "graph": ["knn"]}},
    },
}


def compare(*arguments):
    return main(["compare", *map(str, arguments)])


def read(path):
    return json.loads(Path(path).read_bytes())


def write_study(folder, **changes):
    for seed, name in enumerate(("one", "two", "three")):
        X, Y = make_multilabel_classification(90, 6, n_classes=3, random_state=seed)
        table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY | changes, sort_keys=False))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def study(tmp_path_factory, store):
    """The output of a finished study."""
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", store)
        patch.chdir(folder)
        assert compare(write_study(folder), "--out", "out") == 0
    return folder / "out"


def search_in(study, dataset, method):
    [folder] = study.glob(f"searches/{dataset}*/{method}/*")
    return folder


def test_table_as_a_spreadsheet_saves_it(capsys):
    rows = [f"set {i};None;0,{i}\r\nset {i};k\N{NO-BREAK SPACE}NN;0,{i}{i}" for i in range(1, 8)]
    Path("s.csv").write_text("\r\n".join(["Dataset;Model;Score", *rows]), encoding="utf-8-sig")
    assert compare("s.csv", "--methods", "model", "--metric", "hamming_loss", "--out", "out") == 0
    assert "“None” is better than “k NN”" in capsys.readouterr().out
    assert read("out/comparison.json")["hamming_loss"]["p_value"] == 2 / 2**7


def test_study_compares_held_out_scores(study):
    table = pd.read_csv(study / "comparison-f1_weighted.csv", index_col="dataset")
    assert len(table) == 3
    for dataset in table.index:
        for method in STUDY["methods"]:
            result = read(search_in(study, dataset, method) / "result.json")
            assert table.loc[dataset, method] == pytest.approx(result["test"]["f1_weighted"])


def test_resumed_study_runs_only_what_is_new(study, tmp_path, capsys):
    methods = STUDY["methods"] | {"chain": {"space": {"low_level": ["cc-nb"], "graph": ["none"]}}}
    config = write_study(tmp_path, methods=methods)
    out = shutil.copytree(study, tmp_path / "out")
    assert compare(config, "--out", out) == 2
    assert "finished comparison" in capsys.readouterr().err

    assert compare(config, "--out", out, "--resume") == 0
    assert set(read(out / "comparison.json")["f1_weighted"]["mean_ranks"]) == set(methods)
    for old in study.glob("searches/*/*/*/result.json"):
        assert read(out / old.relative_to(study)) == read(old)


def test_two_searches_of_one_data_set_are_compared_on_their_test_rows(study, tmp_path):
    folders = [search_in(study, "one", method) for method in STUDY["methods"]]
    assert compare(*folders, "--out", "out") == 0
    entry = read("out/comparison.json")["f1_weighted"]
    first, second = (read(folder / "result.json")["test"]["f1_weighted"] for folder in folders)
    gaps = np.subtract(*(np.load(each / "predictions" / "test_resamples.npy") for each in folders))
    assert entry["test"] == "paired_bootstrap"
    assert entry["pairs"][0]["mean_gain"] == pytest.approx(abs(first - second))
    assert entry["statistic"] == pytest.approx(abs(first - second) / gaps.std(), rel=1e-4)


def test_without_test_rows_they_are_compared_by_fold(tmp_path):
    datasets = [STUDY["datasets"][0] | {"holdout": 0}]
    assert compare(write_study(tmp_path, datasets=datasets), "--out", "out") == 0
    entry = read("out/comparison.json")["f1_weighted"]
    first, second = (read(file)["cv_score"] for file in Path("out").rglob("result.json"))
    assert entry["test"] == "corrected_t"
    assert entry["pairs"][0]["mean_gain"] == pytest.approx(abs(first - second))


@pytest.mark.parametrize(("time", "fits"), [(None, 3), ("1h", 6)])
def test_under_a_time_budget_each_method_pays_for_its_own_fits(time, fits, tmp_path, monkeypatch):
    started, start = [], LocalBackend.start
    monkeypatch.setattr(LocalBackend, "start", lambda *a: started.append(a[1][0][0]) or start(*a))
    changes = {"datasets": STUDY["datasets"][:1], "search": STUDY["search"] | {"time": time}}
    assert compare(write_study(tmp_path, **changes), "--out", "out") == 0
    assert sum(stage.function.__name__ == "predict" for stage in started) == fits


def test_another_metric_is_compared_with_a_note(study):
    assert compare(*study.glob("searches/*/*/*"), "--metric", "log_loss", "--out", "out") == 0
    entry = read("out/comparison.json")["log_loss"]
    assert not entry["greater_is_better"]
    assert "tuned for f1_weighted" in entry["notes"][0]


def test_unlike_searches_are_refused(study, tmp_path, capsys):
    assert compare(*sorted(study.glob("searches/*/*/*"))[1:]) == 2
    assert "Every method needs every data set" in capsys.readouterr().err

    settings = STUDY["search"] | STUDY["datasets"][0] | STUDY["methods"]["graphs"]
    write_study(tmp_path)
    Path("other.yaml").write_text(yaml.safe_dump(settings | {"holdout": 0.3}))
    assert main(["search", "other.yaml", "--out", "other"]) == 0
    assert compare(search_in(study, "one", "plain"), "other") == 2
    assert "different splits" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": [1]}, "'seeds'"),
        ({"seeds": [1, 1]}, "twice"),
        ({"metrics": ["f1_weighted", "f1_mikro"]}, "'f1_micro'"),
        ({"datasets": ["yeast", "emotion"]}, "'emotions'"),
        ({"methods": {"a": {}, "b": {"folds": 3}}}, "'folds' in methods.b"),
    ],
)
def test_mistakes_in_a_study_stop_it_before_any_search(tmp_path, capsys, changes, message):
    assert compare(write_study(tmp_path, **changes), "--out", "out") == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_shipped_study_runs(data_dir):
    settings = yaml.safe_load((CONFIGS / "compare.yaml").read_bytes())
    settings["search"] |= {"trials": 2, "tracking": False}
    Path("small.yaml").write_text(yaml.safe_dump(settings | {"datasets": ["flags"], "seeds": [0]}))
    assert compare("small.yaml", "--workers", 0, "--out", "out") == 0
    assert set(read("out/comparison.json")["f1_weighted"]["mean_ranks"]) == set(settings["methods"])


def test_an_untracked_study_writes_to_no_store_and_lets_go_of_its_data(tmp_path, monkeypatch):
    shared, alive, put = [], [], LocalBackend.put

    def counting(backend, value):
        gc.collect()
        alive.append(sum(labels() is not None for labels in shared))
        shared.append(weakref.ref(value[1]))
        return put(backend, value)

    monkeypatch.setattr(LocalBackend, "put", counting)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert compare(write_study(tmp_path, datasets=STUDY["datasets"][:2]), "--out", "out") == 0
    assert len(alive) == 12  # Each of 4 searches shares its rows, and those of two final fits.
    assert alive[-3:] == alive[3:6]
    assert list(tmp_path.glob("ml*")) == []
