"""The Monitor's events in a run, placed in the recordings' own time."""

from typing import NamedTuple

from gvf_nexting.evaluation.spool import Stretch
from gvf_nexting.nexting.monitor import Monitor
from gvf_nexting.nexting.monitoring.events import Event


class Onset(NamedTuple):
    step: int  # counted over all recordings
    recording: int
    stamp: int  # ns
    start: float  # as the Monitor counts, which tells events apart


class PlacedEvents:
    """`events` holds every event that lasts into the run, as last seen, by where it started."""

    def __init__(self, monitor: Monitor) -> None:
        self.events: dict[Onset, Event] = {}
        self._monitor, self._first_step = monitor, monitor.steps
        self._onsets: dict[float, Onset] = {}

    def add(self, stretch: Stretch) -> None:
        """Call this once the Monitor has seen the stretch."""
        rate, first = self._monitor.rate, self._first_step + stretch.first_step
        for event in self._monitor.events:
            if event.end is None or round(event.end * rate) >= first:
                t = max(round(event.start * rate) - first, 0)
                onset = Onset(
                    stretch.first_step + t, stretch.recording, int(stretch.stamps[t]), event.start
                )
                onset = self._onsets.setdefault(event.start, onset)
                self.events[onset] = event._replace(start=max(event.start, self._first_step / rate))
