"""Puts odometry, scans and goals in the frames that the navigator works in, and ages them."""

import contextlib
import math

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from gvf_nexting.common.arrays import Floats
from gvf_nexting.planning.driving.geometry import Pose
from gvf_nexting.planning.driving.scan import Scan
from gvf_nexting.ros.navigation_messages import read_pose
from gvf_nexting.ros.planner.stamps import ON_TIME, Stamps, stamp_seconds
from gvf_nexting.ros.planner.transforms import (
    BadTransform,
    Link,
    MissingTransform,
    Transforms,
    frame_name,
)

MAX_LIDAR_TILT = math.radians(30)


class Frames:
    """`map` is the frame of plans. Odometry names the `odom` and `base` frames."""

    def __init__(self, transforms: Transforms, map_frame: str) -> None:
        self._transforms = transforms
        self.map = frame_name(map_frame)
        self.odom = self.base = ""
        self.stamps = Stamps()
        self.problems: dict[str, str] = {}  # by topic: why TF could not place its last message

    def locate(self, message: Odometry, now: float) -> tuple[Pose, Pose | None, float]:
        """The base in the odom frame, that frame in the map's if TF knows it, and the age."""
        self.odom = frame_name(message.header.frame_id)
        self.base = frame_name(message.child_frame_id) or "base_link"
        pose = read_pose(message.pose.pose)
        age = self.stamps.age("odom", stamp_seconds(message.header), now)
        self.problems.pop("odom", None)
        try:
            # A localiser corrects TF's odometry, which is not the topic's if a filter makes it.
            if pose.is_finite() and self.odom not in (self.map, self.base):
                with contextlib.suppress(MissingTransform):
                    pose = _planar(self._transforms.lookup(self.odom, self.base))
                    if link := self._transforms.oldest(self.odom, self.base):
                        age = self._age_on_tf(link, now)
            return pose, _planar(self._transforms.lookup(self.map, self.odom)), age
        except BadTransform as error:
            self.problems["odom"] = str(error)
            return pose, None, age

    def mount(self, message: LaserScan) -> Scan | None:
        """The scan with its lidar's place on the base, if that is known."""
        if not self.base:
            return None
        lidar = frame_name(message.header.frame_id)
        try:
            mount = self._transforms.lookup(self.base, lidar)
            if abs(mount[2, 2]) < math.cos(MAX_LIDAR_TILT):
                raise BadTransform(f'the lidar "{lidar}" does not scan level with "{self.base}"')
        except BadTransform as error:
            self.problems["scan"] = str(error)
            return None
        self.problems.pop("scan", None)
        return Scan(
            message.ranges,
            message.angle_min,
            message.angle_increment,
            message.range_min,
            message.range_max,
            _planar(mount),
            upside_down=bool(mount[2, 2] < 0),
        )

    def goal(self, message: PoseStamped) -> tuple[float, float, float | None]:
        """The goal on the map. A zero quaternion leaves the heading free."""
        frame = frame_name(message.header.frame_id) or self.map
        x, y, yaw = _planar(self._transforms.lookup(self.map, frame)).compose(
            read_pose(message.pose)
        )
        q = message.pose.orientation
        return x, y, yaw if any((q.x, q.y, q.z, q.w)) else None

    def go_without_map(self) -> None:
        """Plan in the odom frame, unless something localises the robot in the map's."""
        if not self.odom:
            raise BadTransform("there is no odometry on odom")
        try:
            self._transforms.lookup(self.map, self.odom)
        except MissingTransform:
            self.map = self.odom

    def _age_on_tf(self, link: Link, now: float) -> float:
        silence = max(now - link.received, 0.0)
        if silence > ON_TIME:
            self.problems["odom"] = f'TF has stopped updating "{self.base}" in "{self.odom}"'
        return silence + self.stamps.age("tf", link.stamp, link.received)


def _planar(matrix: Floats) -> Pose:
    return Pose(float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0]))
