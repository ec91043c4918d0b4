"""Fit one peer for `quality.py`, in that peer's own environment.

Usage: python quality_peers.py PEER DATA ROWS_FOLDER ANSWERS.npz
"""

import functools
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

#: The sets whose metric needs thresholds, and whether each label gets its own.
THRESHOLDS = {"goemotions": True, "banking": False, "netflix": True}
GRID = np.arange(0.05, 0.9, 0.025)


def text_of(X):
    return X["title"] + " " + X["description"] if "title" in X else X.iloc[:, 0]


def script_features(name, X, queries):
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import OneHotEncoder, normalize

    def tfidf(column, **options):
        vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2, **options)
        return vectorizer.fit_transform(column(X)), vectorizer.transform(column(queries))

    if name == "tox21":
        return tfidf(text_of, analyzer="char", ngram_range=(1, 5), lowercase=False)
    shortest = 2 if name in ("cooking", "netflix") else 1
    blocks = [
        tfidf(text_of, ngram_range=(1, 2)),
        tfidf(text_of, analyzer="char_wb", ngram_range=(shortest, 5), max_features=200_000),
    ]
    if name == "netflix":
        for names in ("cast", "director", "country"):
            blocks.append(tfidf(lambda x, c=names: x[c], analyzer=lambda cell: cell.split(", ")))
        flags = OneHotEncoder(handle_unknown="ignore").fit(netflix_table(X))
        blocks.append([flags.transform(netflix_table(each)) for each in (X, queries)])
    return [normalize(sparse.hstack(each, format="csr")) for each in zip(*blocks, strict=True)]


def netflix_table(X):
    amount = pd.to_numeric(X["duration"].str.extract(r"(\d+)")[0]).fillna(0)
    length = np.where(X["duration"].str.contains("min"), amount // 15, -amount.clip(upper=5))
    year = pd.to_numeric(X["release_year"]) // 5
    return X[["type", "rating"]].assign(length=length, year=year).astype(str)


def script(name, X, Y, queries, C):
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    if name == "delicious":
        options = {"learning_rate_init": 0.002, "alpha": 0.01, "batch_size": 128, "max_iter": 15}
        network = MLPClassifier((512,), random_state=0, **options).fit(4 * normalize(X), Y)
        return network.predict_proba(4 * normalize(queries))
    X, queries = script_features(name, X, queries)
    scores = np.zeros((queries.shape[0], Y.shape[1]))
    for label, y in enumerate(Y.T):
        known = ~np.isnan(y)
        if name == "cooking":
            scores[:, label] = LinearSVC(C=C).fit(X, y).decision_function(queries)
        elif y[known].any():
            model = LogisticRegression(C=C, solver="liblinear").fit(X[known], y[known])
            scores[:, label] = model.predict_proba(queries)[:, 1]
    return scores


def fast_text(name, X, Y, queries, epochs):
    """Train as the last step of its tutorial does: one against all, with pairs of words."""
    import fasttext

    def words(rows):
        return [" ".join(re.findall(r"\w+|[^\w\s]", text.lower())) for text in text_of(rows)]

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for y, text in zip(Y, words(X), strict=True):
            print(*(f"__label__{label}" for label in np.flatnonzero(y)), text, file=file)
        file.flush()
        options = {"lr": 0.5, "wordNgrams": 2, "bucket": 200_000, "dim": 50, "loss": "ova"}
        model = fasttext.train_supervised(file.name, epoch=epochs, thread=2, verbose=0, **options)
    proba = np.zeros((len(queries), Y.shape[1]))
    for row, text in enumerate(words(queries)):
        for place, (label, value) in enumerate(zip(*model.predict(text, k=-1), strict=True)):
            proba[row, int(label.removeprefix("__label__"))] = value - 1e-9 * place
    return proba


def cat_boost(name, X, Y, queries, _):
    from catboost import CatBoostClassifier

    categories = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
    options = {"cat_features": categories, "verbose": False, "allow_writing_files": False}
    models = (CatBoostClassifier(**options).fit(X, y) for y in Y.T)
    return np.column_stack([model.predict_proba(queries)[:, 1] for model in models])


def tuned(fit, settings, X, Y, per_label):
    """Return the setting and the thresholds with the best F1 on a fifth of the rows."""
    held = np.random.default_rng(0).random(len(Y)) < 0.2
    axis, found = 1 if per_label else (1, 2), []
    for setting in settings:
        on = fit(X[~held], Y[~held], X[held], setting) >= GRID[:, None, None]
        f1 = 2 * (on * Y[held]).sum(axis) / (on + Y[held]).sum(axis).clip(1)
        found.append((f1.max(axis=0).mean(), setting, GRID[f1.argmax(axis=0)]))
    return max(found, key=lambda each: each[0])[1:]


def read(folder, part):
    if (folder / f"{part}.npz").exists():
        from scipy import sparse

        return sparse.load_npz(folder / f"{part}.npz")
    return pd.read_csv(folder / f"{part}.csv", keep_default_na=False)


def main(peer, name, folder, answers):
    X, queries = read(Path(folder), "train"), read(Path(folder), "test")
    Y, start = np.load(Path(folder, "Y.npy")), time.perf_counter()
    penalties = {"banking": [2, 10, 100], "cooking": [1], "tox21": [3], "netflix": [100]}
    method, settings = {
        "script": (script, penalties.get(name, [2])),
        "fastText": (fast_text, [25, 5, 100] if len(Y) < 20_000 else [5, 25]),
        "CatBoost": (cat_boost, [None]),
    }[peer]
    fit, setting, thresholds = functools.partial(method, name), settings[0], 0.5
    if name in THRESHOLDS:
        setting, thresholds = tuned(fit, settings, X, Y, THRESHOLDS[name])
    proba = fit(X, Y, queries, setting)
    np.savez(
        answers, proba=proba, predicted=proba >= thresholds, seconds=time.perf_counter() - start
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
