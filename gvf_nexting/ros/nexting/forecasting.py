"""The part of the nexting node that needs kernels: the live model, and all that it publishes."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from std_srvs.srv import Trigger

from gvf_nexting.common import storage
from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.nexting.alarms import Alarms
from gvf_nexting.ros.nexting.carried import CarriedMessages
from gvf_nexting.ros.nexting.diagnostics import Diagnostics
from gvf_nexting.ros.nexting.outputs import OutputPublishers
from gvf_nexting.ros.nexting.plan_topic import PlanTopic
from gvf_nexting.ros.nexting.previews import Previews
from gvf_nexting.ros.nexting.subscriptions import Subscriptions
from gvf_nexting.stream.columns import ColumnResolver
from gvf_nexting.stream.live import LiveStream
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.messages import Message


class Forecasting:
    """Its `stream` learns in silence, from the backlog, until `go_live` is called."""

    def __init__(
        self,
        node: Node,
        settings: NextingSettings,
        saved: storage.State | None,
        resolver: ColumnResolver,
    ) -> None:
        model = Model.from_state(saved) if saved else None
        if model:
            model.configure(settings)
            node.get_logger().info(f"resuming after {model.forecaster.steps:,} steps")
        self.stream = LiveStream(settings, model, self._publish, self._on_model_change, resolver)
        self._node, self._now = node, node.get_clock().handle.get_now
        self._ticker: Any = None
        self._is_live = False

    def go_live(self, outputs: OutputPublishers, sensors: Subscriptions) -> None:
        node, self._outputs, self._is_live = self._node, outputs, True
        self._previews, self._carried = Previews(node), CarriedMessages(node)
        self._plans, self._alarms = PlanTopic(node, self.stream), Alarms(node)
        self._diagnostics = Diagnostics(node, self.stream, sensors, self._alarms)
        self.stream.on_monitored = lambda model, stamp: self._alarms.publish(model.monitor, stamp)
        if self.stream.scheduler and self.stream.model:
            self._on_model_change(self.stream.model)
        node.create_service(Trigger, "~/reset", self._reset)
        node.create_service(Trigger, "~/freeze", self._freeze)

    def hear(self, topic: str, message: Message, data: bytes, start: float) -> None:
        """`start` is the `perf_counter` at which work on the message began."""
        self.stream.hear(topic, message, len(data), self._now().nanoseconds)
        self._carried.publish(topic, data, self.stream.lookahead)
        self._diagnostics.count_work(time.perf_counter() - start)

    def report(self, checkpoint_problem: str | None) -> None:
        self._diagnostics.report(checkpoint_problem, self._plans.refusal)

    def configure(self, settings: NextingSettings) -> None:
        self.stream.configure(settings)
        self._arrange_outputs()

    def _tick(self) -> None:
        start = time.perf_counter()
        self.stream.tick(self._now().nanoseconds)
        self._diagnostics.count_work(time.perf_counter() - start)

    def _publish(
        self, model: Model, stamp: int, forecasts: Floats, stale: NDArray[np.bool_] | None
    ) -> None:
        if not self._is_live:
            return
        self._outputs.publish(model, stamp, forecasts, stale, self.stream.planned_errors)
        self._previews.publish(self.stream.latest, forecasts, stale)

    def _on_model_change(self, model: Model) -> None:
        if not self._is_live:
            return
        self._arrange_outputs()
        self._diagnostics.arrange(model)
        if self._ticker:
            self._node.destroy_timer(self._ticker)
        period = self.stream.tick_period
        self._ticker = self._node.create_timer(period, self._tick) if period else None
        if rate := self.stream.rate:
            signals, inputs = model.forecaster.signals, model.forecaster.inputs
            self._node.get_logger().info(
                f"forecasting {len(signals)} signals at {rate:g} Hz, "
                f"stepping on {self.stream.pacer}: {', '.join(signals)}"
                + (f"; with the inputs {', '.join(inputs)}" if inputs else "")
            )

    def _arrange_outputs(self) -> None:
        self._outputs.arrange(self.stream.settings, self.stream.model)
        if self.stream.model:
            self._previews.arrange(self.stream.model)
            self._carried.arrange(self.stream.model)

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.stream.reset()
        response.success, response.message = True, "forgot everything that was learned"
        return response

    def _freeze(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            self.stream.freeze()
            response.success, response.message = True, "alarms now hold to what came so far"
        except NextingError as error:
            response.success, response.message = False, str(error)
        return response
