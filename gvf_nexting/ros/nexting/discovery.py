"""Which of the graph's sensor topics are this robot's own."""

import re
from collections.abc import Collection, Iterable, Iterator

from gvf_nexting.stream.signals.topics import is_within

# A namespace with a node and one of these is a robot's, not a driver's as /camera is.
_ROBOT_TOPICS = ("cmd_vel", "odom", "joint_states", "robot_description", "tf")
_ROBOT_NAME = re.compile(r"(.*bot|tb\d?|uav|ugv|drone|rover|vehicle|agent)(_?\d+|_[a-z])", re.I)


def other_robot(
    topic: str, namespace: str, topics: Collection[str], nodes: Iterable[tuple[str, str]]
) -> str | None:
    """The namespace below this one to whose robot the topic belongs, if there is one.

    `nodes` holds the graph's (name, namespace) pairs. A namespace is a robot's if it has a nexting
    node, is named like one of a fleet, or has a node and either a topic that only whole robots
    have or the twin of one of ours.
    """
    inhabited = list(nodes)
    for inner in _between(namespace, topic):
        names = [name for name, home in inhabited if home == inner]
        if (
            _ROBOT_NAME.fullmatch(inner.rpartition("/")[2])
            or any(name == "nexting" or f"{inner}/{name}/surprise" in topics for name in names)
            or (names and any(f"{inner}/{name}" in topics for name in _ROBOT_TOPICS))
            or (names and namespace.rstrip("/") + topic.removeprefix(inner) in topics)
        ):
            return inner
    return None


def _between(namespace: str, topic: str) -> Iterator[str]:
    inner = topic.rpartition("/")[0]
    while is_within(inner, namespace):
        yield inner
        inner = inner.rpartition("/")[0]
