"""Forecasts of a LaserScan or a JointState in its own type, for RViz to draw."""

import array
import copy
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import JointState, LaserScan

from gvf_nexting.common.arrays import Floats
from gvf_nexting.stream.live import Received
from gvf_nexting.stream.model import Model
from gvf_nexting.stream.settings import horizon_name
from gvf_nexting.stream.signals.messages import position_of
from gvf_nexting.stream.signals.scans import SECTORS, nearest_ranges, sector_of_beams
from gvf_nexting.stream.signals.selectors import FieldPath, columns_by_topic

Forecasts = Mapping[FieldPath, float]

_sectors = functools.lru_cache(maxsize=64)(sector_of_beams)


def future_scan(scan: LaserScan, forecasts: Forecasts) -> LaserScan:
    """The scan, with each sector moved in or out as far as its nearest range is forecast to."""
    geometry = scan.angle_min, scan.angle_increment
    nearest = nearest_ranges(*geometry, scan.range_min, scan.range_max, scan.ranges)
    ahead = np.array([forecasts.get(("nearest", sector), math.nan) for sector in SECTORS])
    ranges = np.array(scan.ranges, np.float64)
    ranges[(ranges <= 0) | (ranges < scan.range_min) | (ranges > (scan.range_max or math.inf))] = (
        math.nan
    )
    ranges += (ahead - nearest)[_sectors(*geometry, len(ranges))]
    for path, value in forecasts.items():
        if (
            path[0] == "ranges"
            and (beam := position_of(path[1][1:-1], (), len(ranges))) is not None
        ):
            ranges[beam] = value
    future = copy.copy(scan)
    future.ranges = array.array("f", np.maximum(ranges, scan.range_min).astype("f").tobytes())
    future.intensities = array.array("f")
    return future


def future_joints(joints: JointState, forecasts: Forecasts) -> JointState:
    """The joints that have a forecast, with each field that they all have."""
    fields: dict[str, dict[str, float]] = {"position": {}, "velocity": {}, "effort": {}}
    by_index = {str(index): name for index, name in enumerate(joints.name)}
    by_key = by_index | {name: name for name in joints.name}
    for path, value in forecasts.items():
        if path[0] in fields and math.isfinite(value):
            key = path[1][1:-1]
            fields[path[0]][by_key.get(key, key)] = value
    names = list(next(filter(None, fields.values()), ()))
    future = JointState(header=joints.header, name=names)
    for field, values in fields.items():
        if all(name in values for name in names):
            setattr(future, field, [values[name] for name in names])
    return future


_DRAWERS: dict[str, tuple[Any, Any]] = {
    "sensor_msgs/msg/LaserScan": (LaserScan, future_scan),
    "sensor_msgs/msg/JointState": (JointState, future_joints),
}


class Previews:
    """One per message of the source, with its stamp: RViz would hold back a stamp in the future."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._views: list[tuple[Any, int, str, dict[int, FieldPath], Any]] = []
        self._drawn: dict[Any, Received] = {}

    def arrange(self, model: Model) -> None:
        retired, self._publishers, self._views = self._publishers, {}, []
        for topic, selectors in columns_by_topic(model.forecaster.signals).items():
            if model.topics.get(topic) not in _DRAWERS:
                continue
            kind, draw = _DRAWERS[model.topics[topic]]
            paths = {column: selector.path for column, selector in selectors.items()}
            for index, seconds in enumerate(model.settings.horizons):
                name = f"~/preview/{horizon_name(seconds)}{topic}"
                publisher = retired.pop(name, None) or self._node.create_publisher(kind, name, 10)
                self._publishers[name] = publisher
                self._views.append((publisher, index, topic, paths, draw))
        for publisher in retired.values():
            self._drawn.pop(publisher, None)
            self._node.destroy_publisher(publisher)

    def publish(
        self, latest: Mapping[str, Received], forecasts: Floats, stale: NDArray[np.bool_] | None
    ) -> None:
        for publisher, index, topic, paths, draw in self._views:
            received = latest.get(topic)
            if received and received is not self._drawn.get(publisher):
                self._drawn[publisher] = received
                if publisher.handle.get_subscription_count():
                    values = forecasts[index].tolist()
                    fresh = {
                        p: values[c] for c, p in paths.items() if stale is None or not stale[c]
                    }
                    publisher.publish(draw(received.message, fresh))
