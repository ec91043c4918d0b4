"""Searches on text, with and without embeddings."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mlhl import load_model
from mlhl.data import Embedder, Schema, as_dataset
from mlhl.data._preprocessing import parts
from mlhl.errors import InputError
from mlhl.metrics import score
from mlhl.recipes import Recipes
from search import MultiLabelSearchCV
from search.cli import main
from search.evaluate.rows import Problem
from search.run import conduct
from search.settings.config import SearchConfig

STEMS = ["kirja", "talo", "metsä"]
FILLERS = ["ja", "on", "se", "ei", "kun", "niin", "vain", "myös"]


def inflected(n, seed=0):
    """Rows whose labels show in a stem, which has another ending each time."""
    rng = np.random.default_rng(seed)
    Y = rng.random((n, 3)) < 0.4

    def text(y):
        words = [s + "".join(rng.choice(list("aeinstl"), 5)) for s in np.compress(y, STEMS)]
        return " ".join(rng.permutation([*words, *rng.choice(FILLERS, 6)]))

    X = pd.DataFrame({"note": [*map(text, Y)], "size": rng.normal(size=n)})
    return X, pd.DataFrame(Y.astype(int), columns=["a", "b", "c"])


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat(inflected(150), axis=1).to_csv("rows.csv", index=False)
    return {"data": "rows.csv", "labels": "a,b,c", "tracking": False, "out": "out"}


def test_the_default_search_finds_stems_and_counts_each_text_once(rows, monkeypatch):
    counted, count = [], parts.count_ngrams

    def spy(texts, unit, reading):
        counted.append((len(texts), unit))
        return count(texts, unit, reading)

    monkeypatch.setattr(parts, "count_ngrams", spy)
    config = SearchConfig(trials=40, workers=0, holdout=0, ensemble=False, **rows)
    outcome = conduct(config, files=False)
    assert outcome.result["best_params"]["text_features"] in ("ngrams", "cased")
    assert counted.count((150, "characters")) <= 2  # For all trials, and for the final fit.
    assert {n for n, _ in counted} == {150}
    X, Y = inflected(100, seed=1)
    assert (outcome.estimator.predict(X) == Y).to_numpy().mean() > 0.97


def test_a_trial_on_text_scores_as_a_plain_fit_does():
    X, Y = inflected(120)
    folds = [(np.arange(80), np.arange(80, 120))]
    space = {"low_level": ["linear", "network", "br-boosting", "label-tree"], "lam": 0}
    options = {"metric": "log_loss", "n_trials": 6, "n_jobs": 0, "tracking": False}
    results = MultiLabelSearchCV(space, cv=folds, **options).fit(X, Y).cv_results_
    assert len({params["low_level"] for params in results["params"]}) > 2
    for params, reported in zip(results["params"], results["mean_test_score"], strict=True):
        model = Recipes(Schema.infer(X, Y)).model(params).fit(X[:80], Y[:80])
        assert score("log_loss", Y[80:], None, model.predict_proba(X[80:])) == pytest.approx(
            reported
        )


def test_the_summary_mentions_embeddings_on_text(rows, capsys):
    main(["search", "rows.csv", "--labels", "a,b,c", "--trials", "1", "--workers", "0"])
    assert "--embed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("n_labels", "given", "n_folds"), [(3, {}, 5), (120, {}, 2), (120, {"folds": 5}, 5)]
)
def test_large_data_scores_only_as_many_folds_as_it_needs(n_labels, given, n_folds):
    rng = np.random.default_rng(0)
    data = as_dataset(rng.normal(size=(9000, 2)), np.eye(n_labels)[np.arange(9000) % n_labels])
    splits = Problem.load(SearchConfig(holdout=0, **given), data).splits
    assert len(splits) == n_folds
    assert all(
        len(train) + len(test) == 9000 and 1700 < len(test) < 1900 for train, test in splits.pairs
    )


@pytest.fixture
def encoder_folder(tmp_path):
    """A small sentence-transformers model with random weights, which knows the stems."""
    pytest.importorskip("sentence_transformers")
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = ["?", *STEMS, *FILLERS, *(f"##{letter}" for letter in "aeinstl")]
    tokenizer = Tokenizer(models.WordPiece({x: i for i, x in enumerate(pieces)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    weights = np.random.default_rng(0).normal(size=(len(pieces), 24)).astype(np.float32)
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(str(tmp_path / "own"))
    return tmp_path / "own"


def test_a_model_carries_the_encoder_of_a_folder(rows, encoder_folder, tmp_path):
    space = {"low_level": "kernel-ridge", "text_features": "embedding", "graph": "knn", "lam": 0.2}
    outcome = conduct(SearchConfig(trials=4, workers=2, embed="own", space=space, **rows))
    assert outcome.result["test"]["f1_weighted"] > 0.9
    assert "embedding" in {trial.params["graph_text"] for trial in outcome.trials}
    X = inflected(20, seed=1)[0]
    X.loc[0, "note"] = None
    expected = outcome.estimator.predict_proba(X)
    with pytest.raises(InputError, match="this changed: embed"):
        conduct(SearchConfig(embed=False, space={}, out="out", trials=5), resume=True)
    shutil.rmtree(encoder_folder)
    moved = shutil.move("out/model", tmp_path / "elsewhere")
    assert_allclose(load_model(moved).predict_proba(X), expected, atol=1e-6)
    requirements = (moved / "requirements.txt").read_text()
    assert "sentence-transformers==" in requirements
    assert "+" not in requirements


def test_each_distinct_text_is_embedded_once(rows, encoder_folder, monkeypatch):
    seen, embed = [], Embedder.__call__
    monkeypatch.setattr(Embedder, "__call__", lambda self, x: seen.extend(x) or embed(self, x))
    table = pd.read_csv("rows.csv")
    table.assign(note=[*table["note"][:100], *table["note"][:50]]).to_csv("rows.csv", index=False)
    outcome = conduct(SearchConfig(trials=25, workers=0, embed="own", **rows), files=False)
    assert sorted(seen) == sorted(table["note"][:100])
    assert {"both", "embedding"} <= {trial.params["text_features"] for trial in outcome.trials}


def test_a_model_from_the_hub_is_pinned_and_knows_synonyms():
    if not (name := os.environ.get("MLHL_TEST_EMBEDDER")):
        pytest.skip("MLHL_TEST_EMBEDDER does not name a model in the hub's cache")
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        embedder = Embedder.find(name)
        bill, invoice, rain, empty = embedder(["my bill", "the invoice", "heavy rain", ""])
        with pytest.raises(InputError, match="neither a folder nor a model"):
            Embedder.find("no/such-model")
    assert len(embedder.revision) == 40
    assert bill @ invoice > bill @ rain
    assert not empty.any()


def test_embeddings_without_their_option_or_without_words_are_refused(rows):
    with pytest.raises(InputError, match="text_features cannot be 'both'"):
        conduct(SearchConfig(space={"text_features": "both"}, **rows))
    with pytest.raises(InputError, match="--embed needs a column of text"):
        conduct(SearchConfig(embed=True, ignore="note", **rows))
