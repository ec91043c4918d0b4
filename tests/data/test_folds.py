import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mlhl.data import assign_folds, fingerprint, hold_out, row_groups, stack_rows, take_rows
from mlhl.errors import InputError


def labels(n_rows, n_labels, seed=0):
    return np.random.default_rng(seed).random((n_rows, n_labels)) < np.geomspace(
        0.4, 0.02, n_labels
    )


def spread(Y, folds):
    return np.ptp([Y[folds == fold].sum(axis=0) for fold in np.unique(folds)], axis=0)


def test_folds_depend_on_the_seed_and_not_on_the_process(tmp_path):
    Y = labels(100, 8)
    np.save(tmp_path / "Y.npy", Y)
    code = (
        "import numpy, mlhl.data;"
        "print(mlhl.data.assign_folds(numpy.load('Y.npy'), 5, random_state=1).tolist())"
    )
    other = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()
    assert other == str(assign_folds(Y, 5, random_state=1).tolist())
    assert other != str(assign_folds(Y, 5, random_state=2).tolist())


@pytest.mark.parametrize("seed", range(20))
def test_two_positive_rows_go_to_different_folds(seed):
    rng = np.random.default_rng(seed)
    Y = np.column_stack([rng.random((30, 4)) < 0.5, rng.permutation(30) < 2])
    assert sorted(assign_folds(Y, 2, random_state=seed)[Y[:, -1]]) == [0, 1]


@pytest.mark.parametrize("shape", [(500, 12), (12_000, 20)])
def test_labels_are_spread_more_evenly_than_by_chance(shape):
    Y = labels(*shape)
    folds = assign_folds(Y, 5, random_state=0)
    chance = np.random.default_rng(0).permutation(len(Y)) % 5
    assert spread(Y, folds).mean() < spread(Y, chance).mean() / 3
    assert_array_equal(np.bincount(folds) > 0.18 * len(Y), [True] * 5)


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_no_fold_is_empty(seed):
    groups = np.repeat(list("abcdef"), [20, 1, 1, 2, 3, 1])
    folds = assign_folds(labels(28, 5, seed), 5, groups=groups, random_state=seed)
    assert set(folds) == set(range(5))
    assert len(set(zip(groups, folds, strict=True))) == 6


def test_rows_without_labels():
    assert np.bincount(assign_folds(np.zeros((7, 2)), 7, random_state=0)).tolist() == [1] * 7


def test_too_few_rows_or_groups():
    with pytest.raises(InputError, match="5 rows; there are 3"):
        assign_folds(labels(3, 2), 5, random_state=0)
    with pytest.raises(InputError, match="groups; there are 2"):
        assign_folds(labels(10, 2), 5, groups=np.arange(10) % 2, random_state=0)


@pytest.mark.parametrize("fraction", [0.01, 0.2, 0.3, 0.75])
def test_hold_out(fraction):
    Y, groups = labels(1000, 6), np.arange(1000) // 2
    held = hold_out(Y, fraction, groups=groups, random_state=0)
    assert held.mean() == pytest.approx(fraction, rel=0.05)
    assert_array_equal(held[::2], held[1::2])
    assert Y[held].sum(axis=0) / Y.sum(axis=0) == pytest.approx([fraction] * 6, abs=0.08)


@pytest.mark.parametrize(
    "layout", [np.asarray, sparse.csr_matrix, lambda X: pd.DataFrame(X).assign(word="a")]
)
def test_row_operations(layout):
    X = layout(np.array([[1, 0.0], [2, np.nan], [1, -0.0], [3, 0], [2, np.nan]]))
    assert row_groups(X).tolist() == [0, 1, 0, 2, 1]
    assert row_groups(X, np.array(list("pqrrs"))).tolist() == [0, 1, 0, 0, 1]
    Y = labels(5, 2)
    again = stack_rows(take_rows(X, np.arange(5) < 2), take_rows(X, np.arange(2, 5)))
    assert fingerprint(again, Y) == fingerprint(X, Y.astype(int))
    assert fingerprint(X, ~Y) != fingerprint(X, Y)
    assert fingerprint(take_rows(X, [1, 0, 2, 3, 4]), Y) != fingerprint(X, Y)


def test_stacked_categories_are_united():
    first, second = (pd.DataFrame({"c": pd.Categorical([word])}) for word in "ba")
    assert stack_rows(first, second)["c"].cat.categories.tolist() == ["b", "a"]


def test_the_fingerprint_does_not_change_between_releases():
    frame = pd.DataFrame({"x": [1, 2], "c": ["b", "a"]})
    assert fingerprint(frame, [[0], [1]]).startswith("69e95ef7063dcb56")
    assert fingerprint(frame.astype({"c": "category"}), [[0], [1]]).startswith("69e95ef7063dcb56")
