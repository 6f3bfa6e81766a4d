"""The rival that forecasts are scored against: one least-squares model for each horizon."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.jit import FAST_MATH, kernel

RIDGE = 10.0
CLIP = 5.0
WINDOWS = (1.0, 4.0, 16.0, 64.0)  # of the moving averages, in steps
FEATURES_PER_COLUMN = len(WINDOWS) + 1
MAX_COLUMNS = 200  # time and memory grow with the square of this


class DirectRLS:
    """Recursive least squares on each horizon's change `y[t + h] − y[t]`, with no forgetting.

    Its features are a bias and, for every column, the deviations from its running mean and from
    four moving averages, divided by its running standard deviation and clipped. A column that has
    no reading holds its last value. Horizons are rounded to whole steps, one at least.
    """

    def __init__(self, n_columns: int, horizon_steps: Sequence[float] | Floats) -> None:
        if not 1 <= n_columns <= MAX_COLUMNS:
            raise NextingError(f"direct RLS takes 1 to {MAX_COLUMNS} columns, not {n_columns}")
        self.horizon_steps = np.maximum(np.rint(horizon_steps), 1).astype(np.int64)
        n_features = 1 + FEATURES_PER_COLUMN * n_columns
        memory = int(self.horizon_steps.max(initial=1)) + 1
        self._moments = np.zeros((3 + len(WINDOWS), n_columns))
        self._covariance = np.eye(n_features) / RIDGE
        self._weights = np.zeros((len(self.horizon_steps), n_columns, n_features))
        self._levels = np.full((memory, n_columns), np.nan)
        self._features = np.zeros((memory, n_features))
        self._gains = np.zeros((memory, n_features))
        self._steps = 0

    def run(self, rows: ArrayLike) -> Floats:
        """(steps, columns) -> (steps, horizons, columns). The next call carries on from here."""
        table = np.array(rows, dtype=np.float64, order="C")
        n_columns = self._levels.shape[1]
        if table.ndim != 2 or table.shape[1] != n_columns:
            raise NextingError(f"rows must have shape (steps, {n_columns}), not {table.shape}")
        forecasts = np.empty((len(table), len(self.horizon_steps), n_columns))
        _run(
            table,
            self._steps,
            self.horizon_steps,
            self._moments,
            self._covariance,
            self._weights,
            self._levels,
            self._features,
            self._gains,
            forecasts,
        )
        self._steps += len(table)
        return forecasts


@kernel(fastmath=FAST_MATH)
def _run(
    rows: Floats,
    start: int,
    horizons: NDArray[np.int64],
    moments: Floats,
    covariance: Floats,
    weights: Floats,
    levels: Floats,
    features: Floats,
    gains: Floats,
    forecasts: Floats,
) -> None:
    """Every horizon's model sees the same features, only later, so they share their gains."""
    memory, n_columns = levels.shape
    for t in range(len(rows)):
        now = (start + t) % memory
        for column in range(n_columns):
            reading = rows[t, column]
            levels[now, column] = reading if abs(reading) < np.inf else levels[now - 1, column]
        _describe(levels[now], moments, features[now])
        _update_gain(covariance, features[now], gains[now])
        for h in range(len(horizons)):
            then = (now - horizons[h]) % memory
            for column in range(n_columns):
                error = levels[now, column] - levels[then, column]
                for i in range(features.shape[1]):
                    error -= weights[h, column, i] * features[then, i]
                if np.isnan(error):  # the column had no reading yet
                    error = 0.0
                change = 0.0
                for i in range(features.shape[1]):
                    weights[h, column, i] += error * gains[then, i]
                    change += weights[h, column, i] * features[now, i]
                forecasts[t, h, column] = levels[now, column] + change


@kernel
def _describe(levels: Floats, moments: Floats, features: Floats) -> None:
    """`moments` holds each column's count, mean, sum of squares and moving averages."""
    features[0] = 1.0
    for column, level in enumerate(levels):
        if np.isnan(level):
            continue
        moments[0, column] += 1
        count = moments[0, column]
        shift = level - moments[1, column]
        moments[1, column] += shift / count
        moments[2, column] += shift * (level - moments[1, column])
        spread = np.sqrt(moments[2, column] / count)
        scale = 1 / spread if spread > 0 else 0.0
        first = 1 + FEATURES_PER_COLUMN * column
        features[first] = min(max((level - moments[1, column]) * scale, -CLIP), CLIP)
        for k in range(len(WINDOWS)):
            if count == 1:
                moments[3 + k, column] = level
            deviation = level - moments[3 + k, column]
            features[first + 1 + k] = min(max(deviation * scale, -CLIP), CLIP)
            moments[3 + k, column] += deviation / WINDOWS[k]


@kernel(fastmath=FAST_MATH)
def _update_gain(covariance: Floats, features: Floats, gain: Floats) -> None:
    variance = 1.0
    for i in range(len(features)):
        total = 0.0
        for j in range(len(features)):
            total += covariance[i, j] * features[j]
        gain[i] = total
        variance += total * features[i]
    for i in range(len(features)):
        share = gain[i] / variance
        for j in range(len(features)):
            covariance[i, j] -= share * gain[j]
    for i in range(len(features)):
        gain[i] /= variance
