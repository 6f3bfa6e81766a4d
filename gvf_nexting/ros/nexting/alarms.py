"""The Monitor's events as diagnostics: on ~/alarms when they change, and on /diagnostics too."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from gvf_nexting.common.phrases import listed
from gvf_nexting.nexting.monitor import Monitor
from gvf_nexting.nexting.monitoring.events import Event


class Alarms:
    """A message has a summary, then a status for each event that is going on or has just ended."""

    def __init__(self, node: Node) -> None:
        self._node = node
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers = [
            node.create_publisher(DiagnosticArray, "~/alarms", latched),
            node.create_publisher(DiagnosticArray, "/diagnostics", 10),
        ]
        self._told: tuple[Monitor | None, int] = (None, 0)
        self._stamps: dict[float, int] = {}  # when each event that is going on was first told

    def publish(self, monitor: Monitor, stamp: int) -> None:
        """Send a message if the events have changed. `stamp` is the step's, in nanoseconds."""
        if (monitor, monitor.revision) == self._told:
            return
        self._told, going = (monitor, monitor.revision), monitor.ongoing
        ended = [e for e in monitor.events if e.end is not None and e.start in self._stamps]
        for event in going:
            if event.start not in self._stamps:
                self._node.get_logger().warning(f"alarm: {_words(event)}")
        self._stamps = {e.start: self._stamps.get(e.start, stamp) for e in (*going, *ended)}
        events = [self._event(event) for event in (*going, *ended)]
        message = DiagnosticArray(status=[self.summary(monitor), *events])
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
        self._publishers[0].publish(message)
        message.status = message.status[:1]  # an aggregator would keep each event's name for ever
        self._publishers[1].publish(message)
        for event in ended:
            del self._stamps[event.start]

    def summary(self, monitor: Monitor) -> DiagnosticStatus:
        going = monitor.ongoing
        return self._status(
            "alarms",
            bool(going),
            "; ".join(map(_words, going)) or "none",
            signals=", ".join(name for event in going for name in event.signals),
            frozen=str(monitor.frozen),
        )

    def _event(self, event: Event) -> DiagnosticStatus:
        start, lasts = self._stamps[event.start] / 1e9, event.end is None
        return self._status(
            f"alarm on {event.signals[0]}",
            lasts,
            _words(event) if lasts else f"ended: {_words(event)}",
            signals=", ".join(event.signals),
            kind=event.kind,
            size=f"{event.size:.3g}",
            start=f"{start:.3f}",
            end="" if event.end is None else f"{start + event.end - event.start:.3f}",
        )

    def _status(self, subject: str, is_raised: bool, text: str, **values: str) -> DiagnosticStatus:
        node = self._node.get_fully_qualified_name()
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_raised else DiagnosticStatus.OK,
            name=f"{node[1:]}: {subject}",
            message=text,
            hardware_id=node,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )


def _words(event: Event) -> str:
    return f"{event.kind}: {listed(event.signals, 4)}"
