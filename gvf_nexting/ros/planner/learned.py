"""`~/learned`: what the world value function knows that the map does not, drawn for RViz."""

import time

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gvf_nexting.planning.driving.learning.experience import Hindrances
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.ros.navigation_messages import LATCHED

PERIOD = 2.0  # seconds
ARROW = np.array([0.1, 0.45, 0.45, 0.35 + 0.06j, 0.45, 0.35 - 0.06j])  # three lines, of a unit step
SLOWEST = 4.0  # the slowdown that is drawn in full red


class LearnedMarkers:
    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._navigator, self._due = navigator, 0.0
        self._publisher = node.create_publisher(MarkerArray, "~/learned", LATCHED)

    def publish(self, frame: str) -> None:
        """Publish it if anyone looks. For the planning thread."""
        if time.monotonic() > self._due and self._publisher.get_subscription_count():
            self._publisher.publish(markers(Header(frame_id=frame), self._navigator.hindrances()))
            self._due = time.monotonic() + PERIOD


def markers(header: Header, learned: Hindrances) -> MarkerArray:
    """An arrow for each action, from yellow to red as it is slower, and the odds of each door."""
    arrows = Marker(header=header, ns="slow", type=Marker.LINE_LIST, scale=Vector3(x=0.03))
    starts, ends = learned.starts @ np.array([1, 1j]), learned.ends @ np.array([1, 1j])
    for start, end, slowdown in zip(starts, ends, learned.slowdown.tolist(), strict=True):
        green = min(max((SLOWEST - slowdown) / (SLOWEST - 1), 0.0), 1.0)
        arrows.points += [
            Point(x=p.real, y=p.imag) for p in (start + (end - start) * ARROW).tolist()
        ]
        arrows.colors += [ColorRGBA(r=float(slowdown > 1), g=green, a=1.0)] * len(ARROW)
    arrows.color.a = 1.0
    drawn = [Marker(header=header, action=Marker.DELETEALL), *([arrows] if arrows.points else [])]
    for index, (place, chance) in enumerate(learned.doors()):
        label = Marker(header=header, ns="shut", id=index, type=Marker.TEXT_VIEW_FACING)
        label.text, label.scale.z, label.color = f"{chance:.0%} shut", 0.3, ColorRGBA(r=1.0, a=1.0)
        label.pose.position = Point(x=place.real, y=place.imag, z=0.2)
        drawn.append(label)
    return MarkerArray(markers=drawn)
