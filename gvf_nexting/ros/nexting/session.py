"""Keeps one model running while sensors turn up and their rate is still being measured."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from gvf_nexting.ros.nexting.lineup import Lineup
from gvf_nexting.ros.nexting.pacing import RateMeter
from gvf_nexting.ros.nexting.stepper import EVERY_TOPIC, Publish, Stepper, stamp_of
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import MAX_RATE, NextingSettings
from gvf_nexting.stream.signals.expansion import Columns
from gvf_nexting.stream.signals.messages import Message

_TAPE_MESSAGES, _TAPE_BYTES = 3000, 8_000_000
_STAND_IN_RATE = 100.0  # for the frozen model that answers until the rate is known
_FASTER = 1.5  # by this factor, a late topic is worth a change of rate


class _Heard(NamedTuple):
    topic: str
    message: Message
    now: int


class Session:
    """The first messages are kept on a tape. While it holds them all, a new sensor or a new rate
    means a new model that learns from the tape, just as replay would. Later the model is widened.

    `on_change` is called whenever the columns, the rate or the pacing have changed.
    """

    def __init__(
        self,
        settings: NextingSettings,
        saved: Model | None,
        publish: Publish,
        on_change: Callable[[Stepper], None],
    ) -> None:
        self.settings, self.model = settings, saved
        self.lineup = Lineup(settings, saved)
        self.rate = saved.forecaster.rate if saved else settings.rate
        self.stepper: Stepper | None = None
        self.latest: dict[str, Message] = {}
        self._publish, self._on_change = publish, on_change
        self._columns: Columns | None = None
        self._measures = not (settings.trigger and self.rate)
        self._meter = RateMeter(settings.trigger)
        self._tape: list[_Heard] | None = None if saved else []
        self._tape_bytes = 0

    def hear(self, topic: str, message: Message, size: int, now: int) -> None:
        """Take a message of `size` bytes, received at `now` nanoseconds."""
        self.latest[topic] = message
        if self.lineup.notice(topic, message) and self.lineup.columns != self._columns:
            self._rebuild(now)
        if self._measures and topic not in self._meter.measured:
            self._measure(topic, message, now)
        if self.stepper:
            self.stepper.hear(topic, message, now)
        if self._tape is not None:
            self._tape.append(_Heard(topic, message, now))
            self._tape_bytes += size
            if len(self._tape) > _TAPE_MESSAGES or self._tape_bytes > _TAPE_BYTES:
                self._tape = None

    def configure(self, settings: NextingSettings) -> None:
        if self.model:
            self.model.configure(self._in_force(settings))
        if self.rate and settings.learning != self.settings.learning:
            self._tape = None  # it does not tell which part to learn from
        self.settings = settings

    def reset(self) -> None:
        if self.model:
            self.model.reset()
        if self._tape:
            self._tape.clear()

    def forget(self, topic: str) -> None:
        """Leave out whatever of a faulty topic the model does not have yet."""
        self.lineup.forget(topic, self.model.columns if self.model else [])
        self.latest.pop(topic, None)
        if self._tape:
            self._tape = [heard for heard in self._tape if heard.topic != topic]

    def _measure(self, topic: str, message: Message, now: int) -> None:
        trigger = self.settings.trigger
        if trigger and topic != trigger:
            return
        if not self._meter.add(topic, now * 1e-9, (stamp_of(message) or 0) * 1e-9):
            return
        rate = min(self._meter.rate() or 0, MAX_RATE)
        can_change = self._tape is not None and not self.settings.rate
        if rate and (not self.rate or (can_change and rate > _FASTER * self.rate)):
            self.rate = rate
            self._rebuild(now)
        elif self.stepper and self.rate and not trigger and not self.stepper.pacer:
            self.stepper.follow(self._meter.pacer(self.rate))
            if self.stepper.pacer:
                self._on_change(self.stepper)

    def _rebuild(self, now: int) -> None:
        columns, rate = self.lineup.columns, self.rate or _STAND_IN_RATE
        if columns is None:
            return
        model, types = self.model, self.lineup.types
        learned = model and model.forecaster.rate == rate and model.settings == self.settings
        if not (model and learned) or self._tape is not None:
            model = Model(self._in_force(self.settings), *columns, rate, types)
        elif model.columns != [*columns.signals, *columns.inputs]:
            model.widen(*columns, types)

        trigger = self.settings.trigger or (None if self.rate else EVERY_TOPIC)
        stepper = Stepper(model, trigger, lambda *_: None)
        if not trigger:
            stepper.follow(self._meter.pacer(rate))
        oldest = 0 if trigger else now - _TAPE_MESSAGES / rate * 1e9  # bounds the steps to take
        for heard in self._tape or ():
            if heard.now >= oldest:
                stepper.hear(*heard)
        stepper.missed_ticks = self.stepper.missed_ticks if self.stepper else 0  # not the tape's
        if self._tape is None and self.stepper:
            stepper.take_over(self.stepper, self.latest)
        stepper.publish = self._publish
        self.model, self.stepper, self._columns = model, stepper, columns
        self._on_change(stepper)

    def _in_force(self, settings: NextingSettings) -> NextingSettings:
        if self.rate:
            return settings
        # Until it knows what a step is, it learns nothing and so forecasts persistence.
        return dataclasses.replace(settings, learning=False, time_scales=(), questions={})
