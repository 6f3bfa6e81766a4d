"""All that a Forecaster with inputs learns about the effect of its commands."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.storage import State
from gvf_nexting.nexting.saving import arrays_of, restore
from gvf_nexting.nexting.what_if.group import BLOCK, REPLAYED, STAGES, GroupLearner
from gvf_nexting.nexting.what_if.history import LARGEST, new_history, record
from gvf_nexting.nexting.what_if.relevance import MOST_INPUTS, relevant_inputs

_GROUP_SIZE = 8  # signals that inform each other; a signal's cost grows with its square
_STAGE_ROWS = 2  # between the stages of a block; higher learns from it later
_STAGGER = 17  # rows between the blocks of neighbouring groups; odd, so that every row gets some
_REVIEW = 8  # blocks between choices among many inputs; higher notices a new one later
_SLACK = 1024  # rows of history for lags, and for those that are recorded before they are learned


class WhatIfModel:
    def __init__(self, n_signals: int, turns: Array, bins: tuple[int, ...]) -> None:
        """`turns` is a view of those after which the columns wrap, which may yet change."""
        self.ahead = np.array([0, *bins], float)  # what `observe` needs forecasts for
        length = max(REPLAYED, bins[-1] + BLOCK) + _SLACK
        self._history = new_history(length, n_signals, len(turns), len(bins))
        self._signals = np.array_split(np.arange(n_signals), -(-n_signals // _GROUP_SIZE))
        self._n_signals, self._turns, self._bins = n_signals, turns, bins
        self._has_choice = len(turns) - n_signals > MOST_INPUTS
        inputs = np.arange(1 if self._has_choice else len(turns) - n_signals)
        self._groups = [self._new_group(g, inputs) for g in range(len(self._signals))]
        # By row of a block: the work that falls to it, so that no one step pays for it all.
        self._duties: list[list[tuple[int, int, int]]] = [[] for _ in range(BLOCK)]
        for g, stage in np.ndindex(len(self._groups), STAGES):
            delay = stage * _STAGE_ROWS
            self._duties[(g * _STAGGER + delay) % BLOCK].append((g, stage, delay))

    def observe(self, rows: Array, forecasts: Array, learning: bool) -> None:
        """Take in rows, and the usual forecasts after each, which end with those for `ahead`."""
        start, recorded = int(self._history.clock[0]), 0
        for t in range(len(rows)):
            duties = self._duties[(start + t) % BLOCK]
            if duties or t == len(rows) - 1:
                fresh, recorded = slice(recorded, t + 1), t + 1
                record(self._history, rows[fresh], forecasts[fresh], self._turns)
            for g, stage, delay in duties:
                if (end := start + t - delay) >= BLOCK:
                    self._groups[g].work(end, stage, learning)
                    if self._has_choice and learning and stage == STAGES - 1:
                        self._review_inputs(g, end)

    def answer(self, plans: Array, ahead: Array, usual: Array, errors: bool) -> tuple[Array, Array]:
        """Changes from the present and their expected errors, each (plans, horizons, signals).

        `usual` (horizons, signals) is the change that is forecast without a plan.
        """
        history, n = self._history, self._n_signals
        commands = history.trackers[n:]
        moves = plans[:, : int(np.ceil(ahead.max(initial=1)))] - np.nan_to_num(commands["last"])
        for i in np.flatnonzero(self._turns[n:]):
            turn = self._turns[n + i]
            moves[..., i] = np.unwrap(np.insert(moves[..., i], 0, 0, axis=1), period=turn)[:, 1:]
        moves = np.clip(moves, -LARGEST, LARGEST).transpose(1, 2, 0).astype(np.float32, order="C")
        origin = history.clock[:1] - 1
        changes, expected = np.zeros((2, len(ahead), n, len(plans)))
        for group, signals in zip(self._groups, self._signals, strict=True):
            own = moves.take(group.inputs, axis=1) if self._has_choice else moves
            changes[:, signals] = mixed = group.answer(origin, own, ahead, usual[:, signals, None])
            if errors:
                expected[:, signals] = group.expected_errors(origin, own, ahead, mixed)
        return changes.transpose(2, 0, 1), expected.transpose(2, 0, 1)

    def interrupt(self) -> None:
        self._history.clock[1] += 1

    def learned(self) -> dict[str, Array]:
        """Its tables by name. The names are keys in stored files."""
        tables = arrays_of(self._history)
        for g, group in enumerate(self._groups):
            for part, owner in (("", group), ("gvfs.", group.gvfs), ("stack.", group.stack)):
                public = {name: table for name, table in vars(owner).items() if name[0] != "_"}
                tables |= {f"{g}.{part}{name}": table for name, table in arrays_of(public).items()}
        return tables

    def restore(self, saved: State) -> None:
        self._groups = [self._new_group(g, saved[f"{g}.inputs"]) for g in range(len(self._groups))]
        restore(self.learned(), saved)

    def _new_group(self, g: int, inputs: Array) -> GroupLearner:
        return GroupLearner(self._history, self._signals[g], inputs.copy(), self._bins)

    def _review_inputs(self, g: int, end: int) -> None:
        """A group that needs other inputs learns anew from the history, and keeps its trials."""
        old, turn = self._groups[g], end // BLOCK
        if turn % _REVIEW and turn & (turn - 1):  # the first reviews come at powers of two
            return
        rows = np.arange(max(end - REPLAYED, 0), end + 1)
        inputs = relevant_inputs(self._history, rows, self._signals[g], old.inputs)
        if inputs is not old.inputs:
            self._groups[g] = self._new_group(g, inputs)
            self._groups[g].stack = old.stack
            self._groups[g].catch_up(end)
