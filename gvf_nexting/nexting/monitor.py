"""Alarms for signals that stop behaving as they did, whatever the robot is told to do."""

import copy
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gvf_nexting.common.errors import NextingError
from gvf_nexting.common.migrations import State
from gvf_nexting.nexting.checks import as_array, as_positive
from gvf_nexting.nexting.forecaster import _check_columns, _names
from gvf_nexting.nexting.monitoring import checks, limits, reference
from gvf_nexting.nexting.monitoring.events import Event, EventLog
from gvf_nexting.nexting.monitoring.tables import copy_signals, new_tables
from gvf_nexting.nexting.saving import Saveable, restore, snapshot

_SETTINGS = ("signals", "rate", "inputs", "angles", "wandering")
_FEWEST_TICKS = 32  # learned from, before it may be frozen


class Monitor(Saveable):
    """Learns what is normal for each signal, and raises an alarm for as long as it is not.

    Rows are a Forecaster's: one reading for each signal, then one for each input, with NaN for
    no reading. What the inputs explain is no fault. `angles` names the columns that wrap.
    `wandering` names signals that depend on where the robot is, whose level is never judged.
    """

    KIND, VERSION = "monitor", 1

    def __init__(
        self,
        signals: Sequence[str],
        rate: float,
        inputs: Sequence[str] = (),
        *,
        angles: Sequence[str] = (),
        wandering: Sequence[str] = (),
    ) -> None:
        self.signals = _names(signals, "signals")
        self.inputs = _names(inputs, "inputs")
        self.angles = _names(angles, "angles")
        _check_columns(self.signals, self.inputs, self.angles)
        self.wandering = _names(wandering, "wandering")
        if unknown := sorted(set(self.wandering) - set(self.signals)):
            raise NextingError(f'wandering "{unknown[0]}" is not a signal: {self.signals}')
        self._width = len(self.signals) + len(self.inputs)
        self.rate = as_positive("rate", rate)
        self.revision = 0  # goes up whenever an event starts, ends, or changes its kind or signals
        self.reset()

    def step(self, row: ArrayLike) -> NDArray[np.bool_]:
        """(columns,) -> (signals,): which signals are in alarm after this row."""
        alarms = np.empty((1, len(self.signals)), bool)
        if self._check(as_array("row", row, np.float64, (self._width,))[None], alarms):
            alarms[0] = self._catch_up()
        return alarms.ravel()

    def run(self, rows: ArrayLike) -> NDArray[np.bool_]:
        """(steps, columns) -> (steps, signals): the same as repeated `step`."""
        table = as_array("rows", rows, np.float64, ("steps", self._width))
        alarms, done = np.empty((len(table), len(self.signals)), bool), 0
        while taken := self._check(table[done:], alarms[done:]):
            done += taken
            alarms[done - 1] = self._catch_up()
        return alarms

    @property
    def events(self) -> list[Event]:
        """The faults so far, in the order in which they started."""
        going = self.ongoing
        return sorted([*self._log.ended, *going], key=lambda event: event.start)

    @property
    def ongoing(self) -> list[Event]:
        """The events that have not ended."""
        self._log.refresh(self.signals, self._tables.signals)
        return self._log.told()

    @property
    def steps(self) -> int:
        return int(self._tables.clock["steps"][0])

    @property
    def frozen(self) -> bool:
        return bool(self._tables.clock["frozen"][0])

    def freeze(self) -> None:
        """What came so far was healthy: learn the last of it, and hold to that from here on."""
        tables = self._tables
        if self._memory.gram[0, 0] < _FEWEST_TICKS:
            raise NextingError(
                f"{self.steps} steps are too few to tell what is normal; freeze later"
            )
        tables.clock["frozen"] = True
        for name in ("alarm", "score", "own_score", "unease", "bias", "tainted", "distrust"):
            tables.signals[name] = 0
        for _ in range(2):
            reference.learn(tables, self._memory)
        self._catch_up()

    def interrupt(self) -> None:
        """Mark a gap or a jump in time, so that no change across it is taken for a fault."""
        self._tables.signals["run"] = self._tables.signals["age"] = 0

    def reset(self) -> None:
        """Forget everything, and learn what is normal afresh."""
        wraps = np.isin([*self.signals, *self.inputs], self.angles)
        wandering = [self.signals.index(name) for name in self.wandering]
        self._tables, self._memory = new_tables(len(self.signals), wraps, self.rate, wandering)
        self._check = checks.bind(self._tables)
        self._log = EventLog()
        self.revision += 1
        reference.learn(self._tables, self._memory)

    def widened(
        self,
        signals: Sequence[str],
        inputs: Sequence[str] = (),
        angles: Sequence[str] = (),
        wandering: Sequence[str] = (),
    ) -> "Monitor":
        """A monitor of other columns. With the same inputs, its signals keep their reference."""
        wider = Monitor(signals, self.rate, inputs, angles=angles, wandering=wandering)
        if wider.inputs == self.inputs:
            kept = [name for name in self.signals if name in wider.signals]
            old, new = ([each.signals.index(name) for name in kept] for each in (self, wider))
            copy_signals((self._tables, self._memory), (wider._tables, wider._memory), old, new)
            reference.refit(wider._tables, wider._memory)
        wider._tables.clock["steps"] = self.steps
        wider._log = EventLog(**copy.deepcopy(self._log.state()))
        wider._catch_up()
        return wider

    def _catch_up(self) -> NDArray[np.bool_]:
        """Do what the kernel has stopped for, and return the alarms that still stand."""
        clock = self._tables.clock[0]
        now = (int(clock["steps"]) - 1) / self.rate
        limits.accept_motion(self._tables, self._memory)
        self.revision += self._log.update(self.signals, self._tables.signals, now)
        if clock["filled"] >= clock["block"]:
            reference.learn(self._tables, self._memory)
        return self._tables.signals["alarm"].astype(bool)

    def _state(self) -> State:
        return {
            "settings": {name: copy.copy(getattr(self, name)) for name in _SETTINGS},
            "tables": snapshot(self._tables),
            "memory": snapshot(self._memory),
            "events": copy.deepcopy(self._log.state()),
        }

    @classmethod
    def _restored(cls, state: State) -> "Monitor":
        monitor = cls(**state["settings"])
        restore(monitor._tables, state["tables"])
        restore(monitor._memory, state["memory"])
        monitor._log = EventLog(**copy.deepcopy(state["events"]))
        return monitor
