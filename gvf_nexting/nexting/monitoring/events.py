"""Alarms that start together, told as one event."""

from typing import Any, NamedTuple

import numpy as np

from gvf_nexting.common.arrays import Array
from gvf_nexting.common.migrations import State
from gvf_nexting.nexting.monitoring.checks import KINDS, STUCK

MOST_EVENTS = 1000  # that have ended are kept; older ones are dropped
_TOGETHER = 2.0  # seconds within which alarms start one event; higher merges separate faults


class Event(NamedTuple):
    """One fault. A time is in seconds: the index of the row among all so far, over the rate."""

    signals: tuple[str, ...]  # the likeliest culprit first
    start: float
    end: float | None  # None while it lasts
    kind: str  # jump, shift, drift, stuck or silent
    size: float  # how far it went, in multiples of what raises an alarm


class EventLog:
    def __init__(self, ended: Any = (), going: Any = ()) -> None:
        self.ended = [Event(tuple(signals), *rest) for signals, *rest in ended]
        # Each has its start, its signals still in alarm, and every signal's (blame, kind, size).
        self._going: list[State] = list(going)

    def update(self, names: list[str], signals: Array, now: float) -> bool:
        """Returns whether any alarm has started, ended or changed its kind."""
        alarmed = [names[s] for s in np.flatnonzero(signals["alarm"])]
        if not alarmed and not self._going:
            return False
        before = [(event.kind, set(event.signals)) for event in self.told()]
        self.refresh(names, signals)
        for name in alarmed:
            event = next((e for e in self._going if name in e["signs"]), None)
            if event is None:
                if not self._going or now - self._going[-1]["start"] > _TOGETHER:
                    self._going.append({"start": now, "active": [], "signs": {}})
                event = self._going[-1]
            event["signs"].setdefault(name, [0.0, 0, 0.0])
        for event in self._going:
            event["active"] = [name for name in alarmed if name in event["signs"]]
        self.refresh(names, signals)
        self.ended += [_told(event, now) for event in self._going if not event["active"]]
        self._going = [event for event in self._going if event["active"]]
        del self.ended[:-MOST_EVENTS]
        return before != [(event.kind, set(event.signals)) for event in self.told()]

    def refresh(self, names: list[str], signals: Array) -> None:
        """Bring the blame, kind and size of the alarms that are going on up to date."""
        for event in self._going:
            for name in set(event["active"]).intersection(names):
                now = signals[["blame", "kind", "size"]][names.index(name)].item()
                event["signs"][name] = list(map(max, event["signs"][name], now))

    def told(self) -> list[Event]:
        """The events that are going on."""
        return [_told(event, None) for event in self._going]

    def state(self) -> State:
        return {"ended": [[list(e.signals), *e[1:]] for e in self.ended], "going": self._going}


def _told(event: State, end: float | None) -> Event:
    signs = event["signs"]
    names = sorted(signs, key=lambda name: (signs[name][1] < STUCK, -signs[name][0]))
    size = max(sign[2] for sign in signs.values())
    return Event(tuple(names), event["start"], end, KINDS[signs[names[0]][1]], size)
