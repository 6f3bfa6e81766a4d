"""A control for accuracy.py, which reads a running Forecaster's insides and changes one thing."""

import numba
import numpy as np
from forecaster_cases import HORIZONS, forecaster

from gvf_nexting.nexting.forecasting.readout import STARTS
from gvf_nexting.nexting.td.gain import update_gain

_HORIZONS = tuple(HORIZONS)  # as Numba needs them


def basis_and_direct(rows):
    """By method: forecasts (steps, horizons, signals).

    "basis" is the Forecaster's first learner with no blend. "direct" has that learner's features,
    least-squares gain, cumulant and unit, and weights for each horizon in place of its GVFs.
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
    forecasts = {name: np.empty((steps, len(HORIZONS), n)) for name in ("basis", "direct")}
    for t, row in enumerate(rows):
        whole.step(row)
        standardised = state.features / np.sqrt(first.squares + 1e-140)
        features[t % ring] = standardised.clip(-config.limit, config.limit)
        learner = (covariances, first.noise, config.memory, config.ridge)
        _direct_step(t, *learner, features, gains, positions, weights, changes)
        unit = state.units[:, 0]
        forecasts["direct"][t] = row + unit * changes
        forecasts["basis"][t] = row + unit * (by_horizon @ state.values[:, : STARTS[1]].T)
    return forecasts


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
