"""The node's JointState topics. A topic that nobody listens to costs next to nothing."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from gvf_nexting.common.arrays import Floats
from gvf_nexting.ros.nexting.joint_states import JointStatePublisher
from gvf_nexting.stream.outputs import Output, outputs_of
from gvf_nexting.stream.settings import NextingSettings

if TYPE_CHECKING:
    from gvf_nexting.stream.model import Model

_FIELDS: dict[str, Callable[["Model"], Any]] = {
    "expected_errors": lambda model: model.forecaster.expected_error,
    "surprise": lambda model: model.forecaster.surprise,
    "predictions": lambda model: model.predictions,
    "answers": lambda model: model.answers,
    "answer_errors": lambda model: model.answer_errors,
}


class OutputPublishers:
    def __init__(self, node: Node, settings: NextingSettings) -> None:
        self._node = node
        self._publishers: dict[str, JointStatePublisher] = {}
        self.arrange(settings, None)

    def arrange(self, settings: NextingSettings, model: "Model | None") -> None:
        """Advertise the topics that the settings call for, and name the model's signals in them."""
        retired, self._publishers = self._publishers, {}
        self._answered: list[tuple[JointStatePublisher, Output]] = []
        for output in outputs_of(settings, model.forecaster.signals if model else []):
            name = f"~/{output.name}"
            publisher = retired.pop(name, None) or JointStatePublisher(self._node, name)
            self._publishers[name] = publisher
            if model and _is_answered(output, model):
                publisher.name(output.labels)
                self._answered.append((publisher, output))
        for publisher in retired.values():
            self._node.destroy_publisher(publisher.publisher)

    def arrange_echo(self, settings: NextingSettings, signals: Sequence[str]) -> None:
        """With no model yet, only the forecasts are answered."""
        self.arrange(settings, None)
        for output in outputs_of(settings, signals):
            if output.field == "forecasts":
                publisher = self._publishers[f"~/{output.name}"]
                publisher.name(signals)
                self._answered.append((publisher, output))

    def echo(self, stamp: int, readings: Floats) -> None:
        for publisher, output in self._answered:
            publisher.publish(stamp + output.ahead, readings)

    def publish(
        self,
        model: "Model",
        stamp: int,
        forecasts: Floats,
        stale: NDArray[np.bool_] | None,
        errors: Floats | None,
    ) -> None:
        """A stale signal is NaN in all of them. `errors` replace the model's expected errors."""
        fields: dict[str, Any] = {"forecasts": forecasts}
        if errors is not None:
            fields["expected_errors"] = errors
        for publisher, (_, _, field, key, ahead) in self._answered:
            if publisher.listeners():
                if field not in fields:
                    fields[field] = _FIELDS[field](model)
                values = fields[field] if key is None else fields[field][key]
                missing = None if stale is None else stale[: forecasts.shape[1]]
                if stale is not None and isinstance(key, str):
                    needed = np.isin(model.columns, model.settings.questions[key].signals)
                    missing = np.array([stale[needed].any()])
                publisher.publish(stamp + ahead, values, missing)


def _is_answered(output: Output, model: "Model") -> bool:
    if isinstance(output.key, str):
        return output.key in model.answers
    return output.field != "predictions" or bool(model.discounts)
