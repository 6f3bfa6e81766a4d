"""All that a Forecaster with inputs learns about the effect of its commands."""

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.nexting.saving import arrays_of
from gvf_nexting.nexting.what_if.group import BLOCK, REPLAYED, GroupLearner
from gvf_nexting.nexting.what_if.history import LARGEST, new_history, record

_GROUP_SIZE = 8  # signals that inform each other; a signal's cost grows with its square
_SLACK = 1024  # rows of history for lags, and for those that are recorded before they are learned


class WhatIfModel:
    def __init__(self, n_signals: int, turns: Array, bins: tuple[int, ...]) -> None:
        """`turns` is a view of those after which the columns wrap, which may yet change."""
        self.ahead = np.array([0, *bins], float)  # what `observe` needs forecasts for
        length = max(REPLAYED, bins[-1] + BLOCK) + _SLACK
        self._history = new_history(length, n_signals, len(turns), len(bins))
        self._signals = np.array_split(np.arange(n_signals), -(-n_signals // _GROUP_SIZE))
        self._groups = [GroupLearner(self._history, signals, bins) for signals in self._signals]
        self._n_signals, self._turns = n_signals, turns

    def observe(self, rows: Array, forecasts: Array, learning: bool) -> None:
        """Take in rows, and the usual forecasts after each, which end with those for `ahead`."""
        clock, first = self._history.clock, 0
        while first < len(rows):
            # Groups take turns, so that no one step pays for them all.
            turn = max(BLOCK // (1 << (len(self._groups) - 1).bit_length()), 1)
            last = first + turn - (int(clock[0]) - 1) % turn
            record(self._history, rows[first:last], forecasts[first:last], self._turns)
            first, end = last, int(clock[0]) - 1
            if end % turn == 0 and end >= BLOCK:
                for group in self._groups[end % BLOCK // turn :: BLOCK // turn]:
                    group.take_block(end, learning)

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
            changes[:, signals] = mixed = group.answer(
                origin, moves, ahead, usual[:, signals, None]
            )
            if errors:
                expected[:, signals] = group.expected_errors(origin, moves, ahead, mixed)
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
