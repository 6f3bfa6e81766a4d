"""How to mix the candidates' forecasts for a plan, and how wrong the mix tends to be.

Each candidate is asked in hindsight what the commands that really followed would bring. The mix
is the average with the least squared error on those trials, for each signal and horizon bin.
"""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.forecasting.blend import INTERVAL_90

LINEAR, RECENT, NONLINEAR, HOLD, CORRECTED, NO_CHANGE = range(6)
N_CANDIDATES = 6
_MEMORY = 6000.0  # trials in the long record; higher ranks more surely, and adapts later
_YOUNG_SHARE = (
    0.4  # of all trials so far, while that is fewer; higher holds early errors for longer
)
_RECENT_MEMORY = 80.0  # trials in the recent record; higher is slower to drop a failing candidate
_RECENT_SHARE = 0.2  # of that record beside the long one; higher switches sooner, on noise too
_EVENNESS = 0.03  # higher spreads the weight more evenly over candidates that err alike
_MAX_DISSENT = 15.0  # times the nonlinear candidate's usual distance from the linear one
_CALIBRATION_RATE = 0.01  # per trial; higher mends the intervals' coverage sooner, and jitters
_TINY = 1e-200


class Stack:
    """Every table is by horizon bin and signal first."""

    def __init__(self, bins: tuple[int, ...], n_signals: int) -> None:
        self._log_bins, shape = np.log(bins), (len(bins), n_signals)
        self.trials = np.zeros((len(bins), 1))
        self.weights = np.zeros((*shape, N_CANDIDATES))
        self.weights[..., CORRECTED] = 1.0  # at first that is the usual forecast
        # Mean products of the candidates' errors, over the long and the recent record.
        self.products, self.recent_products = np.zeros((2, *shape, N_CANDIDATES, N_CANDIDATES))
        self.dissent = np.zeros(shape)
        # The mix's error is taken to be `noise`, and a share of the change that it forecasts.
        self.noise, self.error_by_change, self.change_squared = np.zeros((3, *shape))
        self.calibration = np.full(shape, np.sqrt(np.pi / 2))

    def shares(self, ahead: Array) -> Array:
        """(horizons, bins): what each horizon borrows from the bins, of those that have trials."""
        n_tried = max(int(np.count_nonzero(self.trials)), 1)
        place = np.interp(np.log(np.maximum(ahead, 1)), self._log_bins[:n_tried], range(n_tried))
        return np.asarray(np.maximum(1 - np.abs(place[:, None] - np.arange(len(self.trials))), 0))

    def mix(self, shares: Array, candidates: Array) -> Array:
        """(candidates, horizons, signals, plans) -> (horizons, signals, plans)"""
        dissent = self.bounded(shares, candidates[NONLINEAR] - candidates[LINEAR])
        candidates[NONLINEAR] = candidates[LINEAR] + dissent
        return np.asarray((self.weights_at(shares) @ candidates.transpose(1, 2, 0, 3))[:, :, 0])

    def weights_at(self, shares: Array) -> Array:
        """(horizons, signals, 1, candidates)"""
        weights: Array = shares @ self.weights.reshape(len(self.trials), -1)
        return weights.reshape(len(shares), self.weights.shape[1], 1, N_CANDIDATES)

    def bounded(self, shares: Array, dissent: Array) -> Array:
        """The nonlinear candidate has earned its weight only near the linear one's forecasts."""
        limit = _MAX_DISSENT * (shares @ self.dissent)[..., None]
        return np.asarray(np.minimum(np.maximum(dissent, -limit), limit))

    def expected_error(self, shares: Array, changes: Array) -> Array:
        share = self.error_by_change / (self.change_squared + _TINY)
        noise, share = (shares @ (self.calibration * each) for each in (self.noise, share))
        return np.asarray(noise[..., None] + share[..., None] * np.abs(changes))

    def score(
        self, bins: slice, candidates: Array, outcomes: Array, counts: Array, pace: float
    ) -> None:
        """Take in trials at these bins. `counts` (bins, trials) is 1 for those that count."""
        shares, n = np.eye(len(self.trials))[bins], counts.sum(axis=1, keepdims=True)
        each = (counts / np.maximum(n, 1))[:, None]
        self.trials[bins] += n
        slow = -np.expm1(-pace * n / np.minimum(_YOUNG_SHARE * self.trials[bins] + _TINY, _MEMORY))
        fast = np.maximum(-np.expm1(-n / _RECENT_MEMORY), slow)

        def follow(table: Array, rate: Array, values: Array) -> None:
            table[bins] += rate * ((values * each).sum(axis=-1) - table[bins])

        follow(self.dissent, slow, np.abs(candidates[NONLINEAR] - candidates[LINEAR]))
        mixed = self.mix(shares, candidates)
        error, size = np.abs(mixed - outcomes), np.abs(mixed)
        missed = (error > INTERVAL_90 * self.expected_error(shares, mixed)) - 0.1 * (error > 0)
        growth = np.exp(_CALIBRATION_RATE * n * (missed * each).sum(axis=-1))
        self.calibration[bins] = np.clip(self.calibration[bins] * growth, 0.2, 5.0)
        follow(self.error_by_change, slow, 0.5 * error * size)
        follow(self.change_squared, slow, size**2)
        share = self.error_by_change[bins] / (self.change_squared[bins] + _TINY)
        follow(self.noise, fast, np.maximum(error - share[..., None] * size, 0.5 * error))

        errors = (candidates - outcomes).transpose(1, 2, 0, 3)
        products = (errors * each[:, :, None]) @ errors.swapaxes(2, 3)
        for table, rate in ((self.products, slow), (self.recent_products, pace * fast)):
            table[bins] += rate[..., None, None] * (products - table[bins])

    def reweigh(self, bins: slice) -> None:
        """The least-squares average, less the candidates that it would have to subtract."""
        products = self.products[bins] + _RECENT_SHARE * self.recent_products[bins]
        sizes = np.sqrt(np.diagonal(products, axis1=2, axis2=3) + _TINY)
        alike, identity = products / sizes[..., None] / sizes[..., None, :], np.eye(N_CANDIDATES)
        inverse = weights = sizes.min(axis=-1, keepdims=True) / sizes
        for _ in range(3):
            kept = (weights > 0)[..., None]
            system = alike * kept * kept.swapaxes(2, 3) + _EVENNESS * identity
            weights = inverse * np.linalg.solve(system, inverse[..., None] * kept)[..., 0]
        weights = np.maximum(weights, 0)
        is_tried = self.trials[bins, :, None] > 0
        np.divide(weights, weights.sum(axis=-1, keepdims=True), self.weights[bins], where=is_tried)
