"""Subscribes to topics as they appear in the graph."""

import difflib
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from gvf_nexting.common.errors import NextingError
from gvf_nexting.ros.message_types import message_class
from gvf_nexting.ros.nexting.discovery import other_robot
from gvf_nexting.stream.columns import ColumnResolver
from gvf_nexting.stream.signals.commands import drives
from gvf_nexting.stream.signals.topics import is_sensor, is_within

# Best effort matches every publisher. The queue rides out a stall of 0.5 s at 1 kHz.
_QOS = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"
_WAIT_FOR_A_NAME = 2.0  # s; DDS announces a topic before its node, and some publishers have none


class Subscriptions:
    """`listener(topic, message_class)` makes the callback for a topic's serialised messages."""

    def __init__(
        self,
        node: Node,
        resolver: ColumnResolver,
        trigger: str | None,
        listener: Callable[[str, Any], Callable[[bytes], None]],
        on_error: Callable[[str, NextingError], None],
    ) -> None:
        self.named = list(dict.fromkeys([*resolver.named_topics, *filter(None, [trigger])]))
        self.active: dict[str, Any] = {}
        self.errors: dict[str, str] = {}  # why each dropped topic was refused
        self._node, self._resolver = node, resolver
        self._listener, self._on_error = listener, on_error
        self._settled: set[str] = set()
        self._sighted: dict[str, float] = {}
        self._graph: dict[str, list[str]] = {}

    def poll(self) -> None:
        self._graph = dict(self._node.get_topic_names_and_types())
        searches = self._resolver.discovers or self._resolver.finds_commands
        for topic in [*self.named, *(self._graph if searches else ())]:
            if topic not in self._settled:
                try:
                    self._consider(topic)
                except NextingError as error:
                    self._settled.add(topic)
                    self._on_error(topic, error)

    def drop(self, topic: str, reason: str) -> None:
        self.errors[topic] = reason
        if topic in self.active:
            self._node.destroy_subscription(self.active.pop(topic))

    def absence(self, topic: str) -> str:
        """What to tell a user whose topic has not been heard."""
        topic = self._node.resolve_topic_name(topic)  # count_publishers does not remap
        if self._node.count_publishers(topic):
            return "has a publisher but no messages yet"
        others = [name for name in self._graph if name != topic]
        guesses = difflib.get_close_matches(topic, others, 3)
        return "has no publisher" + (f"; did you mean {' or '.join(guesses)}?" if guesses else "")

    def _consider(self, topic: str) -> None:
        node, is_named = self._node, topic in self.named
        remapped, namespace = node.resolve_topic_name(topic), node.get_namespace()
        is_candidate = is_within(topic, namespace)
        if remapped != topic and is_within(remapped, namespace):
            is_candidate = False  # it is found under the name that it has in the graph
        types = self._graph.get(remapped) or self._graph.get(topic, [])
        if not is_named and not (is_candidate and any(self._wants(topic, t) for t in types)):
            self._settled.add(topic)
            return
        # A subscriber's type may differ from the publisher's, as on cmd_vel.
        publishers = node.get_publishers_info_by_topic(topic)  # this one does remap
        type_name = publishers[0].topic_type if publishers else self._resolver.types.get(topic)
        if type_name is None:
            return
        known_for = time.monotonic() - self._sighted.setdefault(topic, time.monotonic())
        if is_candidate and self._wants(topic, type_name):
            nameless = any(publisher.node_name == _UNKNOWN_NODE for publisher in publishers)
            is_nested = topic.rpartition("/")[0] != namespace.rstrip("/")
            if is_nested and nameless and known_for < _WAIT_FOR_A_NAME:
                return
            is_named |= self._discover(topic, type_name)
        self._settled.add(topic)
        if is_named:
            self._subscribe(topic, type_name)

    def _wants(self, topic: str, type_name: str) -> bool:
        if is_sensor(topic, type_name):
            return self._resolver.discovers
        return self._resolver.finds_commands and drives(topic, type_name)

    def _discover(self, topic: str, type_name: str) -> bool:
        node, is_command = self._node, not is_sensor(topic, type_name)
        nodes = node.get_node_names_and_namespaces()
        robot = other_robot(topic, node.get_namespace(), self._graph, nodes)
        if robot and not (is_command and any(is_within(name, robot) for name in self.named)):
            node.get_logger().info(
                f"leaving out {topic}, as {robot} looks like another robot; to use it, name it in "
                f"`{'inputs' if is_command else 'signals'}` or start in that namespace"
            )
            return False
        if not is_command:
            self._resolver.discover(topic)
        elif not self._resolver.discover_command(topic):
            return False
        node.get_logger().info(f"found {topic} ({type_name})")
        return True

    def _subscribe(self, topic: str, type_name: str) -> None:
        try:
            kind = message_class(type_name)
        except NextingError as error:
            raise NextingError(f"cannot read {topic}: {error}") from None
        self._resolver.expect(topic, type_name, kind())
        callback = self._listener(topic, kind)
        self.active[topic] = self._node.create_subscription(kind, topic, callback, _QOS, raw=True)
