"""Cuts a stream of events into steps. A step holds the newest readings since the one before."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.recordings.events import BATCH, Events

_ROUNDING = 1000  # ns: times in a table are only this exact


class Steps(NamedTuple):
    stamps: NDArray[np.int64]
    rows: NDArray[np.float64]
    after_break: bool


class Stepper(ABC):
    """Its steps do not depend on how the events are divided among calls."""

    def __init__(self, longest_pause: int) -> None:
        self.gaps: list[tuple[int, int]] = []  # the stamps before and after each
        self._longest_pause = longest_pause
        self._unused: list[Events] = []
        self._last_step: int | None = None
        self._started = False

    @abstractmethod
    def feed(self, events: Events) -> Iterator[Steps]:
        """The steps that these events, which are in order of time, complete."""

    @abstractmethod
    def finish(self) -> Iterator[Steps]:
        """End a stretch of time. Whatever is fed next comes after a break."""

    def _gaps_in(self, stamps: NDArray[np.int64]) -> list[int]:
        """The position of each stamp that follows a gap."""
        ends: list[int] = (np.flatnonzero(np.diff(stamps) > self._longest_pause) + 1).tolist()
        self.gaps += [(int(stamps[end - 1]), int(stamps[end])) for end in ends]
        return ends

    def _emit(
        self, stamps: NDArray[np.int64], steps: NDArray[np.intp], values: NDArray[np.float64]
    ) -> Iterator[Steps]:
        """`steps` has the position in `stamps` of each row of values, in rising order."""
        for first in range(0, len(stamps), BATCH):
            part = stamps[first : first + BATCH]
            start, stop = np.searchsorted(steps, [first, first + len(part)])
            rows = _newest(values[start:stop], steps[start:stop] - first, len(part))
            yield Steps(part, rows, self._started and self._last_step is None)
            self._started, self._last_step = True, int(part[-1])


class TriggerStepper(Stepper):
    """One step on each message of the trigger, as in the node."""

    def feed(self, events: Events) -> Iterator[Steps]:
        events = Events.join([*self._unused, events])
        stamps = events.stamps[events.paces]
        steps: NDArray[np.intp] = np.cumsum(events.paces) - events.paces.astype(np.intp)
        earlier = [] if self._last_step is None else [self._last_step]
        start = 0
        for end in self._gaps_in(np.append(np.array(earlier, np.int64), stamps)):
            yield from self._emit(stamps[start : end - len(earlier)], steps - start, events.values)
            start, self._last_step = end - len(earlier), None
        yield from self._emit(stamps[start:], steps - start, events.values)
        rest = events[steps == len(stamps)]
        self._unused = []
        if len(rest):
            merged = _newest(rest.values, np.zeros(len(rest), np.intp), 1)
            self._unused = [Events(rest.stamps[-1:], rest.topics[-1:], rest.paces[-1:], merged)]

    def finish(self) -> Iterator[Steps]:
        self._unused, self._last_step = [], None
        yield from ()


class ClockStepper(Stepper):
    """One step per period.

    If it follows a source of that same period, each of its messages restarts the period. A free
    clock would put two of them in one step and none in the next whenever they jitter across it.
    """

    def __init__(self, longest_pause: int, period: int, follows: bool) -> None:
        super().__init__(longest_pause)
        self._period = period
        self._follows = follows
        self._slack = 0 if follows else min(_ROUNDING, period // 100)

    def feed(self, events: Events) -> Iterator[Steps]:
        events = Events.join([*self._unused, events])
        start = 0
        for end in self._gaps_in(events.stamps):
            yield from self._step(events[start:end], is_last=True)
            start = end
        yield from self._step(events[start:], is_last=False)

    def finish(self) -> Iterator[Steps]:
        if self._unused:
            yield from self._step(self._unused[0], is_last=True)

    def _step(self, events: Events, is_last: bool) -> Iterator[Steps]:
        stamps = self._ticks(events, is_last)
        steps = np.searchsorted(stamps, events.stamps - self._slack)
        yield from self._emit(stamps, steps, events.values)
        if is_last:
            self._unused, self._last_step = [], None
        else:
            self._unused = [events[int(np.searchsorted(steps, len(stamps))) :]]

    def _ticks(self, events: Events, is_last: bool) -> NDArray[np.int64]:
        first = events.stamps[0] if self._last_step is None else self._last_step
        end = events.stamps[-1] - self._slack
        followed = events.stamps[events.paces & self._follows]
        anchors = np.append(first, followed[np.diff(followed, prepend=first) > 0])
        # A message counts as missed once the one after it is all but due.
        silences = np.diff(anchors, append=end)
        counts = np.maximum((silences + self._period // 10) // self._period, 1)
        if is_last:
            counts[-1] = 1 - (-silences[-1] // self._period)
        since_anchor = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        ticks: NDArray[np.int64] = np.repeat(anchors, counts) + since_anchor * self._period
        if self._last_step is not None:
            ticks = ticks[1:]
        return ticks if is_last else ticks[ticks < end]


def _newest(
    values: NDArray[np.float64], steps: NDArray[np.intp], count: int
) -> NDArray[np.float64]:
    is_reading = np.isfinite(values)
    if len(steps) == count and np.all(steps[1:] > steps[:-1]):
        return np.where(is_reading, values, np.nan)
    rows = np.full((count, values.shape[1]), np.nan)
    events, columns = np.nonzero(is_reading)
    rows[steps[events], columns] = values[is_reading]  # of repeated places, the last is kept
    return rows
