import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gvf_nexting import Horde, NextingError
from gvf_nexting.nexting.tiles import TileCoder


@pytest.mark.parametrize("n_features", [None, 2**40])
def test_points_share_a_feature_exactly_when_they_share_a_tile(n_features):
    low, high, groups = np.array([-1.0, 1e6, 0.0]), np.array([1.0, 2e6, 1e-6]), [[0], [1, 2, 0]]
    points = np.random.default_rng(0).uniform(low, high, (200, 3))
    active = TileCoder(low, high, groups, 8, 3, n_features).encode(points)
    scaled = 3 * (points - low) / (high - low)
    for g, group in enumerate(groups):
        for k in range(8):
            tiles = np.floor(scaled[:, group] + k * np.array([1, 3, 5][: len(group)]) % 8 / 8)
            features = active[:, 1 + 8 * g + k]
            assert_array_equal(features[:, None] == features, (tiles[:, None] == tiles).all(axis=2))


def test_hashing_spreads_tiles_evenly_and_keeps_tilings_apart():
    coder = TileCoder([0] * 6, [1] * 6, [range(6)], tilings=4, tiles=8, n_features=257)
    active = coder.encode(np.random.default_rng(0).random((32_000, 6)))
    assert (np.diff(active, axis=1) > 0).all()
    counts = np.bincount(active.ravel())
    assert counts.size == 257
    assert 380 < counts[1:].min() < counts[1:].max() < 620


def test_any_value_has_a_tile():
    coder = TileCoder([0, 5], [1, 5])
    assert_array_equal(coder.encode([-np.inf, 5]), coder.encode([0, 5]))
    assert_array_equal(coder.encode([1e300, 5]), coder.encode([1, 5]))
    readings = coder.encode(np.linspace([0, 5], [1, 5], 100))
    missing = coder.encode([np.nan, np.nan])
    assert set(missing) & set(readings.ravel()) == {0}
    assert missing.max() == coder.n_features - 1


def test_a_horde_on_tiles_learns_a_curve():
    x = np.random.default_rng(0).uniform(-3, 3, (5000, 1))
    coder = TileCoder([-3], [3], tiles=8)
    horde = Horde(coder.n_features, 1, [0.0], step_size=0.1 / coder.n_active)
    predictions = horde.run_sparse(coder.encode(x), np.roll(np.sin(x), 1, axis=0))[:, 0]
    assert np.abs(predictions - np.sin(x))[-500:].mean() < 0.03


@pytest.mark.parametrize(
    "change",
    [{"high": [1]}, {"low": [2, 0]}, {"groups": [[0, 2]]}, {"tilings": 0}, {"n_features": 5}],
)
def test_bad_arguments_are_refused(change):
    with pytest.raises(NextingError, match=next(iter(change))):
        TileCoder(**{"low": [0, 0], "high": [1, 1], **change})
