"""The what-if kernels, each beside a plain implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gvf_nexting.nexting.what_if import features, least_squares, stacking
from gvf_nexting.nexting.what_if.history import WINDOWS, new_history, record
from gvf_nexting.nexting.what_if.rollout import TRACE_DECAY, Roller


def plain_features(layout, levels, sources):
    """Of the last of these rows."""
    trends = []
    for window in WINDOWS:
        average = levels[0]
        for row in levels:
            average = average + (row - average) / window
        trends.append(levels[-1] - average)
    lags = [levels[-1 - near, c] - levels[-1 - far, c] for c, near, far in layout.lags]
    linear = np.concatenate([[1.0], levels[-1], *trends, lags])
    z = [
        np.clip((sources @ linear)[int(s)] * steep + shift, -1, 1)
        for s, steep, shift in layout.steps
    ]
    curved = [(15 * each - 10 * each**3 + 3 * each**5) / 8 for each in z]
    for a, b in layout.products:
        curved.append(curved[a] * curved[b])
    return np.concatenate([linear, curved])


@pytest.mark.parametrize("density", [0.05, 1.0])
def test_a_rollout_is_the_model_applied_step_by_step(density):
    random, layout = (
        np.random.default_rng(0),
        features.new_layout(np.arange(2), np.arange(2, 4), 60),
    )
    n_linear, n_features, n_sources = features.sizes(layout)
    levels = 0.1 * np.cumsum(random.uniform(0.5, 1, (100, 4)) * random.choice([-1, 1], (100, 4)), 0)
    levels[:3] = 0.0
    history = new_history(200, 2, 4, 0)
    record(history, levels, levels[:, None, :2].copy(), np.zeros(4))
    sources, weights, traces, moves = (
        (size * random.normal(size=shape) * (random.random(shape) < share)).astype(np.float32)
        for size, shape, share in (
            (0.2, (n_sources, n_linear), density),
            (0.005, (4, n_features), density),
            (0.1, (2, 32), 1),
            (1.0, (3, 2, 32), 1),
        )
    )
    roller, origins = Roller(layout, history.tracks, 60), np.arange(68, 100)
    assert_allclose(
        roller.features(origins, sources)[:, 5],
        plain_features(layout, levels[:74], sources),
        atol=1e-4,
    )
    found = roller.changes(origins, moves, np.array([1, 6.25]), weights, sources, traces)
    for lane in 0, 19:
        path, trace, origin = levels[: origins[lane] + 1], traces[:, lane], levels[origins[lane]]
        for k in range(7):
            sums = weights @ plain_features(layout, path, sources)
            commands = origin[2:] + moves[min(k, 2), :, lane]
            path = np.vstack([path, np.r_[path[-1, :2] + sums[:2] + trace, commands]])
            trace = TRACE_DECAY * trace + sums[2:]
        expected = np.array([path[-7], 0.75 * path[-2] + 0.25 * path[-1]]) - origin
        assert_allclose(found[..., lane], expected[:, :2], atol=1e-4)


def test_a_sparse_fit_is_least_squares_on_the_features_that_matter():
    random = np.random.default_rng(1)
    rows, sums = random.normal(size=(500, 24)), np.ones((24, 24))
    rows[:, 0], rows[:, 9], rows[:, 10] = 1.0, 0.0, rows[:, 11]
    rows[:, 23] = 0.1 * rows[:, 23] + rows[:, [0, 3, 7, 15]] @ [2, 1, -3, 0.5]
    least_squares.add_rows(sums, 0.0, rows[:200])
    least_squares.add_rows(sums, 1.0, rows[200:])
    assert_allclose(np.tril(sums), np.tril(rows.T @ rows), atol=1e-9)
    expected = np.zeros(23)
    expected[[0, 3, 7, 15]] = np.linalg.lstsq(rows[:, [0, 3, 7, 15]], rows[:, 23], rcond=None)[0]
    assert_allclose(least_squares.fit_sparse(sums, 23, 23, 4), expected, atol=1e-5)
    assert np.count_nonzero(least_squares.fit_sparse(sums, 23, 23, 23)) < 10


def test_sweeps_invert_a_matrix_whatever_its_units():
    rows, units = np.random.default_rng(2).normal(size=(100, 17)), np.logspace(-8, 8, 17)
    matrix = (rows * units).T @ (rows * units)
    for part in range(3):
        least_squares.sweep(matrix, part, 3)
    assert_allclose(matrix * units * units[:, None], np.linalg.inv(rows.T @ rows), atol=1e-12)


@pytest.mark.parametrize(("error", "is_used"), [(0.995, False), (0.7, True)])
def test_the_nonlinear_candidate_must_earn_its_time(error, is_used):
    noise, stack = np.random.default_rng(3).normal(size=(1, 1, 32)), stacking.Stack((1,), 1)
    for _ in range(20):
        candidates = np.array([each * noise for each in (1, 2, error, 2, 2, 3)])
        stack.score(slice(0, 1), candidates, 0 * noise, np.ones((1, 32)), 1.0)
    stack.reweigh()
    assert stack.weights.sum() == pytest.approx(1)
    assert (stack.weights[0, 0, stacking.NONLINEAR] > 0) == is_used
