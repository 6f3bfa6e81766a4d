"""The learners on the linear features: one-step GVFs with two memories, and the hold GVFs."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if import features, least_squares
from gvf_nexting.nexting.what_if.features import FeatureLayout
from gvf_nexting.nexting.what_if.hold import HoldGVFs
from gvf_nexting.nexting.what_if.transitions import BLOCK, MEMORY, Transitions

SWEEPS = 3  # parts in which the Gram matrix is inverted
_RECENT_MEMORY = 150.0  # rows, for the weights that follow a changing machine; higher is steadier
_OLD_ROWS = 2.0  # that the whole past counts as in those weights; higher is steadier
_RECENT_RIDGE = 0.15  # rows; higher is steadier while the machine changes, and less exact
_SURPRISING = 3.0  # times their usual error, past which those weights forget at once
_SOON = 3  # changes after the next; they show what drives a signal, with less of its noise
_OUTLIER = 0.1  # the weight of a row below which its change is left out of those
_KEPT = 4  # fits of those weights, so that a trial can use one that has not seen its outcome
# The ridge in rows, for signals that are all noise and for those that have none. Higher expects
# less change while data are few, and blurs what the commands do.
_MOST_RIDGE, _LEAST_RIDGE = 3.0, 1e-3


class LinearGVFs:
    def __init__(self, layout: FeatureLayout, transitions: Transitions, max_steps: int) -> None:
        self._transitions, n, n_linear = transitions, layout.n_signals, features.sizes(layout)[0]
        self.hold = HoldGVFs(features.command_effects(layout), n, max_steps)
        # After the features come each signal's next change and, in the long sums, those after it.
        self.sums, self.recent_sums = (np.zeros((n_linear + k * n,) * 2) for k in (2, 1))
        self.recent_errors = np.zeros(n)  # squared, of a block that is not yet learned
        self.inverse = np.zeros((n_linear, n_linear))
        self.weights = np.zeros((n, n_linear), np.float32)
        self.recent_weights = np.zeros((_KEPT, n, n_linear), np.float32)  # the newest first

    def add_block(self, end: int, pace: float) -> None:
        x, changes, weights = self._transitions.rows(end, BLOCK, pace=pace)
        usual = np.cumsum(changes * (weights > _OUTLIER)[:, None], axis=0)
        ends = np.minimum(np.arange(len(x)) + _SOON, len(x) - 1)
        soon = usual[ends] - usual[ends - _SOON]
        rows = np.concatenate([x, changes, soon], axis=1) * np.sqrt(pace * weights)[:, None]
        added, size = rows.T @ rows, len(self.recent_sums)
        self.sums *= np.exp(-pace * BLOCK / MEMORY)
        self.sums += added
        errors = weights @ (changes - x @ self.recent_weights[0].T) ** 2
        self.recent_sums *= self._recent_keep(errors, pace)
        self.recent_sums += added[:size, :size]

    def add_returns(self, end: int, pace: float) -> None:
        x, _, weights = self._transitions.rows(end, BLOCK)
        keep, weighted = np.exp(-pace * BLOCK / MEMORY), x * (pace * weights)[:, None]
        self.hold.add_rows(keep, weighted, *self._transitions.changes(end, BLOCK))

    def fit_recent(self) -> None:
        size = len(self.recent_sums)
        both = self.recent_sums + _OLD_ROWS / self.sums[0, 0] * self.sums[:size, :size]
        self.recent_weights[1:] = self.recent_weights[:-1]
        self.recent_weights[0] = least_squares.fit(both, len(self.inverse), _RECENT_RIDGE)

    def invert(self, part: int) -> None:
        """The last part also fits the weights."""
        n_linear = len(self.inverse)
        if part == 0:
            self.inverse[...] = least_squares.regular(self.sums, n_linear, self._ridge())
        least_squares.sweep(self.inverse, part, SWEEPS)
        if part == SWEEPS - 1:
            self.weights[...] = (
                self.inverse @ self.sums[:n_linear, n_linear : len(self.recent_sums)]
            ).T

    def _recent_keep(self, errors: Array, pace: float) -> float:
        """A block that those weights got far wrong shows that the rows before it are outdated."""
        keep = np.exp(-pace * BLOCK / _RECENT_MEMORY)
        surprise = np.mean(errors / (self.recent_errors + 1e-6 * errors + 1e-200))
        self.recent_errors += (1 - keep) * (errors - self.recent_errors)
        return float(keep / max(surprise / _SURPRISING, 1.0))

    def _ridge(self) -> float:
        """It falls with the share of the cleanest signal's changes that is left unexplained."""
        n_linear, changes = len(self.inverse), slice(len(self.inverse), len(self.recent_sums))
        totals = self.sums.diagonal()[changes]
        explained = (self.weights * self.sums[changes, :n_linear]).sum(axis=1)
        noise = np.abs(1 - explained / (totals + 1e-200)).min() + n_linear / self.sums[0, 0]
        return float(max(_MOST_RIDGE * min(noise, 1.0) ** 2, _LEAST_RIDGE))
