"""The node's JointState topics. A topic that nobody listens to costs next to nothing."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from gvf_nexting.common.arrays import Floats
from gvf_nexting.ros.nexting.joint_states import NamedValues
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import NextingSettings, horizon_name, time_scale_name


class Outputs:
    def __init__(self, node: Node, settings: NextingSettings) -> None:
        self._node = node
        self._topics: dict[str, NamedValues] = {}
        self.arrange(settings, None)

    def arrange(self, settings: NextingSettings, model: Model | None) -> None:
        """Advertise the topics that the settings call for, and name the model's signals in them."""
        retired, self._topics = self._topics, {}

        def advertise(topics: Iterable[str], names: list[str]) -> list[NamedValues]:
            outputs = {
                t: retired.pop(t) if t in retired else NamedValues(self._node, t) for t in topics
            }
            for output in outputs.values() if names else ():
                output.name(names)
            self._topics |= outputs
            return list(outputs.values())

        signals = model.forecaster.signals if model else []
        horizons = [horizon_name(seconds) for seconds in settings.horizons]
        scales = [time_scale_name(seconds) for seconds in settings.time_scales]
        self._ahead = [round(seconds * 1e9) for seconds in settings.horizons]
        (self._surprise,) = advertise(["~/surprise"], signals)
        self._forecasts = advertise((f"~/forecast/{name}" for name in horizons), signals)
        self._errors = advertise((f"~/expected_error/{name}" for name in horizons), signals)
        self._predictions = advertise((f"~/prediction/{name}" for name in scales), signals)
        self._answers = []
        for name, question in settings.questions.items():
            (output,) = advertise([f"~/prediction/{name}"], [name])
            if model and name in model.answers:
                self._answers.append((name, output, np.isin(model.columns, question.signals)))
        if not (model and model.discounts):
            self._predictions = []
        for output in retired.values():
            self._node.destroy_publisher(output.publisher)

    def publish(
        self, model: Model, time: int, forecasts: Floats, stale: NDArray[np.bool_] | None
    ) -> None:
        """Forecasts go first, since their latency matters most. A stale signal is NaN in all."""
        missing = None if stale is None else stale[: forecasts.shape[1]]
        for index, output in enumerate(self._forecasts):
            if output.listeners():
                output.publish(time + self._ahead[index], forecasts[index], missing)
        errors = predictions = None
        for index, output in enumerate(self._errors):
            if output.listeners():
                errors = model.forecaster.expected_error if errors is None else errors
                output.publish(time + self._ahead[index], errors[index], missing)
        if self._surprise.listeners():
            self._surprise.publish(time, model.forecaster.surprise, missing)
        for index, output in enumerate(self._predictions):
            if output.listeners():
                predictions = model.predictions if predictions is None else predictions
                output.publish(time, predictions[index], missing)
        for name, output, needed in self._answers:
            if output.listeners():
                is_stale = stale is not None and stale[needed].any()
                output.publish(time, np.nan if is_stale else model.answers[name])
