import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from tickets import TAGS, flags, tickets

from mlhl.data import as_dataset, copy_codes, stack_rows
from mlhl.data.profile import Profile


def dataset(frame, schema=None):
    return as_dataset(frame.drop(columns=["tags", "ticket_id"]), flags(frame, TAGS), schema=schema)


def test_rows_like_the_training_rows_seldom_raise_an_alarm():
    training = dataset(tickets(400, 0))
    profile = Profile.of(training)
    later = [dataset(tickets(200, seed, year=2025), training.schema) for seed in range(1, 21)]
    assert sum(bool(profile.changed_columns(rows)) for rows in later) <= 3
    assert sum(bool(profile.changed_labels(rows)) for rows in later) <= 3


def with_lists(X):
    names = [[f"n{int(x * 5)}" for x in row[:2] if x > 0] for row in X]
    return pd.DataFrame({"vector": list(np.nan_to_num(X[:, 2:])), "names": names, "x": X[:, 0]})


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, with_lists])
def test_repeats_are_the_copies_of_the_search_and_a_move_is_found(form):
    rng = np.random.default_rng(0)
    X = rng.random((400, 12)) * (rng.random((400, 12)) < 0.7)
    X[rng.random(400) < 0.1, 5] = np.nan
    X[200:, 0] += 2
    X[250:270] = X[:20]
    Y = rng.random((400, 2)) < 0.5
    training = as_dataset(form(X[:200]), Y[:200])
    later = as_dataset(form(X[200:]), Y[200:], schema=training.schema)
    profile, codes = Profile.of(training), copy_codes(stack_rows(training.X, later.X))
    assert np.flatnonzero(profile.repeats(later)).tolist() == [*range(50, 70)]
    assert (profile.repeats(later) == np.isin(codes[200:], codes[:200])).all()
    assert profile.changed_columns(later)[0].name in ("x0", "x", "names")


def test_rows_of_few_values_are_no_copies():
    rng = np.random.default_rng(0)
    data = as_dataset(rng.integers(2, size=(500, 3)), rng.integers(2, size=(500, 2)))
    assert not Profile.of(data).repeats(data).any()
