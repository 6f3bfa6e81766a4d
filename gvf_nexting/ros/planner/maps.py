"""The map and the keep-out mask, from their file or topics to the navigator."""

from collections.abc import Callable
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from gvf_nexting.planning.driving.geometry import wrap
from gvf_nexting.planning.driving.navigator import Navigator
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import MapError, OccupancyMap
from gvf_nexting.ros.navigation_messages import LATCHED, read_grid
from gvf_nexting.ros.planner.frames import Frames
from gvf_nexting.ros.planner.transforms import BadTransform, frame_name

MAP, MASK = "map", "keepout_filter_mask"


class Maps:
    def __init__(
        self, node: Node, navigator: Navigator, frames: Frames, file: str, guard: Callable[..., Any]
    ) -> None:
        self._node, self._navigator, self._frames = node, navigator, frames
        self._settings, self._has_map, self._mask_frame = navigator.settings, False, ""
        self._last: dict[str, object] = {}
        self.problems: dict[str, str] = {}  # by topic
        for qos in LATCHED, 1:  # the first is deaf to a publisher that does not latch
            node.create_subscription(OccupancyGrid, MASK, guard(self._on_mask), qos)
            if self._settings.use_map and not file:
                node.create_subscription(OccupancyGrid, MAP, guard(self._on_map), qos)
        if file:
            self._take(read_map(file))

    def prepare(self) -> None:
        """Before a goal: do without a map if none is coming, but never without a mask that is."""
        if not (self._has_map or (self._settings.use_map and self._expects(MAP))):
            self._frames.go_without_map()
            self._navigator.go_without_map()
        if self._mask_frame not in ("", self._frames.map):
            raise BadTransform(
                f'the keep-out mask is in "{self._mask_frame}", and plans in "{self._frames.map}"'
            )
        if not self._mask_frame and self._expects(MASK):
            raise BadTransform(
                f"no keep-out mask has come on {self._node.resolve_topic_name(MASK)}"
            )

    def _on_map(self, message: OccupancyGrid) -> None:
        if occupancy := self._read(MAP, message):
            self._take(occupancy)
            frame = self._frame_of(message)
            if frame != self._frames.map and self._navigator.active:
                self._navigator.fail(f'a map came in the frame "{frame}"; send the goal again')
            self._frames.map = frame

    def _on_mask(self, message: OccupancyGrid) -> None:
        if mask := self._read(MASK, message):
            self._navigator.set_keepout(mask)
            frame = self._mask_frame = self._frame_of(message)
            if frame != self._frames.map and self._navigator.active:
                self._navigator.fail(f'a keep-out mask came in the frame "{frame}", not the map\'s')

    def _read(self, topic: str, message: OccupancyGrid) -> OccupancyMap | None:
        info = message.info
        content = message.header.frame_id, info.width, info.resolution, info.origin, message.data
        if content == self._last.get(topic):  # taking it again would start planning from scratch
            return None
        self._last[topic], self.problems[topic] = content, ""
        try:
            return read_grid(message)
        except MapError as error:
            self.problems[topic] = f"the last {topic} was ignored: {error}"
            return None

    def _take(self, occupancy: OccupancyMap) -> None:
        self._navigator.set_map(occupancy)
        self._has_map = True
        if abs(yaw := wrap(occupancy.origin[2])) > 1e-3:
            self.problems[MAP] = (
                f"the map's origin has a yaw of {yaw:.3g} rad, which plans follow and AMCL "
                "ignores; with AMCL, set it to 0, or the robot is not where the planner thinks"
            )

    def _expects(self, name: str) -> bool:
        """A remapped topic is expected even before its publisher has started."""
        topic = self._node.resolve_topic_name(name)  # count_publishers does not remap
        remapped = topic != self._node.resolve_topic_name(name, only_expand=True)
        return bool(remapped or self._node.count_publishers(topic))

    def _frame_of(self, message: OccupancyGrid) -> str:
        return frame_name(message.header.frame_id or self._settings.map_frame)
