"""`~/obstacles`: what moves, and where it is forecast to go, drawn for RViz."""

from geometry_msgs.msg import Point, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.driving.perception.forecasts import STEP, TrackForecasts

SECONDS = 1.0, 2.0, 3.0  # ahead, at which the expected error is drawn
LIFETIME = Duration(seconds=1).to_msg()  # so that nothing stays on show if scans stop
HEIGHT = 1.0


class ObstacleMarkers:
    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._navigator = navigator
        self._publisher = node.create_publisher(MarkerArray, "~/obstacles", 1)
        self._time: float | None = None

    def publish(self, frame: str) -> None:
        """Publish each new forecast, if anyone looks. For the planning thread."""
        if self._publisher.get_subscription_count():
            forecasts = self._navigator.forecasts
            time = forecasts.time if forecasts else None
            if time != self._time:
                self._time = time
                self._publisher.publish(markers(Header(frame_id=frame), forecasts))


def markers(header: Header, forecasts: TrackForecasts | None) -> MarkerArray:
    """For each thing a cylinder, a line with a point every STEP, and discs of expected error."""
    drawn = [Marker(header=header, action=Marker.DELETEALL)]

    def draw(name: str, track: int, kind: int, size: Vector3, opacity: float) -> Marker:
        marker = Marker(header=header, ns=name, id=track % 2**31, type=kind, scale=size)
        marker.color, marker.lifetime = ColorRGBA(r=1.0, g=0.45, a=opacity), LIFETIME
        drawn.append(marker)
        return marker

    fields = [each.tolist() for each in forecasts[1:]] if forecasts else []
    for track, radius, places, errors in zip(*fields, strict=True):
        points = [Point(x=place.real, y=place.imag) for place in places]
        size = Vector3(x=2 * radius, y=2 * radius, z=HEIGHT)
        middle = Point(x=points[0].x, y=points[0].y, z=HEIGHT / 2)
        draw("moving", track, Marker.CYLINDER, size, 1.0).pose.position = middle
        draw("forecast", track, Marker.LINE_STRIP, Vector3(x=0.03), 1.0).points = points
        for seconds in SECONDS:
            index = round(seconds / STEP)
            size = Vector3(x=2 * errors[index], y=2 * errors[index], z=0.01)
            disc = draw(f"error in {seconds:g} s", track, Marker.CYLINDER, size, 0.2)
            disc.pose.position = points[index]
    return MarkerArray(markers=drawn)
