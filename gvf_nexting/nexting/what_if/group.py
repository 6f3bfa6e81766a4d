"""The what-if learners of a few neighbouring signals, and the order in which they work."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.what_if import features, plans
from gvf_nexting.nexting.what_if.history import LEVEL, History
from gvf_nexting.nexting.what_if.linear import SWEEPS, LinearGVFs
from gvf_nexting.nexting.what_if.nonlinear import REPLAYED, NonlinearGVFs
from gvf_nexting.nexting.what_if.rollout import LANES, LONGEST_ROLLOUT, Roller
from gvf_nexting.nexting.what_if.stacking import HOLD, LINEAR, NONLINEAR, RECENT, Stack
from gvf_nexting.nexting.what_if.transitions import BLOCK, Transitions
from gvf_nexting.nexting.what_if.trials import Trials

_YOUNG_ROWS = 1500  # until which every block is fitted; higher is fresher, and costs time
_TURNS = 4  # blocks between fits after that; higher is staler, and costs less
_REPLAYS = 4  # rows of a block on which old rows may be learned again
_FAMILIAR = 4.0  # standard deviations of a command; higher trusts wilder plans
_IDLE_ROWS = 500  # without a new command, after which the machine is taken to be parked
_IDLE_PACE = 0.02  # of learning and forgetting while parked; higher forgets how it moves sooner
_NOT_ASKED = np.empty((0, 0, 0), np.float32)


class GroupLearner:
    """The public arrays of its `parts` are what it has learned."""

    def __init__(
        self, history: History, signals: slice, inputs: Array, bins: tuple[int, ...], stack: Stack
    ) -> None:
        """`inputs` are those that it learns from, counted from the first input."""
        self.inputs, self._inputs = inputs, history.usual.shape[2] + inputs
        self._history, self._signals = history, signals
        layout = features.new_layout(np.r_[signals], self._inputs, bins[-1])
        self._roller = Roller(layout, history.tracks, bins[-1])
        self._transitions = Transitions(history, layout, self._roller)
        self._linear = LinearGVFs(layout, self._transitions, bins[-1])
        self._nonlinear = NonlinearGVFs(history, layout, self._roller, self._transitions)
        self._trials = Trials(history, layout, self._roller, bins)
        self.stack = stack
        self.progress = np.zeros(1, np.int64)  # the stage that may come next
        self._end, self._pace = 0, 1.0
        self._stages = self._new_stages(layout.n_signals)

    def parts(self) -> dict[str, object]:
        """By name. The names are keys in stored files."""
        return {
            "group": self,
            "transitions": self._transitions,
            "linear": self._linear,
            "hold": self._linear.hold,
            "nonlinear": self._nonlinear,
            "trials": self._trials,
            "stack": self.stack,
        }

    def answer(self, moves: Array, ahead: Array, usual: Array, present: Array, out: Array) -> None:
        """Write its signals' forecasts to `out`: (plans, horizons, signals).

        `moves` are as `plans.as_moves` gives them. `usual` (horizons, signals) is the change from
        the `present` that is forecast without a plan. A candidate with no weight is not asked.
        """
        origin, shares = self._history.clock[:1] - 1, self.stack.shares(ahead)
        weights, near = self.stack.weights_at(shares), ahead
        if (last := max(ahead.tolist())) > LONGEST_ROLLOUT:
            is_far = ahead > LONGEST_ROLLOUT
            weights[is_far, :, HOLD] += weights[is_far, :, :HOLD].sum(axis=-1)
            weights[is_far, :, :HOLD], near = 0.0, np.where(is_far, 0.0, ahead)
            last = near.max()
        is_asked = np.add.reduce(weights, axis=(0, 1)).tolist()
        linear, nonlinear, limits = self._linear, _NOT_ASKED, self.stack.limits(shares)
        if is_asked[NONLINEAR]:
            nonlinear = self._nonlinear.changes(origin, moves, near)
            is_asked[LINEAR] = True
        steps, (n_steps, n_inputs, n_lanes) = np.arange(math.ceil(last) + 1.0), moves.shape
        rolled = np.empty((NONLINEAR, len(steps), weights.shape[1], LANES), np.float32)
        for c, each in enumerate((linear.weights, linear.recent_weights[0])):
            if is_asked[c]:
                self._roller.responses(origin[0], steps, each, rolled[c].reshape(-1, LANES))
        held = linear.hold.changes(self._roller.features(origin).T, ahead)
        responses = linear.hold.step_responses(ahead, n_steps)
        shape = (2 if len(nonlinear) else 1, *weights.shape[:2], n_steps * n_inputs + 1)
        gains, usual = np.empty(shape, np.float32), usual[:, self._signals].copy()
        spreads = self._transitions.spreads[-n_inputs:]
        plans.mix_responses(
            ahead, weights, rolled, held[..., 0].copy(), usual, responses, limits, spreads, gains
        )
        plans.add_up(
            moves.reshape(-1, n_lanes),
            ahead,
            n_inputs,
            gains,
            weights,
            nonlinear,
            limits,
            present,
            self._signals.start,
            np.empty((1, LANES), np.float32),
            out,
        )

    def expected_errors(self, moves: Array, ahead: Array, changes: Array) -> Array:
        """(plans, horizons, signals), like `changes`.

        They are those of the trials, or more if a command lies far outside all that were learned
        from. The excess is taken to move each signal as much as the commands have so far; one unit
        for each of its own, if that command has never moved.
        """
        history, n = self._history, changes.shape[2]
        means, spreads = self._transitions.means, self._transitions.spreads
        noise, share = self.stack.error_terms(self.stack.shares(ahead))
        tried: Array = noise + share * np.abs(changes)
        levels = history.tracks[(history.clock[0] - 1) % len(history.tracks), LEVEL]
        offsets, familiar = levels[self._inputs] - means[n:], _FAMILIAR * spreads[n:]
        extremes = [0 * offsets, moves.min(axis=0).min(axis=1), moves.max(axis=0).max(axis=1)]
        if (np.abs(offsets + extremes) <= familiar).all():
            return tried
        paths = offsets[:, None] + np.concatenate([0 * moves[:1], moves])[..., : len(changes)]
        excess = np.maximum.accumulate(np.maximum(np.abs(paths) - familiar[:, None], 0))
        acting = excess[np.minimum(np.ceil(ahead).astype(int) - 1, len(moves))]
        gains = np.divide(
            spreads[:n, None], spreads[n:], np.ones((n, len(offsets))), where=spreads[n:] > 0
        )
        return np.asarray(np.maximum(tried, (0.5 * gains @ acting).transpose(2, 0, 1)))

    def work(self, end: int, stage: int, learning: bool) -> None:
        """Do one stage of the work on the block that ends at row `end`.

        A block whose stages were cut short, as by a change of `learning`, is not finished.
        """
        if stage < len(self._stages) and stage in (0, self.progress[0]):
            job, learns = self._stages[stage]
            if learning or not learns:
                self._end = end
                self._pace = _IDLE_PACE if end - self._history.clock[2] > _IDLE_ROWS else 1.0
                job()
                self.progress[0] = stage + 1

    def catch_up(self, end: int) -> None:
        """Learn at once from the blocks that the history holds, up to row `end`."""
        for last in range(end, max(end - REPLAYED, BLOCK - 1), -BLOCK)[::-1]:
            self._linear.add_block(last, 1.0)
            self._linear.add_returns(last, 1.0)
        if self._linear.sums[0, 0]:
            self._linear.fit_recent()
            for part in range(SWEEPS):
                self._linear.invert(part)
            self._solve_hold(end)
            self._nonlinear.review_sources(end, self._linear.sums)
            for _ in range(REPLAYED // BLOCK):
                self._nonlinear.replay()
            for s in range(len(self._nonlinear.to_fit)):
                self._nonlinear.fit(s)

    def _new_stages(self, n_signals: int) -> list[tuple[Callable[[], None], bool]]:
        """A block's work in pieces of about one size, and whether each is learning.

        The candidates are tried on the block before they learn from it.
        """
        linear, nonlinear = self._linear, self._nonlinear
        trying: list[Callable[[], None]] = [
            partial(self._try, is_long, part) for is_long in (False, True) for part in range(5)
        ]
        learning: list[Callable[[], None]] = [
            lambda: linear.add_block(self._end, self._pace),
            lambda: linear.fit_recent() if linear.sums[0, 0] else None,
            self.stack.reweigh,
            lambda: linear.add_returns(self._end, self._pace),
            lambda: nonlinear.add_block(self._end, self._pace),
            *(partial(self._fit_linear, part) for part in range(SWEEPS + 1)),
            self._review_sources,
            *[nonlinear.replay] * _REPLAYS,
            *(partial(self._fit_nonlinear, s) for s in range(n_signals)),
        ]
        return [(job, False) for job in trying] + [(job, True) for job in learning]

    def _try(self, is_long: bool, part: int) -> None:
        trials, linear, nonlinear = self._trials, self._linear, self._nonlinear
        if not (due := trials.due(self._end, is_long, self._is_young())):
            return
        if part == LINEAR:
            trials.roll(*due, part, partial(self._roller.changes, weights=linear.weights))
        elif part == RECENT:
            unaware = linear.recent_weights[-1:] if is_long else linear.recent_weights[1::-1]
            trials.roll(*due, part, *(partial(self._roller.changes, weights=w) for w in unaware))
        elif part == NONLINEAR:
            trials.roll(*due, part, nonlinear.changes)
        elif part == HOLD:
            trials.hold(*due, linear.hold)
        else:
            trials.score(*due, self._end, self.stack, self._pace)

    def _is_young(self) -> bool:
        return self._pace == 1 and self._transitions.count < _YOUNG_ROWS

    def _has_turn(self, turn: int) -> bool:
        """Once a block adds little to the long sums, the fits take turns."""
        is_due = self._is_young() or (self._end // BLOCK - turn) % _TURNS == 0
        return is_due and bool(self._linear.sums[0, 0])

    def _fit_linear(self, part: int) -> None:
        if self._has_turn(0):
            self._linear.invert(part) if part < SWEEPS else self._solve_hold(self._end)

    def _solve_hold(self, end: int) -> None:
        self._linear.hold.solve(self._linear.inverse, self._roller.features(np.array([end]))[:, 0])

    def _review_sources(self) -> None:
        if self._pace == 1 and self._linear.sums[0, 0]:
            self._nonlinear.review_sources(self._end, self._linear.sums)

    def _fit_nonlinear(self, s: int) -> None:
        if self._has_turn(s) or self._nonlinear.to_fit[s]:
            self._nonlinear.fit(s)
