"""All that a Forecaster with inputs learns about the effect of its commands."""

import math

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.saving import arrays_of, restore
from gvf_nexting.nexting.what_if.group import GroupLearner
from gvf_nexting.nexting.what_if.history import new_history, record
from gvf_nexting.nexting.what_if.nonlinear import REPLAYED
from gvf_nexting.nexting.what_if.plans import as_moves
from gvf_nexting.nexting.what_if.relevance import MOST_INPUTS, relevant_inputs
from gvf_nexting.nexting.what_if.stacking import Stack
from gvf_nexting.nexting.what_if.transitions import BLOCK

_GROUP_SIZE = 8  # signals that inform each other; a signal's cost grows with its square
_STAGGER = 17  # rows between the blocks of neighbouring groups; odd, so that every row gets some
_REVIEW = 8  # blocks between choices among many inputs; higher notices a new one later
_SLACK = 1024  # rows of history for lags, and for those that are recorded before they are learned


class WhatIfModel:
    def __init__(self, n_signals: int, turns: Array, bins: tuple[int, ...]) -> None:
        """`turns` is a view of those after which the columns wrap, which may yet change."""
        self.ahead = np.array([0, *bins], float)  # what `observe` needs forecasts for
        length = max(REPLAYED, bins[-1] + BLOCK) + _SLACK
        self._history = new_history(length, n_signals, len(turns), len(bins))
        parts = np.array_split(np.arange(n_signals), -(-n_signals // _GROUP_SIZE))
        self._signals = [slice(int(part[0]), int(part[-1]) + 1) for part in parts]
        self._stacks = [Stack(bins, len(part)) for part in parts]
        self._n_signals, self._turns, self._bins = n_signals, turns, bins
        self._has_choice = len(turns) - n_signals > MOST_INPUTS
        inputs = np.arange(1 if self._has_choice else len(turns) - n_signals)
        self._groups = [self._new_group(g, inputs) for g in range(len(self._signals))]

    def observe(self, rows: Array, forecasts: Array, learning: bool) -> None:
        """Take in rows, and the usual forecasts after each, which end with those for `ahead`.

        On each row every group does one stage of the work on its last whole block.
        """
        start = int(self._history.clock[0])
        for t in range(len(rows)):
            record(self._history, rows[t : t + 1], forecasts[t : t + 1], self._turns)
            for g, group in enumerate(self._groups):
                stage = (start + t - g * _STAGGER) % BLOCK
                if (end := start + t - stage) >= BLOCK:
                    group.work(end, stage, learning)
                    if self._has_choice and learning and stage == BLOCK - 1:
                        self._review_inputs(g, end)

    def answer(
        self, plans: Array, ahead: Array, present: Array, usual: Array, errors: bool
    ) -> tuple[Array, Array]:
        """Forecasts and, if asked for, their expected errors: each (plans, horizons, signals).

        `usual` (horizons, signals) is the change from the `present` that is forecast with no plan.
        """
        shape = (len(plans), len(ahead), self._n_signals)
        forecasts, expected = np.empty(shape), np.empty(shape if errors else 0)
        if not forecasts.size:
            return forecasts, expected
        commands = self._history.trackers["last"][self._n_signals :]
        commands = np.where(np.isnan(commands), 0.0, commands)
        if any(turns := self._turns[self._n_signals :].tolist()):
            plans = _unwrapped(plans, commands, turns)
        moves = as_moves(plans, min(plans.shape[1], math.ceil(max(ahead.tolist()))), commands)
        for group, signals in zip(self._groups, self._signals, strict=True):
            own = moves.take(group.inputs, axis=1) if self._has_choice else moves
            group.answer(own, ahead, usual, present, forecasts)
            if errors:
                changes = forecasts[..., signals] - present[signals]
                expected[..., signals] = group.expected_errors(own, ahead, changes)
        return forecasts, expected

    def interrupt(self) -> None:
        self._history.clock[1] += 1

    def learned(self) -> dict[str, Array]:
        """Its tables by name. The names are keys in stored files."""
        tables = arrays_of(self._history)
        for g, group in enumerate(self._groups):
            for part, owner in group.parts().items():
                public = {name: table for name, table in vars(owner).items() if name[0] != "_"}
                tables |= {f"{g}.{part}.{name}": table for name, table in arrays_of(public).items()}
        return tables

    def restore(self, saved: State) -> None:
        for g in range(len(self._groups) if self._has_choice else 0):
            self._groups[g] = self._new_group(g, saved[f"{g}.group.inputs"])
        restore(self.learned(), saved)

    def _new_group(self, g: int, inputs: Array) -> GroupLearner:
        signals, stack = self._signals[g], self._stacks[g]
        return GroupLearner(self._history, signals, inputs.copy(), self._bins, stack)

    def _review_inputs(self, g: int, end: int) -> None:
        """A group that needs other inputs learns anew from the history, and keeps its trials."""
        old, turn = self._groups[g], end // BLOCK
        if turn % _REVIEW and turn & (turn - 1):  # the first reviews come at powers of two
            return
        rows = np.arange(max(end - REPLAYED, 0), end + 1)
        inputs = relevant_inputs(self._history, rows, np.r_[self._signals[g]], old.inputs)
        if inputs is not old.inputs:
            self._groups[g] = self._new_group(g, inputs)
            self._groups[g].catch_up(end)


def _unwrapped(plans: Array, commands: Array, turns: list[float]) -> Array:
    """Each angle takes the short way from the present command, and from step to step."""
    plans = plans.copy()
    for i in np.flatnonzero(turns):
        angles = np.insert(plans[..., i], 0, commands[i], axis=1)
        plans[..., i] = np.unwrap(angles, period=turns[i])[:, 1:]
    return plans
