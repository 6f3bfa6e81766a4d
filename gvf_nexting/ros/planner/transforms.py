"""The newest transforms on TF. They expire by time of receipt, as stamps may be another clock's."""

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
from gvf_nexting.ros.planner.stamps import stamp_seconds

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


class Link(NamedTuple):
    parent: str
    transform: Transform
    stamp: float
    received: float
    static: bool


class Transforms:
    """Listens on /tf and /tf_static, until the node's namespace turns out to have its own."""

    def __init__(self, node: Node, now: Callable[[], float], timeout: float) -> None:
        self._now, self._timeout = now, timeout
        self._links: dict[str, Link] = {}  # by child frame
        self._ignored: dict[str, str] = {}  # likewise: what was wrong with its last update
        self._namespaced: set[str] = set()
        for name, qos in TF_QOS.items() if TFMessage else ():
            # Remapping may make the two one topic. Names are remapped again when subscribing.
            for topic in {node.resolve_topic_name(n): n for n in (name, f"/{name}")}.values():
                hear = functools.partial(self._hear, name, topic == name)
                node.create_subscription(TFMessage, topic, hear, qos)

    def lookup(self, outer: str, inner: str) -> Floats:
        """Where frame `inner` lies in frame `outer`, as a 4 x 4 matrix."""
        to_outer, to_inner = map(self._descend, self._branches(outer, inner))
        return np.asarray(np.linalg.solve(to_outer, to_inner), np.float64)

    def oldest(self, outer: str, inner: str) -> Link | None:
        """Of the moving links between two frames, the one that was updated longest ago."""
        links = [self._links[frame] for branch in self._branches(outer, inner) for frame in branch]
        moving = [link for link in links if not link.static]
        return min(moving, key=lambda link: link.received, default=None)

    def _hear(self, name: str, namespaced: bool, message: Any) -> None:
        static = name == "tf_static"
        # What is outside the namespace may be another robot's, with the same frame names.
        if namespaced and name not in self._namespaced:
            self._namespaced.add(name)
            self._links = {f: link for f, link in self._links.items() if link.static != static}
        elif not namespaced and name in self._namespaced:
            return
        received = self._now()
        for stamped in message.transforms:
            header, child = stamped.header, frame_name(stamped.child_frame_id)
            parent, stamp = frame_name(header.frame_id), stamp_seconds(header)
            link = Link(parent, stamped.transform, stamp, received, static)
            self._ignored[child] = _flaw(child, link) or self._disorder(child, link)
            if not self._ignored[child]:
                self._links[child] = link

    def _disorder(self, child: str, link: Link) -> str:
        """Stamps may start again, as when a bag loops or a simulator restarts."""
        old = self._links.get(child)
        if old is None or not link.stamp or old.static or link.static:
            return ""
        if link.stamp == old.stamp and link.received >= old.received:
            return "repeats its stamp"
        still_good = 0 <= link.received - old.received <= self._timeout
        return "has an older stamp" if link.stamp < old.stamp and still_good else ""

    def _branches(self, outer: str, inner: str) -> list[list[str]]:
        """The frames from each of the two up to, and without, the first that they share."""
        above = self._ancestry(outer), self._ancestry(inner)
        shared = next((frame for frame in above[1] if frame in above[0]), None)
        if shared is None:
            advice = "" if TFMessage else "; tf2_msgs is not installed, so TF cannot be heard"
            flaws = self._why(above[0][-1]) + self._why(above[1][-1])
            raise MissingTransform(f'TF does not join "{outer}" and "{inner}"{advice}{flaws}')
        return [frames[: frames.index(shared)] for frames in above]

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _descend(self, frames: list[str]) -> Floats:
        """The first frame, in the last one's parent."""
        matrix: Floats = np.eye(4)
        for frame in frames:
            parent, transform, _, received, static = self._links[frame]
            if not static and abs(self._now() - received) > self._timeout:
                raise BadTransform(
                    f'the transform from "{parent}" to "{frame}" is stale{self._why(frame)}'
                )
            matrix = _matrix(transform) @ matrix
        return matrix

    def _why(self, frame: str) -> str:
        flaw = self._ignored.get(frame)
        return f' (the last update of "{frame}" {flaw})' if flaw else ""


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")  # drivers ported from ROS 1 keep its slash


def _flaw(child: str, link: Link) -> str:
    shift, q = link.transform.translation, link.transform.rotation
    length = math.hypot(q.x, q.y, q.z, q.w)
    if not (length > 0 and math.isfinite(length + shift.x + shift.y + shift.z)):
        return "is not finite, or has a zero quaternion"
    return "" if child and link.parent not in ("", child) else "has no other frame for a parent"


def _matrix(transform: Transform) -> Floats:
    shift, q = transform.translation, transform.rotation
    length = math.hypot(q.x, q.y, q.z, q.w)
    x, y, z, w = q.x / length, q.y / length, q.z / length, q.w / length
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), shift.x],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), shift.y],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), shift.z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )
