"""The newest transforms on TF, aged by time of receipt because stamps come from other clocks."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Transform
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from gvf_nexting.common.arrays import Floats
from gvf_nexting.common.errors import NextingError

try:
    from tf2_msgs.msg import TFMessage as TFMessage
except ImportError:  # there is no wheel of it, and some robots need no TF
    TFMessage = None

TF_QOS = {
    "tf": QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT),
    "tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


class BadTransform(NextingError):
    """TF gives no usable transform between two frames."""


class MissingTransform(BadTransform):
    """TF has never joined two frames."""


class _Link(NamedTuple):
    parent: str
    transform: Transform
    received: float | None  # None if static


class Transforms:
    """Listens on /tf and /tf_static, until the node's namespace turns out to have its own."""

    def __init__(self, node: Node, now: Callable[[], float], timeout: float) -> None:
        self._now, self._timeout = now, timeout
        self._links: dict[str, _Link] = {}  # by child frame
        self._namespaced: set[str] = set()
        for name, qos in TF_QOS.items() if TFMessage else ():
            for topic in {f"/{name}", node.resolve_topic_name(name)}:
                hear = functools.partial(self._hear, name, topic != f"/{name}")
                node.create_subscription(TFMessage, topic, hear, qos)

    def lookup(self, outer: str, inner: str) -> Floats:
        """Where frame `inner` lies in frame `outer`, as a 4 x 4 matrix."""
        above_outer, above_inner = self._ancestry(outer), self._ancestry(inner)
        shared = next((frame for frame in above_inner if frame in above_outer), None)
        if shared is None:
            advice = "" if TFMessage else "; tf2_msgs is not installed, so TF cannot be heard"
            raise MissingTransform(f'TF does not join "{outer}" and "{inner}"{advice}')
        to_outer, to_inner = (
            self._descend(frames[: frames.index(shared)]) for frames in (above_outer, above_inner)
        )
        return np.asarray(np.linalg.solve(to_outer, to_inner), np.float64)

    def _hear(self, name: str, namespaced: bool, message: Any) -> None:
        if namespaced:
            self._namespaced.add(name)
        elif name in self._namespaced:  # another robot's, perhaps with the same frame names
            return
        received = self._now() if name == "tf" else None
        for stamped in message.transforms:
            link = _Link(frame_name(stamped.header.frame_id), stamped.transform, received)
            self._links[frame_name(stamped.child_frame_id)] = link

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _descend(self, frames: list[str]) -> Floats:
        """The first frame, in the last one's parent."""
        matrix: Floats = np.eye(4)
        for frame in frames:
            parent, transform, received = self._links[frame]
            name = f'the transform from "{parent}" to "{frame}"'
            if received is not None and abs(self._now() - received) > self._timeout:
                raise BadTransform(f"{name} is stale")
            matrix = _matrix(transform, name) @ matrix
        return matrix


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")  # drivers ported from ROS 1 keep its slash


def _matrix(transform: Transform, name: str) -> Floats:
    shift, q = transform.translation, transform.rotation
    length = math.hypot(q.x, q.y, q.z, q.w)
    if not (length > 0 and math.isfinite(length + shift.x + shift.y + shift.z)):
        raise BadTransform(f"{name} is not finite, or has a zero quaternion")
    x, y, z, w = q.x / length, q.y / length, q.z / length, q.w / length
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), shift.x],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), shift.y],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), shift.z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )
