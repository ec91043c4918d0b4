"""Generated sets of many rows, for `scale.py`."""

import numpy as np
import pandas as pd
from scipy.special import expit


def mixed_table(n_rows, n_labels=30, seed=0):
    """Return 20 numbers, 5 categories of 300 values and labels, with the labels' probabilities.

    The labels depend on twelve hidden units, which mix the numbers and the categories.
    """
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(n_rows, 20)), rng.integers(300, size=(n_rows, 5))
    hidden = numbers @ rng.normal(scale=0.25, size=(20, 12))
    for column in codes.T:
        hidden += rng.normal(scale=0.35, size=(300, 12))[column]
    hidden = np.column_stack([np.tanh(hidden[:, :8]), np.abs(hidden[:, 8:]) - 1])
    proba = expit(hidden @ rng.normal(scale=1.3, size=(12, n_labels)) - rng.uniform(2, 6, n_labels))
    table = pd.DataFrame(numbers.round(4)).add_prefix("x")
    for place, column in enumerate(codes.T):
        table[f"c{place}"] = pd.Categorical.from_codes(column, [f"v{i}" for i in range(300)])
    labels = pd.DataFrame((rng.random(proba.shape) < proba).astype(np.int8)).add_prefix("y")
    return table.join(labels), proba


def tagged_texts(n_rows, n_tags=5000, seed=0):
    """Return texts of 30 words with one to three tags, whose frequencies follow Zipf's law.

    A tag has ten words, some shared with the other tags of its topic. Most words are noise.
    """
    rng, n_words = np.random.default_rng(seed), 50_000
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    words = np.array(["".join(each) for each in rng.choice(syllables, (n_words, 4))])
    topics = rng.integers(n_words, size=(100, 150))
    own = topics[np.arange(n_tags)[:, None] % 100, rng.integers(150, size=(n_tags, 10))]
    own[:, :4] = rng.integers(n_words, size=(n_tags, 4))

    def zipf(n, size):
        shares = 1 / (np.arange(n) + 10)
        return rng.choice(n, size, p=shares / shares.sum())

    tags, counts = zipf(n_tags, (n_rows, 3)), rng.integers(1, 4, size=n_rows)
    sources = np.take_along_axis(tags, rng.integers(counts[:, None], size=(n_rows, 30)), axis=1)
    told = own[sources, rng.integers(10, size=sources.shape)]
    chosen = np.where(rng.random(told.shape) < 0.1, told, zipf(n_words, told.shape))
    names = ("|".join({f"t{t}": 0 for t in row[:n]}) for row, n in zip(tags, counts, strict=True))
    return pd.DataFrame({"text": [*map(" ".join, words[chosen])], "tags": list(names)})
