"""The Forecaster's own kernels, each against a plain implementation."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from textbook import textbook

from gvf_nexting.nexting.basis import spread_discounts
from gvf_nexting.nexting.forecasting import analogues
from gvf_nexting.nexting.td import dense, single


@numba.njit
def single_step(bank, features, gain, cumulant):
    single.step(bank, 1, features, gain, cumulant)


@numba.njit
def follow(state, positions):
    for count, position in enumerate(positions):
        analogues.update(state, 0, position, count + 1)


@numba.njit
def analogue_change(state, ticks):
    return analogues.change(state, 0, ticks)


@pytest.mark.parametrize(("n_features", "pairs"), [(5, 8), (48, 24)])
def test_one_pass_is_true_online_td(n_features, pairs):
    random, discounts = np.random.default_rng(0), spread_discounts(50, pairs)
    x, cumulants = random.normal(size=(80, n_features)), random.normal(size=(80, 1))
    gains = x * random.uniform(0, 0.2 / n_features, n_features)
    bank, found = dense.allocate(n_features, 1, discounts, 0.9, count=2), []
    for features, gain, cumulant in zip(np.float32(x), np.float32(gains), cumulants, strict=True):
        single_step(bank, features, gain, cumulant[0])
        found.append(bank.by_gvf[1, dense.PREDICTION].copy())
    every_step = np.tile(discounts, (80, 1))
    expected, _ = textbook("true_online", x, cumulants, every_step, 0.9, 1.0, gains=gains)
    assert_allclose(found, expected[:, 0], atol=1e-4)


def test_analogues_are_the_nearest_of_each_stretch_at_its_last_turn():
    n, state = 2500, analogues.new_analogues(1)
    y = np.sin(np.arange(n) / 6) + 0.2 * np.random.default_rng(0).normal(size=n)
    follow(state, y)

    def distance(lag, count):
        ago = np.arange(600)
        return np.abs(y[count - 1 - ago] - y[count - 1 - ago - lag]) @ (29 / 30) ** ago / 30

    stretches = np.split(np.arange(1024), 16)
    lags = np.array(
        [
            min(lags[(lags >= 2) & (lags < 1008)], key=lambda lag: distance(lag, n - (n - k) % 16))
            for k, lags in enumerate(stretches)
        ]
    )
    assert_array_equal(state.lags[0], lags)
    for ticks in (1, 7.5, 100):
        old = lags[lags > ticks]
        ends = np.interp(n - 1 - old + ticks, np.arange(n), y)
        expected = np.average(ends, weights=[distance(lag, n) ** -7 for lag in old]) - y[-1]
        assert analogue_change(state, float(ticks)) == pytest.approx(expected, abs=1e-4)
