import re

import pytest

from mlhl.errors import InputError
from mlhl.shape import Shape
from search.settings.config import load_config
from search.settings.yaml_file import read_yaml
from search.space import Choice, Range, Space, named_models

SHAPE = Shape(
    rows=100,
    features=10,
    width=10,
    labels=3,
    label_sets=5,
    sparse=False,
    final_rows=150,
    final_sets=6,
)
CLEAN = "data: rows.csv\nlabels: é*\ntime: 2m\nspace:\n  k: [3, 10]\n  lam: {low: 0.001, high: 1}\n"


def read(tmp_path, content, **flags):
    path = tmp_path / "search.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    config = load_config(path, flags)
    models, grid = named_models(config.space, config.modules), config.sampler == "grid"
    return config, Space.build(config.space, models, "f1_weighted", SHAPE, grid=grid)


def test_a_config_is_laid_over_the_defaults(tmp_path):
    config, space = read(tmp_path, CLEAN)
    assert (config.data, config.seconds) == (str(tmp_path / "rows.csv"), 120)
    assert space.cheap["k"] == Choice((3, 10))
    assert space.cheap["tau"] == Range(0.05, 0.95)
    assert "none" not in space.cheap["graph"]
    assert space.restored(space.to_dict()) == space


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "---\n# My search\n\n" + CLEAN.replace("time:", "\ntime :  "),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("10]", "010]"),
        CLEAN.replace("2m", "2 min"),
    ],
)
def test_a_config_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


def test_flags_win_and_a_budget_replaces_the_other_kind(tmp_path):
    config, _ = read(tmp_path, CLEAN, trials=7, labels="b")
    assert (config.trials, config.seconds, config.labels) == (7, None, "b")
    assert read(tmp_path, "seed: 1")[0].seconds == 300


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("trails: 3", "Did you mean 'trials'"),
        ("space: {lamda: 0.3}", "Did you mean 'lam'"),
        ("space: {low_level: [br-svn]}", "Did you mean 'br-svm'"),
        ("space: {low_level: {br-svm: {gama: 1}}}", "Did you mean 'gamma'"),
        ("space: {low_level: {br-svm: {kernel: poly}}}", "kernel cannot be 'poly'"),
        ("space: {low_level: {forest: {max_features: 1.5}}}", "max_features must be sqrt"),
        ("space: {low_level: {br-boosting: {max_leaf_nodes: 1}}}", "at least 2"),
        ("space: {low_level: {br-spikey: {pca: maybe}}}", "true or false"),
        ("space: {low_level: {br-spikey: {n_components: 0}}}", "null or a whole number"),
        ("space: {low_level: {a: {estimator: mlhl.MLkNN, metrik: 1}}}", "Did you mean 'metric'"),
        ("space: {k: {low: 2, hihg: 5}}", "Did you mean 'high'"),
        ("space: {weights: {degre: 1}}", "Did you mean 'degree'"),
        ("space: {graph: [knn, sknn+e]}", "Did you mean 'sknn+en'"),
        ("space: {lam: [0, 5]}", "space.lam must be a number from 0 to 1; got 5"),
        ("space:\n  tau: 0,5", "space.tau must be a number between 0 and 1; got '0,5'"),
        ("space: {k: 2.5}", "whole number"),
        ("space: {k: []}", "no values"),
        ("space: {k: {low: 5, high: 2}}", "in that order"),
        ("space: {weights: {degree: 0}}", "a weight above 0"),
        ("space: {low_level: {mine: {estimator: no.such.Model}}}", "Cannot import"),
        ("space: {low_level: {mine: {estimator: sklearn.svm.LinearSVC}}}", "predict_proba"),
        ("sampler: grid\nspace: {lam: {low: 0, high: 1}}", "a list or a step for lam"),
        ("sampler: best", "sampler: input should be 'tpe', 'random' or 'grid'"),
        ("time: 1:30", "such as 90s"),
        ("trials: yes", "trials: write a number"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is set twice"),
        ("space:\n\tk: 3", "not valid YAML"),
        ("- a\n- b", "must hold settings"),
        ("labels: é".encode("cp1252"), "not UTF-8"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
        "a: &a [*a]",
    ],
)
def test_aliases_cannot_blow_up(tmp_path, content):
    (tmp_path / "bomb.yaml").write_text(content)
    with pytest.raises(InputError, match="aliases"):
        read_yaml(tmp_path / "bomb.yaml")
