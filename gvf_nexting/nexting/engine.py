"""The Forecaster's arithmetic: GVFs of each signal's increments, read out through the basis."""

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.jit import kernel
from gvf_nexting.nexting.basis import DiscountBasis
from gvf_nexting.storage import State

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
WINDOWS = (1.0, 2.0, 4.0, 16.0, 64.0)


class Engine:
    def __init__(self, n_signals: int, wraps: NDArray[np.bool_], reach: float) -> None:
        self._basis = DiscountBasis.for_horizon(max(reach, 1))
        self._wraps = wraps[:n_signals].copy()
        n, k = len(WINDOWS), len(self._basis.discounts) // 2
        self._discounts = self._basis.discounts[:k].copy()
        self._reach = reach
        self._readouts: dict[bytes, Complexes] = {}
        self.steps = 0
        self._stats = np.zeros((4, n_signals))  # level, variance, surprise, continuing
        self._stats[0] = np.nan
        self._features = np.zeros((n_signals, n))
        self._covariance = np.tile(0.001 * np.eye(n), (n_signals, 1, 1))
        self._gvfs = np.zeros((n_signals, 2 * n + 2, k), complex)

    def run(self, rows: Floats, ahead: Floats, learning: bool) -> Floats:
        key = ahead.tobytes()
        if key not in self._readouts:
            self._readouts = {key: 2 * self._basis.sum_weights(ahead)[:, : len(self._discounts)]}
        out = np.empty((len(rows), len(ahead), len(self._wraps)))
        arrays = self._stats, self._features, self._covariance, self._gvfs
        _run(rows, self._wraps, self._discounts, self._readouts[key], learning, *arrays, out)
        self.steps += len(rows)
        return out

    def outlook(
        self, rows: Floats, ahead: Floats, discounts: Floats, learning: bool
    ) -> tuple[Floats, Floats, Floats, Floats]:
        n = len(self._wraps)
        forecasts, errors = np.empty((2, len(rows), len(ahead), n))
        surprise, values = np.empty((len(rows), n)), np.empty((len(rows), len(discounts), n))
        for t in range(len(rows)):
            forecasts[t] = self.run(rows[t : t + 1], ahead, learning)[0]
            errors[t], surprise[t] = self.expected_error(ahead), self.surprise()
            if len(discounts):
                values[t] = self.value(discounts)
        return forecasts, errors, surprise, values

    def forecast(self, ahead: Floats) -> Floats:
        level = self._stats[0] + self._read(self._basis.sum_weights(ahead))
        return np.asarray(np.where(self._wraps, (level + np.pi) % (2 * np.pi) - np.pi, level))

    def value(self, discounts: Floats) -> Floats:
        level = self._stats[0] + self._read(self._basis.value_weights(discounts))
        return np.asarray(level / (1 - discounts[:, None]))

    def expected_error(self, ahead: Floats) -> Floats:
        return np.asarray(np.sqrt(ahead[:, None] * self._stats[1]) + 0 * self._stats[0])

    def surprise(self) -> Floats:
        return np.array(self._stats[2])

    def skill(self, ahead: Floats) -> Floats:
        return np.full((len(ahead), len(self._wraps)), np.nan)

    def interrupt(self) -> None:
        self._stats[3] = 0

    def state(self) -> State:
        return {"steps": self.steps, **{name: getattr(self, name).copy() for name in _ARRAYS}}

    def restore(self, state: State) -> None:
        self.steps = int(state["steps"])
        for name in _ARRAYS:
            getattr(self, name)[...] = state[name]

    def _read(self, weights: Complexes) -> Floats:
        return np.asarray(
            2
            * (weights[:, : len(self._discounts)] @ self._gvfs[:, -1].T).real
            * np.sqrt(self._stats[1])
        )


_ARRAYS = ("_stats", "_features", "_covariance", "_gvfs")


@kernel
def _run(
    rows: Floats,
    wraps: NDArray[np.bool_],
    discounts: Complexes,
    readout: Complexes,
    learning: bool,
    stats: Floats,
    features: Floats,
    covariance: Floats,
    gvfs: Complexes,
    out: Floats,
) -> None:
    n = features.shape[1]
    gain, before = np.zeros(n), np.zeros(n)
    for t in range(len(rows)):
        for s in range(len(wraps)):
            x, p, g = features[s], covariance[s], gvfs[s]
            if np.isfinite(rows[t, s]):
                change = rows[t, s] - stats[0, s] if stats[3, s] else 0.0
                if wraps[s]:
                    change = (change + np.pi) % (2 * np.pi) - np.pi
                if not stats[3, s]:
                    x[:] = 0
                    g[n:] = 0
                stats[2, s] = abs(change) / np.sqrt(stats[1, s] + 1e-300) if stats[1, s] else 0
                stats[1, s] += (change**2 - stats[1, s]) / (stats[3, s] + 1)
                stats[0, s], stats[3, s] = rows[t, s], stats[3, s] + 1
                change /= np.sqrt(stats[1, s] + 1e-300)
                change = min(max(change, -8.0), 8.0)
                total = 1.0
                for i in range(n):
                    before[i] = x[i]
                    gain[i] = 0.0
                    for j in range(n):
                        gain[i] += learning * p[i, j] * x[j]
                    total += gain[i] * x[i]
                for i in range(n):
                    for j in range(n):
                        p[i, j] -= gain[i] * gain[j] / total
                    x[i] = x[i] * (1 - 1 / WINDOWS[i]) + change
                for k, discount in enumerate(discounts):
                    ahead, overlap = 0j, 0j
                    for i in range(n):
                        ahead += g[i, k] * x[i]
                        overlap += g[n + i, k] * before[i]
                    error, drift = change + discount * ahead - g[-2, k], g[-1, k] - g[-2, k]
                    g[-2, k], g[-1, k] = ahead, 0
                    for i in range(n):
                        step = gain[i] / total
                        g[n + i, k] = discount * g[n + i, k] + step * (1 - discount * overlap)
                        g[i, k] += learning * error * g[n + i, k] - drift * step
                        g[-1, k] += g[i, k] * x[i]
            for h in range(len(readout)):
                level = stats[0, s]
                for k in range(len(discounts)):
                    level += (readout[h, k] * g[-1, k]).real * np.sqrt(stats[1, s])
                out[t, h, s] = (level + np.pi) % (2 * np.pi) - np.pi if wraps[s] else level
