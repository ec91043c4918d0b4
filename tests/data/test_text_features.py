from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from mlhl.data import LONG_FEATURES, Encoder, Parts, Schema, count_terms
from mlhl.data._columns.texts import Text
from mlhl.data._preprocessing.ngrams import count_ngrams
from mlhl.errors import InputError

RNG = np.random.default_rng(0)
WORDS = ["red", "Red", "C++", "पानी", "東京都", "🙂", "old!", "hill?", "été", "a"]
TEXTS = [" ".join(RNG.choice(WORDS, RNG.integers(4, 12))) for _ in range(60)]
ROWS = pd.DataFrame({"note": TEXTS})


def similarities(rows):
    return (rows @ rows.T).toarray()


def test_weights_equal_scikit_learns():
    def pairs(text):
        return [*(words := Text()(text)), *map(str, pairwise(words))]

    options = {"sublinear_tf": True, "min_df": 2}
    words = similarities(TfidfVectorizer(analyzer=pairs, **options).fit_transform(TEXTS))
    characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), lowercase=False, **options)
    cased = similarities(characters.fit_transform([f" {text} " for text in TEXTS]))
    for features, expected in (("pairs", words), ("cased", (words + cased) / 2)):
        ours = Encoder(text_features=features).fit_transform(ROWS)
        assert_allclose(similarities(ours), expected, atol=1e-5)


def test_words_keep_their_names():
    encoder = Encoder().fit(ROWS)
    [columns] = encoder.transform([{"note": "Hill पानी unseen"}]).toarray()
    assert set(encoder.get_feature_names_out()[columns > 0]) == {"note:hill", "note:पानी"}


@pytest.mark.parametrize(
    ("features", "other", "differs"),
    [
        ("ngrams", "Red old! 🙂 été", False),
        ("cased", "Red old! 🙂 été", True),
        ("cased", "red  old!\n🙂 e\u0301te\u0301", False),
        ("ngrams", "red old 🙂 été", True),
        ("pairs", "red old! été", True),
    ],
)
def test_what_counts_in_a_text(features, other, differs):
    encoder = Encoder(text_features=features).fit(ROWS)
    rows = encoder.transform({"note": ["red old! 🙂 été", other]})
    assert bool((rows[0] != rows[1]).nnz) == differs


@pytest.mark.parametrize("features", ["words", *LONG_FEATURES[:3]])
def test_a_fold_learns_nothing_from_the_rows_that_were_counted_with_it(features):
    rows = ROWS.assign(size=RNG.normal(size=60), town=RNG.choice(["a", "b", "c"], 60))
    rows.loc[55, ["note", "size"]] = None
    schema, encoder = Schema.infer(rows), Encoder(text_features=features)
    count_terms(parts := Parts.of(rows, schema), features)
    shared = encoder.fit(parts[:40]).transform(parts[40:]).toarray()
    assert shared.shape[1] == len(encoder.get_feature_names_out())
    alone = encoder.set_params(schema=schema).fit(rows[:40])
    assert_allclose(
        np.vstack([alone.transform(rows[i : i + 1]).toarray() for i in range(40, 60)]), shared
    )


def test_a_title_is_not_drowned_by_a_description():
    rows = pd.DataFrame({"title": TEXTS, "story": [16 * f"{text} " for text in TEXTS[::-1]]})
    encoder = Encoder()
    Z, names = encoder.fit_transform(rows).toarray(), encoder.get_feature_names_out().astype(str)
    for column, length in (("title", 0.5), ("story", 1)):
        assert_allclose(
            np.linalg.norm(Z[:, np.char.startswith(names, column)], axis=1), length, 0.02
        )


def test_the_hashes_that_stored_models_hold_never_change():
    assert count_ngrams(["é b"], "pairs", Text()).indices.tolist() == [
        158994144,
        877595372,
        981547683,
    ]
    assert count_ngrams(["É"], "cased", Text()).indices[:3].tolist() == [
        260192549,
        416992180,
        528907183,
    ]


def test_an_embedding_must_come_from_a_reader():
    with pytest.raises(InputError, match="need embeddings"):
        Encoder(text_features="both").fit(ROWS)
