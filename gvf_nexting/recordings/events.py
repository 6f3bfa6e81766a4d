"""Messages or table rows in bulk, and their way from the file's order into the order of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.phrases import counted

BATCH = 4096  # events: enough to hide the cost of a NumPy call
EARLIEST, LATEST = -(2**62), 2**63 - 1


@dataclass(frozen=True)
class Events:
    stamps: NDArray[np.int64]  # of receipt, in nanoseconds
    topics: NDArray[np.intp]  # counted from 0
    paces: NDArray[np.bool_]  # whether it comes from the source that the steps can follow
    values: NDArray[Any]  # a row each, NaN where it has no reading
    headers: NDArray[np.int64] | None = None  # the messages' own stamps, if they may differ

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, which: slice | NDArray[Any]) -> "Events":
        return Events(*(array[which] for array in self._arrays()))

    @staticmethod
    def join(parts: Sequence["Events"]) -> "Events":
        if len(parts) == 1:
            return parts[0]
        return Events(*map(np.concatenate, zip(*map(Events._arrays, parts), strict=True)))

    def _arrays(self) -> list[NDArray[Any]]:
        return [array for array in vars(self).values() if array is not None]

    def sorted(self) -> "Events":
        if np.all(self.stamps[1:] >= self.stamps[:-1]):
            return self
        return self[np.argsort(self.stamps, kind="stable")]


class Batch(NamedTuple):
    events: Events
    progress: float  # the fraction of the recording read so far
    floor: int = EARLIEST  # no later batch has an earlier stamp


class Timeline:
    """Sorts events by time, except across a rewind, and counts what was irregular.

    A rewind is one topic's own time going back by more than the tolerance. Topics may be written
    in any order among themselves, as in a bag that was merged from several.
    """

    def __init__(self, tolerance: int) -> None:
        self.progress = 0.0
        self.repeats = self.late = self.rewinds = 0
        self._tolerance = tolerance
        self._newest: dict[int, int] = {}
        self._waiting: list[Events] = []

    def order(self, batches: Iterable[Batch], topics: int) -> Iterator[Events | None]:
        """Events in order of time. None ends each stretch of it: at a rewind, and at the end."""
        for events, self.progress, floor in batches:
            while (rewind := self._admit(events)) < len(events):
                yield from self._release(LATEST)
                yield None
                self.rewinds += 1
                self._newest.clear()
                events = events[rewind:]
            if len(self._newest) == topics:
                floor = max(floor, min(self._newest.values()) - self._tolerance)
            yield from self._release(floor)
        yield from self._release(LATEST)
        yield None

    def notes(self) -> Iterator[str]:
        if self.rewinds:
            yield (
                f"Time jumps back {counted(self.rewinds, 'time')}; each stretch is replayed in "
                "turn, and no forecast is scored across a jump."
            )
        if self.late:
            yield f"Put {counted(self.late, 'reading')} back into the order of time."
        if self.repeats:
            yield (
                f"Found {counted(self.repeats, 'repeated stamp')}; of the readings within one "
                "step, the last is used."
            )

    def _admit(self, events: Events) -> int:
        """Queue the events before the first rewind, and say how many they are."""
        newest = np.empty(len(events), np.int64)  # of each event's topic, before that event
        for topic in np.flatnonzero(np.bincount(events.topics)).tolist():
            own = events.topics == topic
            stamps = np.append(self._newest.get(topic, EARLIEST), events.stamps[own])
            running = np.maximum.accumulate(stamps)
            newest[own], self._newest[topic] = running[:-1], int(running[-1])
        rewinds = np.flatnonzero(events.stamps < newest - self._tolerance)
        count = int(rewinds[0]) if len(rewinds) else len(events)
        self.repeats += int(np.count_nonzero(events.stamps[:count] == newest[:count]))
        self.late += int(np.count_nonzero(events.stamps[:count] < newest[:count]))
        if count:
            self._waiting.append(events[:count].sorted())
        return count

    def _release(self, floor: int) -> Iterator[Events]:
        while due := [part for part in self._waiting if part.stamps[0] < floor]:
            # Stop at the end of the part that ends first, to merge little at a time.
            limit = min(floor, 1 + min(int(part.stamps[-1]) for part in due))
            released, kept = [], []
            for part in self._waiting:
                if part.stamps[0] >= limit:
                    kept.append(part)
                    continue
                cut = int(np.searchsorted(part.stamps, limit))
                released.append(part[:cut])
                if cut < len(part):
                    kept.append(part[cut:])
            self._waiting = kept
            yield Events.join(released).sorted()
