"""The nexting node: sensor topics in, forecasts out."""

import array
import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from std_srvs.srv import Trigger

from gvf_nexting.common import parameters
from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.checkpoints import Checkpoints, Writer
from gvf_nexting.ros.nexting.alarms import Alarms
from gvf_nexting.ros.nexting.carried import CarriedMessages
from gvf_nexting.ros.nexting.decoding import UNREADABLE, decoder
from gvf_nexting.ros.nexting.diagnostics import Diagnostics
from gvf_nexting.ros.nexting.names import with_resolved_topics
from gvf_nexting.ros.nexting.outputs import OutputPublishers
from gvf_nexting.ros.nexting.plan_topic import PlanTopic
from gvf_nexting.ros.nexting.previews import Previews
from gvf_nexting.ros.nexting.subscriptions import Subscriptions
from gvf_nexting.ros.runtime import declare_settings, run_node, steady_clock
from gvf_nexting.stream.live import LiveStream
from gvf_nexting.stream.model import Model, compile_kernels, save_state
from gvf_nexting.stream.resuming import resume
from gvf_nexting.stream.settings import CHANGEABLE, NextingSettings

_POLL_PERIOD = 0.2
_START_UP_SECONDS = 10.0  # a selector can be checked only once DDS has found its topic


class NextingNode(Node):
    def __init__(self) -> None:
        super().__init__("nexting")
        self.failure: NextingError | None = None
        settings = with_resolved_topics(self, declare_settings(self, NextingSettings))
        self._checkpoints = Checkpoints(
            self, settings.checkpoint, settings.checkpoint_period, self._snapshot
        )
        saved = self._checkpoints.load(Model.load)
        if saved:
            settings = with_resolved_topics(self, resume(saved, settings, self.get_namespace()))
            saved.configure(settings)
            self._checkpoints.automatic = settings.learning  # a frozen model has nothing to add
            self.get_logger().info(f"resuming after {saved.forecaster.steps:,} steps")
        elif self._checkpoints.problem:
            raise NextingError(self._checkpoints.problem)
        compile_kernels(settings)

        self._stream = LiveStream(settings, saved, self._publish, self._on_model_change)
        self._outputs = OutputPublishers(self, settings)
        self._previews, self._carried = Previews(self), CarriedMessages(self)
        self._plans = PlanTopic(self, self._stream)
        self._sensors = Subscriptions(
            self, self._stream.resolver, settings.trigger, self._listener, self._refuse
        )
        self._alarms = Alarms(self)
        self._diagnostics = Diagnostics(self, self._stream, self._sensors, self._alarms)
        self._now = self.get_clock().handle.get_now
        self._ticker: Any = None
        self._started = time.monotonic()

        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(Trigger, "~/freeze", self._freeze)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.create_timer(_POLL_PERIOD, self._sensors.poll, clock=steady_clock())
        self.create_timer(1.0, self._report, clock=steady_clock())
        sensors = f"sensors under {self.get_namespace()}"
        self.get_logger().info(f"ready; listening for {', '.join(settings.signals) or sensors}")
        self._sensors.poll()

    def close(self) -> None:
        self._checkpoints.close()

    def _listener(self, topic: str, message_class: Any) -> Callable[[bytes], None]:
        decode = decoder(message_class)

        def hear(data: bytes) -> None:
            if topic in self._diagnostics.errors:  # it was queued before the topic was dropped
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
                self._stream.hear(topic, message, len(data), self._now().nanoseconds)
                self._carried.publish(topic, data, self._stream.lookahead)
            except NextingError as error:
                self._refuse(topic, error)
            self._diagnostics.count_work(time.perf_counter() - start)

        return hear

    def _tick(self) -> None:
        start = time.perf_counter()
        self._stream.tick(self._now().nanoseconds)
        self._diagnostics.count_work(time.perf_counter() - start)

    def _publish(
        self, model: Model, stamp: int, forecasts: Floats, stale: NDArray[np.bool_] | None
    ) -> None:
        self._outputs.publish(model, stamp, forecasts, stale, self._stream.planned_errors)
        self._previews.publish(self._stream.latest, forecasts, stale)
        self._alarms.publish(model.monitor, stamp)

    def _report(self) -> None:
        problem = self._checkpoints.problem if self._checkpoints.automatic else None
        self._diagnostics.report(problem, self._plans.refusal)

    def _on_model_change(self, model: Model) -> None:
        self._arrange_outputs()
        self._diagnostics.arrange(model)
        if self._ticker:
            self.destroy_timer(self._ticker)
        period = self._stream.tick_period
        self._ticker = self.create_timer(period, self._tick) if period else None
        if rate := self._stream.rate:
            signals, inputs = model.forecaster.signals, model.forecaster.inputs
            self.get_logger().info(
                f"forecasting {len(signals)} signals at {rate:g} Hz, "
                f"stepping on {self._stream.pacer}: {', '.join(signals)}"
                + (f"; with the inputs {', '.join(inputs)}" if inputs else "")
            )

    def _arrange_outputs(self) -> None:
        self._outputs.arrange(self._stream.settings, self._stream.model)
        if self._stream.model:
            self._previews.arrange(self._stream.model)
            self._carried.arrange(self._stream.model)

    def _refuse(self, topic: str, error: NextingError) -> None:
        """A topic that was asked for stops start-up. Later on, the other topics carry on."""
        starting = (
            not self._stream.scheduler or time.monotonic() < self._started + _START_UP_SECONDS
        )
        if starting and topic in self._sensors.named:
            self.failure = error
            return
        self.get_logger().error(f"leaving out {topic}: {error}")
        self._diagnostics.errors[topic] = str(error)
        self._sensors.drop(topic)
        self._stream.forget(topic)

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        current = self._stream.settings
        values = parameters.flatten(current)
        for change in changes:
            value = change.value
            values[change.name] = list(value) if isinstance(value, array.array) else value
        try:
            settings = with_resolved_topics(self, parameters.build(NextingSettings, values))
            changeable = {name: getattr(settings, name) for name in CHANGEABLE}
            if dataclasses.replace(current, **changeable) != settings:
                raise NextingError(f"only {', '.join(CHANGEABLE)} can change without a restart")
            self._stream.configure(settings)
        except NextingError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._checkpoints.automatic |= settings.learning
        self._arrange_outputs()
        return SetParametersResult(successful=True)

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stream.reset()
        response.success, response.message = True, "forgot everything that was learned"
        return response

    def _freeze(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            self._stream.freeze()
            response.success, response.message = True, "alarms now hold to what came so far"
        except NextingError as error:
            response.success, response.message = False, str(error)
        return response

    def _snapshot(self) -> Writer | None:
        if self._stream.model and self._stream.rate:
            return functools.partial(save_state, self._stream.model.state())
        return None


def main() -> int:
    return run_node(NextingNode)
