"""Makes the topics in the settings absolute, so that one file serves robots in any namespace."""

import dataclasses
import functools

from rclpy.node import Node

from gvf_nexting.common.errors import NextingError
from gvf_nexting.stream.settings import NextingSettings
from gvf_nexting.stream.signals.selectors import Selector


def resolved_selector(node: Node, text: str) -> str:
    parsed = Selector.parse(text)
    return str(parsed.on(_topic(node, parsed.topic)))


def _topic(node: Node, name: str) -> str:
    try:
        remapped = str(node.resolve_topic_name(name))
        # Subscribing remaps once more, so a target that has a rule of its own keeps its alias.
        is_final = node.resolve_topic_name(remapped) == remapped
        return remapped if is_final else str(node.resolve_topic_name(name, only_expand=True))
    except (RuntimeError, ValueError) as error:
        raise NextingError(
            f'"{name}" is not a topic name; write one like /imu/data, with no field after it'
        ) from error


def with_resolved_topics(node: Node, settings: NextingSettings) -> NextingSettings:
    selector = functools.partial(resolved_selector, node)

    return dataclasses.replace(
        settings,
        signals=tuple(map(selector, settings.signals)),
        inputs=tuple(map(selector, settings.named_inputs)) or settings.inputs,
        trigger=settings.trigger and _topic(node, settings.trigger),
        questions={name: asked.renamed(selector) for name, asked in settings.questions.items()},
    )
