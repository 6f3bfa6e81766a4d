"""How to mix the candidates' forecasts for a plan, and how wrong the mix tends to be.

The mix is the average with the least squared error on the trials, for each signal and horizon bin.
"""

import functools

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.forecasting.blend import INTERVAL_90
from gvf_nexting.nexting.what_if.rollout import LONGEST_ROLLOUT

LINEAR, RECENT, NONLINEAR, HOLD, CORRECTED, NO_CHANGE = range(6)
N_CANDIDATES = 6
REACH = (LONGEST_ROLLOUT, 100, LONGEST_ROLLOUT, *[np.inf] * 3)  # the longest bin that each serves
_MEMORY = 6000.0  # trials in the long record; higher ranks more surely, and adapts later
# While trials are few, the long record holds a share of them. The first, made while the candidates
# knew little, are soon forgotten; a higher share or a later start holds their errors for longer.
_FIRST_TRIALS, _FIRST_SHARE, _YOUNG_SHARE = 1000, 0.1, 0.4
_RECENT_MEMORY = 120.0  # trials in the recent record; higher is slower to drop a failing candidate
_RECENT_SHARE = 0.5  # of that record beside the long one; higher switches sooner, on noise too
_NOISE_MEMORY = 80.0  # trials; higher makes the expected error steadier, and slower to grow
_EVENNESS = 0.03  # higher spreads the weight more evenly over candidates that err alike
_MAX_DISSENT = 7.0  # usual errors; higher lets a rollout stray further from what it refines
_LEAST_WEIGHT = 0.03  # lower lets in candidates that err far more, and at times wildly
_WORTHWHILE = 0.04  # of the error, that the nonlinear candidate must save; higher uses it less
_NEGLIGIBLE = 1e-5  # of persistence's error; below that, nothing counts as saved
_CALIBRATION_RATE = 0.01  # per trial; higher mends the intervals' coverage sooner, and jitters
_TINY = 1e-200


class Stack:
    """Every table is by horizon bin and signal first."""

    def __init__(self, bins: tuple[int, ...], n_signals: int) -> None:
        self._bins, shape = bins, (len(bins), n_signals)
        self._serves = np.array(bins)[:, None, None] <= REACH
        self.trials = np.zeros((len(bins), 1))
        self.weights = np.zeros((*shape, N_CANDIDATES))
        self.weights[..., CORRECTED] = 1.0  # at first that is the usual forecast
        # Mean products of the candidates' errors, over the long and the recent record.
        self.products, self.recent_products = np.zeros((2, *shape, N_CANDIDATES, N_CANDIDATES))
        self.dissent = np.zeros((2, *shape))
        # The mix's error is taken to be `noise`, and a share of the change that it forecasts.
        self.noise, self.error_by_change, self.change_squared = np.zeros((3, *shape))
        self.calibration = np.full(shape, np.sqrt(np.pi / 2))

    def shares(self, ahead: Array) -> Array:
        """(horizons, bins): what each horizon borrows from the bins, of those that have trials."""
        return _shares(self._bins, max(int(np.count_nonzero(self.trials)), 1), ahead.tobytes())

    def weights_at(self, shares: Array) -> Array:
        """(horizons, signals, candidates)"""
        weights: Array = shares @ self.weights.reshape(len(self.trials), -1)
        return weights.reshape(len(shares), *self.weights.shape[1:])

    def limits(self, shares: Array) -> Array:
        """(2, horizons, signals): how far a rollout may be from the forecast that it refines.

        A rollout can run away, and one that is right lies within that forecast's errors. The first
        limit is for the linear candidates about the hold GVFs, and the second for the nonlinear
        about the linear.
        """
        limits: Array = shares @ self.dissent
        return limits

    def error_terms(self, shares: Array) -> tuple[Array, Array]:
        """(horizons, signals) twice: the expected error is the first + the second · |change|."""
        share = self.error_by_change / (self.change_squared + _TINY)
        return shares @ (self.calibration * self.noise), shares @ (self.calibration * share)

    def score(
        self, bins: slice, candidates: Array, outcomes: Array, counts: Array, pace: float
    ) -> None:
        """Take in trials at these bins. `counts` (bins, trials) is how many each counts as."""
        shares, n = np.eye(len(self.trials))[bins], counts.sum(axis=1, keepdims=True)
        each = (counts / np.maximum(n, 1))[:, None]
        self.trials[bins] += n
        trials = self.trials[bins]
        young = np.maximum(_FIRST_SHARE * trials, _YOUNG_SHARE * (trials - _FIRST_TRIALS))
        slow = -np.expm1(-pace * n / np.minimum(young + _TINY, _MEMORY))
        recent, fast = (
            np.maximum(-np.expm1(-n / m), slow) for m in (_RECENT_MEMORY, _NOISE_MEMORY)
        )

        def follow(table: Array, rate: Array, values: Array) -> None:
            table[bins] += rate * ((values * each).sum(axis=-1) - table[bins])

        dissent = candidates[NONLINEAR] - candidates[LINEAR]
        limits = self.dissent[1, bins, :, None]
        candidates[NONLINEAR] = candidates[LINEAR] + np.clip(dissent, -limits, limits)
        mixed = (self.weights[bins, :, None] @ candidates.transpose(1, 2, 0, 3))[:, :, 0]
        error, size = np.abs(mixed - outcomes), np.abs(mixed)
        noise, share = (term[..., None] for term in self.error_terms(shares))
        missed = (error > INTERVAL_90 * (noise + share * size)) - 0.1 * (error > 0)
        growth = np.exp(_CALIBRATION_RATE * n * (missed * each).sum(axis=-1))
        self.calibration[bins] = np.clip(self.calibration[bins] * growth, 0.2, 5.0)
        follow(self.error_by_change, slow, 0.5 * error * size)
        follow(self.change_squared, slow, size**2)
        share = self.error_by_change[bins] / (self.change_squared[bins] + _TINY)
        follow(self.noise, fast, np.maximum(error - share[..., None] * size, 0.5 * error))

        errors = (candidates - outcomes).transpose(1, 2, 0, 3)
        products = (errors * each[:, :, None]) @ errors.swapaxes(2, 3)
        for table, rate in ((self.products, slow), (self.recent_products, pace * recent)):
            table[bins] += rate[..., None, None] * (products - table[bins])
        held, linear = (self.products[bins, :, c, c] for c in (HOLD, LINEAR))
        self.dissent[:, bins] = _MAX_DISSENT * np.sqrt([held, np.minimum(held, linear)])

    def reweigh(self) -> None:
        """The least-squares average, less the candidates that it would have to subtract."""
        products = self.products + _RECENT_SHARE * self.recent_products
        sizes = np.sqrt(np.diagonal(products, axis1=2, axis2=3) + _TINY)
        alike, identity = products / sizes[..., None] / sizes[..., None, :], np.eye(N_CANDIDATES)
        inverse = weights = self._serves * sizes.min(axis=-1, keepdims=True) / sizes
        for _ in range(3):
            kept = (weights > 0)[..., None]
            system = alike * kept * kept.swapaxes(2, 3) + _EVENNESS * identity
            weights = inverse * np.linalg.solve(system, inverse[..., None] * kept)[..., 0]
        weights = np.maximum(weights, 0)
        weights *= weights > _LEAST_WEIGHT * weights.sum(axis=-1, keepdims=True)
        weights /= weights.sum(axis=-1, keepdims=True)
        if (tried := self.trials[:, 0] > 0).any():
            self.weights[tried] = _earned(weights[tried], products[tried])


def _earned(weights: Array, products: Array) -> Array:
    """The nonlinear candidate makes many plans slow to answer, so it must be worth that."""
    linear = weights.copy()
    linear[..., LINEAR] += linear[..., NONLINEAR]
    linear[..., NONLINEAR] = 0.0
    both = np.array([linear, weights])
    errors = np.abs(((products @ both[..., None])[..., 0] * both).sum(axis=-1))
    errors += _NEGLIGIBLE * products[..., NO_CHANGE, NO_CHANGE] + _TINY
    return weights if np.log(errors[0] / errors[1]).mean() > _WORTHWHILE else linear


@functools.lru_cache(maxsize=32)
def _shares(bins: tuple[int, ...], n_tried: int, ahead: bytes) -> Array:
    steps = np.maximum(np.frombuffer(ahead), 1)
    place = np.interp(np.log(steps), np.log(bins[:n_tried]), range(n_tried))
    return np.asarray(np.maximum(1 - np.abs(place[:, None] - np.arange(len(bins))), 0))
