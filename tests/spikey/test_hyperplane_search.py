import numpy as np
import pytest
from scipy.special import gammaln

from mlhl.spikey import CODES, SpikeyClassifier
from mlhl.spikey._codes import CODE_BY_NAME
from mlhl.spikey._offsets import OffsetScanner


def side_length(counts):
    prior = counts.shape[-1] / 2
    members = (gammaln(counts + 0.5) - gammaln(0.5)).sum(axis=-1)
    return gammaln(counts.sum(axis=-1) + prior) - gammaln(prior) - members


def every_offset(position, y, depth):
    """Return the length of the offset and the classes, for every offset down to ``depth``."""
    depths = np.repeat(np.arange(1, depth + 1), 2 ** np.arange(depth))
    fractions = np.concatenate([np.arange(1, 2**d, 2) / 2**d for d in range(1, depth + 1)])
    members = np.eye(y.max() + 1)[y]
    above = ((position + 1) / 2 >= fractions[:, None] - 1e-12) @ members
    offsets = np.log(depths * (depths + 1) * 2.0 ** (depths - 1))
    return offsets + side_length(above) + side_length(members.sum(axis=0) - above)


def exhaustive(X, y, code):
    """Try directions from the cheapest on, until no later one could win even with pure sides."""
    cube = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    counts = np.bincount(y)
    steps = np.mgrid[1:257, -256:257].reshape(2, -1).T
    steps = np.vstack([[0, 1], steps[np.gcd(*steps.T) == 1]])
    costs = code.length(steps, 2)
    splits = np.indices(counts + 1).reshape(len(counts), -1).T
    floor = np.log(2) + (side_length(splits) + side_length(counts - splits)).min()
    best = side_length(counts)
    for i in np.argsort(costs):
        if costs[i] + floor >= best:
            break
        normal = code.normals(steps[[i]])[0]
        depth = int((best - floor - costs[i]) / np.log(2)) + 1
        lengths = every_offset(cube @ normal / np.abs(normal).sum(), y, min(depth, 9))
        best = min(best, costs[i] + lengths.min())
    return np.log(2) + best


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("seed", range(9))
def test_small_plane_inputs_get_the_exhaustive_optimum(code, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(30, 2)) if seed % 3 else rng.integers(5, size=(30, 2)).astype(float)
    position = X @ rng.normal(size=2)
    y = (position > np.median(position)).astype(int)
    y[0] = 2 if seed % 2 else 1 - y[0]
    model = SpikeyClassifier(code=code, pca=False).fit(X, y)
    assert model.message_length_["total"] == pytest.approx(exhaustive(X, y, CODE_BY_NAME[code]))


@pytest.mark.parametrize("seed", range(10))
def test_branch_and_bound_finds_the_best_offset(seed):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(2 + seed % 3, size=200))
    position = np.tanh(rng.normal(y - 1, 0.5)).round(1 + seed % 4)
    scanner = OffsetScanner(np.bincount(y))
    lengths, _ = scanner.scan(position[None], np.zeros(1), limit=np.inf, margin=np.inf, keep=3)
    assert lengths.min() == pytest.approx(every_offset(position, y, 13).min())


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("pca", [True, False])
def test_noise_gets_no_hyperplane(code, pca):
    for seed, shape in enumerate([(100, 2), (300, 10), (50, 200)]):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=shape), rng.integers(2, size=shape[0])
        model = SpikeyClassifier(code=code, pca=pca).fit(X, y)
        assert not model.coef_.any()
        assert not model.signed_distance(X).any()
        assert model.message_length_["hyperplane"] == pytest.approx(np.log(2))
        assert model.predict_proba(X)[:, 1] == pytest.approx((y.sum() + 0.5) / (len(y) + 1))


@pytest.mark.parametrize("code", CODES)
def test_an_oblique_plane_is_found_among_many_axes(code):
    X = np.random.default_rng(0).uniform(-1, 1, size=(3000, 300))
    y = X[:, [7, 100, 200, 299]] @ [2, -1, 3, 1] > 0.4
    model = SpikeyClassifier(code=code, pca=False).fit(X[:1000], y[:1000])
    assert np.flatnonzero(model.coef_).tolist() == [7, 100, 200, 299]
    assert model.score(X[1000:], y[1000:]) > 0.98
