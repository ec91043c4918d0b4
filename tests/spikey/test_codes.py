import itertools

import numpy as np
import pytest

from mlhl.spikey import CODES
from mlhl.spikey._codes import CODE_BY_NAME, canonical
from mlhl.spikey._offsets import OFFSET_LENGTHS, OffsetScanner


def all_steps(n_axes, largest):
    grid = np.indices([2 * largest + 1] * n_axes).reshape(n_axes, -1).T - largest
    grid = grid[grid.any(axis=1)]
    return grid[(canonical(grid) == grid).all(axis=1)]


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize(("n_axes", "largest"), [(1, 4), (2, 128), (3, 32)])
def test_probabilities_sum_to_at_most_one_and_waste_little(name, n_axes, largest):
    lengths = CODE_BY_NAME[name].length(all_steps(n_axes, largest), n_axes)
    assert 0.5 - 1e-12 <= np.exp(-lengths).sum() <= 1 + 1e-12


def test_offsets_and_classes_are_codes_too():
    assert 0.9 < np.exp(-OFFSET_LENGTHS) @ 2.0 ** np.arange(len(OFFSET_LENGTHS)) <= 1
    scanner = OffsetScanner(np.array([2, 2, 1]))
    sides = [
        np.array([np.bincount(y[:2], minlength=3), np.bincount(y[2:], minlength=3)])
        for y in itertools.product(range(3), repeat=5)
    ]
    assert sum(np.exp(-scanner.classes_length(counts)) for counts in sides) == pytest.approx(1)


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("n_axes", [2, 3, 1000])
def test_axes_are_cheapest_and_finer_directions_cost_more(name, n_axes):
    code, steps = CODE_BY_NAME[name], all_steps(min(n_axes, 3), 8)
    lengths, on_axis = code.length(steps, n_axes), np.count_nonzero(steps, axis=1) == 1
    assert lengths[on_axis].max() < lengths[~on_axis].min()
    assert (np.diff(code.length(np.array([[2, 1], [4, 1], [8, 3], [64, 23]]), n_axes)) > 0).all()


@pytest.mark.parametrize("pair", list(itertools.combinations(CODES, 2)))
def test_codes_disagree_about_which_direction_is_cheaper(pair):
    steps = all_steps(4, 4)
    lengths = np.array([CODE_BY_NAME[name].length(steps, 4) for name in pair])
    a, b = lengths[:, np.isfinite(lengths).all(axis=0)][:, :500]
    assert ((a[:, None] < a - 1e-9) & (b[:, None] > b + 1e-9)).any()


@pytest.mark.parametrize("name", CODES)
def test_rounding_finely_recovers_a_direction(name):
    code = CODE_BY_NAME[name]
    for normal in np.random.default_rng(0).normal(size=(20, 5)) * [0, 1, 1, 0, 1]:
        steps = canonical(code.round(normal[None]))
        assert np.isfinite(code.length(steps, 5)).all()
        found = code.normals(steps)[-1]
        assert abs(found @ normal) / np.linalg.norm(found) / np.linalg.norm(normal) > 0.999
