"""The nexting node: sensor topics in, forecasts out."""

import array
import dataclasses
import functools
import gc
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node

from gvf_nexting.common import late_kernels, parameters
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.checkpoints import Checkpoints, Writer
from gvf_nexting.ros.compilation import Compilation
from gvf_nexting.ros.nexting.decoding import UNREADABLE, decoder
from gvf_nexting.ros.nexting.names import with_resolved_topics
from gvf_nexting.ros.nexting.outputs import OutputPublishers
from gvf_nexting.ros.nexting.subscriptions import Subscriptions
from gvf_nexting.ros.runtime import declare_settings, run_node, steady_clock
from gvf_nexting.stream.columns import ColumnResolver
from gvf_nexting.stream.echo import Backlog, Echo, Kept
from gvf_nexting.stream.outline import Outline, load_state, save_state
from gvf_nexting.stream.resuming import resume
from gvf_nexting.stream.settings import CHANGEABLE, NO_INPUTS, NextingSettings
from gvf_nexting.stream.signals.messages import Message

if TYPE_CHECKING:
    from gvf_nexting.ros.nexting.forecasting import Forecasting

_POLL_PERIOD = 0.2
_START_UP_SECONDS = 10.0  # a selector can be checked only once DDS has found its topic
_HEAD_START_SECONDS = 0.5  # for the first answer, before loading kernels competes with it
_CATCH_UP_SECONDS = 0.005  # spent on the backlog at a time; higher delays the echo for longer


class NextingNode(Node):
    """It echoes its readings and keeps them, until the kernels are ready and have caught up.

    Nothing that this module imports may import Numba, which takes longer than a node's start.
    """

    def __init__(self) -> None:
        super().__init__("nexting")
        self.failure: NextingError | None = None
        settings = with_resolved_topics(self, declare_settings(self, NextingSettings))
        self._checkpoints = Checkpoints(
            self, settings.checkpoint, settings.checkpoint_period, self._snapshot
        )
        self._saved = self._checkpoints.load(load_state)
        self._outline = outline = Outline.from_state(self._saved) if self._saved else None
        if outline:
            settings = with_resolved_topics(self, resume(outline, settings, self.get_namespace()))
            settings.check_reach(outline.max_horizon)
            self._checkpoints.automatic = settings.learning  # a frozen model has nothing to add
        elif self._checkpoints.problem:
            raise NextingError(self._checkpoints.problem)

        self._settings, self._resolver = settings, ColumnResolver(settings, outline)
        self._outputs = OutputPublishers(self, settings)
        self._sensors = Subscriptions(
            self, self._resolver, settings.trigger, self._listener, self._refuse
        )
        self._decoders: dict[str, Callable[[bytes], Message]] = {}
        self._echo = Echo(settings.trigger, outline.rate if outline else settings.rate)
        self._backlog = Backlog()
        self._forecasting: Forecasting | None = None  # once the kernels are ready
        self._live: Forecasting | None = None  # the same, once it has caught up
        self._now = self.get_clock().handle.get_now
        self._started = time.monotonic()

        self.add_on_set_parameters_callback(self._on_parameters)
        self.create_timer(_POLL_PERIOD, self._sensors.poll, clock=steady_clock())
        self.create_timer(1.0, self._report, clock=steady_clock())
        self._starter = self.create_timer(2 * _CATCH_UP_SECONDS, self._start, clock=steady_clock())
        self._sensors.poll()
        late_kernels.this_thread.interprets = True
        self._compilation: Compilation | None = None

    def close(self) -> None:
        self._checkpoints.close()

    def _listener(self, topic: str, message_class: Any) -> Callable[[bytes], None]:
        decode = self._decoders[topic] = decoder(message_class)

        def hear(data: bytes) -> None:
            if topic in self._sensors.errors:  # it was queued before the topic was dropped
                return
            start = time.perf_counter()
            try:
                message = decode(data)
            except UNREADABLE:
                self.get_logger().warning(
                    f"skipping unreadable messages on {topic}; was its publisher built from "
                    "another definition of the type?",
                    throttle_duration_sec=10,
                )
                return
            try:
                if self._live:
                    self._live.hear(topic, message, data, start)
                else:
                    self._hear_early(topic, message, data)
            except NextingError as error:
                self._refuse(topic, error)

        return hear

    def _hear_early(self, topic: str, message: Message, data: bytes) -> None:
        now, resolver = self._now().nanoseconds, self._resolver
        # Once there is a stream, it must be the one to notice a new signal.
        if not self._forecasting and resolver.notice(topic, message) and resolver.columns:
            self._echo.follow(tuple(resolver.columns.signals))
            self._outputs.arrange_echo(self._settings, self._echo.signals)
        if answer := self._echo.hear(topic, message, now):
            self._outputs.echo(*answer)
        self._backlog.add(Kept(topic, data, now))
        if self._forecasting:  # two for one, so that even an overloaded node catches up
            self._learn_oldest(self._forecasting)
            self._learn_oldest(self._forecasting)

    def _start(self) -> None:
        if not self._compilation:
            self._sensors.poll()
            if self._backlog or time.monotonic() > self._started + _HEAD_START_SECONDS:
                rehearsals = _rehearsals(self._settings, self._outline)
                self._compilation = Compilation(self, rehearsals, f"{__package__}.forecasting")
        if self._live or not (self._compilation and self._compilation.is_done):
            return
        if not self._forecasting:
            from gvf_nexting.ros.nexting.forecasting import Forecasting

            late_kernels.this_thread.interprets = False
            try:
                self._forecasting = Forecasting(self, self._settings, self._saved, self._resolver)
            except NextingError as error:
                self.failure = error
                return
            self._saved = None
            gc.freeze()  # or each full collection would walk all of Numba
        end = time.perf_counter() + _CATCH_UP_SECONDS
        while self._backlog and time.perf_counter() < end:
            self._learn_oldest(self._forecasting)
        if not self._backlog:
            self._starter.cancel()
            self._forecasting.go_live(self._outputs, self._sensors)
            self._live = self._forecasting
            signals = ", ".join(self._settings.signals) or f"sensors under {self.get_namespace()}"
            self.get_logger().info(f"ready; listening for {signals}")

    def _learn_oldest(self, forecasting: "Forecasting") -> None:
        if not self._backlog:
            return
        topic, data, receipt = self._backlog.take()
        try:
            if topic not in self._sensors.errors:
                forecasting.stream.hear(topic, self._decoders[topic](data), len(data), receipt)
        except NextingError as error:
            self._refuse(topic, error)

    def _report(self) -> None:
        if self._live:
            self._live.report(self._checkpoints.problem if self._checkpoints.automatic else None)

    def _refuse(self, topic: str, error: NextingError) -> None:
        """A topic that was asked for stops start-up. Later on, the other topics carry on."""
        is_running = self._live and self._live.stream.scheduler
        starting = not is_running or time.monotonic() < self._started + _START_UP_SECONDS
        if starting and topic in self._sensors.named:
            self.failure = error
            return
        self.get_logger().error(f"leaving out {topic}: {error}")
        self._sensors.drop(topic, str(error))
        if self._forecasting:
            self._forecasting.stream.forget(topic)
        else:
            self._resolver.forget(topic, but=())

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        current = self._settings
        values = parameters.flatten(current)
        for change in changes:
            value = change.value
            values[change.name] = list(value) if isinstance(value, array.array) else value
        try:
            settings = with_resolved_topics(self, parameters.build(NextingSettings, values))
            changeable = {name: getattr(settings, name) for name in CHANGEABLE}
            if dataclasses.replace(current, **changeable) != settings:
                raise NextingError(f"only {', '.join(CHANGEABLE)} can change without a restart")
            self._configure(settings)
        except NextingError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        self._checkpoints.automatic |= settings.learning
        return SetParametersResult(successful=True)

    def _configure(self, settings: NextingSettings) -> None:
        if self._live:
            self._live.configure(settings)
            return
        if self._forecasting:
            self._forecasting.stream.configure(settings)
        elif self._outline:
            settings.check_reach(self._outline.max_horizon)
        if settings.learning != self._settings.learning:
            self._backlog = Backlog()  # it does not tell which part to learn from
        self._outputs.arrange_echo(settings, self._echo.signals)

    def _snapshot(self) -> Writer | None:
        stream = self._forecasting.stream if self._forecasting else None
        if stream and stream.model and stream.rate:
            return functools.partial(save_state, stream.model.state())
        return None


def _rehearsals(settings: NextingSettings, saved: Outline | None) -> list[str]:
    """The longest come first."""
    asking = [each for each in (settings, saved and saved.settings) if each and each.questions]
    questions = {f"{each.features} questions" for each in asking}
    has_inputs = settings.inputs != NO_INPUTS or questions or (saved and saved.inputs)
    return ["forecaster", *questions, "stream", *(["what-if"] if has_inputs else [])]


def main() -> int:
    return run_node(NextingNode)
