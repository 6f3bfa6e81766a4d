"""The GVFs of the policy "hold the command", learned from whatever the commands really did.

    V(x[t]) = Δy[t+1] + γ·V(x̃[t+1])      x̃: the next features, had the command not changed

They are solved by LSTD(1). As x̃ = x − D·Δu, that needs only the on-policy GVFs of the changes in
signals and in commands, W_y and W_u, which share one Gram matrix for all discounts:

    V = W_y − γ·W_u·r      r = Dᵀ V = (I + γ·Dᵀ W_u)⁻¹ Dᵀ W_y

Here r is the GVF of the response to a step in each command. No forecast is ever regressed on a
later command, so a controller in the loop cannot leak the future into it.
"""

import functools

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.basis import DiscountBasis, spread_discounts

_PAIRS = 16  # of conjugate discounts, of which one is learned; more follow more cycles
_HELD, _USUAL = range(2)


class HoldGVFs:
    def __init__(self, effects: Array, n_signals: int, max_steps: int) -> None:
        """`effects` is D: (features, inputs)."""
        self._effects, self._max_steps = effects, max_steps
        self._discounts = spread_discounts(max_steps, _PAIRS)
        n_features, n_inputs = effects.shape
        self.traces = np.zeros((n_features, _PAIRS), complex)
        self.returns = np.zeros((n_features, n_signals + n_inputs, _PAIRS), complex)
        self.values = np.zeros((n_features, 2, n_signals, _PAIRS), complex)  # V and W_y
        self.responses = np.zeros((n_inputs, n_signals, _PAIRS), complex)  # r

    def add_rows(self, keep: float, features: Array, changes: Array, episodes: Array) -> None:
        """Weighted features, the changes of all columns after each, and the episode after each.

        `episodes` starts with that of the first row.
        """
        n_rows, gamma = len(features), self._discounts
        powers = _powers(self._max_steps, n_rows)
        is_kept = episodes[:-1, None] == episodes[1:]
        returns = np.matmul(changes.T, (powers * is_kept[..., None]).view(float))
        added = (features.T @ returns.reshape(n_rows, -1)).view(complex)
        self.traces *= keep
        self.returns *= keep
        self.returns += added.reshape(self.returns.shape)
        self.returns += (self.traces * gamma)[:, None] * returns[0].view(complex)
        self.traces *= gamma**n_rows * is_kept[0, -1]
        self.traces += features.T @ (powers[:, -1] * is_kept[:, -1:])

    def solve(self, inverse: Array, latest: Array) -> None:
        """`inverse` is the Gram matrix's.

        The returns still open are closed by V(latest), which is one more column of D.
        """
        n_signals = self.values.shape[2]
        directions = np.column_stack([self._effects, latest])
        sums = np.concatenate([self.returns, -self.traces[:, None]], axis=1)
        solved = inverse @ sums.view(float).reshape(len(sums), -1)
        weights = np.ascontiguousarray(solved.view(complex).reshape(sums.shape).transpose(2, 0, 1))
        signals, commands = weights[..., :n_signals], weights[..., n_signals:]
        commands = commands * self._discounts[:, None, None]
        for policy, count in ((_USUAL, 1), (_HELD, directions.shape[1])):
            along, by = directions[:, -count:].T, commands[..., -count:]
            # The small ridge leaves a command that has never changed without a response.
            responses = np.linalg.solve(1.0001 * np.eye(count) + along @ by, along @ signals)
            self.values[:, policy] = (signals - by @ responses).transpose(1, 2, 0)
        self.responses[...] = responses[:, :-1].transpose(1, 2, 0)

    def changes(self, features: Array, ahead: Array) -> Array:
        """(held or as usual, horizons, signals, origins), from features (origins, features)."""
        table, basis = self.values.view(float), _sum_weights(self._max_steps, ahead.tobytes(), 0)
        values = (features @ table.reshape(len(table), -1)).reshape(-1, 2 * _PAIRS)
        changes: Array = (values @ basis[:, 0].T).reshape(len(features), *table.shape[1:3], -1)
        return changes.transpose(1, 3, 2, 0)

    def step_responses(self, ahead: Array, n_steps: int) -> Array:
        """(horizons, steps, inputs, signals): the effect of a unit change at each step."""
        basis = _sum_weights(self._max_steps, ahead.tobytes(), n_steps)[:, 1:]
        found: Array = basis @ self.responses.view(float).reshape(-1, 2 * _PAIRS).T
        return found.reshape(len(ahead), n_steps, *self.responses.shape[:2])


@functools.lru_cache(maxsize=8)
def _powers(max_steps: int, n_rows: int) -> Array:
    """[i, j, d]: how much change j counts in row i's return at discount d."""
    later = np.arange(n_rows) - np.arange(n_rows)[:, None]
    powers = spread_discounts(max_steps, _PAIRS) ** np.maximum(later, 0)[..., None]
    return np.asarray(powers * (later >= 0)[..., None])


@functools.lru_cache(maxsize=8)
def _basis(max_steps: int) -> DiscountBasis:
    return DiscountBasis.for_horizon(max_steps, _PAIRS)


@functools.lru_cache(maxsize=32)
def _sum_weights(max_steps: int, ahead: bytes, n_steps: int) -> Array:
    """[h, k]: weights over real and imaginary parts, for the change from step k to horizon h."""
    left = np.maximum(np.frombuffer(ahead)[:, None] - np.arange(n_steps + 1), 0)
    weights = _basis(max_steps).sum_weights(left.ravel())[:, :_PAIRS]
    return np.ascontiguousarray(2 * weights.conj()).view(float).reshape(*left.shape, -1)
