"""Readings in, steps out: one message at a time for the node, and in batches for replay."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Array, Floats
from gvf_nexting.stream import clocks, scheduling
from gvf_nexting.stream.timing import NO_STAMP, STALE_AFTER, STALE_PERIODS

_QUEUE = 2048  # readings that can wait for a late one; past that, the step is taken without it
_NUMBERS_AT_ONCE, _STEPS_AT_ONCE = 1 << 20, 4096


class Steps(NamedTuple):
    """Consecutive steps. The arrays are reused, so copy what must outlast the next call."""

    info: Array  # of scheduling.STEP
    rows: Floats  # signals, then inputs; NaN where a step had no reading
    stale: NDArray[np.bool_]  # like rows: where a column has stopped, or not yet started


class StepScheduler:
    """Its steps do not depend on how the messages are divided among calls.

    `mode` is one of `scheduling`'s. Topics are numbered from 0, and times are in nanoseconds.
    `commands` says which topics are commands, for which no step waits.
    """

    def __init__(
        self, n_columns: int, n_topics: int, rate: float, mode: int, commands: Sequence[bool] = ()
    ) -> None:
        states = np.zeros(1, scheduling.STATE)
        topics, self._tracks = np.zeros(n_topics, clocks.CLOCK), _new_tracks(n_columns + 1)
        topics["is_command"][: len(commands)] = commands
        for name in "now", "due", "stepped", "newest":
            states[name] = NO_STAMP
        states["mode"], states["period"] = mode, round(1e9 / rate)
        self._state, self._clocks = states[0], topics
        most = min(_STEPS_AT_ONCE, _NUMBERS_AT_ONCE // (n_columns + 1))
        self._info = np.zeros(most, scheduling.STEP)
        self._rows, self._stale = (
            np.empty((most + 1, n_columns + 1)),
            np.empty((most, n_columns), bool),
        )
        queue = np.empty(_QUEUE, np.int64), np.empty((_QUEUE, n_columns + 1))
        self._arrays = states, topics, self._tracks, *queue, self._info, self._rows, self._stale
        self._message, self._values = np.zeros(1, scheduling.MESSAGE), np.empty((1, n_columns))
        list(self.finish())  # which also starts the clocks, and compiles

    @property
    def missed(self) -> int:
        """The steps for which the pacer's message did not come."""
        return int(self._state["missed"])

    def feed(self, messages: Array, values: Floats) -> Iterator[Steps]:
        """`messages` are of scheduling.MESSAGE, in order of receipt, with a row of values each."""
        while True:
            taken = scheduling.run(messages, values, *self._arrays)
            if count := self._state["emitted"]:
                yield Steps(self._info[:count], self._rows[:count, :-1], self._stale[:count])
            if count < len(self._info):
                return
            messages, values = messages[taken:], values[taken:]

    def add(
        self, topic: int, paces: bool, stamp: int, receipt: int, values: Sequence[float]
    ) -> Iterator[Steps]:
        self._message[0], self._values[0] = (topic, paces, stamp, receipt), values
        return self.feed(self._message, self._values)

    def tick(self, now: int) -> Iterator[Steps]:
        """The steps that can wait no longer."""
        self._message[0] = scheduling.TICK, False, NO_STAMP, now
        return self.feed(self._message, self._values)

    def finish(self) -> Iterator[Steps]:
        """Step on what is left. Whatever is fed next comes after a break."""
        self._message[0] = scheduling.FINISH, False, NO_STAMP, NO_STAMP
        return self.feed(self._message, self._values)

    def stepped(self, otherwise: int) -> int:
        """The last step's time of receipt, if one was taken since the last break."""
        stepped = int(self._state["stepped"])
        return otherwise if stepped == NO_STAMP else stepped + int(self._state["shift"])

    def heard(self, column: int) -> int:
        """The time of receipt at which the column's newest reading was placed."""
        return int(self._tracks["heard"][column]) + int(self._state["shift"])

    def periods(self) -> Floats:
        """The seconds between each column's recent readings, or 0 while that is unknown."""
        periods: Floats = self._tracks["period"][:-1] / 1e9
        return periods

    def stale(self, now: int) -> NDArray[np.bool_]:
        """Which columns have stopped by this time of receipt, or never started, beyond jitter."""
        ages: Floats = (now - float(self._state["shift"]) - self._tracks["heard"][:-1]) / 1e9
        numbers = self._tracks["clock"][:-1]
        ages -= np.where(numbers >= 0, self._clocks["jitter"][numbers.clip(0)], 0) / 1e9
        return ages > np.maximum(STALE_AFTER, STALE_PERIODS * self.periods())


def _new_tracks(count: int) -> Array:
    tracks = np.zeros(count, scheduling.TRACK)
    tracks["heard"] = NO_STAMP
    return tracks
