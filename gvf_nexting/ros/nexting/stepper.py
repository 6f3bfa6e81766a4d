"""Messages and ticks in, steps of a model out."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.ros.nexting.pacing import Metronome, TriggerClock
from gvf_nexting.stream.grid import Grid
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.signals.messages import Message
from gvf_nexting.stream.timing import longest_pause

# Takes the model, the step's time in nanoseconds, the forecasts, and the stale columns if any.
Publish = Callable[[Model, int, Floats, NDArray[np.bool_] | None], None]

EVERY_TOPIC = "*"  # as a trigger
_TOPIC_SLACK = 0.12  # seconds that a pacing topic may lag: a busy computer, or a coarse /clock
_WATCH_PERIOD = 0.02  # seconds between checks that a pacing topic has not stopped


def stamp_of(message: Message) -> int | None:
    """A message's header stamp in nanoseconds."""
    try:
        stamp = message.header.stamp
        return int(stamp.sec * 10**9 + stamp.nanosec)
    except AttributeError:
        return None


class Stepper:
    """Steps on each message of the trigger, or else at the model's rate. Times are nanoseconds."""

    def __init__(self, model: Model, trigger: str | None, publish: Publish) -> None:
        self.model, self.publish = model, publish
        self.grid = Grid(model.columns)
        self.missed_ticks = 0
        self._trigger, self._rate = trigger, model.forecaster.rate
        self._trigger_clock = TriggerClock(self._rate)
        self._last_stamp: int | None = None
        self._now = -np.inf
        self._idle = False
        self._pause = longest_pause(self._rate)
        self._forecasts = np.empty((0, 0))
        self.follow(None)

    @property
    def timer_period(self) -> float | None:
        """How often `tick` should be called, in seconds."""
        if self._trigger:
            return None
        return max(1 / self._rate, _WATCH_PERIOD) if self.pacer else 1 / self._rate

    def follow(self, pacer: str | None) -> None:
        """Step as this topic's messages arrive: a timer at its rate would lose some to jitter."""
        self.pacer = pacer
        slack = max(1.5 / self._rate, _TOPIC_SLACK) if pacer else 1 / self._rate
        self._metronome = Metronome(self._rate, slack, self._now)

    def take_over(self, old: "Stepper", latest: Mapping[str, Message]) -> None:
        """Carry on from the stepper of a model with fewer columns, with no break in between."""
        for topic, message in latest.items():
            if (age := old.grid.age(topic, old._now)) < np.inf:
                self.grid.update(topic, message, old._now - age)
        self.grid.take()  # those readings keep their signals fresh, but were learned already
        self._now = old._now
        self.follow(self.pacer)

    def hear(self, topic: str, message: Message, now: int) -> None:
        seconds = now * 1e-9
        if self._trigger is None:
            if self._catch_up(seconds):
                self._announce(now, seconds)
            self.grid.update(topic, message, seconds)
            if topic == self.pacer and self._metronome.beat(seconds):
                self._step()
                self._announce(now, seconds)
            return
        if seconds < self._now:
            self.grid.clear()
        self._now = seconds
        self.grid.update(topic, message, seconds)
        if topic == self._trigger:
            self._step_on_trigger(message, now)
        elif self._trigger == EVERY_TOPIC:
            self._step()
            self._announce(now, seconds)

    def tick(self, now: int) -> None:
        seconds = now * 1e-9
        stepped = self._catch_up(seconds)
        if self.pacer is None and self._metronome.beat(seconds):
            self._step_unless_idle(seconds)
            stepped = True
        if stepped:
            self._announce(now, seconds)

    def _step_on_trigger(self, message: Message, now: int) -> None:
        stamp = stamp_of(message)
        if self._trigger_clock.breaks((stamp or 0) * 1e-9, self._now):
            self.model.interrupt()
        self._step()
        is_unset = stamp == 0 == self._last_stamp  # a simulation's first stamp may be a true zero
        self._last_stamp = stamp
        self._announce(now if stamp is None or is_unset else stamp, self._now)

    def _catch_up(self, seconds: float) -> bool:
        """Take the steps that went by without a beat, so that a step stays one period long."""
        elapsed, self._now = seconds - self._now, seconds
        if not 0 <= elapsed <= self._pause:
            self._metronome.restart(seconds)
            self.model.interrupt()
            self.grid.clear()
        overdue = self._metronome.overdue(seconds)
        for _ in range(overdue):
            self._step_unless_idle(seconds)
            self.missed_ticks += not self._idle
        return overdue > 0

    def _step_unless_idle(self, seconds: float) -> None:
        stale = self.grid.stale(seconds)
        if stale is None or not stale.all():
            self._step()
            return
        if not self._idle:
            self.model.interrupt()
        self._idle = True
        self._forecasts = self.model.forecaster.forecast(self.model.settings.horizons)

    def _step(self) -> None:
        self._forecasts, self._idle = self.model.step(self.grid.take()), False

    def _announce(self, time: int, seconds: float) -> None:
        self.publish(self.model, time, self._forecasts, self.grid.stale(seconds))
