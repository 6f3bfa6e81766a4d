"""Controls for accuracy.py. Each reads a running Forecaster's insides, and changes one thing."""

import numba
import numpy as np
from forecaster_cases import HORIZONS, forecaster

from gvf_nexting import DiscountBasis
from gvf_nexting.nexting.forecasting.learners import discounts_of
from gvf_nexting.nexting.forecasting.readout import STARTS
from gvf_nexting.nexting.td.gain import update_gain

DISCOUNTS = np.array([0.8, 0.95, 0.9875])
_HORIZONS = tuple(HORIZONS)  # as Numba needs them


def forecasts_and_values(rows):
    """By method: forecasts (steps, horizons, signals), and means (steps, discounts, signals).

    "basis" is the Forecaster's first learner with no blend. "direct" has that learner's features,
    least-squares gain, cumulant and unit, and weights for each horizon in place of its GVFs.
    "summed" is `Forecaster.value`. "inferred" takes it from each learner's GVFs by the paper's
    weights, and blends the learners as the forecasts nearest to the discount's time scale do.
    """
    steps, n = rows.shape
    whole = forecaster(n)
    engine = whole._engine
    state, first = engine.readout, engine.learners[0]
    config, ring = first.config, max(HORIZONS) + 1
    covariances, weights = first.covariances.copy(), np.zeros((n, len(HORIZONS), config.n_features))
    features, gains = np.zeros((2, ring, n, config.n_features), np.float32)
    positions, changes = np.zeros((ring, n)), np.zeros((len(HORIZONS), n))
    by_horizon = state.table[HORIZONS, : STARTS[1]]
    by_discount = [_value_weights(each.config, whole.max_horizon) for each in engine.learners]
    bin_ticks = state.horizon_bins["ticks"][0]
    nearest = np.abs(np.log(np.outer(1 - DISCOUNTS, bin_ticks))).argmin(axis=1)
    forecasts = {name: np.empty((steps, len(HORIZONS), n)) for name in ("all", "basis", "direct")}
    means = {name: np.empty((steps, len(DISCOUNTS), n)) for name in ("summed", "inferred")}
    for t, row in enumerate(rows):
        forecasts["all"][t] = whole.step(row)
        standardised = engine.features / np.sqrt(first.squares + 1e-140)
        features[t % ring] = standardised.clip(-config.limit, config.limit)
        learner = (covariances, first.noise, config.memory, config.ridge)
        _direct_step(t, *learner, features, gains, positions, weights, changes)
        unit = state.units[:, 0]
        forecasts["direct"][t] = row + unit * changes
        forecasts["basis"][t] = row + unit * (by_horizon @ state.values[:, : STARTS[1]].T)

        means["summed"][t] = (1 - DISCOUNTS[:, None]) * whole.value(DISCOUNTS)
        shares = state.horizon_bins["weights"][:, nearest].T * state.units.T[:, None]
        values = np.split(state.values.T, STARTS[1:-1])
        parts = zip(shares, by_discount, values, strict=True)
        means["inferred"][t] = row + sum(share * (table @ gvfs) for share, table, gvfs in parts)
    return forecasts, means


def _value_weights(config, max_steps):
    """A discounted mean lies as far from the present as the discounted sum of the changes."""
    learned = discounts_of(config, max_steps)
    weights = DiscountBasis(np.concatenate([learned, learned.conj()])).value_weights(DISCOUNTS)
    return np.ascontiguousarray(2 * weights[:, : config.pairs].conj()).view(float)


@numba.njit
def _direct_step(t, covariances, noise, memory, ridge, features, gains, positions, weights, out):
    now = t % len(features)
    for s, x in enumerate(features[now]):
        positions[now, s] = positions[now - 1, s] + x[0]
        update_gain(covariances[s], x, gains[now, s], noise[s], memory, ridge, t)
        for h, horizon in enumerate(_HORIZONS):
            then = (t - horizon) % len(features)
            error = positions[now, s] - positions[then, s]
            for i in range(x.size):
                error -= weights[s, h, i] * features[then, s, i]
            out[h, s] = 0.0
            for i in range(x.size):
                weights[s, h, i] += error * gains[then, s, i]
                out[h, s] += weights[s, h, i] * x[i]
