"""Keeps one model running while sensors turn up and their rate is still being measured."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream import scheduling
from gvf_nexting.stream.ahead.lookahead import Lookahead
from gvf_nexting.stream.columns import ColumnResolver
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.rate_meter import RateMeter
from gvf_nexting.stream.scheduler import Steps, StepScheduler
from gvf_nexting.stream.settings import MAX_RATE, NextingSettings
from gvf_nexting.stream.signals.commands import drives
from gvf_nexting.stream.signals.expansion import Columns
from gvf_nexting.stream.signals.extractors import RowExtractor
from gvf_nexting.stream.signals.messages import Message, stamp_of
from gvf_nexting.stream.signals.selectors import columns_by_topic
from gvf_nexting.stream.timing import default_rate

# Takes the model, the step's stamp in nanoseconds, the forecasts, and the stale columns if any.
Publish = Callable[[Model, int, Floats, NDArray[np.bool_] | None], None]

_HISTORY_MESSAGES, _HISTORY_BYTES = 3000, 8_000_000
_STAND_IN_RATE = 100.0  # for the frozen model that answers until the rate is known
_FASTER = 1.5  # by this factor, a late topic is worth a change of rate
_WATCH_PERIOD = 0.02  # seconds between ticks while a topic keeps the pace
_STALL = 10**8  # ns; after a longer one, the messages that queued up go before the steps they fill


class Received(NamedTuple):
    topic: str
    message: Message
    receipt: int  # nanoseconds


class LiveStream:
    """The first messages are kept. While it has them all, a new sensor or a new rate means a new
    model that learns from them, just as replay would. Later the model is widened.

    `on_change` is called whenever the columns, the rate or the pacer have changed. A `resolver`
    may have seen the first messages already. The Monitor takes its step after the forecasts have
    gone out, and `on_monitored` is then called with the step's stamp.
    """

    def __init__(
        self,
        settings: NextingSettings,
        saved: Model | None,
        publish: Publish,
        on_change: Callable[[Model], None],
        resolver: ColumnResolver | None = None,
    ) -> None:
        self.settings, self.model = settings, saved
        self.resolver = resolver or ColumnResolver(settings, saved.outline if saved else None)
        self.rate = saved.forecaster.rate if saved else settings.rate
        self.pacer = settings.trigger  # the topic whose messages the steps follow
        self.scheduler: StepScheduler | None = None
        self.lookahead: Lookahead | None = None
        self.planned_errors: Floats | None = None  # of the last forecasts, if they assumed a plan
        self.latest: dict[str, Received] = {}
        self.on_monitored: Callable[[Model, int], None] = lambda model, stamp: None
        self._publish, self._on_change = publish, on_change
        self._columns: Columns | None = None
        self._extractor = RowExtractor(())
        self._topics: dict[str, int] = {}  # the scheduler's number for each
        self._meter = RateMeter(settings.trigger)
        self._history: list[Received] | None = None if saved else []
        self._history_bytes = self._ticked = self._stamp = self._period = self._now = 0

    @property
    def tick_period(self) -> float | None:
        """How often `tick` should be called, in seconds."""
        if self.settings.trigger or not self.rate:
            return None
        keeps_pace = self._meter.rates.get(self.pacer or "", 0) > 0.9 * self.rate
        return _WATCH_PERIOD if keeps_pace else min(1 / self.rate, _WATCH_PERIOD)

    def hear(self, topic: str, message: Message, size: int, now: int) -> None:
        """Take a message of `size` bytes, received at `now` nanoseconds."""
        received, self._now = Received(topic, message, now), now
        may_differ = self.resolver.notice(topic, message) or not self._columns
        if may_differ and self.resolver.columns != self._columns:
            self._rebuild()
            if self._meter.rates:
                self._choose_pace(topic)
        if topic not in self._meter.rates and self._meter.add(topic, stamp_of(message), now):
            self._choose_pace(topic)
        self.latest[topic] = received
        if self.scheduler and self.model:
            stepped = self._step(self.model, self._schedule(self.scheduler, received))
            if topic == self.settings.trigger and not stepped:
                self._answer_between_steps(self.model, self.scheduler, received)
        if self._history is not None:
            self._history.append(received)
            self._history_bytes += size
            if len(self._history) > _HISTORY_MESSAGES or self._history_bytes > _HISTORY_BYTES:
                self._history = None

    def tick(self, now: int) -> None:
        """Take the steps that can wait no longer, or say that every signal is stale."""
        before, self._ticked, self._now = self._ticked, now, now
        if not (self.scheduler and self.model):
            return
        steps = self.scheduler.tick(min(now, before + _STALL))
        is_due = now // self._period != before // self._period
        if not self._step(self.model, steps) and is_due:
            stale, forecaster = self.scheduler.stale(now), self.model.forecaster
            if stale.all():
                self._publish(self.model, now, forecaster.forecast(forecaster.horizons), stale)

    def configure(self, settings: NextingSettings) -> None:
        if self.model:
            self.model.configure(self._in_force(settings))
        if self.rate and settings.learning != self.settings.learning:
            self._history = None  # it does not tell which part to learn from
        self.settings = settings

    def reset(self) -> None:
        if self.model:
            self.model.reset()
            self.model.forecaster.defer_what_if()
        if self._history:
            self._history.clear()

    def freeze(self) -> None:
        if not (self.model and self.rate):
            raise NextingError("nothing has been learned yet; run for longer, then freeze")
        self.model.monitor.freeze()
        self._history = None  # a model made anew from it would not be frozen

    def forget(self, topic: str) -> None:
        """Leave out whatever of a faulty topic the model does not have yet."""
        self.resolver.forget(topic, self.model.columns if self.model else [])
        self.latest.pop(topic, None)
        if self._history:
            self._history = [received for received in self._history if received.topic != topic]

    def _schedule(self, scheduler: StepScheduler, received: Received) -> Iterator[Steps]:
        topic, message, receipt = received
        if (number := self._topics.get(topic)) is None:
            return iter(())
        paces = topic == self.pacer or not (self.rate or self.settings.trigger)
        row = self._extractor.read(topic, message)
        if self.lookahead and topic in self.lookahead.input_topics:
            self.lookahead.note_commands(row, receipt)
        return scheduler.add(number, paces, stamp_of(message), receipt, row)

    def _step(self, model: Model, batches: Iterator[Steps], publishes: bool = True) -> bool:
        stepped = False
        for info, rows, stale in batches:
            for index, (stamp, after_break, is_beat, has_stale) in enumerate(info.tolist()):
                if after_break:
                    model.interrupt()
                forecasts = model.answer(row := rows[index])
                stepped, self._stamp = True, stamp
                if publishes and (is_beat or not self.settings.trigger):
                    planned = self._as_planned(forecasts)
                    self._publish(model, stamp, planned, stale[index] if has_stale else None)
                model.monitor.step(row)
                if publishes:
                    self.on_monitored(model, stamp)
        return stepped

    def _answer_between_steps(self, model: Model, scheduler: StepScheduler, got: Received) -> None:
        """A trigger that comes early is answered from the last step, by looking further ahead."""
        times = stamp_of(got.message), got.receipt
        stamp = min(times, key=lambda time: abs(time - self._stamp))
        forecaster, since = model.forecaster, max(stamp - self._stamp, 0)
        horizons = np.minimum(np.add(forecaster.horizons, since / 1e9), forecaster.max_horizon)
        stale = scheduler.stale(got.receipt)
        forecasts = self._as_planned(forecaster.forecast(horizons), since / 1e9)
        self._publish(model, self._stamp + since, forecasts, stale)

    def _as_planned(self, forecasts: Floats, since: float = 0.0) -> Floats:
        ask, self.planned_errors = self.lookahead, None
        if ask and ask.plan and ask.is_planned(self._now):
            forecasts, self.planned_errors = ask.on_plan(since, self._now)
        return forecasts

    def _choose_pace(self, topic: str) -> None:
        trigger, signals = self.settings.trigger, self._columns.signals if self._columns else ()
        fastest = self._meter.pace([trigger] if trigger else list(columns_by_topic(signals)))
        if not fastest:
            return
        before, rate = (self.rate, self.pacer), min(default_rate([fastest[1]]) or 0, MAX_RATE)
        can_change = self._history is not None and not self.settings.rate
        if not self.rate or (can_change and rate > _FASTER * self.rate):
            self.rate = rate
        self.pacer = fastest[0]
        if self.rate != before[0] or (self.pacer != before[1] and self._history is not None):
            self._rebuild()
        elif self.model and topic == self.pacer:
            self._on_change(self.model)

    def _rebuild(self) -> None:
        columns, rate = self.resolver.columns, self.rate or _STAND_IN_RATE
        if columns is None:
            return
        model, types, trigger = self.model, self.resolver.types, self.settings.trigger
        learned = model and model.forecaster.rate == rate and model.settings == self.settings
        if not (model and learned) or self._history is not None:
            model = Model(self._in_force(self.settings), *columns, rate, types)
        elif model.columns != [*columns.signals, *columns.inputs]:
            model.widen(*columns, types)

        if not self.lookahead or self.lookahead.forecaster is not model.forecaster:
            model.forecaster.defer_what_if()  # until a plan comes, or `~/now` is listened to
        self._extractor, self._period = RowExtractor(model.columns), round(1e9 / rate)
        topics = dict.fromkeys([*self._extractor.topics, *filter(None, [trigger])])
        self._topics = {topic: number for number, topic in enumerate(topics)}
        self.pacer = self.pacer or next(iter(topics))
        mode = scheduling.TRIGGERED if trigger else scheduling.PACED
        if not self.rate:
            mode |= scheduling.EVERY_MESSAGE
        commands = [drives(topic, types.get(topic, "")) for topic in topics]
        scheduler = StepScheduler(len(model.columns), len(topics), rate, mode, commands)
        plan = self.lookahead.plan if self.lookahead else None
        self.lookahead = Lookahead(model.forecaster, scheduler)
        if self._history is not None:
            newest = self._history[-1].receipt if self._history else 0
            oldest = newest - _HISTORY_MESSAGES / rate * 1e9  # bounds the steps to take
            for received in self._history:
                if trigger or received.receipt >= oldest:
                    self._step(model, self._schedule(scheduler, received), publishes=False)
        else:  # these keep their signals from going stale, but were learned already
            for received in sorted(self.latest.values(), key=lambda received: received.receipt):
                list(self._schedule(scheduler, received))
        if plan and set(plan.names) <= set(columns.inputs):
            self.lookahead.plan = plan
        self.model, self.scheduler, self._columns = model, scheduler, columns
        self._on_change(model)

    def _in_force(self, settings: NextingSettings) -> NextingSettings:
        if self.rate:
            return settings
        # Until it knows what a step is, it learns nothing and so forecasts persistence.
        return dataclasses.replace(settings, learning=False, time_scales=(), questions={})
