"""The what-if learners of a few neighbouring signals. They learn a block of rows at a time."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if import features, least_squares, stacking
from gvf_nexting.nexting.what_if.history import LEVEL, History, positions
from gvf_nexting.nexting.what_if.hold import HoldGVFs
from gvf_nexting.nexting.what_if.rollout import LONGEST_ROLLOUT, Roller

BLOCK = 32  # rows; higher costs less for each, and learns from them later
STAGES = 8  # of the work on a block, which are done on different rows
REPLAYED = 2048  # rows from which new nonlinear features are learned; higher pauses for longer
_MEMORY = 6000.0  # rows, for the weights; higher is more exact, and slower to adapt
_RECENT_MEMORY = 150.0  # the same, for the candidate that follows a changing machine
_OLD_ROWS = 20.0  # that the whole past counts as in that candidate; higher is steadier
_RIDGE = 1.5  # rows; higher expects less change while data are few
_YOUNG_ROWS = 1500  # until which every block is fitted; higher is fresher, and costs time
_FAMILIAR = 4.0  # standard deviations of a command; higher trusts wilder plans
_IDLE_ROWS = 500  # without a new command, after which the machine is taken to be parked
_IDLE_PACE = 0.02  # of learning and forgetting while parked; higher forgets how it moves sooner
_STALE = 2.5  # standard deviations that a source may drift or grow; higher rebuilds less often


class GroupLearner:
    """Public arrays, here and in `gvfs` and `stack`, are what it has learned."""

    def __init__(
        self, history: History, signals: Array, inputs: Array, bins: tuple[int, ...]
    ) -> None:
        """`inputs` are those that it learns from, counted from the first input."""
        n, self.inputs = len(signals), inputs
        self._history, self._bins = history, np.array(bins)
        self._signals, self._inputs = signals, history.usual.shape[2] + inputs
        self._layout = features.new_layout(signals, self._inputs, bins[-1])
        self._roller = Roller(self._layout, history.tracks, bins[-1])
        self._n_linear, n_features, n_sources = features.sizes(self._layout)
        self.gvfs = HoldGVFs(features.command_effects(self._layout), n, bins[-1])
        self.stack = stacking.Stack(bins, n)
        self.moments = np.zeros((2, self._n_linear + n))  # sums of the features and their squares
        self.sums, self.recent_sums = np.zeros((2, self._n_linear + n, self._n_linear + n))
        self.nonlinear_sums = np.zeros((n_features + n, n_features + n))
        self.ridges = np.ones((n, n_features))
        self.linear, self.recent = np.zeros((2, n, self._n_linear), np.float32)
        self.nonlinear = np.zeros((n, n_features), np.float32)
        self.sources = np.zeros((n_sources, self._n_linear), np.float32)
        self.sources_fitted_at = np.zeros(1)  # the rows that had been learned by then

    def answer(self, origin: Array, plans: Array, ahead: Array, usual: Array) -> Array:
        """(horizons, signals, plans): the changes from one origin. See `candidates`.

        All candidates but one are linear in the plan. So for many plans they are asked only about
        a step in each command at each time, and those responses are added up.
        """
        shares, (n_steps, n_inputs, n_plans) = self.stack.shares(ahead), plans.shape
        if n_plans <= 1 + n_steps * n_inputs:
            return self.stack.mix(shares, self.candidates(origin, plans, ahead, usual))
        sizes = (
            np.tile(
                np.maximum(np.abs(plans).max(axis=(0, 2)), self._spreads()[-n_inputs:]), n_steps
            )
            + 1e-30
        )
        units = np.insert(np.diag(sizes), 0, 0, axis=1).reshape(n_steps, n_inputs, -1)
        basis = self.candidates(origin, units.cumsum(axis=0, dtype=np.float32), ahead, usual, False)
        pair = np.array([self.stack.mix(shares, basis), basis[stacking.LINEAR]])
        responses = ((pair[..., 1:] - pair[..., :1]) / sizes).reshape(-1, len(sizes))
        added = responses.astype(np.float32) @ _steps(plans).reshape(len(sizes), -1)
        mixed, linear = pair[..., :1] + added.reshape(*pair.shape[:-1], -1)
        weights, near = (
            self.stack.weights_at(shares)[..., stacking.NONLINEAR],
            ahead <= LONGEST_ROLLOUT,
        )
        if weights[near].any():
            dissent = np.zeros_like(linear)
            dissent[near] = (
                self._roller.changes(origin, plans, ahead[near], self.nonlinear, self.sources)
                - linear[near]
            )
            mixed += weights * self.stack.bounded(shares, dissent)
        return np.asarray(mixed)

    def expected_errors(self, origin: Array, plans: Array, ahead: Array, changes: Array) -> Array:
        """Those of the trials, or more if a command lies far outside all that were learned from.

        The excess is taken to move each signal as much as the commands have so far; one unit
        for each of its own, if that command has never moved.
        """
        n, spreads = len(self._signals), self._spreads()
        means = self.moments[0, 1 + n : 1 + len(spreads)] / max(self.moments[0, 0], 1e-9)
        present = self._history.tracks[origin[0] % len(self._history.tracks), LEVEL, self._inputs]
        distances = np.abs((present - means)[:, None] + np.insert(plans, 0, 0, axis=0))
        excess = np.maximum.accumulate(np.maximum(distances - _FAMILIAR * spreads[n:, None], 0))
        acting = excess[np.minimum(np.ceil(ahead).astype(int) - 1, len(plans))]
        gains = np.divide(
            spreads[:n, None], spreads[n:], np.ones((n, len(means))), where=spreads[n:] > 0
        )
        tried = self.stack.expected_error(self.stack.shares(ahead), changes)
        return np.asarray(np.maximum(tried, 0.5 * gains @ acting))

    def candidates(
        self, origins: Array, plans: Array, ahead: Array, usual: Array, nonlinear: bool = True
    ) -> Array:
        """(candidates, horizons, signals, plans): each one's forecast of the change.

        `plans` are (steps, inputs, plans), as distances from the commands at their origins, and
        `usual` (horizons, signals, origins) is the change that was forecast without a plan.
        Without `nonlinear`, the linear candidate stands in for that one.
        """
        found = np.zeros((stacking.N_CANDIDATES, len(ahead), len(self._signals), plans.shape[2]))
        x = self._roller.features(origins, self.sources)[:, : self._n_linear]
        found[: stacking.HOLD + 1], as_usual = self.gvfs.changes(x, _steps(plans), ahead)
        found[stacking.CORRECTED] = found[stacking.HOLD] + (usual - as_usual)
        near = ahead <= LONGEST_ROLLOUT
        for k, weights in enumerate((self.linear, self.recent, self.nonlinear)[: 2 + nonlinear]):
            found[k, near] = self._roller.changes(
                origins, plans, ahead[near], weights, self.sources
            )
        if not nonlinear:
            found[stacking.NONLINEAR] = found[stacking.LINEAR]
        return found

    def work(self, end: int, stage: int, learning: bool) -> None:
        """Do one stage of the work on the block that ends at row `end`.

        The candidates are tried on the block before they learn from it.
        """
        pace = _IDLE_PACE if end - self._history.clock[2] > _IDLE_ROWS else 1.0
        turn, n_short = end // BLOCK, int(np.count_nonzero(self._bins <= BLOCK))
        if stage == 0:
            self._try(end, slice(0, n_short), pace)
        elif stage == 1:
            for b in range(n_short, len(self._bins)):
                if turn % (self._bins[b] // BLOCK) == 0:
                    self._try(end, slice(b, b + 1), pace)
        elif learning and stage == 2:
            self.stack.reweigh(slice(None))
        elif learning and stage == 3:
            self._add_block(end, pace)
        elif learning and self.sums[0, 0]:
            self._fit(end, stage, pace, self.moments[0, 0] < _YOUNG_ROWS)

    def catch_up(self, end: int) -> None:
        """Learn at once from the blocks that the history holds, up to row `end`."""
        for last in range(end, max(end - REPLAYED, BLOCK - 1), -BLOCK)[::-1]:
            self._add_block(last, 1.0)
        for stage in range(4, STAGES) if self.sums[0, 0] else ():
            self._fit(end, stage, 1.0, True)

    def _try(self, end: int, bins: slice, pace: float) -> None:
        history, ahead = self._history, self._bins[bins]
        origins = np.arange(max(end - BLOCK + 1 - ahead[-1], 0), end + 1 - ahead[0])
        if not len(origins):
            return
        due, length = origins + ahead[:, None], len(history.tracks)
        same = history.episodes[due % length] == history.episodes[origins % length]
        counts = same & (due > end - BLOCK) & (due <= end)
        commands = positions(
            history, np.minimum(origins + np.arange(ahead[-1] + 1)[:, None], end), self._inputs
        )
        plans = (commands[1:] - commands[0]).transpose(0, 2, 1).astype(np.float32, order="C")
        outcomes = positions(history, np.minimum(due, end), self._signals) - positions(
            history, origins, self._signals
        )
        usual = history.usual[origins % length, bins][..., self._signals].transpose(1, 2, 0)
        candidates = self.candidates(origins, plans, ahead.astype(float), usual)
        self.stack.score(bins, candidates, outcomes.transpose(0, 2, 1), counts, pace)

    def _add_block(self, end: int, pace: float) -> None:
        n, n_linear, keep = len(self._signals), self._n_linear, np.exp(-pace * BLOCK / _MEMORY)
        x, changes, episodes = self._transitions(end, BLOCK)
        seen = np.hstack([x[:-1, :n_linear], changes[:, :n]])
        self.moments *= keep
        self.moments += pace * np.array([seen.sum(axis=0), (seen**2).sum(axis=0)])
        weights = pace * self._weights(seen, episodes)
        linear = seen[:, :n_linear]
        least_squares.add_rows(self.sums, keep, linear, changes[:, :n], weights)
        recent_keep = np.exp(-pace * BLOCK / _RECENT_MEMORY)
        least_squares.add_rows(self.recent_sums, recent_keep, linear, changes[:, :n], weights)
        least_squares.add_rows(self.nonlinear_sums, keep, x[:-1], changes[:, :n], weights)
        self.gvfs.add_rows(keep, linear * weights[:, None], changes, episodes)

    def _fit(self, end: int, stage: int, pace: float, is_young: bool) -> None:
        """Once a block adds little to the long sums, the costly fits take turns."""
        n, n_linear, turn = len(self._signals), self._n_linear, end // BLOCK
        if stage == 4:
            both = self.recent_sums + _OLD_ROWS / self.sums[0, 0] * self.sums
            self.recent[...] = least_squares.fit(both, n_linear, _RIDGE / 10)
        elif stage == 5 and (is_young or turn % 4 == 0):
            latest = self._roller.features(np.array([end]), self.sources)[0, :n_linear]
            self.gvfs.solve(self.sums[:n_linear, :n_linear], latest)
        elif stage == 6 and (is_young or turn % 2 == 0):
            self.linear[...] = least_squares.fit(self.sums, n_linear, _RIDGE)
        elif stage == 7:
            due = [turn % n] if is_young else [turn // 2 % n] * (turn % 2)
            for s in range(n) if pace == 1 and self._refit_sources(end) else due:
                self.nonlinear[s] = least_squares.fit_relevant(
                    self.nonlinear_sums, self.ridges[s], s
                )

    def _spreads(self) -> Array:
        """The standard deviation of each column's level."""
        means, squares = self.moments[:, 1 : 1 + len(self._layout.columns)] / max(
            self.moments[0, 0], 1e-9
        )
        return np.asarray(np.sqrt(np.maximum(squares - means**2, 0)))

    def _transitions(self, end: int, count: int) -> tuple[Array, Array, Array]:
        """The features and episodes of the last `count` + 1 rows, and the changes between them."""
        rows, history = np.arange(max(end - count, 0), end + 1), self._history
        changes = np.diff(positions(history, rows, self._layout.columns), axis=0)
        episodes = history.episodes[rows % len(history.episodes)]
        return self._roller.features(rows, self.sources), changes, episodes

    def _weights(self, seen: Array, episodes: Array) -> Array:
        """Rows count for less the further out they lie, so that no crash rewrites the model."""
        means, squares = self.moments / self.moments[0, 0]
        distances = (seen - means) ** 2 / np.maximum(squares - means**2, 1e-9 * squares + 1e-200)
        far = (
            distances[:, : self._n_linear].mean(axis=1)
            + distances[:, self._n_linear :].max(axis=1) / 400
        )
        return np.asarray((episodes[1:] == episodes[:-1]) / (1 + far))

    def _refit_sources(self, end: int) -> bool:
        """Replace sources that are young or no longer fit, and learn their features again."""
        n, n_linear, count = len(self._signals), self._n_linear, self.moments[0, 0]
        means = self.sums[0, :n_linear] / self.sums[0, 0]
        covariance = self.sums[:n_linear, :n_linear] / self.sums[0, 0] - np.outer(means, means)
        levels = self.sources[: len(self._layout.columns), 1:].diagonal()
        spreads = np.sqrt(np.maximum(covariance.diagonal()[1 : 1 + len(levels)], 0))
        drifts = np.abs(self.sources[: len(levels)] @ means) + levels * spreads
        is_young = (
            2 * self.sources_fitted_at[0] <= count and self.sources_fitted_at[0] < REPLAYED / 2
        )
        if not (is_young or (drifts > _STALE).any() or ((levels == 0) & (spreads > 1e-12)).any()):
            return False
        history = self._history
        now = history.tracks[(history.clock[0] - 1) % len(history.tracks), LEVEL, self._signals]
        zeros = np.nan_to_num(now - history.trackers["last"][self._signals])
        self.sources[...] = features.new_sources(
            self._layout, self.linear, covariance, means, zeros
        )
        self.sources_fitted_at[0] = count
        x, changes, episodes = self._transitions(end, REPLAYED)
        weights = self._weights(np.hstack([x[:-1, :n_linear], changes[:, :n]]), episodes)
        least_squares.add_rows(self.nonlinear_sums, 0.0, x[:-1], changes[:, :n], weights)
        return True


def _steps(plans: Array) -> Array:
    """The changes of command that make up each plan."""
    steps = plans.copy()
    steps[1:] -= plans[:-1]
    return steps
