"""The rival that what-if forecasts are scored against: a linear one-step model, rolled forward."""

from collections.abc import Sequence

import numpy as np

from gvf_nexting.common.arrays import Floats

LAGS = 8
RIDGE = 0.1
REFIT_ROWS = 20  # between fits; higher is quicker, and learns later


class ARX:
    """Least squares on a bias and, for each signal and command, its level and last 8 changes.

    Each feature is over its root mean square. Rows hold the signals and then the commands, with
    no reading missing. Plans and horizons are as in `Forecaster.what_if`, but count whole steps.
    """

    def __init__(self, n_signals: int, n_inputs: int) -> None:
        self._n_signals, n_features = n_signals, 1 + (LAGS + 1) * (n_signals + n_inputs)
        self._gram = np.zeros((n_features, n_features))
        self._moments, self._weights = np.zeros((2, n_features, n_signals))
        self._recent = np.empty((0, n_signals + n_inputs))

    def run(self, rows: Floats, plans: Floats, horizons: Sequence[int]) -> Floats:
        """Learn from the rows, and forecast after each on its plan: (rows, horizons, signals)."""
        forecasts = np.empty((len(rows), len(horizons), self._n_signals))
        for first in range(0, len(rows), REFIT_ROWS):
            block = slice(first, first + REFIT_ROWS)
            weights, states = self._weights, self.learn(rows[block])
            forecasts[block] = self._rolled(weights, states, plans[block], horizons)
        return forecasts

    def learn(self, rows: Floats) -> Floats:
        """Refit with these rows. Returns their states: (rows, level and changes, columns)."""
        before = self._recent if len(self._recent) else np.tile(rows[0], (LAGS + 1, 1))
        levels = np.vstack([before, rows])
        self._recent = levels[-LAGS - 1 :]
        states = _states(levels)
        features = np.column_stack([states[:-1].reshape(len(rows), -1), np.ones(len(rows))])
        self._gram += features.T @ features
        self._moments += features.T @ states[1:, 1, : self._n_signals]
        sizes = np.sqrt(np.diag(self._gram) / self._gram[-1, -1])[:, None]
        sizes[sizes == 0] = 1.0
        scaled = self._gram / sizes / sizes.T + RIDGE * np.eye(len(sizes))
        self._weights = np.linalg.solve(scaled, self._moments / sizes) / sizes
        return states[1:]

    def interrupt(self) -> None:
        """Learn no change across a gap."""
        self._recent = self._recent[:0]

    def what_if(self, plans: Floats, horizons: Sequence[int]) -> Floats:
        """(plans, steps, inputs) -> (plans, horizons, signals), from the last row."""
        states = np.repeat(_states(self._recent), len(plans), axis=0)
        return self._rolled(self._weights, states, plans, horizons)

    def _rolled(
        self, weights: Floats, states: Floats, plans: Floats, horizons: Sequence[int]
    ) -> Floats:
        n, last = self._n_signals, max(horizons)
        levels, path = states[:, 0].T.copy(), np.empty((last, self._n_signals, len(plans)))
        # The newest change comes first, so that each step's lags are one slice, with no copying.
        changes = np.empty((last + LAGS, *levels.shape))
        changes[last:] = states[:, 1:].transpose(1, 2, 0)
        on_levels, on_changes, bias = np.split(weights.T, [len(levels), -1], axis=1)
        for k, now in enumerate(range(last, 0, -1)):
            lags = changes[now : now + LAGS].reshape(-1, len(plans))
            changes[now - 1, :n] = on_levels @ levels + on_changes @ lags + bias
            changes[now - 1, n:] = plans[:, min(k, plans.shape[1] - 1)].T - levels[n:]
            levels += changes[now - 1]
            path[k] = levels[:n]
        return path[np.subtract(horizons, 1)].transpose(2, 0, 1)


def _states(levels: Floats) -> Floats:
    """For each row but the first LAGS: its levels, and its changes from the newest back."""
    changes, end = np.diff(levels, axis=0), len(levels) - 1
    lags = (changes[LAGS - 1 - lag : end - lag] for lag in range(LAGS))
    return np.stack([levels[LAGS:], *lags], axis=1)
